"""Ranks policies: exactly where that is possible, and by simulation on the same deals."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from math import hypot, inf, isnan, nan
from pathlib import Path
from typing import Any

import numpy as np

from blackjack_env import InputError, simulate
from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike
from blackjack_env.policies.protocols import name_of, without_policy_warnings
from blackjack_env.runs.run import Run
from blackjack_env.runs.seeds import pooling_notes, seed_groups
from blackjack_env.runs.snapshot import earlier_step
from blackjack_env.solver.decision_process import TIE
from evaluate.leaderboard.contests import BANKROLL, Contest, Options, open_contests
from evaluate.leaderboard.marking import mark_programs
from evaluate.leaderboard.report import Leaderboard, Ranking
from evaluate.leaderboard.results import PolicyResult, agent_result, error_result, person_result
from evaluate.leaderboard.simulations import Played, SimulationTask, play_all
from evaluate.leaderboard.submissions import Failure, Origin, candidates_from
from evaluate.scoring import MatchupRequest, Source
from evaluate.workers.cluster import connect

_ERRORS_OF_A_REAL_LEAD = 5  # a lead over best play of fewer standard errors is taken for luck


def leaderboard(
    policies: Iterable[Source] | Mapping[str, Source] = (),
    rules: MatchupLike | None = None,
    *,
    seat: Seat | None = None,
    dealer: Source = None,
    opponent: Source = None,
    rounds: int | None = None,
    regret_rounds: int | None = None,
    seed: int = 0,
    worst_dealer: bool = False,
    bankroll: int = BANKROLL,
    scores: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
    allow_code: bool = False,
    stochastic: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Leaderboard:
    """Rank policies by their exact return, and simulate them all on the same deals.

    Args:
        policies: A list of policies in any form, names, runs or folders of submissions; or a dict
            of them, keyed by the names to show. By default, the runs in `runs/` and some baselines.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id. By default each run
            plays the game that it was trained in, and other policies play that game or `twist`.
        seat: `"player"`, or in the twist games `"dealer"`.
        dealer: A policy that players face in place of the scripted dealer.
        opponent: The player that dealers face.
        rounds: How many rounds to simulate for each policy. By default a million, or ten million
            where no exact value exists.
        regret_rounds: On a lasting shoe, the rounds to value for the regret. By default 20,000.
        seed: Picks the deals, which are the same for every policy.
        worst_dealer: In the twist games, also score each player against the dealer that is worst
            for it.
        bankroll: The money, in bets of 1, that the risk of ruin is worked out for.
        scores: The score file that the policy `"human"` is read from, if not the usual one.
        time_limit: The seconds that each submission's code may take. By default 60, or 600 where
            no exact value exists.
        allow_code: Load a bare Stable-Baselines3 `.zip`, which runs any code that is in the file.
        stochastic: Sample from the softmax of each policy's logits, and do not play greedily.
        workers: How many threads to use, or submissions to run at once. By default, one a core.
        scheduler: The address of a Dask cluster to simulate on.

    Returns:
        The rows, which can be printed, looped over or looked up by name.

    Example:
        >>> from evaluate.leaderboard import leaderboard
        >>> board = leaderboard(["stick-on-17", "optimal"], "Blackjack-v1", rounds=1000)
        >>> [(row.rank, row.policy, round(row.regret, 4)) for row in board]
        [(1, 'optimal', 0.0), (2, 'stick-on-17', 0.0327)]
    """
    options = Options(
        MatchupRequest(
            rules=rules,
            seat=seat,
            dealer=dealer,
            opponent=opponent,
            allow_code=allow_code,
            stochastic=stochastic,
        ),
        rounds=rounds,
        regret_rounds=regret_rounds,
        seed=seed,
        worst_dealer=worst_dealer,
        bankroll=bankroll,
        scores=Path(scores) if scores else None,
        time_limit=time_limit,
        workers=workers,
        scheduler=scheduler,
    )
    options.check()
    return rank(_named(policies), options)


def rank(named: list[tuple[str, Source]], options: Options) -> Leaderboard:
    """Score and rank the `(name, policy)` pairs. The caller must have checked the options."""
    local = nullcontext(options.threads)
    with local if options.scheduler is None else connect(options.scheduler) as workers:
        with without_policy_warnings():
            contests = open_contests(candidates_from(named), options)
        if options.worst_dealer and not any(contest.has_worst_dealer for contest in contests):
            raise InputError(
                "The worst dealer is worked out only for players where the dealer takes turns and "
                "the deck is endless, as in twist and twist-classic."
            )
        tasks = [SimulationTask.of(each, entry) for each in contests for entry in each.entries]
        played = iter(play_all(tasks, workers))
    return Leaderboard([_ranking(it, list(islice(played, len(it.entries)))) for it in contests])


def _named(policies: Any) -> list[tuple[str, Source]]:
    """Return a `(name, policy)` pair for each policy in a dict, in a list, or given alone.

    A Q-table or a network counts as one policy, even though it can be iterated over.
    """
    # The keys of a Q-table that was read from JSON are strings too, such as "(16, 10, 0)".
    if isinstance(policies, Mapping) and all(
        isinstance(name, str) and not re.fullmatch(r"[(\[].*,.*[)\]]", name) for name in policies
    ):
        return list(policies.items())
    single = isinstance(policies, str | Mapping) or callable(policies) or hasattr(policies, "shape")
    sources = policies if isinstance(policies, Iterable) and not single else [policies]
    return [(name_of(source), source) for source in sources]


def _ranking(contest: Contest, outcomes: list[Played | Failure]) -> Ranking:
    """Return one game's rows, best first, given the outcome of simulating each entry."""
    pairs = zip(contest.entries, outcomes, strict=True)
    played = [(entry, outcome) for entry, outcome in pairs if isinstance(outcome, Played)]
    marks = mark_programs(contest)
    rows = [agent_result(contest, *pair) for pair in played]
    rows = _with_simulated_regrets(
        contest, rows + [it for it in marks if isinstance(it, PolicyResult)]
    )
    # A run whose final policy could not be stored is ranked by an earlier one, so it is not pooled.
    runs = [it.run if it.run and earlier_step(it.run) is None else None for it, _ in played]
    notes = pooling_notes([run for run in runs if run])
    rows[: len(runs)] = _with_seed_groups(contest, rows[: len(runs)], runs, notes)
    rows += [person_result(contest, name, record) for name, record in contest.people.items()]
    failures = [it for it in (*contest.failures, *outcomes, *marks) if isinstance(it, Failure)]
    for failure in sorted(failures, key=lambda it: it.name):
        if failure.origin is Origin.FOUND:
            reason = failure.reason.removeprefix(f"{failure.name} ")
            print(f"Left out: {failure.name}: {reason}", file=sys.stderr)
        else:
            rows.append(error_result(contest.matchup, failure))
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
    return Ranking(contest.matchup, best_return, contest.options.bankroll, results, list(notes))


def _with_simulated_regrets(contest: Contest, rows: list[PolicyResult]) -> list[PolicyResult]:
    """Estimate each regret that is not exact, by comparing with best play on the same deals."""
    if not (solution := contest.best):
        return rows
    best = cache(
        partial(simulate, contest.matchup.native, solution.policy, seed=contest.options.seed)
    )

    def paired(row: PolicyResult) -> PolicyResult:
        if row.expected_return is not None or not row.simulation:
            return row
        gap, error = best(row.simulation.rounds_asked_for).difference(row.simulation)
        return replace(row, regret=gap, regret_standard_error=None if isnan(error) else error)

    return list(map(paired, rows))


def _merit(row: PolicyResult, rows: list[PolicyResult], best_return: float | None) -> float:
    """Return the number that a leaderboard row is ranked by (higher is better), or NaN for no rank.

    The expected return is used if it is known. A person's actual winnings are mostly luck, and so
    are never used.
    """
    if row.expected_return is not None:
        return row.expected_return
    if not row.simulation or row.mean is None:
        return nan
    if best_return is None or row.regret is None:
        return row.score if row.score and row.score > 0 else row.mean
    for other in rows:  # a policy that won every deal just as an exact one did shares its rank
        paired = other.simulation if other.exact and other.rounds == row.rounds else None
        if paired and paired.difference(row.simulation) == (0, 0):
            return _merit(other, rows, best_return)
    # With finite decks, a policy with memory really can beat best play, which sees only the
    # observation. But a lead that is just luck must not count.
    is_luck = row.regret > -_ERRORS_OF_A_REAL_LEAD * (row.regret_standard_error or inf)
    return best_return - (max(row.regret, 1000 * TIE) if is_luck else row.regret)


def _with_differences(ranked: list[PolicyResult]) -> list[PolicyResult]:
    played = [row for row in ranked if row.simulation]
    return [_compared(row, played[0]) if row.simulation else row for row in ranked]


def _compared(row: PolicyResult, leader: PolicyResult) -> PolicyResult:
    """Return the row with the gap between its mean winnings and the leader's filled in.

    If both played the same rounds they are compared deal by deal, which gives a smaller error.
    """
    assert row.simulation and leader.simulation and row.mean is not None and leader.mean is not None
    errors = (it.standard_error or nan for it in (row, leader))
    gap, error = row.mean - leader.mean, 0.0 if row is leader else hypot(*errors)
    if not (row.mean_from_values or leader.mean_from_values):
        with suppress(InputError):
            gap, error = row.simulation.difference(leader.simulation)
    return replace(row, difference=gap, difference_standard_error=None if isnan(error) else error)


def _with_seed_groups(
    contest: Contest, rows: list[PolicyResult], runs: list[Run | None], notes: dict[str, list[Run]]
) -> list[PolicyResult]:
    """Group the runs that differ only by seed, and return the rows with their groups filled in.

    `notes` maps each remark about the grouping to the runs whose rows should carry it.
    """
    metric = "regret" if contest.best else "mean" if contest.matchup.rules.solvable else "score"
    self_play = all(len(run.config.seats) > 1 for run in runs if run)
    if self_play and all(row.exploitability is not None for row in rows):
        metric = "exploitability"
    values = [getattr(row, metric) for row in rows]  # a run that never bets has no SCORE
    scored = [None if value is None else run for run, value in zip(runs, values, strict=True)]
    groups = seed_groups(scored, metric, values)
    notes_on = defaultdict(list)
    for note, noted in notes.items():
        for run in noted:
            notes_on[run.folder].append(note)
    return [
        replace(row, seed_group=group, seed_note=" ".join(notes_on[run.folder]) or None)
        if run
        else row
        for row, run, group in zip(rows, runs, groups, strict=True)
    ]
