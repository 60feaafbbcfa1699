"""`python -m train.sweep`: seeds times settings, on this machine or a Dask cluster, then ranked."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import tyro

from agents.runs.run import CONFIG_FILE, TRAINERS, Run
from blackjack_env import InputError
from evaluate.cluster import Cluster, connect, worker_count
from evaluate.console.flags import OptionalCount, flag, short_errors
from evaluate.console.progress import progress_bar
from evaluate.console.tables import show
from evaluate.leaderboard import rank
from evaluate.leaderboard.options import Options
from train.sweep.job import Files, Outcome, algorithm_named, pack, train_packed, unpack
from train.sweep.plan import Plan


@dataclass(frozen=True)
class Flags:
    """Train every combination of seeds and settings, and rank the runs.

    After the algorithm come its own flags, each with one value or several:
    python -m train.sweep ppo --seeds 0 1 --learning-rate 0.01 0.003 --steps 1e6

    The seeds are 0 1 2 unless given.
    The same command again trains only the runs that are missing.
    """

    algorithm: Annotated[tyro.conf.Positional[Literal[TRAINERS]], flag("ALGORITHM")]
    """A trainer, such as ppo."""
    out: Annotated[Path | None, flag("DIR")] = None
    """The folder for the runs: else runs/sweep-ALGORITHM-RULES."""
    workers: Annotated[OptionalCount, flag()] = None
    """Runs to train at once: else one for each core."""
    scheduler: Annotated[str | None, flag("ADDRESS")] = None
    """Train on this Dask cluster instead, with the same results. The runs are brought back."""
    rounds: Annotated[OptionalCount, flag()] = None
    """Rounds to simulate for the ranking: 1e6, or 1e7 where no exact value exists."""
    json: Annotated[bool, flag(), tyro.conf.FlagCreatePairsOff] = False
    """Print the ranking as python -m evaluate --json does."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags, words = tyro.cli(
        Flags, prog="python -m train.sweep", args=arguments, return_unknown_args=True
    )
    options = Options(rounds=flags.rounds, workers=flags.workers, scheduler=flags.scheduler)
    options.check()
    plan = Plan.of(algorithm_named(flags.algorithm), words, flags.out)
    failed = _train_all(plan, flags)
    if finished := [run.folder for run in plan.runs if run not in failed]:
        if flags.json:
            print(rank([(str(folder), folder) for folder in finished], options).to_json())
        else:
            show(rank([(folder.name, folder) for folder in finished], options).text())
    if failed:
        raise InputError(f"{len(failed)} of {len(plan.runs)} runs failed, for the reasons above.")


def _train_all(plan: Plan, flags: Flags) -> list[Run]:
    """Returns the runs that failed. Each of the others is stored as soon as it is done."""
    runs, failed = plan.still_to_train(), []
    jobs = [pack(run.config) for run in runs]
    local = nullcontext(worker_count(flags.workers))
    with local if flags.scheduler is None else connect(flags.scheduler) as workers:
        plan.folder.mkdir(parents=True, exist_ok=True)
        _say(f"Training {len(runs)} of {len(plan.runs)} runs, for {plan.folder}.")
        with progress_bar("Training", len(runs)) as advance:
            for done, (number, outcome) in enumerate(_outcomes(jobs, workers), 1):
                if outcome.fault:
                    failed.append(runs[number])
                else:
                    _store(runs[number], outcome.files)
                _say(f"{runs[number].folder.name}: {outcome.fault or 'done'}")
                advance(done)
    return failed


def _outcomes(jobs: list[Files], workers: int | Cluster) -> Iterator[tuple[int, Outcome]]:
    if isinstance(workers, Cluster):
        yield from workers.run(train_packed, [(job,) for job in jobs])
        return
    with ThreadPool(workers) as pool:
        yield from pool.imap_unordered(lambda at: (at, train_packed(jobs[at])), range(len(jobs)))


def _store(run: Run, files: Files) -> None:
    """The folder appears whole or not at all, with the rival named as the caller knows him."""
    versions = json.loads(files.pop(CONFIG_FILE))["versions"]
    with TemporaryDirectory(prefix=".", dir=run.folder.parent) as scratch:
        draft = Run(Path(scratch, "run"), run.config.model_copy(update={"versions": versions}))
        unpack(files, draft.folder)
        draft.write_config()
        draft.folder.rename(run.folder)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
