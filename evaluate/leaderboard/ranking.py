"""Ranks policies: exactly where that is possible, and by simulation on the same deals."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from math import hypot, inf, isnan, nan
from typing import Any

import numpy as np

from blackjack_env import InputError, simulate
from blackjack_env.matchup import MatchupLike
from blackjack_env.policies.protocols import name_of, without_policy_warnings
from blackjack_env.runs.seeds import seed_groups
from blackjack_env.runs.snapshot import earlier_step
from blackjack_env.solver.decision_process import TIE
from evaluate.cli import RuleFlags
from evaluate.leaderboard.board import Leaderboard
from evaluate.leaderboard.candidates import candidates_from
from evaluate.leaderboard.entries import Contest, open_contests
from evaluate.leaderboard.grading import grade
from evaluate.leaderboard.options import Options
from evaluate.leaderboard.results import PolicyResult, agent_result, error_result, person_result
from evaluate.leaderboard.simulations import Played, SimulationTask, play_all
from evaluate.leaderboard.text import Ranking
from evaluate.scoring import Source
from evaluate.workers.cluster import connect, worker_count

_ERRORS_OF_A_REAL_LEAD = 5


def leaderboard(
    policies: Iterable[Source] | Mapping[str, Source] = (),
    rules: MatchupLike | None = None,
    **options: Any,
) -> Leaderboard:
    """Rank names, folders and policies of any form. A dict keyed by strings gives them names.

    `rules` may be an env or its id. With no policies, rank the runs in `runs/` beside the scripted
    baselines. The options are the flags of `python -m evaluate`, such as `rounds=` and `dealer=`.
    """
    rule_choice = RuleFlags(rules=rules or "")  # type: ignore[call-arg]
    return rank(_named(policies), Options(rules=rule_choice, **options))


def rank(named: list[tuple[str, Source]], options: Options) -> Leaderboard:
    options.check()
    local = nullcontext(worker_count(options.workers))
    with local if options.scheduler is None else connect(options.scheduler) as workers:
        with without_policy_warnings():
            contests = open_contests(candidates_from(named), options)
        if options.worst_dealer and not any(contest.has_worst_dealer for contest in contests):
            raise InputError(
                "--worst-dealer is for players where the dealer takes turns and the deck is "
                "endless, as in twist and twist-classic."
            )
        tasks = [SimulationTask.of(each, entry) for each in contests for entry in each.entries]
        played = iter(play_all(tasks, workers))
    return Leaderboard([_ranking(it, list(islice(played, len(it.entries)))) for it in contests])


def _named(policies: Any) -> list[tuple[str, Source]]:
    """A table or a network is one policy, though it can be looped over."""
    if isinstance(policies, Mapping) and all(isinstance(name, str) for name in policies):
        return list(policies.items())
    single = isinstance(policies, str | Mapping) or callable(policies) or hasattr(policies, "shape")
    sources = policies if isinstance(policies, Iterable) and not single else [policies]
    return [(name_of(source), source) for source in sources]


def _ranking(contest: Contest, played: list[Played]) -> Ranking:
    rows = [agent_result(contest, *pair) for pair in zip(contest.entries, played, strict=True)]
    rows = _with_simulated_regrets(contest, rows + grade(contest))
    rows[: len(played)] = _with_seed_groups(contest, rows[: len(played)])
    rows += [person_result(contest, name, record) for name, record in contest.people.items()]
    rows += [error_result(contest.matchup, *failed) for failed in sorted(contest.errors.items())]
    best_return = contest.best.expected_return if contest.best else None
    merits = [_merit(row, rows, best_return) for row in rows]
    order = sorted(
        (at for at, it in enumerate(merits) if not isnan(it)), key=lambda at: -merits[at]
    )
    ahead = np.searchsorted([-merits[at] for at in order], [-merits[at] - TIE for at in order])
    ranked = [
        replace(rows[at], rank=1 + int(count)) for at, count in zip(order, ahead, strict=True)
    ]
    unranked = [row for row, merit in zip(rows, merits, strict=True) if isnan(merit)]
    results = _with_differences(ranked) + unranked
    return Ranking(contest.matchup, best_return, contest.options.bankroll, results)


def _with_simulated_regrets(contest: Contest, rows: list[PolicyResult]) -> list[PolicyResult]:
    """With no exact regret, it is what a policy wins less than best play on the same deals."""
    if not (solution := contest.best):
        return rows
    best = cache(
        partial(simulate, contest.matchup.native, solution.policy, seed=contest.options.seed)
    )

    def paired(row: PolicyResult) -> PolicyResult:
        if row.exact or not row.simulation:
            return row
        gap, error = best(row.rounds).difference(row.simulation)
        return replace(row, regret=gap, regret_standard_error=None if isnan(error) else error)

    return list(map(paired, rows))


def _merit(row: PolicyResult, rows: list[PolicyResult], best_return: float | None) -> float:
    """What it is ranked by, or NaN. A person's winnings are mostly luck, and so are not used."""
    if row.expected_return is not None:
        return row.expected_return
    if not row.simulation or row.mean is None:
        return nan
    if best_return is None or row.regret is None:
        return row.score if row.score and row.score > 0 else row.mean
    for twin in rows:
        paired = twin.simulation if twin.exact and twin.rounds == row.rounds else None
        if paired and paired.difference(row.simulation) == (0, 0):
            return _merit(twin, rows, best_return)
    # Memory can beat best play from the observation, with finite decks. Luck must not seem to.
    is_luck = row.regret > -_ERRORS_OF_A_REAL_LEAD * (row.regret_standard_error or inf)
    return best_return - (max(row.regret, 1000 * TIE) if is_luck else row.regret)


def _with_differences(ranked: list[PolicyResult]) -> list[PolicyResult]:
    played = [row for row in ranked if row.simulation]
    return [_compared(row, played[0]) if row.simulation else row for row in ranked]


def _compared(row: PolicyResult, leader: PolicyResult) -> PolicyResult:
    """Paired deal by deal, unless one of the two was not simulated in full."""
    assert row.simulation and leader.simulation and row.mean is not None and leader.mean is not None
    errors = (it.standard_error or nan for it in (row, leader))
    gap, error = row.mean - leader.mean, 0.0 if row is leader else hypot(*errors)
    if not (row.mean_from_values or leader.mean_from_values):
        with suppress(InputError):
            gap, error = row.simulation.difference(leader.simulation)
    return replace(row, difference=gap, difference_standard_error=None if isnan(error) else error)


def _with_seed_groups(contest: Contest, rows: list[PolicyResult]) -> list[PolicyResult]:
    runs = [entry.run for entry in contest.entries]
    metric = "regret" if contest.best else "mean" if contest.matchup.rules.solvable else "score"
    self_play = all(len(run.config.seats) > 1 for run in runs if run)
    if self_play and all(row.exploitability is not None for row in rows):
        metric = "exploitability"
    at_their_end = [run if run and earlier_step(run) is None else None for run in runs]
    groups = seed_groups(at_their_end, metric, [getattr(row, metric) for row in rows])
    return [replace(row, seed_group=group) for row, group in zip(rows, groups, strict=True)]
