"""A game tree as nodes and edges, weighted for one shoe."""

from functools import cached_property

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.game_graph import cards
from blackjack_env.game_graph.cards import NO_CARD, Packed
from blackjack_env.game_graph.dealer_walk import DealerWalk, Workspace
from blackjack_env.game_graph.payoffs import NodeBlocks, expected_payoffs
from blackjack_env.game_graph.shape import Records, TreeArrays
from blackjack_env.game_graph.tree.game_tree import GameTree
from blackjack_env.game_graph.tree.scripted_round import Decision, ScriptedRound
from blackjack_env.layout import CARD_VALUES, cards_by_value

EDGE = np.dtype([("source", "i8"), ("target", "i8"), ("action", "i8"), ("weight", "f8")])


class Graph:
    """A node is a state with the cards gone from the shoe. Edges run from low nodes to high.

    `shoe` counts the cards by value, if they are fewer than the rules' whole decks.
    """

    def __init__(self, tree: GameTree, shoe: Integers | None = None) -> None:
        states, decks = TreeArrays(tree), tree.rules.decks
        self.tree, self.states = tree, states.listed
        self._shoe = cards_by_value(decks) if decks and shoe is None else shoe
        self._shape = states.unfold(np.array([states.number[state] for state in tree.starts]))
        self.state_of, self.removed, draws = self._shape
        self.edges = _edges(draws, self._shoe)

        self._final_worths = states.worths * states.ends[:, None]
        self.possible = self.expected(states.worths)
        """For a decision, the probability of the view together with what is known of the dealer."""
        self.payoffs = self.possible * states.ends[self.state_of, None]
        self.possible -= self.payoffs
        self.start = np.zeros(self.possible.shape)
        self.start[: len(tree.starts)] = list(tree.starts.values())

    def expected(self, worths: Floats) -> Floats:
        """For each node and view: its state's `worths`, each times its outcome's probability."""
        if self._shoe is None:
            return (worths @ self.tree.endless_odds().T)[self.state_of]
        nodes = np.flatnonzero(worths.any(axis=1).take(self.state_of))
        assert isinstance(self.tree, ScriptedRound)  # the other trees have an endless shoe
        blocks, views = NodeBlocks.of(self._shape, nodes, worths, self.tree.odds), self.tree.views
        work = Workspace.blank(self._walk, worths.shape[1])
        found = np.zeros((len(self.state_of), len(views)))
        expected_payoffs(self._shoe.astype(float), self._walk, blocks, work, found)
        return found

    @cached_property
    def endings_by_winnings(self) -> tuple[Floats, Floats]:
        """The amounts that a round with no split or insurance can win, and where it wins them.

        The second array has a column for each amount, and a row for each node and view. It holds
        the probability of winning that amount by ending there. The loss of one bet is left out.
        """
        worths = np.setdiff1d(self._final_worths, [0])
        columns = [self.expected(1.0 * (self._final_worths == worth)).ravel() for worth in worths]
        return worths - 1, np.column_stack(columns)

    def cards_in_hand(self) -> Packed:
        """For each decision, the cards removed less those that lie in other split hands."""
        if self.tree.rules.max_hands == 1:
            return self.removed
        hands = [state.hand[:2] if isinstance(state, Decision) else (0, 0) for state in self.states]
        points, held = np.array(hands)[self.state_of].T
        elsewhere = (cards.sizes(self.removed) - held) * (held > 0)
        pair = (cards.counts(self.removed) @ CARD_VALUES - points) // np.maximum(elsewhere, 1)
        return self.removed - cards.ONE[pair * (elsewhere > 0)] * elsewhere

    @cached_property
    def _walk(self) -> DealerWalk:
        assert isinstance(self.tree, ScriptedRound)  # the other trees have an endless shoe
        return DealerWalk.of(self.tree.odds)


def _edges(draws: Records, shoe: Integers | None) -> Records:
    if shoe is None:
        drawn = cards.ENDLESS_PROBABILITY[draws["card"]]
    else:
        left = np.maximum(shoe[draws["card"] - 1] - draws["alike"], 0)
        drawn = left / np.maximum(shoe.sum() - draws["gone"].astype(int), 1)
        drawn[draws["card"] == NO_CARD] = 1
    columns = [draws["source"], draws["target"], draws["action"], draws["sign"] * drawn]
    return np.asarray(np.rec.fromarrays([column[drawn > 0] for column in columns], EDGE))
