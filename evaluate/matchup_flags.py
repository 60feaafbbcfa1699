"""The flags that choose the rules, the seat and the rival that a policy is scored with."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import tyro

from agents.loading import find_run, load_policy, matchup_of, named_matchup, stored_rival
from agents.runs.run import Run
from blackjack_env import InputError, Rules
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, as_matchup
from blackjack_env.policies import AnyPolicy
from evaluate.cli import RuleFlags, flag
from evaluate.sources import Source, errors_named, is_name, source_name


@dataclass(frozen=True, kw_only=True)
class MatchupFlags:
    """The game that was asked for. What is left open comes from the run being scored."""

    seat: Annotated[Seat | None, flag("player|dealer")] = None
    """The seat to score policies in. An agent can be the dealer in the twist games."""
    dealer: Annotated[str | None, flag("POLICY")] = None
    """An agent to play against in place of the scripted dealer."""
    opponent: Annotated[str | None, flag("POLICY")] = None
    """The player whom dealers face: else the one that a run was trained against, or optimal."""
    allow_code: Annotated[bool, flag(name="run-code-from-zip"), tyro.conf.FlagCreatePairsOff] = (
        False
    )
    """Load a bare Stable-Baselines3 .zip, which runs any code that is in the file."""
    rules: RuleFlags = field(default_factory=RuleFlags)

    def check(self) -> None:
        if self.dealer is not None and (self.opponent is not None or self.seat == "dealer"):
            raise InputError(
                "--dealer is for scoring players, and --opponent for dealers. Drop one."
            )
        if self.opponent is not None and self.seat == "player":
            raise InputError("--opponent goes with --seat dealer. Players face a --dealer.")

    @property
    def given_seat(self) -> Seat | None:
        if self._rival is None:
            return self.seat
        return "player" if self.opponent is None else "dealer"

    def run_of(self, source: Source) -> Run | None:
        return find_run(source, self.given_seat) if is_name(source) else None

    def policy(self, source: Source, matchup: Matchup) -> AnyPolicy:
        """A name, or a policy in any form, as one that takes the engine's own observations."""
        if is_name(source):
            return load_policy(source, matchup, seat=matchup.seat, allow_code=self.allow_code)
        return matchup.adapt(source)

    def matchup(self, run: Run | None = None, usual_rules: Rules | None = None) -> Matchup:
        """An env given as the rules also brings its encoding, and its seats if they are filled."""
        if not self.rules.rules:
            return self._seated(run, usual_rules)
        given = as_matchup(self.rules.rules)
        if given.rival is None:
            return replace(self._seated(run), encoding=given.encoding, wrappers=given.wrappers)
        if self._rival is not None or self.seat not in (None, given.seat):
            raise InputError(f"{given} has its seats filled. Drop seat=, opponent= and dealer=.")
        return given

    def _seated(self, run: Run | None, usual_rules: Rules | None = None) -> Matchup:
        seat = self.given_seat or (run.config.seat if run else "player")
        if self._rival is None:
            if run and run.config.seat == seat and stored_rival(run):
                return matchup_of(run, self.rules.resolve(run.config.rules))
            rival = None
        else:
            rival = source_name(self._rival)
            run = run or (find_run(rival, other_seat(seat)) if is_name(self._rival) else None)
        rules = self.rules.resolve(run.config.rules if run else usual_rules)
        if self._rival is None or is_name(self._rival):
            rival = "optimal" if rival is None and seat == "dealer" else rival
            return named_matchup(rules, seat, rival, self.allow_code)
        with errors_named(source_name(self._rival)):
            keyword = "opponent" if seat == "dealer" else "dealer"
            return as_matchup(rules, seat, **{keyword: self._rival})

    @property
    def _rival(self) -> Source:
        return self.dealer if self.opponent is None else self.opponent


def check_rival(matchup: Matchup) -> None:
    """Ask the rival now, so that his faults are named as his."""
    if matchup.rival_name:
        with errors_named(matchup.rival_name):
            _ = matchup.rival_table
