"""Exact values of best play for any unseen cards: of a whole round, and of each action."""

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.compiled.threads import available_cores, run_in_shares
from blackjack_env.errors import InputError
from blackjack_env.rules import Rules, RulesLike, as_rules
from blackjack_env.rules.layout import BET, INSURE, TEN, layout_of
from blackjack_env.solver.cards import Floats, Integers
from blackjack_env.solver.graph.shape import Records, States
from blackjack_env.solver.graph.weighing import DealerWalk, Weighed, Workspace, best_values
from blackjack_env.solver.shoe.unseen import POINTS_FOR_A_HAND, checked_unseen, require_enough
from blackjack_env.solver.tree.scripted_round import Decision, ScriptedRound

_DECISIONS_WORTH_A_THREAD = 200


class Subgraph(NamedTuple):
    """All that can follow one state."""

    nodes: int
    weighed: Weighed
    draws: Records


class ShoeSolver:
    """The shapes of one rule set's graphs, each built when first needed and kept for any shoe."""

    def __init__(self, rules: Rules, ends_at_deal: bool) -> None:
        self.rules, self.layout = rules, layout_of(rules)
        self._tree = ScriptedRound(rules, ends_at_deal)
        self._states = States(self._tree)
        self._subgraph = lru_cache(maxsize=None)(self._unfold)
        self._walk = lru_cache(maxsize=None)(lambda views: DealerWalk.of(self._tree.odds, views))
        self._decision = lru_cache(maxsize=None)(self._find_decision)

    def round_values(self, unseen: Integers) -> Floats:
        """The perfect return of each shoe."""
        (start,), views = self._tree.starts, range(len(self._tree.views))
        subgraph, walk = self._subgraph(self._states.number[start]), self._walk(views)
        returns = np.empty(len(unseen))

        def solve_share(first: int, stop: int) -> None:
            returns[first:stop] = self._induce(subgraph, walk, unseen[first:stop])[:, 0] - 1

        run_in_shares(solve_share, len(unseen), max(min(available_cores(), len(unseen)), 1))
        return returns

    def action_values(self, decisions: Integers, unseen: Integers) -> Floats:
        """A decision is an observation, followed by the hands held and the hands waiting."""
        values = np.full((len(unseen), self.layout.actions), -np.inf)

        def solve_share(first: int, stop: int) -> None:
            alike = defaultdict(list)
            for row, decision in enumerate(decisions[first:stop].tolist(), first):
                alike[self._decision(*decision)].append(row)
            for (state, view, moves), rows in alike.items():
                shoes = unseen[rows] + self._tree.odds.face_up[view]
                found = self._induce(
                    self._subgraph(state), self._walk(range(view, view + 1)), shoes
                )
                values[np.ix_(rows, moves)] = found[:, moves] / found[:, -1:] - 1

        threads = min(available_cores(), 1 + len(unseen) // _DECISIONS_WORTH_A_THREAD)
        run_in_shares(solve_share, len(unseen), threads)
        return values

    def _induce(self, subgraph: Subgraph, walk: DealerWalk, shoes: Integers) -> Floats:
        views, worths = len(walk.remainders), self._states.worths
        found = np.zeros((len(shoes), self.layout.actions + 1))
        work, values = (
            Workspace.blank(views, worths.shape[1]),
            np.empty((subgraph.nodes + 1, views)),
        )
        shoes_as_floats = shoes.astype(float, order="C")
        best_values(
            shoes_as_floats, walk, subgraph.weighed, worths, subgraph.draws, work, values, found
        )
        return found

    def _unfold(self, state: int) -> Subgraph:
        shape = self._states.unfold(np.array([state]))
        weighed = np.union1d(0, np.flatnonzero(self._states.ends[shape.state_of]))
        return Subgraph(len(shape.state_of), Weighed.of(shape, weighed), shape.draws)

    def _find_decision(self, *decision: int) -> tuple[int, int, tuple[int, ...]]:
        """Its state, its view and its legal moves."""
        *seen, held, waiting = decision
        named = dict(zip(self.layout.fields, seen, strict=True))
        views, number = self._tree.views, self._states.number
        view = views[0]._make(named.get(field, 0) for field in views[0]._fields)
        own = tuple(0 if field in view._fields else named[field] for field in named)
        states = self._decisions_by_look.get((own, self._tree.odds.is_insurable(view)))
        if not states or view not in views:
            raise InputError(f"No decision under {self.rules} has the observation {named}.")
        state = min(
            states,
            key=lambda state: (
                bool(state.hand.split_from) != (held > 1),
                abs(state.hands_held - held),
                abs(state.waiting - waiting),
            ),
        )
        return number[state], views.index(view), self._tree.moves(state)

    @cached_property
    def _decisions_by_look(self) -> dict[tuple[tuple[int, ...], bool], list[Decision]]:
        """By the fields that are not the view's, and by whether insurance was offered."""
        found = defaultdict(list)
        for state in self._states.listed:
            if point := self._tree.decision_point(state):
                own = tuple(point.fields.get(field, 0) for field in self.layout.fields)
                found[own, min(state.outcomes).insurable].append(state)
        return found


def shoe_solver(rules: Rules, ends_at_deal: bool | None = None) -> ShoeSolver:
    """For one round of these rules. In the envs a peek ends the round if a bet came first."""
    if ends_at_deal is None:
        ends_at_deal = rules.bets is not None
    return _shoe_solver(_one_round(rules), ends_at_deal)


@lru_cache(maxsize=64)
def _one_round(rules: Rules) -> Rules:
    return rules.replace(penetration=None, bets=None)


_shoe_solver = lru_cache(maxsize=8)(ShoeSolver)


def perfect_return(rules: RulesLike, unseen: ArrayLike) -> float | Floats:
    """The expected return of one round at a bet of 1, dealt from these cards and played best.

    `unseen` is ten counts, ace to ten, or a batch `(n, 10)`, which is solved on all cores.
    """
    rules = as_rules(rules)
    shoes = checked_unseen(rules, unseen)
    require_enough(rules, shoes)
    returns = shoe_solver(rules).round_values(shoes)
    return returns if np.ndim(unseen) == 2 else float(returns[0])


def perfect_action_values(
    rules: RulesLike,
    observation: ArrayLike,
    unseen: ArrayLike,
    *,
    hands: ArrayLike = 1,
    waiting: ArrayLike = 0,
    ends_at_deal: bool | None = None,
) -> Floats:
    """What each action returns if best play follows; -inf if illegal. Also takes a batch.

    `unseen` counts the cards not yet shown, the hole card among them. A move's value is that of
    the hand being played, in opening bets; that of insurance is the side bet's alone; that of a
    bet is the bet times the perfect return. After a split, give the `hands` held and how many are
    `waiting` for a second card. `ends_at_deal` is for a table where a peeked natural ends the
    round before anyone is asked, as it does in the envs once there are bets.
    """
    rules = as_rules(rules)
    layout, shoes, seen = layout_of(rules), checked_unseen(rules, unseen), np.asarray(observation)
    if seen.shape != (*np.shape(unseen)[:-1], len(layout.fields)) or seen.dtype.kind not in "biu":
        raise InputError(
            f"Give each row of unseen cards one observation: the integers "
            f"{', '.join(layout.fields)}. Found {seen.dtype} of shape {seen.shape}."
        )
    batch = np.atleast_2d(seen).astype(int)
    decisions = Decisions(
        rules, batch, shoes, *np.broadcast_arrays(hands, waiting, batch[:, 0])[:2]
    )
    require_enough(rules, shoes, decisions.hands_to_play())
    return decisions.values(ends_at_deal).reshape(*seen.shape[:-1], layout.actions)


class Decisions(NamedTuple):
    """A batch of observations under `rules`, with what else the values depend on."""

    rules: Rules
    observations: Integers
    unseen: Integers
    hands: Integers
    waiting: Integers

    @property
    def question(self) -> Integers:
        return self._field("question")

    def only(self, chosen: NDArray[np.bool_]) -> "Decisions":
        return Decisions(self.rules, *(column[chosen] for column in self[1:]))

    def hands_to_play(self) -> Floats:
        """The most hands that may yet draw cards. The one in play counts by the room it has."""
        total, soft = self.observations[:, :2].T
        may_split = (self._field("pair") > 0) | (self.waiting > 0) | (self.question == BET)
        new_hands = may_split * (self.rules.max_hands - self.hands)
        return 1 - (total - 10 * soft) / POINTS_FOR_A_HAND + self.waiting + new_hands

    def values(self, ends_at_deal: bool | None = None) -> Floats:
        solver, question = shoe_solver(self.rules, ends_at_deal), self.question
        values = np.full((len(question), layout_of(self.rules).actions), -np.inf)
        betting = (question == BET) & bool(self.rules.bets)
        insuring = (question == INSURE) & self.rules.insurance
        playing = ~betting & ~insuring
        if betting.any():
            money = np.outer(solver.round_values(self.unseen[betting]), self.rules.bets or ())
            values[betting, : money.shape[1]] = money
        tens = self.unseen[insuring, TEN - 1] / self.unseen[insuring].sum(axis=1)
        values[insuring, :2] = np.outer(1.5 * tens - 0.5, [0, 1])
        columns = [*map(self._field, solver.layout.fields), self.hands, self.waiting]
        values[playing, : solver.layout.actions] = solver.action_values(
            np.column_stack(columns)[playing], self.unseen[playing]
        )
        return values

    def _field(self, name: str) -> Integers:
        return layout_of(self.rules).column(self.observations, name)
