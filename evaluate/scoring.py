"""Works out which policy is to be scored, and in which game, from what a user asked for."""

import os
import sys
from dataclasses import dataclass, field, replace
from math import isclose
from typing import Annotated, Any

from agents.loading import load_policy, matchup_of, named_matchup, stored_rival
from blackjack_env import InputError, Rules
from blackjack_env.baselines.names import baseline_note, is_baseline
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup, check_rival, seat_and_rival
from blackjack_env.policies import AdaptedPolicy, name_of
from blackjack_env.policies.interface import Interface
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run, find_run
from blackjack_env.runs.snapshot import earlier_step
from blackjack_env.solver import solve
from evaluate.cli import RuleFlags, Switch, flag

Source = Any
"""A policy's name, a path, or a policy in any form."""


def is_name(source: Source) -> bool:
    """Return True if the policy is given by a name or a path, and so must still be loaded."""
    return isinstance(source, str | os.PathLike)


def caveat(source: object, run: Run | None, matchup: Matchup) -> str | None:
    """Return a note to print beside a policy's name, if the name alone would mislead."""
    word = source.strip().lower() if isinstance(source, str) else None
    if run and (step := earlier_step(run)) is not None:
        return f"{run.folder} at step {step:,}" if word == "latest" else f"at step {step:,}"
    if word == "latest" and run:
        return str(run.folder)
    return baseline_note(source, matchup)


@dataclass(frozen=True, kw_only=True)
class MatchupRequest:
    """The game that a caller asked for. Whatever is left as None comes from the run being scored.

    `allow_code` permits loading a bare Stable-Baselines3 .zip, which can run any code.
    `stochastic` samples a policy's logits, where otherwise it plays its best action.
    """

    rules: MatchupLike | None = None
    seat: Seat | None = None
    dealer: Source = None
    opponent: Source = None
    allow_code: bool = False
    stochastic: bool = False

    def check(self) -> None:
        """Raise `InputError` if `seat`, `dealer` and `opponent` contradict each other."""
        _ = self.given_seat

    @property
    def given_seat(self) -> Seat | None:
        """The seat that was asked for, directly or by naming the policy in the other seat."""
        return seat_and_rival(self.seat, self.opponent, self.dealer)[0]

    def run_of(self, source: Source) -> Run | None:
        """Return the run that `source` names, or None if it is some other kind of policy."""
        return find_run(source, self.given_seat) if is_name(source) else None

    def policy(self, source: Source, matchup: Matchup) -> AdaptedPolicy:
        """Return the policy ready to play in `matchup`, loading it first if it is a name."""
        if is_name(source):
            how = {"allow_code": self.allow_code, "stochastic": self.stochastic}
            return load_policy(source, matchup, seat=matchup.seat, **how)
        return matchup.adapt(source, self.stochastic)

    def matchup(self, run: Run | None = None, usual_rules: Rules | None = None) -> Matchup:
        """Return the game, with its seats filled, in which to score `run` or some other policy.

        The rules and the observation format come from the first of these that exists: the request,
        `run`, the run that plays the other seat, and `usual_rules`.
        """
        seat, rival = seat_and_rival(self.seat, self.opponent, self.dealer)
        seat = seat or (run.config.seat if run else "player")
        origin = run or (find_run(rival, other_seat(seat)) if is_name(rival) else None)
        shown = origin.interface if origin else Interface(usual_rules or Rules())
        env = self._env(Matchup(replace(shown, seat="player")))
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
            seated = as_matchup(env.rules, seat, self.opponent, self.dealer)
        return env.with_seats(seated.seat, seated.rival)

    @property
    def names_rules(self) -> bool:
        """Whether a preset, a file or an env was named."""
        return self.rules is not None

    def _env(self, default: Matchup) -> Matchup:
        return default if self.rules is None else as_matchup(self.rules)


@dataclass(frozen=True, kw_only=True)
class MatchupFlags(MatchupRequest):
    """A `MatchupRequest` that is read from a command line, where each rule has a flag too."""

    rules: RuleFlags = field(default_factory=RuleFlags)  # type: ignore[assignment]
    """The rules: a preset or a file, and any changes to it."""
    seat: Annotated[Seat | None, flag("player|dealer")] = None
    """The seat to score policies in. An agent can be the dealer in the twist games."""
    dealer: Annotated[str | None, flag("POLICY")] = None
    """An agent to play against in place of the scripted dealer."""
    opponent: Annotated[str | None, flag("POLICY")] = None
    """The player that dealers face. By default, the one a run was trained against, or optimal."""
    allow_code: Annotated[Switch, flag(name="run-code-from-zip")] = False
    """Load a bare Stable-Baselines3 .zip, which runs any code that is in the file."""
    stochastic: Switch = False
    """Sample from the softmax of a policy's logits, and do not play greedily."""

    @property
    def names_rules(self) -> bool:
        return bool(self.rules.rules)

    def _env(self, default: Matchup) -> Matchup:
        return self.rules.env(default)


def require_same_rival(run: Run) -> None:
    """Raise `InputError` if the policy that an old run was trained against has changed since.

    A run of format 1 stores only that policy's name. But its learning curve holds the best possible
    return against the policy, which can be worked out again and compared.
    """
    matchup, name, tag = matchup_of(run).native, run.config.rival, "exact/optimal_return"
    if name is None or run.config.rival_digest or is_baseline(matchup.rival):
        return
    check_rival(matchup)
    optima = [point[tag] for point in read_curve(run.folder) if tag in point]
    if not optima:
        notice = f"{run.folder} has no record of how {name} played, so it is taken as it is now."
        print(notice, file=sys.stderr)
    elif not isclose(today := solve(matchup).expected_return, optima[-1], abs_tol=1e-9):
        raise InputError(
            f"{name} has changed since {run.folder} was trained: the best return against it was "
            f"{optima[-1]:+.6f}, and is {today:+.6f}. Restore it, or start a new run."
        )
