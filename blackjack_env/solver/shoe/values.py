"""Exact values of best play for any unseen cards: of a whole round, and of each action."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Floats, Integers
from blackjack_env.errors import InputError
from blackjack_env.layout import ACE, BET, INSURE, TEN, layout_of
from blackjack_env.rules import Rules, RulesLike, as_rules
from blackjack_env.solver.shoe.induction import shoe_solver
from blackjack_env.solver.shoe.unseen import (
    POINTS_FOR_A_HAND,
    checked_unseen,
    require_enough,
    require_hand_taken_out,
)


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
