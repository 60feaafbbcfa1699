"""The `GameTree` protocol: states, and the branches that cards and choices open."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, Protocol

from blackjack_env.arrays import Floats
from blackjack_env.game_graph.cards import NO_CARD
from blackjack_env.game_graph.tree.dealer_odds import DealerView
from blackjack_env.game_graph.tree.hands import Hand
from blackjack_env.layout import ACE_VALUE, DOUBLE, PLAY, SPLIT, SURRENDER, TWIST, Seat
from blackjack_env.rules import Rules

NO_CHOICE = 0  # the action on a branch that leaves a state in which nobody decides
EITHER_ANSWER = (0, 1)


class Branch(NamedTuple):
    action: int
    to: Hashable
    card: int = NO_CARD  # drawn on the way
    sign: int = 1


class DecisionPoint(NamedTuple):
    """Who decides in a state, what he sees besides the view, and what he may do."""

    seat: Seat
    fields: dict[str, int]
    moves: tuple[int, ...]


class GameTree(Protocol):
    """States leave out the view, which is an axis of every array, and the cards removed."""

    rules: Rules
    views: list[DealerView]
    starts: dict[Any, Floats]  # a weight for each view

    def branches(self, state: Any) -> Iterable[Branch]: ...

    def decision_point(self, state: Any) -> DecisionPoint | None: ...

    def worth(self, state: Any) -> Floats:
        """By the dealer's outcome: for a decision, 1 if it is possible; at the end, what is paid.

        The opening bet counts as paid in advance, so a loss is worth nothing and is left out.
        """
        ...

    def endless_odds(self) -> Floats:
        """What to multiply `worth` by in an endless shoe, for each view and outcome."""
        ...


def player_decision(
    hand: Hand, question: int, moves: tuple[int, ...], dealer_twists: int, dealer_stuck: bool
) -> DecisionPoint:
    """Every field that a player can have. His layout picks those that the rules show."""
    undeclared = question == ACE_VALUE
    playable = moves if question == PLAY else ()
    fields = {
        "hand_value": hand.points if undeclared else hand.total,
        "usable_ace": hand.soft and not undeclared,
        "twist_count": hand.twists,
        "dealer_twists": dealer_twists,
        "dealer_stuck": dealer_stuck,
        "pair": hand.pair * (SPLIT in playable),
        "can_twist": TWIST in playable,
        "can_double": DOUBLE in playable,
        "can_surrender": SURRENDER in playable,
        "question": question,
    }
    return DecisionPoint("player", fields, moves)


def explore(tree: GameTree) -> dict[Any, list[Branch]]:
    """Every state with its branches, each state ahead of all that it leads to."""
    found: dict[Any, list[Branch]] = {}

    def visit(state: Hashable) -> None:
        branches = list(tree.branches(state))
        for branch in branches:
            if branch.to not in found:
                visit(branch.to)
        found[state] = branches

    for start in tree.starts:
        visit(start)
    return dict(reversed(found.items()))
