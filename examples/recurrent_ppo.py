"""Stock RecurrentPPO on a level of the memory benchmark.

It needs the one-hot encoding: on a MultiDiscrete space its LSTM fails to build. It takes no action
masks, so an illegal move is played as stick. In these few steps it does not learn basic strategy,
so its score shows what this many steps can teach, and nothing about memory.
"""

from sb3_contrib import RecurrentPPO

import blackjack_env as bj


def train(level: str = "memory-easy", steps: int = 500_000, seed: int = 0) -> RecurrentPPO:
    model = RecurrentPPO(
        "MlpLstmPolicy",
        bj.BlackjackVecEnv(64, level, encoding="one-hot"),
        n_steps=128,
        batch_size=1024,
        n_epochs=2,
        gamma=1,
        gae_lambda=0.6,  # a round is two or three steps, and later rounds add only noise
        learning_rate=3e-3,
        ent_coef=0.01,
        policy_kwargs={"lstm_hidden_size": 32, "shared_lstm": True, "enable_critic_lstm": False},
        seed=seed,
    )
    return model.learn(steps)


if __name__ == "__main__":
    played = bj.simulate("memory-easy", bj.as_policy(train()), rounds=200_000, seed=1)
    print(f"{played}, SCORE {played.score:.0f}")
