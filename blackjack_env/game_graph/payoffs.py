"""The compiled arithmetic by which a shoe's cards give a graph's nodes their values."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats, Integers
from blackjack_env.compiled.jit import ROW_WIDTH, inlined, kernel
from blackjack_env.compiled.records import Records
from blackjack_env.game_graph.cards import NO_CARD, counts
from blackjack_env.game_graph.dealer_walk import DealerWalk, Workspace, fill_odds, take_out
from blackjack_env.game_graph.shape import Shape
from blackjack_env.game_graph.tree.dealer_odds import DealerOdds
from blackjack_env.layout import TEN


class NodeBlocks(NamedTuple):
    """Nodes in blocks of `ROW_WIDTH` sets of removed cards, with what their states pay.

    A block skips the outcomes that pay its nodes as the remainder does: to a 21, a dealer's 17 is
    the same as his bust. So sets that tell the same outcomes apart are put together.
    """

    sets: Floats  # by block and rank, a count for each set
    wanted: NDArray[np.bool_]  # by block and outcome
    nodes: Integers  # a row for each: the node, its set and its state
    payoffs: Floats  # by state and outcome

    @classmethod
    def of(cls, shape: Shape, nodes: Integers, payoffs: Floats, dealer: DealerOdds) -> Self:
        remainders, states = np.unique(dealer.commonest_outcomes), shape.state_of[nodes]
        tells_apart = (payoffs[:, :, None] != payoffs[:, None, remainders]).any(axis=2)
        tells_apart[:, remainders] = True
        order = tells_apart.sum(axis=1)[states].argsort(kind="stable")[::-1]
        sets, firsts, set_of = np.unique(shape.removed[nodes[order]], True, True)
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
    """Add to `out[node, view]` each payoff times its probability together with the view."""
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
