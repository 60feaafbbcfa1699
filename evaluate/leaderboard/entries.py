"""Who is on the leaderboard, and in which game."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from agents.loading import SCRIPTED
from agents.runs.run import RUNS, Run, is_run, run_folders
from blackjack_env import InputError, Policy, simulate
from blackjack_env.matchup import Matchup
from blackjack_env.solver import Assessment, Solution, solve
from evaluate.game.record import HumanEstimate, human_estimate, played_rules
from evaluate.leaderboard.options import Options
from evaluate.matchup_flags import check_rival
from evaluate.sources import Source, errors_named, is_name

MAX_POLICIES = 10_000
_TRIAL_ROUNDS = 100


class Candidate(NamedTuple):
    name: str
    source: Source
    asked_for: bool = True  # one that was merely found is left out if it fails

    @property
    def is_human(self) -> bool:
        return isinstance(self.source, str) and self.source.strip().lower() == "human"


@dataclass(frozen=True)
class Entry:
    candidate: Candidate
    run: Run | None
    policy: Policy
    assessment: Assessment | None


@dataclass
class Contest:
    """One game, and all who play it."""

    matchup: Matchup
    best: Solution | None
    entries: list[Entry] = field(default_factory=list)
    people: dict[str, HumanEstimate] = field(default_factory=dict)


class Admission:
    """Loads and tries every policy, so that a bad one is known before any long work starts.

    A run plays the game that it was trained for. Other policies join each game that they fit.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._contests: dict[Matchup, Contest] = {}

    def admit(self, candidates: list[Candidate]) -> list[Contest]:
        """With no candidates: the runs in runs/, beside the scripted baselines."""
        guests = self._enter_runs(candidates or runs_under(RUNS))
        self._contests = {game: each for game, each in self._contests.items() if each.entries}
        if not self._contests:
            self._open_usual_game(guests)
        for guest in guests:
            self._enter_everywhere(guest)
        if not candidates:
            self._enter_baselines()
        return list(self._contests.values())

    def _enter_runs(self, candidates: list[Candidate]) -> list[Candidate]:
        """Returns the candidates that are not runs."""
        others = []
        for candidate in candidates:
            with excusing(candidate):
                if not candidate.is_human and (run := self._options.run_of(candidate.source)):
                    self._enter(candidate, self._contest(self._options.matchup(run)), run)
                else:
                    others.append(candidate)
        return others

    def _open_usual_game(self, guests: list[Candidate]) -> None:
        human = any(guest.is_human for guest in guests)
        played = played_rules(self._options.scores) if human else []
        self._contest(self._options.matchup(usual_rules=next(iter(played), None)))

    def _enter_everywhere(self, guest: Candidate) -> None:
        refusals = {}
        for contest in self._contests.values():
            try:
                with errors_named(guest.name):
                    self._enter(guest, contest)
            except InputError as refusal:
                refusals[str(contest.matchup)] = refusal
        if len(refusals) == len(self._contests):
            raise next(iter(refusals.values()))
        for game, reason in refusals.items():
            print(f"Left out of {game}: {reason}", file=sys.stderr)

    def _enter_baselines(self) -> None:
        for contest in self._contests.values():
            rules, names = contest.matchup.rules, ["optimal"]
            if rules.has_casino_moves and rules.dealer_shows != "none":
                counts = rules.penetration and rules.counting != "revealed"
                names += ["hi-lo", "basic"] if counts else ["basic"]
            for name in (*names, "mimic-dealer", "stick-on-17", "always-stick", "random"):
                self._enter(Candidate(name, name), contest)

    def _enter(self, candidate: Candidate, contest: Contest, run: Run | None = None) -> None:
        matchup = contest.matchup
        if candidate.is_human:
            if matchup.rival is not None:
                raise InputError("Only rounds played against the scripted dealer are scored.")
            contest.people[candidate.name] = human_estimate(matchup.rules, self._options.scores)
            return
        policy = self._options.policy(
            run.folder if run else candidate.source, matchup.rules, matchup.seat
        )
        assessment = contest.best.assess(policy) if contest.best else None
        if assessment is None:
            simulate(matchup, policy, _TRIAL_ROUNDS, 0)
        contest.entries.append(Entry(candidate, run, policy, assessment))

    def _contest(self, matchup: Matchup) -> Contest:
        if matchup not in self._contests:
            check_rival(matchup)
            best = solve(matchup) if matchup.exact else None
            self._contests[matchup] = Contest(matchup, best)
        return self._contests[matchup]


@contextmanager
def excusing(candidate: Candidate) -> Iterator[None]:
    """A fault stops everything if the candidate was asked for, and is only reported if not."""
    try:
        with errors_named(candidate.name):
            yield
    except InputError as error:
        if candidate.asked_for:
            raise
        print(f"Left out: {error}", file=sys.stderr)


def candidates_from(named: list[tuple[str, Source]]) -> list[Candidate]:
    """A folder that holds runs stands for all of them, unless it has a policy's name."""
    found = [
        candidate
        for name, source in named
        for candidate in (_holds_runs(source) and runs_under(Path(source)))
        or [Candidate(name, source)]
    ]
    if len(found) > MAX_POLICIES:
        raise InputError(f"That is over {MAX_POLICIES:,} policies. Score them in batches.")
    return found


def _holds_runs(source: Source) -> bool:
    reserved = ("", "human", "latest", *SCRIPTED)
    return is_name(source) and source not in reserved and not is_run(source)


def runs_under(folder: Path) -> list[Candidate]:
    return [Candidate(str(run), run, asked_for=False) for run in sorted(run_folders(folder))]
