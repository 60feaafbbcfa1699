"""Loads each candidate, works out its exact metrics, and puts it with the others in its game."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from blackjack_env import InputError, simulate
from blackjack_env.matchup import Matchup, check_rival
from blackjack_env.policies import AdaptedPolicy, NoExactValue
from blackjack_env.policies.interface import UnknownWrapper
from blackjack_env.policies.protocols import errors_named
from blackjack_env.runs.run import RUNS, Run
from blackjack_env.solver import Solution, exploitability, solve
from blackjack_env.solver.counting import PerfectCounter
from blackjack_env.solver.two_players import why_no_equilibrium
from evaluate.game.record import HumanEstimate, human_estimate, played_rules
from evaluate.leaderboard.candidates import Candidate, Origin, leave_out, runs_under
from evaluate.leaderboard.options import ROUNDS_ONE_BY_ONE, Options
from evaluate.leaderboard.submissions import Submission

_TRIAL_ROUNDS, _TRIAL_ROUNDS_IN_ORDER = 100, 5000
_SEVERAL_ENVS = UnknownWrapper("These runs were trained in different envs")
_ASSESSED = ("expected_return", "regret", "best_share", "illegal_share", "missing_share")


@dataclass(frozen=True)
class Entry:
    candidate: Candidate
    run: Run | None
    policy: AdaptedPolicy
    exact_metrics: dict[str, float]
    """By the names of `PolicyResult`. Empty if the policy can only be simulated."""
    notes: Sequence[str]
    rounds: int
    """To simulate."""

    @property
    def solves_each_move(self) -> bool:
        """Such a policy is thousands of times as slow to simulate as a table."""
        return isinstance(self.policy.source, PerfectCounter)


@dataclass
class Contest:
    """One matchup, and all who are scored in it."""

    matchup: Matchup
    options: Options
    entries: list[Entry] = field(default_factory=list)
    people: dict[str, HumanEstimate] = field(default_factory=dict)
    programs: dict[Candidate, Submission] = field(default_factory=dict)
    """The submissions that are code, which is not run in this process."""
    errors: dict[str, Exception] = field(default_factory=dict)
    """By name, of those that get a row though they could not be loaded."""

    @cached_property
    def best(self) -> Solution | None:
        return solve(self.matchup.native) if self.matchup.exact else None

    @property
    def has_worst_dealer(self) -> bool:
        rules = self.matchup.rules
        return self.matchup.seat == "player" and rules.dealer_takes_turns and not rules.decks

    @property
    def has_named_run(self) -> bool:
        return any(it.run and it.candidate.origin is Origin.NAMED for it in self.entries)

    def enter(self, candidate: Candidate, run: Run | None = None) -> None:
        if candidate.origin is Origin.SUBMITTED:
            self._submit(candidate)
        elif not candidate.is_human:
            policy = self.options.policy(run.folder if run else candidate.source, self.matchup)
            self.entries.append(self.entry(candidate, policy, run))
        elif self.matchup.rival is None:
            self.people[candidate.name] = human_estimate(self.matchup.rules, self.options.scores)
        else:
            raise InputError("Only rounds played against the scripted dealer are scored.")

    def entry(
        self,
        candidate: Candidate,
        policy: AdaptedPolicy,
        run: Run | None = None,
        notes: Sequence[str] = (),
    ) -> Entry:
        """Also tries the policy, so that a bad one is known before any long work starts."""
        rounds = self.options.rounds_for(self.matchup, isinstance(policy.source, PerfectCounter))
        if metrics := self._exact_metrics(policy):
            policy = replace(policy, repeatable=True)
        elif candidate in self.programs and policy.plays_in_order and not self.options.rounds:
            rounds = ROUNDS_ONE_BY_ONE if self._is_asked_every_time(policy) else rounds
        else:
            simulate(self.matchup.native, policy, _TRIAL_ROUNDS, 0)
        return Entry(candidate, run, policy, metrics, notes, rounds)

    def _is_asked_every_time(self, policy: AdaptedPolicy) -> bool:
        if self.best or not self.matchup.shown_to(policy).layout.tabulable:
            return True
        return simulate(self.matchup.native, policy, _TRIAL_ROUNDS_IN_ORDER, 0).sampled

    def _submit(self, candidate: Candidate) -> None:
        try:
            submission = Submission.at(Path(candidate.source))
            if submission.runs_code:
                self.programs[candidate] = submission
            else:
                policy = self.options.policy(submission.main, self.matchup)
                self.entries.append(self.entry(candidate, policy, notes=submission.notes))
        except (InputError, OSError) as error:
            self.errors[candidate.name] = error

    def _exact_metrics(self, policy: Any) -> dict[str, float]:
        if self.best is None:
            return {}
        try:
            assessment = self.best.assess(policy)
        except NoExactValue:
            return {}
        metrics = {name: getattr(assessment, name) for name in _ASSESSED}
        rules, policy = self.matchup.rules, replace(policy, repeatable=True)
        if why_no_equilibrium(rules) is None:
            metrics["exploitability"] = exploitability(rules, **{self.matchup.seat: policy})
        if self.options.worst_dealer and self.has_worst_dealer:
            dealer = solve(rules, seat="dealer", opponent=policy)
            metrics["worst_dealer_return"] = -dealer.expected_return
        return metrics


def open_contests(candidates: list[Candidate], options: Options) -> list[Contest]:
    """A run plays the game that it was trained for. Other policies join each game that they fit.

    With no candidates: the runs in runs/, beside the scripted baselines.
    """
    by_matchup: dict[Matchup, Contest] = {}
    errors: dict[str, Exception] = {}
    others = []
    for candidate in candidates or runs_under(RUNS):
        try:
            with errors_named(candidate.name):
                may_be_run = candidate.origin is not Origin.SUBMITTED and not candidate.is_human
                if may_be_run and (run := options.run_of(candidate.source)):
                    _enter_run(candidate, run, by_matchup, options)
                else:
                    others.append(candidate)
        except InputError as error:
            if candidate.origin is Origin.RUN_IN_FOLDER:
                errors[candidate.name] = error
            else:
                leave_out(candidate, error)
    contests = list(by_matchup.values())
    has_class = any(it.origin is Origin.SUBMITTED for it in others)
    # A run that a student handed in must not choose the game or the env for the class.
    chosen = [it for it in contests if not has_class or it.has_named_run]
    if not chosen:
        chosen = [usual := _usual_contest(others, options)]
        if same_game := by_matchup.pop(usual.matchup.native, None):
            usual.entries += same_game.entries
        contests = [usual, *by_matchup.values()]
    contests[0].errors |= errors
    for candidate in others:
        is_submitted = candidate.origin is Origin.SUBMITTED
        _enter_where_it_fits(candidate, chosen if is_submitted else contests)
    for contest in [] if candidates else contests:
        for name in _baselines(contest.matchup):
            contest.enter(Candidate(name, name))
    return contests


def _enter_run(
    candidate: Candidate, run: Run, by_matchup: dict[Matchup, Contest], options: Options
) -> None:
    matchup = options.matchup(run)
    contest = by_matchup.get(matchup.native) or _contest(matchup, options)
    contest.enter(candidate, run)
    by_matchup[matchup.native] = contest
    if contest.matchup != matchup:
        contest.matchup = replace(matchup.native, wrappers=(_SEVERAL_ENVS,))


def _contest(matchup: Matchup, options: Options) -> Contest:
    check_rival(matchup)
    contest = Contest(matchup, options)
    _ = contest.best  # rules that cannot be solved are not the fault of the first policy
    return contest


def _usual_contest(candidates: list[Candidate], options: Options) -> Contest:
    human = any(candidate.is_human for candidate in candidates)
    played = played_rules(options.scores) if human else []
    return _contest(options.matchup(usual_rules=next(iter(played), None)), options)


def _enter_where_it_fits(candidate: Candidate, contests: list[Contest]) -> None:
    refusals = []
    for contest in contests:
        try:
            with errors_named(candidate.name):
                contest.enter(candidate)
        except InputError as refusal:
            refusals.append((contest.matchup, refusal))
    if len(refusals) == len(contests):
        raise refusals[0][1]
    for matchup, reason in refusals:
        print(f"Left out of {matchup}: {reason}", file=sys.stderr)


def _baselines(matchup: Matchup) -> list[str]:
    rules, names = matchup.rules, ["optimal"]
    if rules.has_casino_moves and rules.dealer_shows != "none":
        names += ["hi-lo", "basic"] if rules.penetration else ["basic"]
    return [*names, "mimic-dealer", "stick-on-17", "always-stick", "random"]
