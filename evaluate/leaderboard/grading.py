"""Marks submitted code. Its process gives the answers, and all metrics are worked out here."""

import sys
from contextlib import ExitStack
from functools import partial
from multiprocessing.pool import ThreadPool
from threading import Lock
from typing import Any

from blackjack_env.output.progress import progress_bar
from blackjack_env.policies.protocols import without_policy_warnings
from evaluate.leaderboard.candidates import Candidate
from evaluate.leaderboard.entries import Contest
from evaluate.leaderboard.isolation import RemotePolicy, isolated
from evaluate.leaderboard.results import PolicyResult, agent_result, error_result
from evaluate.leaderboard.simulations import Played, SimulationTask
from evaluate.workers.cluster import worker_count
from evaluate.workers.process import Subprocess


def grade(contest: Contest) -> list[PolicyResult]:
    if not contest.programs:
        return []
    print(
        "Each submission's code runs in a copy of its own, with your rights. It is no sandbox.",
        file=sys.stderr,
    )
    rows = []
    with (
        without_policy_warnings(),
        progress_bar("Grading", len(contest.programs)) as show,
        ExitStack() as on_exit,
        ThreadPool(worker_count(contest.options.workers)) as pool,
    ):
        for row in pool.imap_unordered(_Grader(contest, on_exit).mark, contest.programs):
            rows.append(row)
            show(len(rows))
    return sorted(rows, key=lambda row: row.policy)


class _Grader:
    """Submissions think side by side. Their threads here share the solvers, and so take turns."""

    def __init__(self, contest: Contest, on_exit: ExitStack) -> None:
        self._contest, self._on_exit, self._turn = contest, on_exit, Lock()

    def mark(self, candidate: Candidate) -> PolicyResult:
        contest, submission = self._contest, self._contest.programs[candidate]
        interface, options = contest.matchup.interface, contest.options
        limit = options.time_limit_for(contest.matchup)
        try:
            with self._turn, isolated(submission, interface, options.allow_code, limit) as process:
                self._on_exit.callback(process.kill)
                remote = RemotePolicy(partial(self._call, process))
                policy = remote.adapted(candidate.name, interface)
                entry = contest.entry(candidate, policy, notes=submission.notes)
                task = SimulationTask.of(contest, entry)
                return agent_result(contest, entry, Played(task.simulate(), task.measure_regret()))
        except Exception as error:  # a patched process may reply with anything
            return error_result(contest.matchup, candidate.name, error)

    def _call(self, process: Subprocess, *request: Any) -> Any:
        self._turn.release()
        try:
            return process.call(*request)
        finally:
            self._turn.acquire()
