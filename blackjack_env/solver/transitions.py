"""The transition table of a game whose observation is its whole state."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from blackjack_env.game_graph.cards import ENDLESS_PROBABILITY
from blackjack_env.game_graph.tree.game_tree import Branch, explore
from blackjack_env.game_graph.tree.scripted_round import Decision, Ending, ScriptedRound, SideBet
from blackjack_env.layout import STICK, layout_of
from blackjack_env.rules import Rules

State = tuple[int, ...]
Transition = tuple[float, State, float, bool]
TransitionTable = dict[State, dict[int, list[Transition]]]


class Model(NamedTuple):
    transitions: TransitionTable
    starts: dict[State, float]


@lru_cache(maxsize=4)
def model_of(rules: Rules) -> Model:
    """An illegal action leads where action 0 does. An ending names the observation that it left."""
    game = ScriptedRound(rules)
    tree = explore(game)
    decisions = {state: to for state, to in tree.items() if isinstance(state, Decision)}
    openings = [
        (second.to, float(ENDLESS_PROBABILITY[first.card] * ENDLESS_PROBABILITY[second.card]))
        for start in game.starts
        for first in tree[start]
        for second in tree[first.to]
    ]
    table: TransitionTable = {}
    starts: dict[State, float] = defaultdict(float)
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
        for opening, dealt in openings:
            if isinstance(opening, Decision) and opening in seen.observations:
                starts[seen.observations[opening]] += dealt * seen.probability(opening)
    return Model(table, dict(starts))


@lru_cache(maxsize=4)
def blackjack_v1_model(rules: Rules) -> Model:
    """States are (total, upcard, usable ace), without the twist count.

    That hides whether a soft 21 is a natural. Where it matters, `(21, upcard, 1)` is the natural
    and a drawn soft 21 is listed as `(11, upcard, 1)`, which no hand can otherwise be.
    """

    def short(state: State) -> State:
        total, usable_ace, upcard, twists = state
        drawn_soft_21 = total == 21 and usable_ace and twists and rules.naturals != "none"
        return 11 if drawn_soft_21 else total, upcard, usable_ace

    full, starts = model_of(rules)
    table: TransitionTable = {}
    for state in sorted(full):  # the fewest twists first, far from the limit on them
        rows = full[state].items()
        table.setdefault(
            short(state),
            {action: [(p, short(to), r, over) for p, to, r, over in row] for action, row in rows},
        )
    return Model(table, {short(state): probability for state, probability in starts.items()})


class _OneView:
    """The round once the dealer's shown cards are known."""

    def __init__(self, game: ScriptedRound, view: int, decisions: Iterable[Decision]) -> None:
        self._game = game
        odds = game.endless_odds()[view]
        self._odds = dict(zip(game.odds.outcomes, odds.tolist(), strict=True))
        names, shown = layout_of(game.rules).fields, game.views[view]._asdict()
        self.observations: dict[Decision, State] = {}
        for state in decisions:
            if self.probability(state) and (point := game.decision_point(state)):
                fields = point.fields | shown
                self.observations[state] = tuple(int(fields[name]) for name in names)

    def outcomes(self, state: Decision, branches: list[Branch]) -> list[Transition]:
        here, whole = self.observations[state], self.probability(state)
        side_bet = sum(
            self._odds[outcome] / whole * self._game.won(branch.to, outcome)
            for branch in branches
            if isinstance(branch.to, SideBet)
            for outcome in branch.to.outcomes
        )
        probabilities: dict[tuple[State, float, bool], float] = defaultdict(float)
        for branch in branches:
            drawn = float(ENDLESS_PROBABILITY[branch.card]) / whole
            if isinstance(branch.to, Ending):
                for outcome in branch.to.outcomes:
                    won = self._game.won(branch.to, outcome)
                    probabilities[here, won + side_bet, True] += drawn * self._odds[outcome]
            elif isinstance(branch.to, Decision) and branch.to in self.observations:
                after = self.observations[branch.to]
                probabilities[after, float(side_bet), False] += drawn * self.probability(branch.to)
        return [
            (probability, *outcome)
            for outcome, probability in sorted(probabilities.items())
            if probability
        ]

    def probability(self, state: Decision) -> float:
        return sum(self._odds[outcome] for outcome in state.outcomes)
