"""The transition table of a game whose observation is its whole state."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from blackjack_env.rules import Rules
from blackjack_env.rules.layout import STICK, layout_of
from blackjack_env.solver.cards import ENDLESS_CHANCE
from blackjack_env.solver.tree.game_tree import Branch, explore
from blackjack_env.solver.tree.scripted_round import Decision, Ending, ScriptedRound, SideBet

State = tuple[int, ...]
Transition = tuple[float, State, float, bool]
Transitions = dict[State, dict[int, list[Transition]]]


@lru_cache(maxsize=4)
def transition_table(rules: Rules) -> Transitions:
    """An illegal action leads where action 0 does. An ending names the observation that it left."""
    game = ScriptedRound(rules)
    decisions = {state: to for state, to in explore(game).items() if isinstance(state, Decision)}
    table: Transitions = {}
    for view in range(len(game.views)):
        seen = _OneView(game, view, decisions)
        for state, observation in seen.observations.items():
            branches = decisions[state]
            legal = {branch.action for branch in branches}
            table[observation] = {
                action: seen.outcomes(state, [b for b in branches if b.action == played])
                for action in range(layout_of(rules).actions)
                for played in [action if action in legal else STICK]
            }
    return table


class _OneView:
    """The round once the dealer's shown cards are known."""

    def __init__(self, game: ScriptedRound, view: int, decisions: Iterable[Decision]) -> None:
        self._game = game
        odds = game.endless_odds()[view]
        self._odds = dict(zip(game.odds.outcomes, odds.tolist(), strict=True))
        names, shown = layout_of(game.rules).fields, game.views[view]._asdict()
        self.observations: dict[Decision, State] = {}
        for state in decisions:
            if self._chance(state) and (point := game.decision_point(state)):
                fields = point.fields | shown
                self.observations[state] = tuple(int(fields[name]) for name in names)

    def outcomes(self, state: Decision, branches: list[Branch]) -> list[Transition]:
        here, whole = self.observations[state], self._chance(state)
        side_bet = sum(
            self._odds[outcome] / whole * self._game.won(branch.to, outcome)
            for branch in branches
            if isinstance(branch.to, SideBet)
            for outcome in branch.to.outcomes
        )
        chances: dict[tuple[State, float, bool], float] = defaultdict(float)
        for branch in branches:
            drawn = float(ENDLESS_CHANCE[branch.card]) / whole
            if isinstance(branch.to, Ending):
                for outcome in branch.to.outcomes:
                    won = self._game.won(branch.to, outcome)
                    chances[here, won + side_bet, True] += drawn * self._odds[outcome]
            elif isinstance(branch.to, Decision) and branch.to in self.observations:
                after = self.observations[branch.to]
                chances[after, float(side_bet), False] += drawn * self._chance(branch.to)
        return [(chance, *outcome) for outcome, chance in sorted(chances.items()) if chance]

    def _chance(self, state: Decision) -> float:
        return sum(self._odds[outcome] for outcome in state.outcomes)
