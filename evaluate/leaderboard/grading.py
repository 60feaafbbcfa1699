"""Scores each submitted file in a process of its own, so that one that fails spoils no other.

This runs the submitted code with the user's own rights. It is no sandbox.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle

from blackjack_env import InputError
from blackjack_env.progress import progress_bar
from evaluate.cli import RuleFlags
from evaluate.cluster import worker_count
from evaluate.leaderboard.candidates import Candidate
from evaluate.leaderboard.entries import Contest
from evaluate.leaderboard.results import PolicyResult, agent_result, error_result
from evaluate.leaderboard.simulations import Played, SimulationTask
from evaluate.sources import faults_unannounced

_SECONDS_TO_START = 600  # for imports, compiling and solving, which are not the submission's time
_LONGEST_ERROR = 300
_WARM_UP_ROUNDS = 100
_TASK, _RESULT, _OVERRUN = "task", "result", "overrun"
_CHILD = "import sys; from evaluate.leaderboard.grading import score; score(sys.argv.pop())"


def grade(contest: Contest) -> list[PolicyResult]:
    if not contest.submissions:
        return []
    if any(Path(file.source).suffix.lower() == ".py" for file in contest.submissions):
        print("This runs the submitted code with your rights. It is no sandbox.", file=sys.stderr)
    waiting, workers = deque(contest.submissions), worker_count(contest.options.workers)
    running: list[_Child] = []
    results = []
    with ExitStack() as stack, progress_bar("Grading", len(waiting)) as show:
        while waiting or running:
            while waiting and len(running) < workers:
                folder = Path(stack.enter_context(TemporaryDirectory()))
                running.append(child := _Child(contest, waiting.popleft(), folder))
                stack.callback(child.stop)
            time.sleep(0.05)
            for child in [child for child in running if child.is_over]:
                running.remove(child)
                results.append(child.result())
            show(len(results))
    return sorted(results, key=lambda result: result.policy)


class _Child:
    def __init__(self, contest: Contest, file: Candidate, folder: Path) -> None:
        self._contest, self._name, self._folder = contest, file.name, folder
        options = replace(contest.options, rules=RuleFlags(), dealer=None, opponent=None)
        (folder / _TASK).write_bytes(cloudpickle.dumps((Contest(contest.matchup, options), file)))
        self._limit = options.time_limit_for(contest.matchup)
        self._deadline = time.monotonic() + _SECONDS_TO_START + self._limit
        self._stopped = False
        self._process = subprocess.Popen(
            # -P keeps a submitted random.py in the working folder from being imported as a library.
            [sys.executable, "-P", "-c", _CHILD, folder],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": _python_path()},
            start_new_session=True,
        )

    @property
    def is_over(self) -> bool:
        return self._process.poll() is not None or time.monotonic() > self._deadline

    def stop(self) -> None:
        """Also ends the processes that the submission started, where the system has groups."""
        if not self._stopped and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._stopped = True
        self._process.kill()
        self._process.wait()

    def result(self) -> PolicyResult:
        status, overrun = self._process.poll(), self._folder / _OVERRUN
        self.stop()
        with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
            return pickle.loads((self._folder / _RESULT).read_bytes())
        if status is None or (overrun.exists() and overrun.stat().st_size):
            error = f"It took over {self._limit:g} s. See --time-limit."
        elif status < 0:
            error = f"Its process was ended by a signal: {signal.strsignal(-status)}."
        else:
            error = f"It ended its process, with status {status}."
        return error_result(self._contest.matchup, self._name, error)


def score(scratch: str) -> None:
    """The child's side: reads its task from this folder, and leaves the result there."""
    folder = Path(scratch)
    contest, file = pickle.loads((folder / _TASK).read_bytes())
    limit = contest.options.time_limit_for(contest.matchup)
    with faults_unannounced(), (folder / _OVERRUN).open("w") as overrun:
        _warm_up(contest)
        # This watchdog is a native thread, so it also ends code that never lets Python run.
        faulthandler.dump_traceback_later(limit, file=overrun, exit=True)
        result = _scored(contest, file)
        faulthandler.cancel_dump_traceback_later()
    (folder / _RESULT).write_bytes(pickle.dumps(result))
    os._exit(0)  # without waiting for the submission's threads


def _warm_up(contest: Contest) -> None:
    task = SimulationTask.of(contest, contest.load(Candidate("random", "random")))
    short = task._replace(rounds=_WARM_UP_ROUNDS, regret_rounds=min(task.regret_rounds, 1))
    short.simulate()
    short.measure_regret()


def _scored(contest: Contest, file: Candidate) -> PolicyResult:
    try:
        entry = contest.load(file)
        task = SimulationTask.of(contest, entry)
        return agent_result(contest, entry, Played(task.simulate(), task.measure_regret()))
    except BaseException as error:
        text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        text = " ".join(text.removeprefix(f"{file.name}: ").split())[:_LONGEST_ERROR]
        printable = "".join(letter if letter.isprintable() else "?" for letter in text)
        return error_result(contest.matchup, file.name, printable)


def _python_path() -> str:
    """Where this package is, which the working folder may have supplied."""
    return os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(Path(__file__).parents[2])]))
