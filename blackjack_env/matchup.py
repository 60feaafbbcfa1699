"""`Matchup`: the rules, the learner's seat and his rival, as one validated value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError
from blackjack_env.policies import Observations, Policy, action_chances, name_of
from blackjack_env.rules import Rules, RulesLike, as_rules
from blackjack_env.rules.layout import Layout, Seat, layout_of, other_seat, require_turns


@dataclass(frozen=True)
class Matchup:
    """The game that a policy is in. `rival` has the other seat; None is the scripted dealer."""

    rules: Rules
    seat: Seat = "player"
    rival: Policy | None = None

    def __post_init__(self) -> None:
        layout_of(self.rules, self.seat)  # refuses a seat that these rules do not have
        if self.rival is not None:
            require_turns(self.rules)
        elif self.seat == "dealer":
            raise InputError("seat='dealer' needs the player's policy as opponent=.")

    @property
    def layout(self) -> Layout:
        return layout_of(self.rules, self.seat)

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
        from blackjack_env.solver.graph.observations import (
            duel_observations,  # only a rival needs the solver
        )

        assert self.rival is not None
        observations, masks = duel_observations(self.rules, other_seat(self.seat))
        return observations, action_chances(self.rival, observations, masks)

    def __str__(self) -> str:
        """Such as "twist, as the dealer against optimal"."""
        if self.rival is None:
            return str(self.rules)
        if self.seat == "dealer":
            return f"{self.rules}, as the dealer against {self.rival_name}"
        return f"{self.rules}, against the dealer {self.rival_name}"


MatchupLike = Matchup | RulesLike


def as_matchup(
    rules: MatchupLike,
    seat: Seat = "player",
    opponent: Policy | None = None,
    dealer: Policy | None = None,
) -> Matchup:
    """Resolve the keywords that the envs, `simulate` and `solve` share."""
    if isinstance(rules, Matchup):
        if seat != "player" or opponent is not None or dealer is not None:
            raise InputError("A Matchup has its own seats. Drop seat=, opponent= and dealer=.")
        return rules
    if seat == "dealer" and dealer is not None:
        raise InputError("seat='dealer' needs the player's policy as opponent=, and no dealer=.")
    if seat != "dealer" and opponent is not None:
        raise InputError("opponent= goes with seat='dealer'. To replace the dealer, use dealer=.")
    rival = opponent if seat == "dealer" else dealer
    if rival is not None and not callable(rival):
        raise InputError(
            f"Expected a policy, found {rival!r}. agents.loading.load_policy resolves names."
        )
    return Matchup(as_rules(rules), seat, rival)
