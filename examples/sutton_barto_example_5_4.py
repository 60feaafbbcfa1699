"""Sutton and Barto, example 5.4: soft 13 against a 2, for a player who sticks only on 20 or 21.

The book estimates -0.27726. Here the value is worked out exactly, then estimated off-policy from
the rounds of a player who tosses a coin.
"""

from typing import Any

import gymnasium
import numpy as np

ENV = "blackjack_env:blackjack_env/SuttonBarto-v0"
STICK, TWIST = 0, 1
DEAL = {"cards": [1, 2, 2]}  # to the player, the dealer and the player
NUM_ENVS, BATCHES = 10_000, 100


def target_policy(total: Any) -> Any:
    return np.where(total >= 20, STICK, TWIST)


def exact_value() -> float:
    env: Any = gymnasium.make(ENV, encoding="tuple").unwrapped

    def value(state: tuple[int, ...]) -> float:
        outcomes = env.P[state][int(target_policy(state[0]))]
        return sum(p * (reward if over else value(after)) for p, after, reward, over in outcomes)

    return value(env.reset(options=DEAL)[0])


def random_rounds() -> tuple[np.ndarray, np.ndarray]:
    """Return each round's reward, and its importance ratio: target over behaviour probability."""
    envs, coin = gymnasium.make_vec(ENV, num_envs=NUM_ENVS), np.random.default_rng(0)
    envs.reset(seed=0)
    returns, ratios = np.zeros((BATCHES, NUM_ENVS)), np.ones((BATCHES, NUM_ENVS))
    for batch in range(BATCHES):
        observations, _ = envs.reset(options=DEAL)
        playing = np.ones(NUM_ENVS, bool)
        while playing.any():
            actions = coin.integers(2, size=NUM_ENVS)
            agrees = actions == target_policy(observations[:, 0])
            ratios[batch, playing] *= agrees[playing] / 0.5
            observations, rewards, over, _, _ = envs.step(actions)
            returns[batch] += rewards * playing
            playing &= ~over
    return returns.ravel(), ratios.ravel()


if __name__ == "__main__":
    returns, ratios = random_rounds()
    print(f"Exact value                   {exact_value():.7f}")
    print(f"Ordinary importance sampling  {np.mean(ratios * returns):.7f}")
    print(f"Weighted importance sampling  {np.average(returns, weights=ratios):.7f}")
