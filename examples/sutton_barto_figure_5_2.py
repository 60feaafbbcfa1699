"""Sutton and Barto, figure 5.2: the best policy, found by Monte Carlo with exploring starts."""

from itertools import product

import gymnasium
import matplotlib.pyplot as plt
import numpy as np

STICK, TWIST = 0, 1
NUM_ENVS, SWEEPS = 1000, 25
UPCARDS, TOTALS = np.meshgrid(range(1, 11), range(12, 22))
HANDS = [(10, card) for card in range(10, 1, -1)] + [(1, card) for card in range(10, 0, -1)]


def control() -> np.ndarray:
    """Return the value of each action, by total, usable ace and upcard."""
    envs = gymnasium.make_vec("blackjack_env:blackjack_env/SuttonBarto-v0", num_envs=NUM_ENVS)
    envs.reset(seed=0)
    values, returns, visits = np.zeros((3, 32, 2, 11, 2))
    for _, (first, second), upcard in product(range(SWEEPS), HANDS, range(1, 11)):
        # The exploring start: every env is dealt this hand, and half of them twist on it.
        observations, _ = envs.reset(options={"cards": [first, upcard, second]})
        actions = np.resize([STICK, TWIST], NUM_ENVS)
        playing, results, steps = np.ones(NUM_ENVS, bool), np.zeros(NUM_ENVS), []
        while playing.any():
            steps.append((np.column_stack([observations[:, :3], actions]), playing))
            observations, rewards, over, _, _ = envs.step(actions)
            results += rewards * playing
            playing = playing & ~over
            actions = values[tuple(observations[:, :3].T)].argmax(axis=1)
        for moves, played in steps:
            np.add.at(returns, tuple(moves[played].T), results[played])
            np.add.at(visits, tuple(moves[played].T), 1)
        values = returns / np.maximum(visits, 1)
    return values


def draw(values: np.ndarray, path: str) -> None:
    figure = plt.figure(figsize=(10, 9), layout="constrained")
    for row, (ace, name) in enumerate([(1, "Usable ace"), (0, "No usable ace")]):
        shown = values[TOTALS, ace, UPCARDS]
        policy = figure.add_subplot(2, 2, 2 * row + 1, title=f"{name}: twist where shaded")
        policy.pcolormesh(UPCARDS, TOTALS, shown.argmax(axis=2), cmap="Blues", vmax=2, ec="0.8")
        policy.set(xticks=UPCARDS[0], yticks=TOTALS[:, 0])
        worth = figure.add_subplot(2, 2, 2 * row + 2, title=f"{name}: value", projection="3d")
        worth.plot_wireframe(UPCARDS, TOTALS, shown.max(axis=2))
        worth.set_zlim(-1, 1)
        for plot in (policy, worth):
            plot.set(xlabel="Dealer showing (1 is the ace)", ylabel="Player sum")
    figure.savefig(path)
    print(f"Saved {path}")


if __name__ == "__main__":
    values = control()
    draw(values, "figure_5_2.png")
