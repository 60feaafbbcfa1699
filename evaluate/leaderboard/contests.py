"""Loads the policies to rank, works out their exact metrics, and groups them by game."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import isclose
from pathlib import Path
from typing import Any

from agents.user_code import MAIN_IS_NOT_RUN
from blackjack_env import InputError, simulate
from blackjack_env.compiled.threads import MAX_THREADS, available_cores
from blackjack_env.errors import whole_number
from blackjack_env.matchup import Matchup, check_rival
from blackjack_env.policies import AdaptedPolicy, NoExactValue
from blackjack_env.policies.interface import UnknownWrapper
from blackjack_env.policies.protocols import errors_named
from blackjack_env.runs.run import RUNS, Run
from blackjack_env.simulation import MAX_ROUNDS
from blackjack_env.solver import Solution, exploitability, solve
from blackjack_env.solver.counting import PerfectCounter
from blackjack_env.solver.two_players import why_no_equilibrium
from evaluate.game.record import HumanEstimate, human_estimate, played_rules
from evaluate.leaderboard.submissions import Candidate, Failure, Origin, Submission, runs_under
from evaluate.scoring import MatchupRequest, caveat

ROUNDS_BESIDE_EXACT = 10**6  # rounds to simulate if the solver also gives exact values
ROUNDS_ALONE = 10**7  # rounds to simulate if there are no exact values
REGRET_ROUNDS = 20_000
ROUNDS_OF_PERFECT = 20_000
ROUNDS_ONE_BY_ONE = 100_000  # rounds for a submission that is sent one observation at a time
SECONDS_BESIDE_EXACT, SECONDS_ALONE = 60, 600
MAX_SECONDS = 10**6
BANKROLL = 1000

_TRIAL_ROUNDS, _TRIAL_ROUNDS_IN_ORDER = 100, 5000
_SEVERAL_ENVS = UnknownWrapper("These runs were trained in different envs")
_ASSESSED = ("expected_return", "regret", "best_share", "illegal_share", "missing_share")


@dataclass(frozen=True)
class Options:
    """The settings of a leaderboard. The function `leaderboard` documents each of them."""

    request: MatchupRequest = field(default_factory=MatchupRequest)
    rounds: int | None = None
    regret_rounds: int | None = None
    seed: int = 0
    worst_dealer: bool = False
    bankroll: int = BANKROLL
    scores: Path | None = None
    time_limit: float | None = None
    workers: int | None = None
    scheduler: str | None = None

    def check(self, spelled: Callable[[str], str] = str) -> None:
        """Raise `InputError` if an option is out of range.

        `spelled` turns an option's name into what the user typed, such as `--time-limit`.
        """
        self.request.check()
        ranges = {"rounds": (1, MAX_ROUNDS), "regret_rounds": (0, MAX_ROUNDS)}
        ranges |= {"seed": (0, 2**64 - 1), "bankroll": (1, 10**12), "workers": (1, MAX_THREADS)}
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is not None or name in ("seed", "bankroll"):
                whole_number(spelled(name), value, low, high)
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, int | float) and 0 < limit <= MAX_SECONDS):
            name = spelled("time_limit")
            raise InputError(f"{name} must be over 0 and at most {MAX_SECONDS:,} seconds.")

    @property
    def threads(self) -> int:
        return int(self.workers or available_cores())

    def rounds_for(self, matchup: Matchup, solves_each_move: bool = False) -> int:
        rounds = int(self.rounds or (ROUNDS_BESIDE_EXACT if matchup.exact else ROUNDS_ALONE))
        if solves_each_move:
            return min(rounds, max(ROUNDS_OF_PERFECT, self.regret_rounds_for(matchup)))
        return rounds

    def regret_rounds_for(self, matchup: Matchup) -> int:
        if matchup.rules.penetration is None:
            return 0
        usual = min(REGRET_ROUNDS, self.rounds_for(matchup))
        return usual if self.regret_rounds is None else int(self.regret_rounds)

    def time_limit_for(self, matchup: Matchup) -> float:
        return self.time_limit or (SECONDS_BESIDE_EXACT if matchup.exact else SECONDS_ALONE)


@dataclass(frozen=True)
class Entry:
    """A policy on the leaderboard that has been loaded, and is ready to be simulated."""

    candidate: Candidate
    run: Run | None
    policy: AdaptedPolicy
    exact_metrics: dict[str, float]
    """Keyed by the field names of `PolicyResult`. Empty if the policy can only be simulated."""
    notes: Sequence[str]
    rounds: int
    """How many rounds to simulate."""

    @property
    def solves_each_move(self) -> bool:
        """True for the policy `perfect`, which is slow as it runs the solver for every move."""
        return isinstance(self.policy.source, PerfectCounter)


@dataclass
class Contest:
    """One game, and all the policies that are scored in it."""

    matchup: Matchup
    options: Options
    entries: list[Entry] = field(default_factory=list)
    people: dict[str, HumanEstimate] = field(default_factory=dict)
    programs: dict[Candidate, Submission] = field(default_factory=dict)
    """The submissions that are code. Each is run later, in a process of its own."""
    failures: list[Failure] = field(default_factory=list)

    @cached_property
    def best(self) -> Solution | None:
        return solve(self.matchup.native) if self.matchup.exact else None

    @cached_property
    def _untrained(self) -> float:
        """The return of a Q-table of zeros, which always takes the first action."""
        assert self.best
        return self.best.assess(lambda _, masks: masks.argmax(axis=1)).expected_return

    @property
    def has_worst_dealer(self) -> bool:
        rules = self.matchup.rules
        return self.matchup.seat == "player" and rules.dealer_takes_turns and not rules.decks

    @property
    def has_named_run(self) -> bool:
        return any(it.run and it.candidate.origin is Origin.NAMED for it in self.entries)

    def enter(self, candidate: Candidate, run: Run | None = None) -> None:
        if candidate.origin is Origin.SUBMITTED:
            if failure := candidate.attempt(partial(self._submit, candidate)):
                self.failures.append(failure)
        elif not candidate.is_human:
            policy = self.options.request.policy(
                run.folder if run else candidate.source, self.matchup
            )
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
        """Work out a policy's exact metrics if it has any, and return it ready to be simulated.

        The policy is tried out here, so that a broken one fails before the long simulation.
        """
        rounds = self.options.rounds_for(self.matchup, isinstance(policy.source, PerfectCounter))
        metrics = self._exact_metrics(policy)
        if metrics and candidate in self.programs:
            self._require_trained(self.programs[candidate], metrics)
        if metrics:
            policy = replace(policy, repeatable=True)
        elif candidate in self.programs and policy.plays_in_order and not self.options.rounds:
            rounds = ROUNDS_ONE_BY_ONE if self._is_asked_every_time(policy) else rounds
        else:
            simulate(self.matchup.native, policy, _TRIAL_ROUNDS, 0)
        notes = [*notes, caveat(candidate.source, run, self.matchup) or ""]
        notes += ["unfinished"] if run and not run.finished else []
        return Entry(candidate, run, policy, metrics, notes, rounds)

    def _require_trained(self, submission: Submission, metrics: dict[str, float]) -> None:
        """Refuse a policy that has learned nothing because its training code was never run."""
        if isclose(metrics["missing_share"], 1):
            fault = "is empty"
        elif submission.has_main_block and isclose(metrics["expected_return"], self._untrained):
            fault = "always sticks, as if it had learned nothing"
        else:
            return
        raise InputError(
            f"The policy in {submission.main.name} {fault}. {MAIN_IS_NOT_RUN} Save what it learns, "
            "and load that outside the block."
        )

    def _is_asked_every_time(self, policy: AdaptedPolicy) -> bool:
        """Return True if the policy must be called at every decision, and cannot be cached."""
        if self.best or not self.matchup.shown_to(policy).layout.tabulable:
            return True
        return simulate(self.matchup.native, policy, _TRIAL_ROUNDS_IN_ORDER, 0).sampled

    def _submit(self, candidate: Candidate) -> None:
        submission: Submission = candidate.source
        if submission.runs_code:
            self.programs[candidate] = submission
        else:
            policy = self.options.request.policy(submission.main, self.matchup)
            self.entries.append(self.entry(candidate, policy, notes=submission.notes))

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
    """Group the policies to rank by the game that they play, and return a `Contest` for each game.

    A training run plays the game that it was trained in, and any other policy plays every game that
    it fits. With no candidates, the runs in runs/ and the built-in policies are used.
    """
    by_matchup: dict[Matchup, Contest] = {}
    failures, others = [], []
    for candidate in candidates or runs_under(RUNS):
        other = candidate.attempt(partial(_open, candidate, by_matchup, options))
        if isinstance(other, Failure):
            failures.append(other)
        elif other:
            others.append(other)
    contests = list(by_matchup.values())
    has_class = any(it.origin is Origin.SUBMITTED for it in others)
    # A run that a student handed in must not choose the game or the env for the class.
    chosen = [it for it in contests if not has_class or it.has_named_run]
    if not chosen:
        chosen = [usual := _usual_contest(others, options)]
        if same_game := by_matchup.pop(usual.matchup.native, None):
            usual.entries += same_game.entries
        contests = [usual, *by_matchup.values()]
    contests[0].failures += failures
    for candidate in others:
        is_submitted = candidate.origin is Origin.SUBMITTED
        _enter_where_it_fits(candidate, chosen if is_submitted else contests)
    for contest in [] if candidates else contests:
        for name in _baselines(contest.matchup):
            contest.enter(Candidate(name, name))
    return contests


def _open(
    candidate: Candidate, by_matchup: dict[Matchup, Contest], options: Options
) -> Candidate | None:
    """If the candidate is a training run, add it to its game's contest in `by_matchup`.

    Any other candidate is returned, to be added once the games are known. A submission's path is
    replaced by the `Submission` that is found there.
    """
    if candidate.origin is Origin.SUBMITTED:
        return replace(candidate, source=Submission.at(candidate.source))
    if candidate.is_human or not (run := options.request.run_of(candidate.source)):
        return candidate
    matchup = options.request.matchup(run)
    contest = by_matchup.get(matchup.native) or _contest(matchup, options)
    contest.enter(candidate, run)
    by_matchup[matchup.native] = contest
    if contest.matchup != matchup:
        contest.matchup = matchup.native.with_wrappers(_SEVERAL_ENVS)
    return None


def _contest(matchup: Matchup, options: Options) -> Contest:
    check_rival(matchup)
    contest = Contest(matchup, options)
    _ = contest.best  # rules that cannot be solved are not the fault of the first policy
    return contest


def _usual_contest(candidates: list[Candidate], options: Options) -> Contest:
    human = any(candidate.is_human for candidate in candidates)
    played = played_rules(options.scores) if human else []
    return _contest(options.request.matchup(usual_rules=next(iter(played), None)), options)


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
