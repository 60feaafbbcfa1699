"""Marks (grades) a student's code, which runs in a copy of its files and in a process of its own.

That process only answers questions about what the policy plays, and every metric is worked out
here. This keeps accidents out. It is no sandbox: the code has the user's own rights.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import numpy as np

from agents.loading import load_policy
from blackjack_env.arrays import Booleans, Masks, Observations
from blackjack_env.output.progress import progress_bar
from blackjack_env.policies import AdaptedPolicy, adapt
from blackjack_env.policies.forms import shown_to
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import without_policy_warnings
from blackjack_env.runs.snapshot import as_asked
from blackjack_env.runs.user_files import OUR_PACKAGES
from evaluate.leaderboard.contests import Contest
from evaluate.leaderboard.results import PolicyResult, agent_result
from evaluate.leaderboard.simulations import Played, SimulationTask, played
from evaluate.leaderboard.submissions import Candidate, Failure, Submission
from evaluate.workers.cluster import pickled_with_code
from evaluate.workers.process import Subprocess

# The only environment variables that a submission gets. Python needs these to start.
_KEPT_VARIABLES = (
    ("SYSTEMROOT", "WINDIR", "USERNAME", "PATH", "PATHEXT", "COMSPEC")
    if os.name == "nt"
    else ("LD_LIBRARY_PATH",)
)
# The fields of an `AdaptedPolicy` that its process reports.
_TRAITS = ("has_memory", "takes_one_observation", "repeatable", "read_as")
_FOLDER_VARIABLES = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")


def mark_programs(contest: Contest) -> list[PolicyResult | Failure]:
    """Run and score each submission that is code, several at a time, and return the results."""
    if not contest.programs:
        return []
    print(
        "Each submission's code runs in a copy of its own, with your rights. It is no sandbox.",
        file=sys.stderr,
    )
    marks: dict[Candidate, PolicyResult | Failure] = {}
    with (
        without_policy_warnings(),
        progress_bar("Marking", len(contest.programs)) as show,
        ExitStack() as on_exit,
        ThreadPool(contest.options.threads) as pool,
    ):
        for candidate, mark in pool.imap_unordered(_Marker(contest, on_exit), contest.programs):
            marks[candidate] = mark
            show(len(marks))
    return [marks[candidate] for candidate in contest.programs]


class _Marker:
    """Scores a student's submission when called. Several threads can call it at once.

    The threads share one solver, so only one works at a time. But a thread lets the others work
    while it waits for its submission's process, and so the submissions do run side by side.
    """

    def __init__(self, contest: Contest, on_exit: ExitStack) -> None:
        self._contest, self._on_exit, self._turn = contest, on_exit, Lock()

    def __call__(self, candidate: Candidate) -> tuple[Candidate, PolicyResult | Failure]:
        return candidate, candidate.attempt(partial(self._mark, candidate))

    def _mark(self, candidate: Candidate) -> PolicyResult | Failure:
        contest, submission = self._contest, self._contest.programs[candidate]
        interface, options = contest.matchup.interface, contest.options
        how = {"allow_code": options.request.allow_code, "stochastic": options.request.stochastic}
        limit = options.time_limit_for(contest.matchup)
        with self._turn, _isolated(submission, interface, how, limit) as process:
            self._on_exit.callback(process.kill)
            policy = RemotePolicy(partial(self._call, process)).adapted(candidate.name, interface)
            entry = contest.entry(candidate, policy, notes=submission.notes)
            task = SimulationTask.of(contest, entry)
            if isinstance(simulation := task.simulate(), Failure):
                return simulation
            outcome = played(simulation, task.measure_regret())
            return agent_result(contest, entry, outcome) if isinstance(outcome, Played) else outcome

    def _call(self, process: Subprocess, *request: Any) -> Any:
        self._turn.release()
        try:
            return process.call(*request)
        finally:
            self._turn.acquire()


@contextmanager
def _isolated(
    submission: Submission, interface: Interface, how: dict[str, Any], time_limit: float
) -> Iterator[Subprocess]:
    """Copy the submission to a temporary folder, and start a process for `RemotePolicy` to ask."""
    with TemporaryDirectory(prefix="blackjack-", ignore_cleanup_errors=True) as scratch:
        main = submission.copy_to(Path(scratch, "submission"))
        environment = {"PYTHONHASHSEED": "0", "PATH": os.defpath}
        environment |= dict.fromkeys(_FOLDER_VARIABLES, scratch)
        environment |= {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        libraries = _libraries(submission.main)
        with Subprocess(
            pickled_with_code(_Answerer(main, interface, how, libraries)),
            Path(scratch),
            environment,
            module_path=libraries,
            folder=main.parent,
            time_limit=time_limit,
        ) as process:
            yield process


class RemotePolicy:
    """A policy that sends observations to a submission's process, and gets plain numbers back."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call
        self._traits, counting = call("load")
        if counting:
            self.counting = counting

    def adapted(self, name: str, interface: Interface) -> AdaptedPolicy:
        return AdaptedPolicy(
            name,
            self,
            self,
            shown_to(self, interface.native),
            **{name: self._traits[name] for name in _TRAITS},
        )

    def __call__(
        self, observations: Observations, masks: Masks, memory: Any = None, starts: Any = None
    ) -> Any:
        """Send the observations to the submission's process, and return its policy's answers.

        A policy's memory stays in that process. Here `memory` only says whether there is one yet:
        it is None or True.
        """
        answer, self._missing = self._call("answer", observations, masks, memory, starts)
        return (answer, True) if self._traits["has_memory"] else answer

    def lacks(self, observations: Observations) -> Booleans:
        """Return True for each observation of the last call that the policy had no entry for."""
        return np.isin(np.arange(len(observations)), self._missing)


@dataclass
class _Answerer:
    """Runs in a submission's process, where it loads the policy and answers `RemotePolicy`."""

    main: Path
    interface: Interface
    how: dict[str, Any]
    """Keywords for `load_policy`."""
    libraries: list[str]

    def load(self) -> tuple[Any, ...]:
        self._forget_the_teachers_folders()
        named = load_policy(self.main.name, seat=self.interface.seat, **self.how)
        policy = adapt(named, self.interface)
        policy.home.__enter__()  # and never leaves it, as no other code runs here
        self._policy, self._memory = replace(policy, home=nullcontext()), None
        return {name: getattr(policy, name) for name in _TRAITS}, getattr(policy, "counting", None)

    def answer(
        self, observations: Observations, masks: Masks, remembers: bool | None, starts: Any
    ) -> tuple[list[Any], list[int]]:
        """Return the policy's answers, and the rows for which it has no entry."""
        policy, memory = self._policy, self._memory if remembers else None
        answer, self._memory = policy.answer(observations, masks, memory, starts)
        is_plain = answer.dtype.kind in "biuf" and not policy.translation
        if is_plain and not hasattr(policy.function, "lacks"):
            return answer.tolist(), []
        answers = policy.read(answer, observations, masks)
        return as_asked(answers, masks).tolist(), np.flatnonzero(answers.missing).tolist()

    def _forget_the_teachers_folders(self) -> None:
        """Remove this project's folder from `sys.path`, as other students' files may be in it."""
        for package in OUR_PACKAGES:
            import_module(package)
        sys.path[:] = self.libraries
        os.environ.pop("LD_LIBRARY_PATH", None)  # it was needed only to start Python


def _libraries(main: Path) -> list[str]:
    """Return the folders that a submission may import from.

    These are the folders of `sys.path`, except the working folder, the running script's folder, and
    those that contain the submission's file, `main`.
    """
    script = getattr(sys.modules["__main__"], "__file__", ".")
    private = {Path.cwd(), Path(script).resolve().parent, *main.resolve().parents}
    folders = (Path(entry).resolve() for entry in sys.path)
    return [str(folder) for folder in folders if folder not in private]
