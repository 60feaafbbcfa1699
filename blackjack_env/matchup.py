"""`Matchup`: an env, the learner's seat in it, and the *rival* (the policy in the other seat)."""

import os
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import gymnasium

from blackjack_env.arrays import Floats, Observations
from blackjack_env.engine.compiled_rules import CompiledMatchup
from blackjack_env.errors import InputError
from blackjack_env.layout import Layout, Seat, other_seat, require_turns
from blackjack_env.policies import (
    AdaptedPolicy,
    NoExactValue,
    PolicyWarning,
    env_inspection,
    name_of,
    tabulate,
)
from blackjack_env.policies.forms import UnboundPolicy, adapt, shown_to
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import errors_named
from blackjack_env.rules import Rules, RulesLike, as_rules
from blackjack_env.text.encoding import TextEncoding


@dataclass(frozen=True)
class Matchup:
    """A game to solve or simulate: the rules, the learner's seat, and who is in the other seat."""

    interface: Interface
    """The learner's side: the rules, its seat, and the form of its observations."""
    rival: Any = None
    """The policy in the other seat, which sees plain integers. None is the scripted dealer."""
    time_limit: int | None = field(default=None, compare=False)
    """The env's limit on the steps of an episode to a goal. Values are those without it."""

    def __post_init__(self) -> None:
        if is_duel := self.rival is not None:
            require_turns(self.rules)
        elif self.seat == "dealer":
            raise InputError("seat='dealer' needs the player's policy as opponent=.")
        if self.interface.dealer_is_agent != is_duel:  # the rival decides this, not the caller
            object.__setattr__(self, "interface", replace(self.interface, dealer_is_agent=is_duel))

    @property
    def rules(self) -> Rules:
        return self.interface.rules

    @property
    def seat(self) -> Seat:
        return self.interface.seat

    @property
    def layout(self) -> Layout:
        return self.interface.layout

    def with_rules(self, rules: Rules) -> "Matchup":
        return replace(self, interface=replace(self.interface, rules=rules))

    def with_seats(self, seat: Seat, rival: Any) -> "Matchup":
        """Return the same env with the learner in `seat`, and `rival` in the other."""
        return replace(self, interface=replace(self.interface, seat=seat), rival=rival)

    def with_wrappers(self, *wrappers: Any) -> "Matchup":
        return replace(self, interface=replace(self.interface, wrappers=wrappers))

    def duel_interface(self, seat: Seat) -> Interface:
        """Return how `seat` observes the game when both the player and the dealer are agents.

        The encoding is this matchup's. Observation wrappers apply only to the learner's own seat.
        """
        wrappers = self.interface.wrappers if seat == self.seat else ()
        return replace(self.interface, seat=seat, wrappers=wrappers, dealer_is_agent=True)

    def interface_for(self, seat: Seat | None) -> Interface:
        """Return how this seat observes the game. The learner's opponent always sees integers."""
        return self.interface if seat in (None, self.seat) else self.duel_interface(seat).native

    @property
    def rivals_interface(self) -> Interface:
        return self.interface_for(other_seat(self.seat))

    @property
    def text(self) -> TextEncoding:
        return self.interface.text

    @property
    def native(self) -> "Matchup":
        """The same game, with the engine's own integer observations."""
        plain = self.interface.native
        return self if plain == self.interface else replace(self, interface=plain)

    def adapt(self, policy: Any, stochastic: bool = False) -> AdaptedPolicy:
        """Convert a policy in any form (function, dict, network, name) to one that plays here.

        With `stochastic`, actions are sampled from the policy's logits and not chosen greedily.
        """
        return adapt(policy, self.interface, stochastic)

    def shown_to(self, policy: AdaptedPolicy) -> "Matchup":
        """Return this game, changed to show the kind of card count that the policy asks for.

        For example, a policy with `counting = "unseen"` observes how many cards of each value are
        unseen, in place of the Hi-Lo count.
        """
        rules = shown_to(policy, self.interface).rules
        return self if rules == self.rules else self.with_rules(rules)

    @property
    def rival_name(self) -> str | None:
        return None if self.rival is None else name_of(self.rival)

    @property
    def exact(self) -> bool:
        """True if the solver can give any policy's exact return here."""
        return self.why_inexact is None

    @property
    def why_inexact(self) -> str | None:
        if not self.rules.solvable:
            return (
                f"{self.rules} has a lasting shoe or bets, so it has no exact value. Use "
                "simulate, or solve one round with penetration=None and bets=None."
            )
        if self.rival is not None and self.rules.decks:
            return "A dealer who is an agent is solved only with decks=None. Use simulate."
        return None

    def compiled(self) -> CompiledMatchup:
        rival = None if self.rival is None else self.rival_table
        return CompiledMatchup(self.rules, self.seat, rival)

    @cached_property
    def rival_table(self) -> tuple[Observations, Floats]:
        """Every observation of the learner's opponent, and its action probabilities at each."""
        listed = self.rivals_interface.every_observation()
        assert listed
        with errors_named(f"The rival {self.rival_name}"):
            try:
                answers = tabulate(adapt(self.rival, self.rivals_interface), *listed)
            except NoExactValue as error:
                raise InputError(
                    f"The rival {self.rival_name} samples or has memory, but a rival's answers are "
                    "looked up. Give it as a policy that returns each action's probability."
                ) from error
        if lacking := answers.missing.sum():
            message = f"The rival's table lacks {lacking} of {len(listed[0])} observations."
            warnings.warn(f"{message} It plays its default there, or sticks.", PolicyWarning, 2)
        return listed[0], answers.probabilities

    def __str__(self) -> str:
        """Describe the matchup, as in "twist, as the dealer against optimal"."""
        if self.rival is None:
            return str(self.rules)
        if self.seat == "dealer":
            return f"{self.rules}, as the dealer against {self.rival_name}"
        return f"{self.rules}, against the dealer {self.rival_name}"


MatchupLike = Matchup | RulesLike | gymnasium.Env[Any, Any] | gymnasium.vector.VectorEnv


def as_matchup(
    rules: MatchupLike, seat: Seat = "player", opponent: Any = None, dealer: Any = None
) -> Matchup:
    """Make a matchup from rules, an env or an id, and the keywords that choose the seats."""
    matchup = _resolved(rules)
    if seat == "player" and opponent is None and dealer is None:
        return matchup
    if matchup.rival is not None:
        raise InputError(f"{matchup} has its seats filled. Drop seat=, opponent= and dealer=.")
    _, rival = seat_and_rival(seat, opponent, dealer)
    if rival is not None and not isinstance(rival, str | UnboundPolicy):  # a dict has no hash
        interface = matchup.with_seats(seat, rival).rivals_interface
        with errors_named(f"The rival {name_of(rival)}"):
            rival = adapt(rival, interface)
    return matchup.with_seats(seat, rival)


def seat_and_rival(seat: Seat | None, opponent: Any, dealer: Any) -> tuple[Seat | None, Any]:
    """Turn the keywords `seat`, `opponent` and `dealer` into (learner's seat, other policy).

    With no `seat`, giving an `opponent` makes the learner the dealer, and giving a `dealer` makes
    the learner the player.
    """
    if dealer is not None and (opponent is not None or seat == "dealer"):
        raise InputError(
            "A player's rival is given as the dealer, and a dealer's rival as the opponent. "
            "Drop one."
        )
    if opponent is not None and seat == "player":
        raise InputError(
            "An opponent goes with the dealer's seat, so set the seat to dealer. "
            "Or, to replace the dealer, name the policy as the dealer."
        )
    if opponent is not None:
        return seat or "dealer", opponent
    return seat or (None if dealer is None else "player"), dealer


def _resolved(given: Any) -> Matchup:
    if isinstance(given, Matchup):
        return given
    if env_inspection.is_id(given):
        given = env_inspection.env_of_id(given)
    if callable(given):
        raise InputError(
            f"Expected rules, an env or an env's id, found the function or class {name_of(given)}. "
            "If it is the policy, check the order of the arguments. If it makes an env, call it."
        )
    if isinstance(given, Rules | str | os.PathLike) or not hasattr(given, "step"):
        return Matchup(Interface(as_rules(given)))
    core, *wrappers = env_inspection.layers_of(given)
    shown = env_inspection.interface_of(core, wrappers)
    rival = core.matchup.rival if shown.dealer_is_agent else None
    limit = env_inspection.time_limit_of([core, *wrappers]) if shown.rules.goal else None
    return Matchup(shown, rival, limit)


def time_limit_note(time_limit: int | None) -> str:
    """Return a note saying that a result ignores the env's time limit, or "" if it has none."""
    return f" [for the game without its time limit of {time_limit:,} steps]" if time_limit else ""


def game_name(matchup: Matchup) -> str:
    is_gymnasiums = matchup.interface.encoding == "blackjack-v1"
    return f"Blackjack-v1, which is {matchup}" if is_gymnasiums else str(matchup)


def check_rival(matchup: Matchup) -> None:
    """Call the opponent's policy now, so that an error in it is found before any play."""
    if matchup.rival is not None:
        _ = matchup.rival_table
