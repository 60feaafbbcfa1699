"""The value of each action at this table, and what a move gave away.

The solver is imported late, so that a game without a coach starts without it.
"""

from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blackjack_env import Rules
from blackjack_env.layout import BET, cards_by_value
from blackjack_env.matchup import Matchup
from evaluate.game.round import InformationState, SeatResult

if TYPE_CHECKING:
    from blackjack_env.solver import Solution

_TIE = 1e-12  # values closer than this are equally good


def one_round(rules: Rules) -> Rules:
    """The same game from a fresh shoe, at a flat bet."""
    return rules.replace(penetration=None, bets=None)


class ActionValues(NamedTuple):
    """A move's expected return in opening bets, or a bet's in bets of 1."""

    by_action: dict[int, float]
    stand_in: str | None
    """What was valued in place of this table, if that has no exact values."""

    @property
    def best(self) -> int:
        return max(self.by_action, key=self.by_action.__getitem__)

    def cost(self, action: int) -> float:
        """The expected return that the action gives away."""
        cost = self.by_action[self.best] - self.by_action[action]
        return cost if cost > _TIE else 0.0


class Judge:
    """Every value is for a table where a round that is already decided asks nobody."""

    def __init__(self, matchup: Matchup) -> None:
        self.matchup, self.rules = matchup, matchup.rules
        self.stand_in = "endless-shoe" if matchup.rival and self.rules.decks else None
        lasting = self.rules.penetration and self.rules.decks
        self.full_shoe = tuple(cards_by_value(int(lasting)).tolist()) if lasting else None
        self._all_values = lru_cache(maxsize=1024)(self._find_values)
        self.round_return = lru_cache(maxsize=8)(self._round_return)

    def prepare(self) -> None:
        """Do the slow work now, and not as a stall in the first round."""
        self.round_return(self.full_shoe)

    def values(self, state: InformationState, offered: list[int]) -> ActionValues:
        values, stand_in = self._all_values(state)
        if not all(action < len(values) and values[action] > -np.inf for action in offered):
            raise ValueError("an illegal action was on offer")
        return ActionValues({action: values[action] for action in offered}, stand_in)

    def expected_reward(self, result: SeatResult, unseen: tuple[int, ...] | None) -> float:
        """Best play's return on this bet, from these cards, less what the moves gave away."""
        edge = self.round_return(unseen)
        expected = self.fresh_shoe.expected_return if edge is None else edge
        for situation, action in result.decisions:
            if not situation.is_bet:
                expected -= self.values(situation.state, situation.offered).cost(action)
        return result.bet * expected

    def _round_return(self, unseen: tuple[int, ...] | None) -> float | None:
        """Best play's return on a bet of 1; None if the unseen cards may not last the round."""
        from blackjack_env.solver import perfect_return
        from blackjack_env.solver.shoe.unseen import TooFewCards

        if unseen is None:
            return self.fresh_shoe.expected_return
        try:
            return float(perfect_return(self.rules, unseen))
        except TooFewCards:
            return None

    def _find_values(self, state: InformationState) -> tuple[list[float], str | None]:
        from blackjack_env.solver import perfect_action_values
        from blackjack_env.solver.shoe.unseen import TooFewCards

        observation, unseen, hands, waiting = state
        stand_in = "fresh-shoe" if self.rules.penetration else self.stand_in
        seen = dict(zip(self.matchup.layout.fields, observation, strict=True))
        if seen.get("question") == BET:
            edge = self.round_return(unseen) if unseen else None
            values = [bet * (edge or 0.0) for bet in self.rules.bets or ()]
            return values, stand_in if edge is None else None
        if unseen is not None:
            with suppress(TooFewCards):
                exact = perfect_action_values(
                    self.rules, observation, unseen, hands=hands, waiting=waiting, ends_at_deal=True
                )
                return exact.tolist(), None
        shown = np.array([seen[field] for field in self._one_round.layout.fields])
        return self.fresh_shoe.action_values(shown).tolist(), stand_in

    @cached_property
    def _one_round(self) -> Matchup:
        seat, rival = self.matchup.seat, self.matchup.rival
        decks = None if rival else self.rules.decks
        return Matchup(one_round(self.rules).replace(decks=decks), seat, rival)

    @cached_property
    def fresh_shoe(self) -> "Solution":
        from blackjack_env.game_graph.observations import duel_graph, scripted_graph
        from blackjack_env.solver.solution import Solution, against_the_script

        rules, seat, rival = self._one_round.rules, self.matchup.seat, self.matchup.rival
        if rival is None:
            return against_the_script(scripted_graph(rules, ends_at_deal=True))
        # In the envs a dealer is asked once even after a bust, which would dilute his values.
        graph = duel_graph(rules, ends_at_deal=True) if seat == "dealer" else duel_graph(rules)
        return Solution(graph, seat, rival)
