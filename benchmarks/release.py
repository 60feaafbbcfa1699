"""This checkout beside another, such as the last release: `python -m benchmarks.release DIR`.

Each measurement has a fresh process, and the two checkouts take turns. Times are CPU seconds.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import tyro

from benchmarks.first_job import JOB, STAND_IN

HERE = Path(__file__).parents[1]

FIRST_USE = """
import gymnasium
from blackjack_env import simulate
env = gymnasium.make("blackjack_env/Twist-v0")
env.reset(seed=0)
env.step(0)
simulate("twist", lambda observations, masks: observations[:, 0] < 17, {}, seed=0)
"""
WARM = """
import time, timeit
import gymnasium
from agents.loading import load_policy
from blackjack_env import simulate
from blackjack_env.solver import perfect_return, solve
{setup}
print(min(timeit.repeat(lambda: {work}, timer=time.process_time, number=1, repeat={repeat})))
"""
VECTOR_ENV = """
envs = gymnasium.make_vec("blackjack_env/Twist-v0", {1}, rules="{0}")
seen = envs.reset(seed=0)[0]
def play():
    global seen
    for _ in range(2**21 // {1}):
        seen = envs.step(seen[:, 0] < 17)[0]
"""


def python(checkout: Path, *arguments: str, cold: bool = False) -> tuple[float, str]:
    """Return the CPU seconds of a process, and what it prints. A `cold` one has an empty cache."""
    with TemporaryDirectory() as scratch:
        places = {"PYTHONPATH": str(checkout.resolve()), "XDG_DATA_HOME": scratch}
        places |= {"NUMBA_CACHE_DIR": scratch} if cold else {}
        before = sum(os.times()[2:4])
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=scratch,
            env=os.environ | places | {"OMP_NUM_THREADS": "1"},
            input="",
            capture_output=True,
            text=True,
            check=True,
        )
        return sum(os.times()[2:4]) - before, done.stdout


Measure = Callable[[Path], float]


def process(*arguments: str, cold: bool = False) -> Measure:
    return lambda checkout: python(checkout, *arguments, cold=cold)[0]


def warm(setup: str, work: str, repeat: int = 9) -> Measure:
    """Measure the least time that some work takes, over repeats within one process."""
    script = WARM.format(setup=setup, work=work, repeat=repeat)
    return lambda checkout: float(python(checkout, "-c", script)[1])


cold = partial(process, "-c", cold=True)
MEASUREMENTS: dict[str, Measure] = {
    "100,000 episodes on one env, cached": process("-c", JOB.format(STAND_IN)),
    "start: a step and 10,000 rounds, empty cache": cold(FIRST_USE.format(10**4)),
    "start: a step and a million rounds, empty cache": cold(FIRST_USE.format(10**6)),
    "start: evaluate --help": process("-m", "evaluate", "--help"),
    "start: the game, to its first prompt": process("-m", "evaluate.play"),
    **{
        f"2 million steps: {envs:,} envs of {rules}": warm(VECTOR_ENV.format(rules, envs), "play()")
        for rules, envs in (("twist", 256), ("twist", 4096), ("twist", 2**20), ("vegas", 4096))
    },
    "simulate: 10 million rounds of vegas": warm(
        'basic = load_policy("basic", "vegas")', 'simulate("vegas", basic, 10**7, seed=0)', 3
    ),
    "solve: vegas": warm('solve("single-deck")', 'solve("vegas")', 1),
    "perfect_return: six decks": warm("", 'perfect_return("vegas", [20] * 9 + [80])'),
}


def main(beside: tyro.conf.Positional[Path], only: str = "", turns: int = 3) -> None:
    """Print the median seconds in both checkouts, and their ratio.

    Args:
        beside: Another checkout of this project.
        only: Measure only what has this in its name.
        turns: How often to measure each. The first turn may have to fill a cache, so use 3 or more.
    """
    chosen = {name: measure for name, measure in MEASUREMENTS.items() if only in name}
    found = [[(each(HERE), each(beside)) for each in chosen.values()] for _ in range(turns)]
    print(f"{'':48}{'here':>8}{'beside':>8}{'ratio':>8}")
    for name, pairs in zip(chosen, zip(*found, strict=True), strict=True):
        here, there = map(median, zip(*pairs, strict=True))
        print(f"{name:48}{here:8.3f}{there:8.3f}{there / here:8.2f}")


if __name__ == "__main__":
    tyro.cli(main)
