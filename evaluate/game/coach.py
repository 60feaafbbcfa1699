"""The judge, which computes each action's value, and the coach, which turns values into advice.

The solver is imported late, so that a game without a coach starts without it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blackjack_env import Rules
from blackjack_env.engine.table.table import Table
from blackjack_env.layout import BET, cards_by_value
from blackjack_env.matchup import Matchup
from blackjack_env.policies.interface import Interface
from blackjack_env.text import words
from evaluate.game.round import InformationState, Move, SeatResult, Situation
from evaluate.game.seats import Agent
from evaluate.game.view_protocol import BETS, CHIPS, POINTS, ActionValue, Advice, Sentence

if TYPE_CHECKING:
    from blackjack_env.solver import Solution

_TIE = 1e-12  # values closer than this are equally good
_TOO_FEW_CARDS = "too few cards are left to value a whole round"


def solvable_version(rules: Rules) -> Rules:
    """Return these rules if they can be solved exactly, or else one round from a fresh shoe."""
    return rules if rules.solvable else rules.one_round


class ActionValues(NamedTuple):
    """The expected return of each action on offer."""

    by_action: dict[int, float]
    approximation: str | None
    """None if the values are exact. Otherwise the simpler game they are from, as "fresh-shoe"."""

    @property
    def best(self) -> int:
        return max(self.by_action, key=self.by_action.__getitem__)

    def cost(self, action: int) -> float:
        """Return how much less this action is worth than the best one."""
        cost = self.by_action[self.best] - self.by_action[action]
        return cost if cost > _TIE else 0.0

    def times(self, factor: float) -> "ActionValues":
        return self._replace(by_action={a: value * factor for a, value in self.by_action.items()})


class Judge:
    """Computes the value of each action in one game, for the coach and the scoreboard.

    A round that is decided at the deal has no decision here, though an env would ask for a move.
    """

    def __init__(self, matchup: Matchup) -> None:
        self.matchup, self.rules = matchup, matchup.rules
        self.unit = POINTS if self.rules.goal else CHIPS if self.rules.bets else BETS
        lasting = self.rules.penetration and self.rules.decks
        self.full_shoe = tuple(cards_by_value(int(lasting)).tolist()) if lasting else None
        self._all_values = lru_cache(maxsize=1024)(self._find_values)
        self.round_return = lru_cache(maxsize=8)(self._round_return)

    def prepare(self) -> None:
        """Do the slow work now, so that the first round does not stall."""
        self.round_return(self.full_shoe)
        if self.rules.goal:
            self.solution.action_values(self.solution.observations[0])

    def values(self, state: InformationState, offered: list[int]) -> ActionValues:
        """Return the value of each action that is `offered` in this state.

        A move's value is its expected winnings per unit bet. In a game played to a goal, a value is
        the probability of reaching the goal.
        """
        values, approximation = self._all_values(state)
        if not all(action < len(values) and values[action] > -np.inf for action in offered):
            raise ValueError("an illegal action was on offer")
        return ActionValues({action: values[action] for action in offered}, approximation)

    def worth(self, situation: Situation) -> ActionValues:
        """Return the value of each action on offer, in the unit shown to users, such as chips."""
        factor = 1 if self.rules.goal or situation.is_bet else situation.bet
        return self.values(situation.state, situation.offered).times(factor * self.unit.scale)

    def standing(self, winnings: float) -> float:
        """Return a player's result so far, as the game shows it.

        That is simply `winnings`, except in a game played to a goal. There it is the probability,
        in percent, that best play reaches the goal from the chips now held.
        """
        if not (self.rules.chips and self.rules.goal):
            return winnings
        chips = min(round(self.rules.chips + winnings), self.rules.goal)
        return self.unit.scale * float(self._goal_probabilities[chips])

    def expected_gain(self, result: SeatResult, unseen: tuple[int, ...] | None) -> float:
        """Return what a player's decisions in one round would gain on average, with luck removed.

        That is what best play expects to gain, less the cost of each mistake.
        """
        if self.rules.goal:  # under best play, the probability of success stays level on average
            return -sum(
                self.worth(situation).cost(action) for situation, action in result.decisions
            )
        edge = self.round_return(unseen)
        best_return = result.bet * (self.solution.expected_return if edge is None else edge)
        moves = (move for move in result.decisions if not move.situation.is_bet)
        return best_return - sum(self.worth(situation).cost(action) for situation, action in moves)

    def _round_return(self, unseen: tuple[int, ...] | None) -> float | None:
        """Return best play's expected winnings on a bet of 1, in a round from the `unseen` cards.

        Return None if those cards might run out during the round.
        """
        from blackjack_env.solver import perfect_return
        from blackjack_env.solver.shoe_values import TooFewCards

        if unseen is None:
            return self.solution.expected_return
        try:
            return float(perfect_return(self.rules, unseen))
        except TooFewCards:
            return None

    @property
    def approximation(self) -> str | None:
        """The name of the simpler game that is solved in place of this one, or None."""
        if self.rules.penetration:
            return "fresh-shoe"
        return "endless-shoe" if self.matchup.rival and self.rules.decks else None

    def _find_values(self, state: InformationState) -> tuple[list[float], str | None]:
        from blackjack_env.solver import perfect_action_values
        from blackjack_env.solver.shoe_values import TooFewCards

        observation, unseen, hands, waiting = state
        seen = dict(zip(self.matchup.layout.fields, observation, strict=True))
        if seen.get("question") == BET and not self.rules.goal:
            edge = self.round_return(unseen) if unseen else None
            values = [bet * (edge or 0.0) for bet in self.rules.bets or ()]
            return values, self.approximation if edge is None else None
        if unseen is not None:
            with suppress(TooFewCards):
                exact = perfect_action_values(
                    self.rules, observation, unseen, hands=hands, waiting=waiting, ends_at_deal=True
                )
                return exact.tolist(), None
        shown = np.array([seen[field] for field in self._solved.layout.fields])
        return self.solution.action_values(shown).tolist(), self.approximation

    @cached_property
    def _solved(self) -> Matchup:
        seat, rival = self.matchup.seat, self.matchup.rival
        decks = None if rival else self.rules.decks
        return Matchup(Interface(solvable_version(self.rules).replace(decks=decks), seat), rival)

    @cached_property
    def _goal_probabilities(self) -> list[float]:
        return self.solution.goal_probabilities.tolist()

    @cached_property
    def solution(self) -> "Solution":
        """The optimal policy and its values, for this game or the nearest solvable one."""
        from blackjack_env.game_graph.observations import duel_graph, scripted_graph
        from blackjack_env.solver.solution import Solution, against_the_script

        rules, seat, rival = self._solved.rules, self.matchup.seat, self.matchup.rival
        if rival is None:
            return against_the_script(scripted_graph(rules.one_round, ends_at_deal=True), rules)
        # The envs ask a dealer once even after the player's bust, which would dilute its values.
        graph = duel_graph(rules, ends_at_deal=True) if seat == "dealer" else duel_graph(rules)
        return Solution(graph, seat, rival)


def hint(judge: Judge, situation: Situation) -> Advice:
    best = situation.name_of(judge.worth(situation).best)
    return _with_values(f"Hint: {best}.", judge, situation)


def betting_hint(judge: Judge, unseen: tuple[int, ...] | None) -> Advice:
    edge = judge.round_return(unseen)
    if edge is None:
        return Advice(f"No hint: {_TOO_FEW_CARDS}.")
    if unseen:
        size = "most" if edge > 0 else "least"
        return Advice(f"Hint: these cards return {edge:+.2%} of the bet at best. Bet the {size}.")
    caveat = _caveat(judge.approximation)
    return Advice(f"Hint: best play returns {edge:+.2%} of the bet, on average{caveat}.")


def remark(judge: Judge, move: Move, rival: Agent | None) -> Advice:
    """Return the coach's verdict on a move, and what the agent in a match would have played.

    An agent that has memory or plays randomly is not asked, as that would change its later play.
    """
    situation, action = move
    values = judge.worth(situation)
    if situation.is_bet and values.approximation:
        return Advice(f"Coach: {_TOO_FEW_CARDS}.")
    cost, opinion = values.cost(action), None
    text = f"Coach: that gave away {judge.unit.amount(cost)}." if cost else "Coach: that was best."
    if rival and rival.policy.repeatable:
        opinion = rival.ask(situation).probabilities[0].tolist()
        how_often = "" if max(opinion) > 0.995 else f" {max(opinion):.0%} of the time"
        text += f" {rival.name} would {situation.name_of(opinion.index(max(opinion)))}{how_often}."
    return _with_values(text, judge, situation, action, opinion)


def count(table: Table) -> list[Sentence]:
    """Return a list with a sentence that gives the Hi-Lo count, or [] if there is no count."""
    if not (table.count and table.unseen):
        return []
    (running, true), cards = table.count, words.counted(sum(table.unseen), "card")
    return [Sentence(f"Count: running {running:+} with {cards} unseen, true {true:+}.", "coach")]


def ranked(
    values: ActionValues,
    name_of: Callable[[int], str],
    played: int | None,
    probabilities: list[float] | None,
) -> tuple[ActionValue, ...]:
    """Return the actions with their names and values, the best first, for the coach to show.

    `played` is the action that was taken. `probabilities` says how often an agent takes each.
    """
    return tuple(
        ActionValue(
            name_of(action),
            value,
            is_best=not values.cost(action),
            played=action == played,
            agents_probability=probabilities[action] if probabilities else None,
        )
        for action, value in sorted(values.by_action.items(), key=lambda pair: -pair[1])
    )


def _with_values(
    text: str,
    judge: Judge,
    situation: Situation,
    played: int | None = None,
    opinion: list[float] | None = None,
) -> Advice:
    values = judge.worth(situation)
    listed = ranked(values, situation.name_of, played, opinion)
    return Advice(text, str(situation), listed, judge.unit, _caveat(values.approximation))


def _caveat(approximation: str | None) -> str:
    return f" ({approximation} values)" if approximation else ""
