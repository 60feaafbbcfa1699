"""From a command's flags to the policy that is scored, and the game that it is scored in."""

import os
import sys
from dataclasses import dataclass, field, replace
from math import isclose
from typing import Annotated, Any

import tyro

from agents.loading import load_policy, matchup_of, named_matchup, stored_rival
from blackjack_env import InputError, Rules
from blackjack_env.baselines.names import baseline_note, is_baseline
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, as_matchup, check_rival, seat_and_rival
from blackjack_env.policies import AdaptedPolicy, name_of
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import errors_named
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run, find_run
from blackjack_env.runs.snapshot import earlier_step
from blackjack_env.solver import solve
from evaluate.cli import RuleFlags, flag

Source = Any
"""A policy's name, a path, or a policy in any form."""


def is_name(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def caveat(source: object, run: Run | None, matchup: Matchup) -> str | None:
    """What a reader must be told where a policy's name alone would mislead."""
    word = source.strip().lower() if isinstance(source, str) else None
    if run and (step := earlier_step(run)) is not None:
        return f"{run.folder} at step {step:,}" if word == "latest" else f"at step {step:,}"
    if word == "latest" and run:
        return str(run.folder)
    return baseline_note(source, matchup)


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
        _ = self.given_seat

    @property
    def given_seat(self) -> Seat | None:
        return seat_and_rival(self.seat, self.opponent, self.dealer)[0]

    def run_of(self, source: Source) -> Run | None:
        return find_run(source, self.given_seat) if is_name(source) else None

    def policy(self, source: Source, matchup: Matchup) -> AdaptedPolicy:
        """A name, or a policy in any form, ready to play in this game."""
        if is_name(source):
            return load_policy(source, matchup, seat=matchup.seat, allow_code=self.allow_code)
        return matchup.adapt(source)

    def matchup(self, run: Run | None = None, usual_rules: Rules | None = None) -> Matchup:
        """The env is the one that was named, or else that of the run, or of the rival's run."""
        seat, rival = seat_and_rival(self.seat, self.opponent, self.dealer)
        seat = seat or (run.config.seat if run else "player")
        origin = run or (find_run(rival, other_seat(seat)) if is_name(rival) else None)
        shown = origin.interface if origin else Interface(usual_rules or Rules())
        env = self.rules.env(Matchup(shown.rules, "player", None, shown.encoding, shown.wrappers))
        if env.rival is not None:
            if rival is not None or self.seat not in (None, env.seat):
                raise InputError(f"{env} has its seats filled. Drop seat=, opponent= and dealer=.")
            return env
        if rival is None and run and run.config.seat == seat and stored_rival(run):
            require_same_rival(run)
            seated = matchup_of(run, env.rules)
        elif rival is None or is_name(rival):
            name = {"dealer": "optimal"}.get(seat) if rival is None else name_of(rival)
            seated = named_matchup(env.rules, seat, name, self.allow_code)
        else:
            with errors_named(name_of(rival)):
                seated = as_matchup(env.rules, seat, self.opponent, self.dealer)
        return replace(seated, encoding=env.encoding, wrappers=env.wrappers)


def require_same_rival(run: Run) -> None:
    """Format 1 has only a rival's name. The best return against him shows whether he changed."""
    matchup, name, tag = matchup_of(run).native, run.config.rival, "exact/optimal_return"
    if name is None or run.config.rival_digest or is_baseline(matchup.rival):
        return
    check_rival(matchup)
    optima = [point[tag] for point in read_curve(run.folder) if tag in point]
    if not optima:
        notice = f"{run.folder} has no record of how {name} played, so he is taken as he is now."
        print(notice, file=sys.stderr)
    elif not isclose(today := solve(matchup).expected_return, optima[-1], abs_tol=1e-9):
        raise InputError(
            f"{name} has changed since {run.folder} was trained: the best return against him was "
            f"{optima[-1]:+.6f}, and is {today:+.6f}. Restore him, or start a new run."
        )
