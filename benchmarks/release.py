"""This checkout beside another, such as the last release: `python -m benchmarks.release DIR`.

Each measurement is a fresh process, and the two checkouts take turns.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import tyro

HERE = Path(__file__).parents[1]

FIRST_USE = """
import gymnasium
from blackjack_env import simulate
env = gymnasium.make("blackjack_env/Twist-v0")
env.reset(seed=0)
env.step(0)
simulate("twist", lambda observations, masks: observations[:, 0] < 17, {rounds}, seed=0)
"""
TIMED = """
import time
from agents.loading import load_policy
from benchmarks.workloads import twist_below_17, vector_env
from blackjack_env import Rules, simulate
from blackjack_env.solver import solve
{setup}
started = time.perf_counter()
{work}
print(time.perf_counter() - started)
"""
ONE_SHOE = """
from blackjack_env import solver
unseen = [20] * 9 + [80]
if hasattr(solver, "perfect_return"):
    value = lambda unseen: solver.perfect_return("vegas", unseen)
    value([24] * 9 + [96])
else:
    value = lambda unseen: solve("vegas")
    solve("single-deck")
"""
PEAK = """
import resource
from blackjack_env import Rules
from blackjack_env.solver import solve
solve(Rules.preset({rules}, dealer_shows="both", dealer_gambles=0.25))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def python(checkout: Path, *arguments: str, **variables: str) -> tuple[float, str]:
    """The seconds that a process takes, and what it prints."""
    with TemporaryDirectory() as scratch:
        places = {"PYTHONPATH": str(checkout.resolve()), "XDG_DATA_HOME": scratch}
        started = perf_counter()
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=scratch,
            env=os.environ | places | variables,
            input="",
            capture_output=True,
            text=True,
            check=True,
        )
        return perf_counter() - started, done.stdout


def cold(rounds: int, checkout: Path) -> float:
    with TemporaryDirectory() as cache:
        return python(checkout, "-c", FIRST_USE.format(rounds=rounds), NUMBA_CACHE_DIR=cache)[0]


def command(words: str, checkout: Path) -> float:
    return python(checkout, "-m", *words.split())[0]


def timed(setup: str, work: str, checkout: Path) -> float:
    return float(python(checkout, "-c", TIMED.format(setup=setup, work=work))[1])


def gigabytes(rules: str, checkout: Path) -> float:
    return float(python(checkout, "-c", PEAK.format(rules=rules))[1])


SIMULATE = 'simulate("vegas", basic, 3 * 10**7, seed=0)'
MEASUREMENTS: dict[str, Callable[[Path], float]] = {
    "empty cache: a step and 10,000 rounds": partial(cold, 10**4),
    "empty cache: a step and a million rounds": partial(cold, 10**6),
    "train.ppo --help": partial(command, "train.ppo --help"),
    "evaluate --help": partial(command, "evaluate --help"),
    "the game, to its first prompt": partial(command, "evaluate.play"),
    "vector env: 2,000 steps of 4,096 tables": partial(
        timed,
        'steps = vector_env("sutton-barto", twist_below_17, 4096); steps()',
        "for _ in range(100): steps()",
    ),
    "simulate: 30 million rounds of vegas": partial(
        timed, f'basic = load_policy("basic", "vegas"); {SIMULATE}', SIMULATE
    ),
    "solve: vegas": partial(timed, 'solve("single-deck")', 'solve("vegas")'),
    "one shoe: perfect_return, or else solve": partial(timed, ONE_SHOE, "value(unseen)"),
    "GB to solve: vegas, made heavy": partial(gigabytes, '"vegas"'),
    "GB to solve: twist-classic, made heavy": partial(
        gigabytes, '"twist-classic", decks=8, max_twists=None'
    ),
}


def main(beside: tyro.conf.Positional[Path], only: str = "", turns: int = 3) -> None:
    """Prints the median seconds, or gigabytes, in both checkouts, and their ratio.

    Args:
        beside: Another checkout of this project.
        only: Measure only what has this in its name.
        turns: How often to measure each.
    """
    print(f"{'':44}{'here':>8}{'beside':>8}{'ratio':>8}")
    for name, measure in MEASUREMENTS.items():
        if only in name:
            # Where there is a cache, the first turn fills it.
            spare = not name.startswith("empty cache")
            pairs = [(measure(HERE), measure(beside)) for _ in range(spare + turns)][spare:]
            here, there = map(median, zip(*pairs, strict=True))
            print(f"{name:44}{here:8.2f}{there:8.2f}{there / here:8.1f}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
