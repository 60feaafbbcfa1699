"""The compiled arithmetic by which a shoe's cards give a graph its weights.

The dealer's stopping sets share prefixes, so they are walked as a tree, with the player's sets of
removed cards side by side in the inner loop.
"""

from typing import NamedTuple, Self

import numpy as np

from blackjack_env.compiled.jit import ROW_WIDTH, inlined, kernel, rowwise
from blackjack_env.layout import TEN
from blackjack_env.rules import MOST_TWISTS
from blackjack_env.solver.cards import NO_CARD, Floats, Integers, counts, sizes
from blackjack_env.solver.graph.shape import Records, Shape
from blackjack_env.solver.tree.dealer_odds import DealerOdds

_MOST_CARDS = MOST_TWISTS + 2

STOP = np.dtype(
    [
        ("orderings", "f8"),
        ("row", "u4"),  # of the odds: outcome * views + view
        ("size", "u1"),
        ("shared", "u1"),  # how many of its first cards the stop before it has too
        ("ranks", "u1", _MOST_CARDS),  # values less one, rising
        ("alike", "u1", _MOST_CARDS),  # how many of that rank come before it
    ],
    align=True,
)


class DealerWalk(NamedTuple):
    """The dealer's stops in the order of a walk through their tree.

    Each view's commonest outcome, a bust as a rule, is its `remainder`: its row first gets the
    chance of the view itself, and the other outcomes are then taken away.
    """

    stops: Records
    remainders: Integers

    @classmethod
    def of(cls, dealer: DealerOdds, view: int | None = None) -> Self:
        """For every view; or for one, whose face-up cards have then left the shoe."""
        views = range(len(dealer.views)) if view is None else range(view, view + 1)
        stops, openings = (
            held[np.isin(held["view"], views)] for held in (dealer.stops, dealer.openings)
        )
        tally = np.zeros((len(dealer.views), len(dealer.outcomes)), int)
        np.add.at(tally, (stops["view"], stops["hand"]), 1)
        remainders = tally.argmax(axis=1)
        openings["hand"] = remainders[openings["view"]]
        held = np.concatenate([openings, stops[stops["hand"] != remainders[stops["view"]]]])
        if view is not None:
            held["cards"] -= dealer.face_up[view]
        sets, set_of = np.unique(held["cards"], return_inverse=True)
        ends = counts(sets).cumsum(axis=1)[:, None]
        places = np.arange(_MOST_CARDS)[:, None]
        ranks = (ends <= places).sum(axis=2)
        walk = np.zeros(len(held), STOP)
        walk["orderings"], walk["size"] = held["orderings"], sizes(held["cards"])
        walk["row"] = held["hand"] * len(views) + held["view"] - views.start
        walk["ranks"] = ranks[set_of]
        walk["alike"] = (places.T - (ends * (ends <= places)).max(axis=2))[set_of]
        walk = walk[np.lexsort(ranks.T[::-1]).argsort()[set_of].argsort(kind="stable")]
        same = np.logical_and.accumulate(walk["ranks"][1:] == walk["ranks"][:-1], axis=1)
        walk["shared"][1:] = np.minimum(same.sum(axis=1), walk["size"][1:])
        return cls(walk, remainders[views])


class Weighed(NamedTuple):
    """The nodes that are to be weighed, in the order of their sets of removed cards."""

    sets: Floats  # a column of counts for each
    nodes: Integers  # a row for each: the node, its set and its state

    @classmethod
    def of(cls, shape: Shape, nodes: Integers) -> Self:
        sets, set_of = np.unique(shape.removed[nodes], return_inverse=True)
        rows = np.column_stack([nodes, set_of, shape.state_of[nodes]])
        return cls(counts(sets).T.astype(float, order="C"), rows[set_of.argsort(kind="stable")])


class Workspace(NamedTuple):
    """Compiled code never allocates. Each array has a column for each set in hand."""

    left: Floats  # by rank, the cards left in the shoe
    per_card: Floats  # by the dealer's cards so far, one over the number left
    chances: Floats  # by the dealer's cards so far, the chance of their coming in this order
    odds: Floats  # by outcome and view

    @classmethod
    def blank(cls, views: int, outcomes: int) -> Self:
        rows = (TEN, _MOST_CARDS, _MOST_CARDS + 1, views * outcomes)
        memory = np.ones((sum(rows) + 1) * ROW_WIDTH)
        first = -memory.ctypes.data % 64 // memory.itemsize  # a row is quickest on a cache line
        aligned = memory[first : first - ROW_WIDTH].reshape(-1, ROW_WIDTH)
        return cls(*np.split(aligned, np.cumsum(rows[:-1])))


@kernel
def weigh_nodes(
    shoe: Floats, walk: DealerWalk, which: Weighed, worths: Floats, work: Workspace, out: Floats
) -> None:
    """Add to `out[node, view]` the node's worths, each times its chance together with the view."""
    _weigh_nodes(shoe, walk, which, worths, work, out)


@inlined
def _weigh_nodes(
    shoe: Floats, walk: DealerWalk, which: Weighed, worths: Floats, work: Workspace, out: Floats
) -> None:
    views, at = len(walk.remainders), 0
    for first in range(0, which.sets.shape[1], ROW_WIDTH):
        width = min(ROW_WIDTH, which.sets.shape[1] - first)
        _dealer_odds(shoe, walk, which.sets, first, width, work)
        while at < len(which.nodes) and which.nodes[at, 1] < first + width:
            value, worth = out[which.nodes[at, 0]], worths[which.nodes[at, 2]]
            column = np.uint64(which.nodes[at, 1] - first)
            for outcome in range(len(worth)):
                if worth[outcome]:
                    for view in range(views):
                        value[view] += worth[outcome] * work.odds[outcome * views + view, column]
            at += 1


@inlined
def _dealer_odds(
    shoe: Floats, walk: DealerWalk, sets: Floats, first: int, width: int, work: Workspace
) -> None:
    """Fill `work.odds` for the shoe less each of `width` sets."""
    left, per_card, chances, odds = work
    for column in range(width):
        cards = 0.0
        for rank in range(TEN):
            left[rank, column] = shoe[rank] - sets[rank, first + column]
            cards += left[rank, column]
        per_card[0, column] = cards
    for depth in range(_MOST_CARDS - 1, -1, -1):
        for column in range(width):
            per_card[depth, column] = 1 / max(per_card[0, column] - depth, 1.0)
    for row in range(len(odds)):
        for column in range(ROW_WIDTH):
            odds[row, column] = 0

    for at in range(len(walk.stops)):
        stop = walk.stops[at]
        for depth in range(stop["shared"], stop["size"]):
            rank, alike = stop["ranks"][depth], float(stop["alike"][depth])
            _draw(chances[depth + 1], chances[depth], left[rank], alike, per_card[depth])
        _add(odds[stop["row"]], stop["orderings"], chances[stop["size"]])

    views = len(walk.remainders)
    for view in range(views):
        rest = odds[walk.remainders[view] * views + view]
        for outcome in range(len(odds) // views):
            if outcome != walk.remainders[view]:
                for column in range(width):
                    rest[column] = max(rest[column] - odds[outcome * views + view, column], 0.0)


@rowwise
def _draw(after: Floats, before: Floats, left: Floats, alike: float, per_card: Floats) -> None:
    after[:] = before * (left - alike) * per_card


@rowwise
def _add(total: Floats, times: float, chances: Floats) -> None:
    total[:] = total + times * chances


@kernel
def best_values(
    shoes: Floats,
    walk: DealerWalk,
    which: Weighed,
    worths: Floats,
    draws: Records,
    work: Workspace,
    values: Floats,
    found: Floats,
) -> None:
    """Backward induction, for each shoe: play that knows every card removed.

    A row of `found` gets each action's value at the first node, and last that node's own weight.
    No node is worth less than nothing, as sticking loses at most the bet paid in advance.
    """
    views, total = len(walk.remainders), values[-1]
    for at in range(len(shoes)):
        shoe, cards = shoes[at], 0.0
        for rank in range(TEN):
            cards += shoe[rank]
        for node in range(len(values)):
            for view in range(views):
                values[node, view] = 0
        _weigh_nodes(shoe, walk, which, worths, work, values)
        found[at, -1] = values[0, 0]
        for edge in range(len(draws) - 1, -1, -1):
            draw = draws[edge]
            source, target, action = draw["source"], draw["target"], draw["action"]
            weight = float(draw["sign"])
            if draw["card"] != NO_CARD:
                alike = max(shoe[draw["card"] - 1] - draw["alike"], 0.0)
                weight *= alike / max(cards - draw["gone"], 1.0)
            for view in range(views):
                total[view] += weight * values[target, view]
            before = draws[edge - 1]
            if edge == 0 or before["source"] != source or before["action"] != action:
                for view in range(views):
                    values[source, view] = max(values[source, view], total[view])
                    if source == 0:
                        found[at, action] += total[view]
                    total[view] = 0
