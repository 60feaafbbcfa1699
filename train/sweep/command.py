"""`python -m train.sweep`: trains every combination of seeds and settings, and ranks the runs."""

import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import tyro

from agents.user_code import names_code
from blackjack_env import InputError
from blackjack_env.output.progress import progress_bar
from blackjack_env.output.text_tables import show
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from blackjack_env.runs.snapshot import has_policy
from blackjack_env.runs.writing import Files, pack, unpack
from evaluate.cli import OptionalCount, command_line, flag, flag_name, short_errors
from evaluate.leaderboard.contests import Options
from evaluate.leaderboard.ranking import rank
from evaluate.workers.cluster import Cluster, connect
from evaluate.workers.process import Subprocess
from train.runner.api import algorithm_named
from train.runner.display import headline
from train.sweep.own_function import OwnFunction
from train.sweep.plan import BuiltIn, Job, Plan, Sweepable


@dataclass(frozen=True)
class SweepFlags:
    """Train every combination of seeds and settings, and rank the runs.

    After the algorithm come its own flags, each with one value or several:
    python -m train.sweep ppo --seeds 0 1 --learning-rate 0.01 0.003 --steps 1e6

    The seeds are 0 1 2 unless given.
    The same command again trains only the runs that are missing.
    """

    algorithm: Annotated[tyro.conf.Positional[str], flag("ALGORITHM")]
    """ppo, a2c, dqn, tabular, recurrent, selfplay, or your own function as file.py:name."""
    out: Annotated[Path | None, flag("DIR")] = None
    """The folder for the runs. By default, runs/sweep-ALGORITHM-RULES."""
    workers: Annotated[OptionalCount, flag()] = None
    """Runs to train at once. By default, one for each core."""
    scheduler: Annotated[str | None, flag("ADDRESS")] = None
    """Train on this Dask cluster instead, with the same results. The runs are brought back."""
    rounds: Annotated[OptionalCount, flag()] = None
    """Rounds to simulate for the ranking. By default 1e6, or 1e7 where no exact value exists."""
    json: Annotated[bool, flag(), tyro.conf.FlagCreatePairsOff] = False
    """Print the ranking as python -m evaluate --json does."""


class Outcome(NamedTuple):
    """The files of a run that was trained, or else why it failed."""

    files: Files
    error: str | None = None


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags, words = tyro.cli(
        SweepFlags, prog="python -m train.sweep", args=arguments, return_unknown_args=True
    )
    options = Options(rounds=flags.rounds, workers=flags.workers, scheduler=flags.scheduler)
    options.check(flag_name)
    method = _method(flags)
    plan = Plan.of(method, words, flags.out)
    failed = _train_all(method, plan, options)
    finished = [folder for folder in plan.jobs if folder not in failed]
    if not all(has_policy(Run.open(folder)) for folder in finished):
        curves = command_line("python", "-m", "evaluate.chart", plan.folder, "--curves")
        _say(f"These runs keep no policy to rank. To compare their curves: {curves}")
    elif finished and flags.json:
        print(rank([(str(folder), folder) for folder in finished], options).to_json())
    elif finished:
        show(rank([(folder.name, folder) for folder in finished], options).text())
    if failed:
        raise InputError(f"{len(failed)} of {len(plan.jobs)} runs failed, for the reasons above.")


def _method(flags: SweepFlags) -> Sweepable:
    if names_code(flags.algorithm):
        return OwnFunction(flags.algorithm, portable=flags.scheduler is not None)
    return BuiltIn(algorithm_named(flags.algorithm).name)


def _train_all(method: Sweepable, plan: Plan, options: Options) -> list[Path]:
    """Train the missing runs, storing each as soon as it is done. Return those that failed."""
    folders, failed = plan.still_to_train(), []
    jobs = [plan.jobs[folder] for folder in folders]
    local = nullcontext(options.threads)
    with local if options.scheduler is None else connect(options.scheduler) as workers:
        plan.folder.mkdir(parents=True, exist_ok=True)
        _say(f"Training {len(folders)} of {len(plan.jobs)} runs, for {plan.folder}.")
        with progress_bar("Training", len(folders)) as show_progress:
            for done, (number, outcome) in enumerate(_outcomes(method, jobs, workers), 1):
                folder = folders[number]
                if outcome.error:
                    failed.append(folder)
                    _say(f"{folder.name}: {outcome.error}")
                else:
                    unpack(outcome.files, folder)
                    _say(f"{folder.name}: done, {headline(read_curve(folder)[-1])}")
                show_progress(done)
    return failed


def _outcomes(
    method: Sweepable, jobs: list[Job], workers: int | Cluster
) -> Iterator[tuple[int, Outcome]]:
    """Train the jobs, and yield each one's number and outcome as it ends."""
    if isinstance(workers, Cluster):
        sent = workers.send(method)
        yield from workers.run(run_job, [(sent, job) for job in jobs])
        return
    pickled = pickle.dumps(method)
    with ThreadPool(workers) as pool:
        numbers = range(len(jobs))
        yield from pool.imap_unordered(lambda at: (at, run_job(pickled, jobs[at])), numbers)


def run_job(pickled_method: bytes, job: Job) -> Outcome:
    """Train one run in a process of its own, on whichever machine this is called.

    Runs cannot share a process, as learners seed random generators that a whole process shares.
    """
    with TemporaryDirectory(prefix="blackjack-", ignore_cleanup_errors=True) as scratch:
        try:
            with Subprocess(pickled_method, Path(scratch), os.environ) as process:
                process.call("train", job, out := Path(scratch, "run"))
                return Outcome(pack(out))
        except InputError as error:
            return Outcome({}, str(error))


def _say(message: str) -> None:
    print(message, file=sys.stderr)
