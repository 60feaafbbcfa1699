"""The exact regret of each learner's default run on the games that are played to a goal.

Run it as `python -m benchmarks.goal_learners --seeds 3`. Few points of each curve are scored,
which changes nothing that is learned.
"""

from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from time import process_time

import tyro

from examples import sb3_gambler
from train.runner import train

GAMES = ("gambler", "gambler-bets")
LEARNERS = {name: {"algorithm": name} for name in ("ppo", "a2c", "dqn")} | {
    method: {"algorithm": "tabular", "method": method}
    for method in ("q-learning", "monte-carlo", "sarsa", "expected-sarsa")
}


def final_regret(seed: int, **keywords: str) -> float:
    with TemporaryDirectory() as folder:
        return train(seed=seed, out=folder, points=1, **keywords).regret


def report(name: str, regret_of: Callable[[int], float], seeds: int) -> None:
    started = process_time()
    regrets = [regret_of(seed) for seed in range(seeds)]
    seconds = (process_time() - started) / seeds
    print(f"{name}:", *(f"{regret:.4f}" for regret in regrets), f"({seconds:.0f} s each)")


def main(seeds: int = 3) -> None:
    """Prints each learner's regret on each seed, and the CPU seconds of one run.

    Args:
        seeds: How many seeds to train, from 0.
    """
    report("stock PPO with the recipe, gambler", sb3_gambler.main, seeds)
    for rules in GAMES:
        for name, keywords in LEARNERS.items():
            report(f"{name}, {rules}", partial(final_regret, rules=rules, **keywords), seeds)


if __name__ == "__main__":
    tyro.cli(main)
