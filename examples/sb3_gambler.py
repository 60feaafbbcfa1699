"""Stock Stable-Baselines3 PPO on `gambler`, with settings that bring its regret under 0.01."""

import torch
from stable_baselines3 import PPO

import blackjack_env as bj


def train(seed: int = 0, steps: int = 500_000) -> PPO:
    model = PPO(
        "MlpPolicy",
        bj.BlackjackVecEnv(256, "gambler"),
        gamma=1,  # a return is then the probability of reaching the goal
        gae_lambda=0.3,  # the critic is far less noisy than a reward that is 35 steps away
        n_steps=16,
        batch_size=1024,
        n_epochs=1,  # new samples are cheap, so none is used twice
        learning_rate=lambda remaining: 0.01 * remaining,
        ent_coef=0.1,  # keeps both moves in play until the critic can tell them apart
        policy_kwargs={"activation_fn": torch.nn.ReLU},
        seed=seed,
        device="cpu",
    )
    return model.learn(steps)


def main(seed: int = 0, steps: int = 500_000) -> float:
    return bj.solve("gambler").assess(bj.as_policy(train(seed, steps))).regret


if __name__ == "__main__":
    print(f"regret {main():.4f}")
