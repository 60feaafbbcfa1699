"""The compiled arithmetic that values a graph's nodes when cards are removed from the shoe.

Each node needs the probability of each of the dealer's outcomes, given the cards that the player
has taken. Every set of cards on which the dealer stops is its highest card plus a *prefix*, and
many sets share a prefix. So the prefixes' probabilities are found first, and then sums of them.
`ROW_WIDTH` sets of removed cards are worked on side by side, one in each column.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats, Integers
from blackjack_env.compiled.jit import ROW_WIDTH, Records, inlined, kernel, record, rowwise
from blackjack_env.game_graph.cards import NO_CARD, ONE, Packed, counts, sizes
from blackjack_env.game_graph.dealer_odds import DealerOdds
from blackjack_env.layout import TEN
from blackjack_env.rules import MOST_TWISTS

_MOST_CARDS = MOST_TWISTS + 2
_ANY_CARD = TEN  # in place of a rank, which is a value less one
_TERMS = 4  # in a sum; adding several at once saves stores, which limit the speed

# `alike` counts the cards of that rank that come before it.
_PREFIX = record(parent="u4", rank="u1", alike="u1", size="u1")
_SUM = record(
    orderings=("f8", _TERMS), prefixes=("u4", _TERMS), row="u4", outcome="u2", rank="u1", alike="u1"
)


class DealerWalk(NamedTuple):
    """A precomputed plan for finding the probability of each final dealer hand in a finite shoe.

    `prefixes` lists the sets of cards whose probabilities are computed first. `sums` says how to
    combine those into row `outcome * views + view` of the result, where an *outcome* is the
    dealer's final hand and a *view* is what the dealer shows.

    `remainders` holds each view's commonest outcome, usually a bust. To save work, its probability
    is found by subtracting the other outcomes from that of the whole view.
    """

    prefixes: Records
    sums: Records
    remainders: Integers

    @classmethod
    def of(cls, dealer: DealerOdds, view: int | None = None) -> Self:
        """Build the plan for all the face-up cards that the dealer can show, or for one `view`.

        If a `view` is given, its face-up cards are taken to have left the shoe already.
        """
        views = range(len(dealer.views)) if view is None else range(view, view + 1)
        stops, openings = (
            held[np.isin(held["view"], views)] for held in (dealer.stops, dealer.openings)
        )
        remainders = dealer.commonest_outcomes
        openings["hand"] = remainders[openings["view"]]
        held = np.concatenate([openings, stops[stops["hand"] != remainders[stops["view"]]]])
        rows = held["hand"] * len(views) + held["view"] - views.start
        face_up = 0 if view is None else dealer.face_up[view]
        parents, ranks, alike = _highest_apart(held["cards"] - face_up)
        sets, prefixes = _prefixes_of(parents)

        factors = (rows * 16 + ranks) * 32 + alike  # the terms of one sum share them
        order = factors.argsort(kind="stable")
        term = (np.arange(len(order)) - np.searchsorted(factors[order], factors[order])) % _TERMS
        which, firsts = (term == 0).cumsum() - 1, order[term == 0]
        sums = np.zeros(len(firsts), _SUM)
        sums["orderings"][which, term] = held["orderings"][order]
        sums["prefixes"][which, term] = np.searchsorted(sets, parents[order])
        sums["row"], sums["outcome"] = rows[firsts], held["hand"][firsts]
        sums["rank"], sums["alike"] = ranks[firsts], alike[firsts]
        return cls(prefixes, sums, remainders[views])


def _highest_apart(sets: Packed) -> tuple[Packed, Integers, Integers]:
    """Remove the highest card from each packed set of cards.

    Return the smaller sets, the rank of each removed card, and how many of that rank remain.
    """
    rank = np.searchsorted(ONE[1:], sets, side="right") - 1
    rest = np.where(sets, sets - ONE[1:][rank], 0)
    return rest, np.where(sets, rank, _ANY_CARD), rest // ONE[1:][rank]


def _prefixes_of(sets: Packed) -> tuple[Packed, Records]:
    """Return these sets of cards, and all those made by removing their highest cards one by one.

    The sets are sorted. A second array says how to build each by adding one card to an earlier set.
    """
    sets = np.unique(sets)
    while len(more := np.union1d(sets, _highest_apart(sets)[0])) > len(sets):
        sets = more
    parents, ranks, alike = _highest_apart(sets)
    columns = [np.searchsorted(sets, parents), ranks, alike, sizes(sets)]
    return sets, np.asarray(np.rec.fromarrays(columns, _PREFIX))


class Workspace(NamedTuple):
    """Scratch arrays for computing the dealer's probabilities, as compiled code cannot allocate.

    Each column is for a different set of cards removed from the shoe.
    """

    left: Floats  # by rank, the cards left in the shoe
    per_card: Floats  # 1 / cards left, by the number of cards that the dealer has drawn
    prefixes: Floats  # by prefix, the probability of one order of its cards / cards then left
    odds: Floats  # by outcome and view

    @classmethod
    def blank(cls, walk: DealerWalk, outcomes: int) -> Self:
        rows = (TEN + 1, _MOST_CARDS, len(walk.prefixes), len(walk.remainders) * outcomes)
        memory = np.empty((sum(rows) + 1) * ROW_WIDTH)
        first = -memory.ctypes.data % 64 // memory.itemsize  # a row is quickest on a cache line
        aligned = memory[first : first - ROW_WIDTH].reshape(-1, ROW_WIDTH)
        return cls(*np.split(aligned, np.cumsum(rows[:-1])))


@inlined
def take_out(shoe: Floats, sets: Floats, work: Workspace) -> None:
    """Fill `work` with the cards left in `shoe` after removing each of several sets of cards.

    Each column of `sets` is one set, given as ten counts from ace to ten.
    """
    left, per_card, prefixes, _ = work
    for column in range(ROW_WIDTH):
        left[_ANY_CARD, column] = 0
    for rank in range(TEN):
        for column in range(ROW_WIDTH):
            left[rank, column] = shoe[rank] - sets[rank, column]
            left[_ANY_CARD, column] += left[rank, column]
    for size in range(_MOST_CARDS):
        for column in range(ROW_WIDTH):
            per_card[size, column] = 1 / max(left[_ANY_CARD, column] - size, 1.0)
    for column in range(ROW_WIDTH):
        prefixes[0, column] = per_card[0, column]


@inlined
def fill_odds(walk: DealerWalk, wanted: NDArray[np.bool_], work: Workspace) -> None:
    """Compute the probability of each of the dealer's final hands, into `work.odds`.

    A final hand that is not `wanted` is skipped, and its probability is counted as part of the
    commonest final hand's.
    """
    left, per_card, prefixes, odds = work
    for at in range(1, len(walk.prefixes)):
        it = walk.prefixes[at]
        _draw(prefixes[at], prefixes[it.parent], left[it.rank], float(it.alike), per_card[it.size])
    for row in range(len(odds)):
        for column in range(ROW_WIDTH):
            odds[row, column] = 0
    for at in range(len(walk.sums)):
        it = walk.sums[at]
        if wanted[it.outcome]:
            times, rows = it.orderings, it.prefixes
            terms = prefixes[rows[0]], times[0], prefixes[rows[1]], times[1]
            others = prefixes[rows[2]], times[2], prefixes[rows[3]], times[3]
            _add_stops(odds[it.row], left[it.rank], float(it.alike), *terms, *others)

    views = len(walk.remainders)
    for view in range(views):
        rest = odds[walk.remainders[view] * views + view]
        for outcome in range(len(wanted)):
            if wanted[outcome] and outcome != walk.remainders[view]:
                _subtract(rest, odds[outcome * views + view])
        for column in range(ROW_WIDTH):
            rest[column] = max(rest[column], 0.0)


@rowwise
def _draw(after: Floats, before: Floats, left: Floats, alike: float, per_card: Floats) -> None:
    after[:] = before * (left - alike) * per_card


@rowwise
def _add_stops(total: Floats, left: Floats, alike: float, *terms: Floats) -> None:
    a, times_a, b, times_b, c, times_c, d, times_d = terms
    total[:] = total + (a * times_a + b * times_b + c * times_c + d * times_d) * (left - alike)


@rowwise
def _subtract(total: Floats, part: Floats) -> None:
    total[:] = total - part


class NodeBlocks(NamedTuple):
    """Graph nodes and their payoffs, grouped into blocks that can be computed side by side.

    A block covers `ROW_WIDTH` different sets of cards removed from the shoe. It skips any final
    dealer hand that pays its nodes the same as the dealer's commonest one does. For a player on 21,
    for example, a dealer's 17 is as good as a bust. So sets that need the same final hands are put
    in the same block.
    """

    sets: Floats  # by block and rank, a count for each set
    wanted: NDArray[np.bool_]  # by block and outcome
    nodes: Integers  # a row for each: the node, its set and its state
    payoffs: Floats  # by state and outcome

    @classmethod
    def of(
        cls,
        states: Integers,
        removed: Integers,
        nodes: Integers,
        payoffs: Floats,
        dealer: DealerOdds,
    ) -> Self:
        remainders, states = np.unique(dealer.commonest_outcomes), states[nodes]
        tells_apart = (payoffs[:, :, None] != payoffs[:, None, remainders]).any(axis=2)
        tells_apart[:, remainders] = True
        order = tells_apart.sum(axis=1)[states].argsort(kind="stable")[::-1]
        sets, firsts, set_of = np.unique(removed[nodes[order]], True, True)
        places = firsts.argsort().argsort()  # by the most that any node of the set tells apart
        rows = np.column_stack([nodes[order], places[set_of], states[order]])
        rows = rows[rows[:, 1].argsort(kind="stable")]
        starts = np.searchsorted(rows[:, 1], np.arange(0, len(sets), ROW_WIDTH))
        padded = np.zeros((len(starts) * ROW_WIDTH, TEN))
        padded[places] = counts(sets)
        blocks = padded.reshape(-1, ROW_WIDTH, TEN).transpose(0, 2, 1).copy()
        wanted = np.logical_or.reduceat(tells_apart[rows[:, 2]], starts)
        return cls(blocks, wanted, rows, np.ascontiguousarray(payoffs, float))


@kernel
def expected_payoffs(
    shoe: Floats, walk: DealerWalk, blocks: NodeBlocks, work: Workspace, out: Floats
) -> None:
    """Add each node's expected payoff, over the dealer's final hands, to `out[node, view]`.

    A *view* is what the dealer shows. Each payoff is weighted by the joint probability of the final
    hand and the view.
    """
    _add_payoffs(shoe, walk, blocks, work, out)


@inlined
def _add_payoffs(
    shoe: Floats, walk: DealerWalk, blocks: NodeBlocks, work: Workspace, out: Floats
) -> None:
    views, nodes, at = len(walk.remainders), blocks.nodes, 0
    for block in range(len(blocks.sets)):
        wanted = blocks.wanted[block]
        take_out(shoe, blocks.sets[block], work)
        fill_odds(walk, wanted, work)
        while at < len(nodes) and nodes[at, 1] < (block + 1) * ROW_WIDTH:
            value, payoff = out[nodes[at, 0]], blocks.payoffs[nodes[at, 2]]
            odds = work.odds[:, nodes[at, 1] % ROW_WIDTH]
            for outcome in range(len(payoff)):
                if wanted[outcome] and payoff[outcome]:
                    for view in range(views):
                        value[view] += payoff[outcome] * odds[np.uint64(outcome * views + view)]
            at += 1


@kernel
def best_values(
    shoes: Floats,
    walk: DealerWalk,
    blocks: NodeBlocks,
    draws: Records,
    work: Workspace,
    values: Floats,
    found: Floats,
) -> None:
    """Compute best play by backward induction for each shoe, knowing every card removed from it.

    Each shoe gets a row of `found`: each action's value at the first node, and then that node's own
    probability, by which the values are still multiplied. Values include the opening bet, so none
    is below 0: sticking loses at most that bet.
    """
    views, total = len(walk.remainders), values[-1]
    for at in range(len(shoes)):
        shoe, cards = shoes[at], 0.0
        for rank in range(TEN):
            cards += shoe[rank]
        for node in range(len(values)):
            for view in range(views):
                values[node, view] = 0
        _add_payoffs(shoe, walk, blocks, work, values)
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
