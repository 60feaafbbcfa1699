"""A student's first job beside Gymnasium's Blackjack-v1: `python -m benchmarks.first_job`.

The job is a fresh process that plays 100,000 episodes on one env. It is timed by the clock, as the
engine compiles in a child process meanwhile, so run this on an idle machine with two cores or more.
"""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import tyro

from benchmarks.timing import median_rates, single_env
from blackjack_env.compiled import jit

PEER, STAND_IN = "Blackjack-v1", "blackjack_env:blackjack_env/Blackjack-v1"
JOB = """
import gymnasium
env = gymnasium.make("{}")
env.reset(seed=0)
for _ in range(100_000):
    (seen, _), over = env.reset(), False
    while not over:
        seen, _, over, _, _ = env.step(int(seen[0] < 17))
"""


def seconds_for(env_id: str, cache: str) -> float:
    started, settings = perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", JOB.format(env_id)], env=settings, check=True)
    return perf_counter() - started


def one_turn() -> tuple[float, float, float]:
    """Return the seconds of the peer, of our first run, and of the run after that."""
    with TemporaryDirectory() as cache:
        peer, first = seconds_for(PEER, cache), seconds_for(STAND_IN, cache)
        while not any(Path(cache).rglob("*.nbc")):  # the compile may outlast the first run
            sleep(0.1)
        return peer, first, seconds_for(STAND_IN, cache)


def print_interpreted_rates() -> None:
    jit._JIT_IS_OFF = True
    ids = PEER, STAND_IN, "blackjack_env/SuttonBarto-v0", "blackjack_env/Twist-v0"
    rates = median_rates({name: single_env(name) for name in ids}, turns=5, seconds=0.2)
    print(f"{'Before the compile':44}{'decisions a CPU second':>24}{'x ' + PEER:>16}")
    for name, rate in rates.items():
        print(f"{name:44}{rate:24,.0f}{rate / rates[PEER]:16.2f}")


def main(turns: int = 3) -> None:
    """Print the speed of the single env before it is compiled, and then that of the whole job.

    Args:
        turns: How often to run each job. The median is printed.
    """
    print_interpreted_rates()
    seconds = [median(column) for column in zip(*(one_turn() for _ in range(turns)), strict=True)]
    print(f"\n{'100,000 episodes':44}{'seconds by the clock':>24}{'x ' + PEER:>16}")
    for name, taken in zip((PEER, "ours, empty cache", "ours, cached"), seconds, strict=True):
        print(f"{name:44}{taken:24.2f}{seconds[0] / taken:16.2f}")


if __name__ == "__main__":
    tyro.cli(main)
