"""Sutton and Barto, figure 5.1: Monte Carlo prediction for a player who sticks only on 20 or 21."""

import gymnasium
import matplotlib.pyplot as plt
import numpy as np

STICK, TWIST = 0, 1
UPCARDS, TOTALS = np.meshgrid(range(1, 11), range(12, 22))


def predict(episodes: int) -> np.ndarray:
    """Return the mean return from each state, by total, usable ace and upcard."""
    env = gymnasium.make("blackjack_env:blackjack_env/SuttonBarto-v0", encoding="tuple")
    env.reset(seed=0)
    returns, visits = np.zeros((2, 32, 2, 11))
    for _ in range(episodes):
        observation, _ = env.reset()
        states, over = [], False
        while not over:
            states.append(observation[:3])  # the book leaves out the twist count
            observation, reward, over, _, _ = env.step(STICK if observation[0] >= 20 else TWIST)
        for state in states:  # no state comes twice in a round, so each visit is a first visit
            returns[state] += float(reward)
            visits[state] += 1
    return returns / np.maximum(visits, 1)


def draw(values_after: dict[int, np.ndarray], path: str) -> None:
    figure, axes = plt.subplots(2, 2, figsize=(10, 9), subplot_kw={"projection": "3d"})
    for column, (episodes, values) in zip(axes.T, values_after.items(), strict=True):
        for plot, ace in zip(column, (1, 0), strict=True):
            plot.plot_wireframe(UPCARDS, TOTALS, values[TOTALS, ace, UPCARDS])
            plot.set_title(f"{'Usable' if ace else 'No usable'} ace, after {episodes:,} episodes")
            plot.set(xlabel="Dealer showing (1 is the ace)", ylabel="Player sum", zlim=(-1, 1))
    figure.savefig(path)
    print(f"Saved {path}")


if __name__ == "__main__":
    values_after = {episodes: predict(episodes) for episodes in (10_000, 500_000)}
    draw(values_after, "figure_5_1.png")
