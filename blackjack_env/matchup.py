"""`Matchup`: the rules, the learner's seat and his rival, as one validated value."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from blackjack_env.envs import recognition
from blackjack_env.errors import InputError
from blackjack_env.layout import Layout, Seat, layout_of, other_seat, require_turns
from blackjack_env.policies import AnyPolicy, NoExactValue, Observations, Policy, name_of, tabulate
from blackjack_env.policies.encoder import AnyEncoding, Encoder, Wrappers
from blackjack_env.policies.forms import adapt
from blackjack_env.rules import Rules, RulesLike, as_rules
from blackjack_env.text.encoding import TextEncoding


@dataclass(frozen=True)
class Matchup:
    """The game that a policy is in. `rival` has the other seat; None is the scripted dealer.

    `encoding` and `wrappers` say how a user's policy expects to be shown its observations.
    """

    rules: Rules
    seat: Seat = "player"
    rival: Policy | None = None
    encoding: AnyEncoding = "multi-discrete"
    wrappers: Wrappers = ()

    def __post_init__(self) -> None:
        layout_of(self.rules, self.seat)  # refuses a seat that these rules do not have
        if self.rival is not None:
            require_turns(self.rules)
        elif self.seat == "dealer":
            raise InputError("seat='dealer' needs the player's policy as opponent=.")

    @property
    def layout(self) -> Layout:
        return layout_of(self.rules, self.seat)

    @cached_property
    def encoder(self) -> Encoder:
        text = self.text if self.encoding == "text" else None
        return Encoder(self.layout, self.encoding, self.wrappers, text)

    def duel_encoder(self, seat: Seat) -> Encoder:
        """This encoding for either seat of a game in which both decide."""
        text = TextEncoding(self.rules, seat, dealer_is_agent=True)
        wrappers = self.wrappers if seat == self.seat else ()
        layout = layout_of(self.rules, seat)
        return Encoder(layout, self.encoding, wrappers, text if self.encoding == "text" else None)

    @property
    def text(self) -> TextEncoding:
        return TextEncoding(self.rules, self.seat, dealer_is_agent=self.rival is not None)

    @property
    def native(self) -> "Matchup":
        """The same game, with the engine's own integer observations."""
        plain = self.encoding == "multi-discrete" and not self.wrappers
        return self if plain else Matchup(self.rules, self.seat, self.rival)

    def counted_for(self, policy: Any) -> "Matchup":
        """The same deals, showing of a lasting shoe what the policy's own `counting` asks for."""
        counting = getattr(policy, "counting", self.rules.counting)
        if counting == self.rules.counting or not self.rules.penetration:
            return self
        return replace(self, rules=self.rules.replace(counting=counting))

    def adapt(self, policy: Any) -> AnyPolicy:
        """A policy in any form that was made for this game's env, as one for `native`."""
        return adapt(policy, self.counted_for(policy).encoder)

    @property
    def rival_name(self) -> str | None:
        return None if self.rival is None else name_of(self.rival)

    @property
    def exact(self) -> bool:
        """Whether the solver can give any policy's return here."""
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

    @cached_property
    def rival_table(self) -> tuple[Observations, NDArray[np.float64]]:
        """Every observation that the rival can meet, and his chance of each action there."""
        # Imported late, as only a rival needs the solver.
        from blackjack_env.solver.graph.observations import duel_observations

        observations, masks = duel_observations(self.rules, other_seat(self.seat))
        rival = adapt(self.rival, Encoder(layout_of(self.rules, other_seat(self.seat))))
        try:
            return observations, tabulate(rival, observations, masks).chances
        except NoExactValue as error:
            raise InputError(
                f"The rival {self.rival_name} samples or has memory. The other seat is played "
                "from a table: give it a policy that returns each action's probability."
            ) from error

    def __str__(self) -> str:
        """Such as "twist, as the dealer against optimal"."""
        if self.rival is None:
            return str(self.rules)
        if self.seat == "dealer":
            return f"{self.rules}, as the dealer against {self.rival_name}"
        return f"{self.rules}, against the dealer {self.rival_name}"


MatchupLike = Matchup | RulesLike | gymnasium.Env[Any, Any] | gymnasium.vector.VectorEnv


def as_matchup(
    rules: MatchupLike,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
) -> Matchup:
    """Resolve rules, an env or an id, and the keywords that envs, `simulate` and `solve` share."""
    matchup = _resolved(rules)
    if seat == "player" and opponent is None and dealer is None:
        return matchup
    if matchup.rival is not None:
        raise InputError(f"{matchup} has its seats filled. Drop seat=, opponent= and dealer=.")
    if seat == "dealer" and dealer is not None:
        raise InputError("seat='dealer' needs the player's policy as opponent=, and no dealer=.")
    if seat != "dealer" and opponent is not None:
        raise InputError("opponent= goes with seat='dealer'. To replace the dealer, use dealer=.")
    rival = opponent if seat == "dealer" else dealer
    if rival is not None and seat in ("player", "dealer"):
        rival = adapt(rival, Encoder(layout_of(matchup.rules, other_seat(seat))))  # type: ignore[assignment]
    return replace(matchup, seat=seat, rival=rival)


def _resolved(given: Any) -> Matchup:
    if isinstance(given, Matchup):
        return given
    if recognition.is_id(given):
        given = recognition.env_of_id(given)
    if isinstance(given, Rules | str | os.PathLike) or not hasattr(given, "step"):
        return Matchup(as_rules(given))
    env, wrappers = recognition.unwrap(given)
    if recognition.is_blackjack_v1(env):
        rules = recognition.blackjack_v1_rules(env.natural, env.sab)
        return Matchup(rules, encoding="blackjack-v1", wrappers=wrappers)
    if not recognition.is_ours(env):
        raise InputError(
            f"The rules of {type(env).__name__} are not known. Pass one of this package's envs, "
            "Gymnasium's Blackjack-v1, or the rules themselves."
        )
    return replace(env.matchup, encoding=env.encoding, wrappers=env.matchup.wrappers + wrappers)
