"""Backward induction from the deal, or from one decision, for many shoes."""

from collections import defaultdict
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.compiled.threads import available_cores, run_in_shares
from blackjack_env.errors import InputError
from blackjack_env.game_graph.dealer_walk import DealerWalk, Workspace
from blackjack_env.game_graph.payoffs import NodeBlocks, best_values
from blackjack_env.game_graph.shape import Records, TreeArrays
from blackjack_env.game_graph.tree.dealer_odds import DealerView
from blackjack_env.game_graph.tree.scripted_round import Decision, ScriptedRound
from blackjack_env.layout import layout_of
from blackjack_env.rules import Rules

_SHOES_A_CALL = 8  # for each thread; few enough to hear Ctrl+C
_DECISIONS_WORTH_A_THREAD = 200


class Subgraph(NamedTuple):
    """All that can follow one state."""

    nodes: int
    ends: NodeBlocks
    draws: Records


class ShoeSolver:
    """The shapes of one round's graphs, each built when first needed and kept for every shoe."""

    def __init__(self, rules: Rules, ends_at_deal: bool) -> None:
        self.rules, self.layout = rules, layout_of(rules)
        self._tree = ScriptedRound(rules, ends_at_deal)
        self._states = TreeArrays(self._tree)
        self._subgraph = cache(self._unfold)
        self._walk = cache(lambda view: DealerWalk.of(self._tree.odds, view))
        self._decision = cache(self._find_decision)

    def round_values(self, unseen: Integers) -> Floats:
        """The perfect return of each shoe."""
        (start,), cores = self._tree.starts, available_cores()
        subgraph, walk = self._subgraph(self._states.number[start]), self._walk(None)
        returns = np.empty(len(unseen))

        def solve_share(first: int, stop: int, rows: range) -> None:
            mine = rows[first:stop]
            returns[mine] = self._induce(subgraph, walk, unseen[mine])[:, 0] - 1

        for first in range(0, len(unseen), cores * _SHOES_A_CALL):
            rows = range(len(unseen))[first : first + cores * _SHOES_A_CALL]
            run_in_shares(solve_share, len(rows), min(cores, len(rows)), rows)
        return returns

    def action_values(self, decisions: Integers, unseen: Integers) -> Floats:
        """A decision is an observation, followed by the hands held and the hands waiting."""
        values = np.full((len(unseen), self.layout.actions), -np.inf)
        alike = defaultdict(list)
        for row, decision in enumerate(decisions.tolist()):
            alike[self._decision(*decision)].append(row)
        jobs = [
            (self._subgraph(state), self._walk(view), moves, rows)
            for (state, view, moves), rows in alike.items()
        ]
        threads = min(available_cores(), 1 + len(unseen) // _DECISIONS_WORTH_A_THREAD)

        def solve_share(share: int, _: int) -> None:
            for subgraph, walk, moves, rows in jobs[share::threads]:
                found = self._induce(subgraph, walk, unseen[rows])
                for row in np.flatnonzero(found[:, -1] < 1e-12)[:1]:
                    raise InputError(
                        f"The dealer has peeked, yet any of {unseen[rows[row]].tolist()} as his "
                        "hole card would be a natural. Count the hole card among the unseen."
                    )
                values[np.ix_(rows, moves)] = found[:, moves] / found[:, -1:] - 1

        run_in_shares(solve_share, threads, threads)
        return values

    def _induce(self, subgraph: Subgraph, walk: DealerWalk, unseen: Integers) -> Floats:
        views, worths = len(walk.remainders), self._states.worths
        shoes, found = unseen.astype(float, "C"), np.zeros((len(unseen), self.layout.actions + 1))
        work = Workspace.blank(walk, worths.shape[1])
        values = np.empty((subgraph.nodes + 1, views))
        best_values(shoes, walk, subgraph.ends, subgraph.draws, work, values, found)
        return found

    def _unfold(self, state: int) -> Subgraph:
        shape = self._states.unfold(np.array([state]))
        ends = np.union1d(0, np.flatnonzero(self._states.ends[shape.state_of]))
        blocks = NodeBlocks.of(shape, ends, self._states.worths, self._tree.odds)
        return Subgraph(len(shape.state_of), blocks, shape.draws)

    def _find_decision(self, *decision: int) -> tuple[int, int, tuple[int, ...]]:
        """Its state, its view and its legal moves."""
        *seen, held, waiting = decision
        named = dict(zip(self.layout.fields, seen, strict=True))
        view = DealerView._make(named.get(field, 0) for field in DealerView._fields)
        own = tuple(0 if field in DealerView._fields else named[field] for field in named)
        if own not in self._decisions_by_hand or view not in self._tree.views:
            raise InputError(f"No decision under these rules has the observation {named}.")
        state = min(
            self._decisions_by_hand[own],
            key=lambda state: (
                bool(state.hand.split_from) != (held > 1),
                abs(state.hands_held - held),
                abs(state.waiting - waiting),
            ),
        )
        return self._states.number[state], self._tree.views.index(view), self._tree.moves(state)

    @cached_property
    def _decisions_by_hand(self) -> dict[tuple[int, ...], list[Decision]]:
        """By what is observed besides the view. Only splits put several behind one observation."""
        found = defaultdict(list)
        for state in self._states.listed:
            if point := self._tree.decision_point(state):
                found[tuple(point.fields.get(name, 0) for name in self.layout.fields)].append(state)
        return found


@lru_cache(maxsize=16)
def shoe_solver(rules: Rules, ends_at_deal: bool = True) -> ShoeSolver:
    """For one round of these rules. Insurance changes no other value, so it is left out."""
    one_round = rules.replace(penetration=None, bets=None, insurance=False)
    if one_round != rules:
        return shoe_solver(one_round, ends_at_deal)
    return ShoeSolver(rules, ends_at_deal)
