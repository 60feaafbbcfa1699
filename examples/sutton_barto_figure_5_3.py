"""Sutton and Barto, figure 5.3: weighted importance sampling has a lower error than ordinary.

Both estimate soft 13 against a 2, for a player who sticks only on 20 or 21, from the rounds of a
player who tosses a coin. The error is taken against the exact value.
"""

import matplotlib.pyplot as plt
import numpy as np

import blackjack_env as bj

START = {"cards": [1, 2, 2]}  # to the player, the dealer and the player


def target(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return observations[:, 0] < 20


def coin(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.full(masks.shape, 0.5)


def mean_squared_errors(runs: int = 100, episodes: int = 10_000) -> dict[str, np.ndarray]:
    """Return each estimator's squared error after each episode, averaged over the runs."""
    truth = bj.solve("Blackjack-v1").assess(target).state_values((13, 2, 1))
    data = bj.collect_episodes("Blackjack-v1", coin, runs * episodes, seed=0, options=START)
    agrees = data.actions == target(data.observations, data.masks)
    ratios = np.multiply.reduceat(agrees / data.probabilities, data.starts).reshape(runs, -1)
    sums = (ratios * data.returns.reshape(runs, -1)).cumsum(axis=1)
    estimates = {
        "Ordinary": sums / np.arange(1, episodes + 1),
        "Weighted": sums / np.maximum(ratios.cumsum(axis=1), 1),
    }
    return {name: ((values - truth) ** 2).mean(axis=0) for name, values in estimates.items()}


if __name__ == "__main__":
    for name, errors in mean_squared_errors().items():
        plt.semilogx(np.arange(1, len(errors) + 1), errors, label=f"{name} importance sampling")
    plt.gca().set(xlabel="Episodes", ylabel="Mean squared error over 100 runs", ylim=(-0.1, 5))
    plt.legend()
    plt.savefig("figure_5_3.png")
    print("Saved figure_5_3.png")
