"""Exact values of best play for the cards left in a shoe: of a whole round, and of each action.

The *unseen* cards are those not yet shown, given as ten counts from ace to ten. The values come
from backward induction over a round's graph, whose shape is built once and serves every shoe.
"""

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
    """Return the exact expected return of one round that is dealt from given cards and played best.

    Args:
        rules: A preset's name, a TOML file or a `Rules`, with a finite number of decks.
        unseen: The cards left, as ten counts from ace to ten. A batch of shape `(n, 10)` is solved
            on all cores.

    Returns:
        The return at a bet of 1, for each shoe given.

    Example:
        >>> from blackjack_env.solver import perfect_return
        >>> no_fives = [4, 4, 4, 4, 0, 4, 4, 4, 4, 16]
        >>> round(perfect_return("single-deck", no_fives), 4)
        0.0326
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
    """Return what each action is worth, given the unseen cards, if best play follows it.

    A move's value is that of the hand being played, in units of the opening bet. The value of
    insurance is that of the side bet alone. The value of a bet is the bet times `perfect_return`.

    Args:
        rules: A preset's name, a TOML file or a `Rules`, with a finite number of decks.
        observation: One observation as integers, or a batch.
        unseen: For each observation, the cards not yet shown, as ten counts from ace to ten. The
            dealer's hole card is among them.
        hands: After a split, how many hands the player holds.
        waiting: How many of those hands are still waiting for a second card.
        ends_at_deal: True if the round would already be over had the dealer peeked at a natural. In
            the envs that is so after a bet or insurance, and is then assumed.

    Returns:
        A value for each action, which is `-inf` for an illegal one.

    Example:
        >>> from blackjack_env.solver import perfect_action_values
        >>> rules = bj.Rules.preset("sutton-barto", decks=1)
        >>> unseen = [4, 4, 4, 4, 4, 3, 4, 4, 4, 14]  # a ten and a six, against a ten
        >>> perfect_action_values(rules, (16, 0, 10, 0), unseen).round(2)
        array([-0.58, -0.54])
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
    """Return the expected return of a round under best play, for each row of unseen card counts.

    Unlike `perfect_return`, it does not check its input.
    """
    edges = shoe_solver(rules, True).round_values(unseen)
    return edges + _gain_from_insurance(unseen) if rules.insurance else edges


class Decisions(NamedTuple):
    """A batch of observations, with the unseen cards and the split hands that go with each."""

    rules: Rules
    observations: Integers
    unseen: Integers
    hands: Integers
    waiting: Integers

    @classmethod
    def unsplit(cls, rules: Rules, observations: Integers, unseen: Integers) -> "Decisions":
        """Make a batch of decisions, assuming that the player has not split in any of them."""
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
        """Return the most hands that may still draw cards, to judge whether the shoe can run out.

        The hand in play counts as a fraction, as it already has some of its cards.
        """
        points = self.field("hand_value") - 10 * self.field("usable_ace")
        may_split = (self.field("pair") > 0) | (self.waiting > 0) | (self.question == BET)
        new_hands = may_split * (self.rules.max_hands - self.hands)
        return 1 - points / POINTS_FOR_A_HAND + self.waiting + new_hands

    def values(self, ends_at_deal: bool = False) -> Floats:
        """Return what each action is worth, as `perfect_action_values` does."""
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
    """Return the value of insurance: half a bet, at 2:1, that the hole card is a ten."""
    return 1.5 * tens / cards - 0.5


def _gain_from_insurance(unseen: Integers) -> Floats:
    """Return what insurance adds to a round's return, if it is taken only when it pays."""
    aces, tens, cards = unseen[:, ACE - 1], unseen[:, TEN - 1], unseen.sum(axis=1)
    others = cards - 1 - tens
    deals = [others * (others - 1), 2 * tens * others, tens * (tens - 1)]  # of no ten, one, two
    edges = [_insurance_edge(tens - held, cards - 3).clip(0) for held in range(3)]
    return aces / cards * np.multiply(deals, edges).sum(axis=0) / ((cards - 1) * (cards - 2))


_SHOES_A_CALL = 8  # for each thread; few enough that Ctrl+C is noticed soon
_DECISIONS_WORTH_A_THREAD = 200


class Subgraph(NamedTuple):
    """The part of a round's graph that can follow one state."""

    nodes: int
    ends: NodeBlocks
    draws: Records


class ShoeSolver:
    """Computes the exact values of best play in one round, for any cards left in the shoe.

    It uses backward induction. The graph that follows each state is built once and then reused.
    """

    def __init__(self, rules: Rules, ends_at_deal: bool) -> None:
        self.rules, self.layout = rules, layout_of(rules)
        self._tree = ScriptedRound(rules, ends_at_deal)
        self._states = TreeArrays(self._tree)
        self._subgraph = cache(self._unfold)
        self._walk = cache(lambda view: DealerWalk.of(self._tree.odds, view))
        self._decision = cache(self._find_decision)

    def round_values(self, unseen: Integers) -> Floats:
        """Return the expected return of best play in a round, for each shoe."""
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
        """Return the value of each action, for each decision and its unseen cards.

        A row of `decisions` is an observation, followed by the number of hands held and the number
        waiting for a second card.
        """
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
                        f"The dealer has peeked, yet any of {unseen[rows[row]].tolist()} as its "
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
        """Find a decision in the game tree, given the observation, hands held and hands waiting.

        Return the index of its state, the index of the dealer's face-up cards, and its legal moves.
        """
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
        """A dict from each observation, with the dealer's fields set to 0, to the states it fits.

        Only after a split can there be more than one.
        """
        found = defaultdict(list)
        for state in self._states.listed:
            if point := self._tree.decision_point(state):
                found[tuple(point.fields.get(name, 0) for name in self.layout.fields)].append(state)
        return found


@lru_cache(maxsize=16)
def shoe_solver(rules: Rules, ends_at_deal: bool = True) -> ShoeSolver:
    """Return the cached `ShoeSolver` for one round of these rules.

    Insurance is left out, as it changes the value of no other decision.
    """
    one_round = rules.one_round.replace(insurance=False)
    if one_round != rules:
        return shoe_solver(one_round, ends_at_deal)
    return ShoeSolver(rules, ends_at_deal)


POINTS_FOR_A_HAND = 30  # a ten drawn to 20


class TooFewCards(InputError):
    """The round might use up the unseen cards, and its value would then depend on the discards."""


def ranks_in(layout: Layout, observations: Integers, counting: str = "unseen") -> Integers:
    """Return the ten fields of the observations that count the unseen, or the revealed, cards."""
    first = layout.fields.index(f"{counting}_{ACE}")
    return observations[..., first : first + TEN]


def full_shoe(rules: Rules) -> Integers:
    """Return how many aces, twos, ... tens a fresh shoe holds.

    Rules with an endless shoe or a goal raise an error.
    """
    if rules.goal:
        raise InputError(
            f"{rules} is played to a goal, and these values are a single round's winnings. "
            "Use solve, or set chips=None and goal=None."
        )
    if rules.decks is None:
        raise InputError(f"{rules} has an endless shoe, so no card is unseen. Set decks, or solve.")
    return cards_by_value(rules.decks)


def checked_unseen(rules: Rules, unseen: ArrayLike) -> Integers:
    """Check counts of unseen cards, and return them with a row of ten integers for each shoe."""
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
    """Refuse unseen cards from which the player's hand and the upcard have not been removed."""
    full, (upcards, twists) = full_shoe(rules), observations[:, 2:4].T
    gone = full - unseen
    upcard_gone = (gone * (upcards[:, None] == CARD_VALUES)).any(axis=1) | (upcards == 0)
    for row in np.flatnonzero(~upcard_gone | (gone.sum(axis=1) < 2 + twists + (upcards > 0)))[:1]:
        raise InputError(
            f"The unseen cards {unseen[row].tolist()} still count some that lie face up. Take "
            f"the hand and the upcard out of {full.tolist()}."
        )


def drift(full: Integers, unseen: Integers) -> Floats:
    """Return each rank's share of the unseen cards, minus its share of the full shoe."""
    return unseen / unseen.sum(axis=1, keepdims=True) - full / full.sum()


def lasts(rules: Rules, unseen: Integers, hands: ArrayLike | None = None) -> NDArray[np.bool_]:
    """Return True for each shoe that cannot run out while this many hands are played.

    If `hands` is None, the shoe must last a whole round.
    """
    return unseen @ CARD_VALUES > _most_points(rules, hands)


def nearly_lasts(rules: Rules, unseen: Integers, hands: ArrayLike = 2) -> NDArray[np.bool_]:
    """Return True for each shoe that has enough cards for `hands` hands, counting at most two.

    Such a shoe can run out only if a hand is split again, which is too rare to matter.
    """
    return lasts(rules, unseen, np.minimum(hands, min(rules.max_hands, 2)))


def require_enough(rules: Rules, unseen: Integers, hands: ArrayLike | None = None) -> None:
    """Raise `TooFewCards` if any of these shoes might run out."""
    for row in np.flatnonzero(~lasts(rules, unseen, hands))[:1]:
        most = np.broadcast_to(_most_points(rules, hands), len(unseen))[row]
        raise TooFewCards(
            f"The unseen cards {unseen[row].tolist()} may be too few to finish a round of {rules}: "
            f"they add up to {unseen[row] @ CARD_VALUES}, and it can need more than {most}."
        )


def _most_points(rules: Rules, hands: ArrayLike | None) -> Integers:
    """Return the highest total of card values that can be dealt before a round's last card.

    Aces count 1. A shoe whose cards add up to more than this cannot run out.
    """
    a_hand = POINTS_FOR_A_HAND + (rules.twist_on_21 != "never")
    dealer = max(rules.dealer_sticks_on - 1, 19 * bool(rules.dealer_gambles), TEN)
    players = np.multiply(a_hand, rules.max_hands if hands is None else hands)
    return np.rint(players).astype(int) + dealer
