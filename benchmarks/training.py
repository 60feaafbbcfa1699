"""Default training runs over several seeds, beside another checkout.

    python -m benchmarks.training --seeds 10 --beside ../release
    python -m benchmarks.training --command "dqn --rules vegas"

Each run is the whole command, on one thread. Times are CPU seconds.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import tyro

from blackjack_env import read_curve


class Outcome(NamedTuple):
    regret: float
    seconds: float


def train(checkout: Path, command: list[str], *flags: str) -> Outcome:
    """Runs one training command on the code in this folder."""
    with TemporaryDirectory() as scratch:
        out, started = Path(scratch, "run"), children_seconds()
        subprocess.run(
            [sys.executable, "-m", f"train.{command[0]}", *command[1:], *flags, "--out", str(out)],
            cwd=checkout,
            env=os.environ | {"PYTHONPATH": str(checkout.resolve()), "OMP_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        last = read_curve(out)[-1]
    return Outcome(last["exact/regret"], children_seconds() - started)


def children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main(
    command: str = "ppo", seeds: int = 3, beside: Path | None = None, beside_seeds: int = 1
) -> None:
    """Trains with seeds 0, 1, ... and prints the exact regrets and the times.

    Args:
        command: The learner and its flags. The game must have an exact value.
        seeds: How many seeds to train.
        beside: Another checkout of this project to train with, in turn.
        beside_seeds: How many of the seeds to train there.
    """
    words, here = shlex.split(command), Path(__file__).parents[1]
    counts = {here: seeds} | ({beside: min(beside_seeds, seeds)} if beside else {})
    outcomes: dict[Path, list[Outcome]] = {checkout: [] for checkout in counts}
    for checkout in counts:
        train(checkout, words, "--steps", "2e6")  # compiles
    for seed in range(seeds):
        for checkout in (checkout for checkout in counts if seed < counts[checkout]):
            outcomes[checkout].append(last := train(checkout, words, "--seed", str(seed)))
            print(f"{checkout}, seed {seed}: {last.regret:.6f} in {last.seconds:.0f} s", flush=True)
    for checkout, runs in outcomes.items():
        regrets, seconds = [run.regret for run in runs], median(run.seconds for run in runs)
        print(
            f"{checkout}: median {median(regrets):.6f}, worst {max(regrets):.6f}; {seconds:.0f} s"
        )


if __name__ == "__main__":
    tyro.cli(main)
