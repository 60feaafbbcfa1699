"""Exact values of best play for any unseen cards: of a whole round, and of each action."""

from collections import defaultdict
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Floats, Integers
from blackjack_env.compiled.threads import available_cores, run_in_shares
from blackjack_env.errors import InputError
from blackjack_env.game_graph.dealer_odds import DealerView
from blackjack_env.game_graph.finite_shoe import DealerWalk, NodeBlocks, Workspace, best_values
from blackjack_env.game_graph.graph import Records, TreeArrays
from blackjack_env.game_graph.scripted_round import Decision, ScriptedRound
from blackjack_env.layout import (
    ACE,
    BET,
    CARD_VALUES,
    INSURE,
    TEN,
    Layout,
    cards_by_value,
    layout_of,
)
from blackjack_env.rules import Rules, RulesLike, as_rules


def perfect_return(rules: RulesLike, unseen: ArrayLike) -> float | Floats:
    """The expected return of one round at a bet of 1, dealt from these cards and played best.

    `unseen` is ten counts, ace to ten, or a batch `(n, 10)`, which is solved on all cores.
    """
    rules = as_rules(rules)
    shoes = checked_unseen(rules, unseen)
    require_enough(rules, shoes)
    returns = exact_edges(rules, shoes)
    return returns if np.ndim(unseen) == 2 else float(returns[0])


def perfect_action_values(
    rules: RulesLike,
    observation: ArrayLike,
    unseen: ArrayLike,
    *,
    hands: ArrayLike = 1,
    waiting: ArrayLike = 0,
    ends_at_deal: bool = False,
) -> Floats:
    """What each action returns if best play follows; -inf if illegal. Also takes a batch.

    `unseen` counts the cards not yet shown, the hole card among them. A move's value is that of
    the hand being played, in opening bets; that of insurance is the side bet's alone; that of a
    bet is the bet times the perfect return. After a split, give the `hands` held and how many are
    `waiting` for a second card. `ends_at_deal` is for a table where a peeked natural ends the
    round before anyone is asked, as it does in the envs after a bet or insurance.
    """
    rules = as_rules(rules)
    layout, shoes, seen = layout_of(rules), checked_unseen(rules, unseen), np.asarray(observation)
    if seen.shape != (*np.shape(unseen)[:-1], len(layout.fields)) or seen.dtype.kind not in "biu":
        raise InputError(
            f"Give each row of unseen cards one observation: the integers "
            f"{', '.join(layout.fields)}. Found {seen.dtype} of shape {seen.shape}."
        )
    held, behind = (np.broadcast_to(count, len(shoes)) for count in (hands, waiting))
    if ((behind < 0) | (behind >= held) | (held > rules.max_hands)).any():
        raise InputError(f"hands must be 1 to {rules.max_hands}, and waiting from 0 to one fewer.")
    decisions = Decisions(rules, np.atleast_2d(seen).astype(int), shoes, held, behind)
    dealt = decisions.only(decisions.question != BET)
    require_hand_taken_out(rules, dealt.observations, dealt.unseen)
    require_enough(rules, shoes, decisions.hands_to_play())
    return decisions.values(ends_at_deal).reshape(*seen.shape[:-1], layout.actions)


def exact_edges(rules: Rules, unseen: Integers) -> Floats:
    """`perfect_return` of a batch, unchecked."""
    edges = shoe_solver(rules, True).round_values(unseen)
    return edges + _gain_from_insurance(unseen) if rules.insurance else edges


class Decisions(NamedTuple):
    """A batch of observations under `rules`, with what else their values depend on."""

    rules: Rules
    observations: Integers
    unseen: Integers
    hands: Integers
    waiting: Integers

    @classmethod
    def unsplit(cls, rules: Rules, observations: Integers, unseen: Integers) -> "Decisions":
        """With as few hands held as each observation allows."""
        hands = np.ones(len(unseen), int)
        return cls(rules, observations, unseen, hands, hands - 1)

    @property
    def question(self) -> Integers:
        return self.field("question")

    def field(self, name: str) -> Integers:
        return layout_of(self.rules).column(self.observations, name)

    def only(self, chosen: NDArray[np.bool_]) -> "Decisions":
        return Decisions(self.rules, *(column[chosen] for column in self[1:]))

    def hands_to_play(self) -> Floats:
        """The most hands that may yet draw cards. The one in play counts by the room it has."""
        points = self.field("hand_value") - 10 * self.field("usable_ace")
        may_split = (self.field("pair") > 0) | (self.waiting > 0) | (self.question == BET)
        new_hands = may_split * (self.rules.max_hands - self.hands)
        return 1 - points / POINTS_FOR_A_HAND + self.waiting + new_hands

    def values(self, ends_at_deal: bool = False) -> Floats:
        rules, unseen = self.rules, self.unseen
        values = np.full((len(unseen), layout_of(rules).actions), -np.inf)
        betting = (self.question == BET) & bool(rules.bets)
        if rules.bets and betting.any():
            money = np.outer(exact_edges(rules, unseen[betting]), rules.bets)
            values[betting, : len(rules.bets)] = money
        insurable = (self.field("dealer_upcard") == ACE) & rules.insurance
        insuring = (self.question == INSURE) & insurable
        edges = _insurance_edge(unseen[insuring, TEN - 1], unseen[insuring].sum(axis=1))
        values[insuring, :2] = np.outer(edges, [0, 1])
        ended = insurable | (ends_at_deal or bool(rules.bets))
        for ends in set(ended[playing := ~betting & ~insuring].tolist()):
            solver, rows = shoe_solver(rules, ends), playing & (ended == ends)
            columns = [*map(self.field, solver.layout.fields), self.hands, self.waiting]
            found = solver.action_values(np.column_stack(columns)[rows], unseen[rows])
            values[rows, : solver.layout.actions] = found
        return values


def _insurance_edge(tens: Integers, cards: Integers) -> Floats:
    """Half a bet, at 2:1, on a ten in the hole."""
    return 1.5 * tens / cards - 0.5


def _gain_from_insurance(unseen: Integers) -> Floats:
    """For a round, when it is taken only where it pays, given the tens in the player's hand."""
    aces, tens, cards = unseen[:, ACE - 1], unseen[:, TEN - 1], unseen.sum(axis=1)
    others = cards - 1 - tens
    deals = [others * (others - 1), 2 * tens * others, tens * (tens - 1)]  # of no ten, one, two
    edges = [_insurance_edge(tens - held, cards - 3).clip(0) for held in range(3)]
    return aces / cards * np.multiply(deals, edges).sum(axis=0) / ((cards - 1) * (cards - 2))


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
        blocks = NodeBlocks.of(
            shape.state_of, shape.removed, ends, self._states.worths, self._tree.odds
        )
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
    one_round = rules.one_round.replace(insurance=False)
    if one_round != rules:
        return shoe_solver(one_round, ends_at_deal)
    return ShoeSolver(rules, ends_at_deal)


POINTS_FOR_A_HAND = 30  # a ten drawn to 20


class TooFewCards(InputError):
    """The round might use up the unseen cards, and what follows then depends on the discards."""


def ranks_in(layout: Layout, observations: Integers, counting: str = "unseen") -> Integers:
    """The ten counts that observations give of the unseen, or the revealed, cards."""
    first = layout.fields.index(f"{counting}_{ACE}")
    return observations[..., first : first + TEN]


def full_shoe(rules: Rules) -> Integers:
    if rules.goal:
        raise InputError(
            f"{rules} is played to a goal, and these values are a single round's winnings. "
            "Use solve, or set chips=None and goal=None."
        )
    if rules.decks is None:
        raise InputError(f"{rules} has an endless shoe, so no card is unseen. Set decks, or solve.")
    return cards_by_value(rules.decks)


def checked_unseen(rules: Rules, unseen: ArrayLike) -> Integers:
    """One shoe or a batch of them, as rows of ten counts."""
    expected = "unseen must be ten whole numbers, the counts from ace to ten, or rows of them"
    try:
        shoes = np.asarray(unseen, float)
    except (TypeError, ValueError):
        raise InputError(f"{expected}.") from None
    if shoes.ndim > 2 or shoes.shape[-1:] != (TEN,):
        raise InputError(f"{expected}; found the shape {shoes.shape}.")
    shoes, most = np.atleast_2d(shoes), full_shoe(rules)
    possible = (shoes >= 0) & (shoes <= most) & (shoes == shoes.round())
    for row, rank in np.argwhere(~possible)[:1]:
        raise InputError(
            f"{rules} has {most[rank]} cards of value {rank + 1}, so {shoes[row, rank]:g} cannot "
            "be unseen. Count from ace to ten, in whole cards, and check decks."
        )
    return shoes.astype(int)


def require_hand_taken_out(rules: Rules, observations: Integers, unseen: Integers) -> None:
    full, (upcards, twists) = full_shoe(rules), observations[:, 2:4].T
    gone = full - unseen
    upcard_gone = (gone * (upcards[:, None] == CARD_VALUES)).any(axis=1) | (upcards == 0)
    for row in np.flatnonzero(~upcard_gone | (gone.sum(axis=1) < 2 + twists + (upcards > 0)))[:1]:
        raise InputError(
            f"The unseen cards {unseen[row].tolist()} still count some that lie face up. Take "
            f"the hand and the upcard out of {full.tolist()}."
        )


def drift(full: Integers, unseen: Integers) -> Floats:
    """Each rank's share of the unseen cards, less its share of the full shoe."""
    return unseen / unseen.sum(axis=1, keepdims=True) - full / full.sum()


def lasts(rules: Rules, unseen: Integers, hands: ArrayLike | None = None) -> NDArray[np.bool_]:
    """Whether no play of this many hands, by default a whole round's, can run the cards out."""
    return unseen @ CARD_VALUES > _most_points(rules, hands)


def nearly_lasts(rules: Rules, unseen: Integers, hands: ArrayLike = 2) -> NDArray[np.bool_]:
    """Whether only a resplit could run the cards out, which is too rare to sway an estimate."""
    return lasts(rules, unseen, np.minimum(hands, min(rules.max_hands, 2)))


def require_enough(rules: Rules, unseen: Integers, hands: ArrayLike | None = None) -> None:
    for row in np.flatnonzero(~lasts(rules, unseen, hands))[:1]:
        most = np.broadcast_to(_most_points(rules, hands), len(unseen))[row]
        raise TooFewCards(
            f"The unseen cards {unseen[row].tolist()} may be too few to finish a round of {rules}: "
            f"they add up to {unseen[row] @ CARD_VALUES}, and it can need more than {most}."
        )


def _most_points(rules: Rules, hands: ArrayLike | None) -> Integers:
    """What can have been dealt, with aces as 1, while the dealer still wants a card."""
    a_hand = POINTS_FOR_A_HAND + (rules.twist_on_21 != "never")
    dealer = max(rules.dealer_sticks_on - 1, 19 * bool(rules.dealer_gambles), TEN)
    players = np.multiply(a_hand, rules.max_hands if hands is None else hands)
    return np.rint(players).astype(int) + dealer
