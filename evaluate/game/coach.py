"""The coach's advice: hints before a move, remarks after it, and the count."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blackjack_env import Rules
from blackjack_env.engine.table.table import Table
from blackjack_env.layout import BET, cards_by_value
from blackjack_env.matchup import Matchup
from blackjack_env.text import words
from evaluate.game.machine import ActionValue, Advice, Sentence
from evaluate.game.round import InformationState, Move, SeatResult, Situation
from evaluate.game.seats import Agent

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
        from blackjack_env.solver.shoe_values import TooFewCards

        if unseen is None:
            return self.fresh_shoe.expected_return
        try:
            return float(perfect_return(self.rules, unseen))
        except TooFewCards:
            return None

    def _find_values(self, state: InformationState) -> tuple[list[float], str | None]:
        from blackjack_env.solver import perfect_action_values
        from blackjack_env.solver.shoe_values import TooFewCards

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


_TOO_FEW_CARDS = "too few cards are left to value a whole round"


def hint(judge: Judge, situation: Situation) -> Advice:
    best = situation.name_of(judge.values(situation.state, situation.offered).best)
    return _with_values(f"Hint: {best}. Each choice's expected return is:", judge, situation)


def betting_hint(judge: Judge, unseen: tuple[int, ...] | None) -> Advice:
    edge = judge.round_return(unseen)
    if edge is None:
        return Advice(f"No hint: {_TOO_FEW_CARDS}.")
    if unseen:
        size = "most" if edge > 0 else "least"
        return Advice(f"Hint: these cards return {edge:+.2%} of the bet at best. Bet the {size}.")
    caveat = _caveat(judge.stand_in)
    return Advice(f"Hint: best play returns {edge:+.2%} of the bet, on average{caveat}.")


def remark(judge: Judge, move: Move, rival: Agent | None) -> Advice:
    """On a decision. A rival who remembers or samples is never asked out of his turn."""
    situation, action = move
    values = judge.values(situation.state, situation.offered)
    if situation.is_bet and values.stand_in:
        return Advice(f"Coach: {_TOO_FEW_CARDS}.")
    cost, opinion = values.cost(action), None
    text = f"Coach: that gave away {cost:.3f}." if cost else "Coach: that was best."
    if rival and rival.policy.repeatable:
        opinion = rival.ask(situation).probabilities[0].tolist()
        how_often = "" if max(opinion) > 0.995 else f" {max(opinion):.0%} of the time"
        text += f" {rival.name} would {situation.name_of(opinion.index(max(opinion)))}{how_often}."
    return _with_values(text, judge, situation, action, opinion)


def count(table: Table) -> list[Sentence]:
    """The Hi-Lo count, if the shoe lasts."""
    if not (table.count and table.unseen):
        return []
    (running, true), cards = table.count, words.counted(sum(table.unseen), "card")
    return [Sentence(f"Count: running {running:+} with {cards} unseen, true {true:+}.", "coach")]


def _with_values(
    text: str,
    judge: Judge,
    situation: Situation,
    played: int | None = None,
    opinion: list[float] | None = None,
) -> Advice:
    values = judge.values(situation.state, situation.offered)
    listed = ranked(values, situation.name_of, played, opinion)
    return Advice(text, str(situation), listed, _caveat(values.stand_in))


def ranked(
    values: ActionValues,
    name_of: Callable[[int], str],
    played: int | None,
    opinion: list[float] | None,
) -> tuple[ActionValue, ...]:
    return tuple(
        ActionValue(
            name_of(a), value, not values.cost(a), a == played, opinion[a] if opinion else None
        )
        for a, value in sorted(values.by_action.items(), key=lambda pair: -pair[1])
    )


def _caveat(stand_in: str | None) -> str:
    """To follow values that are not exact for this table."""
    return f" ({stand_in} values)" if stand_in else ""
