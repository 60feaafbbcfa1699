"""Checks on the unseen cards: that a shoe can hold them, and that they last the round."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Floats, Integers
from blackjack_env.errors import InputError
from blackjack_env.layout import ACE, CARD_VALUES, TEN, Layout, cards_by_value
from blackjack_env.rules import Rules

POINTS_FOR_A_HAND = 30  # a ten drawn to 20


class TooFewCards(InputError):
    """The round might use up the unseen cards, and what follows then depends on the discards."""


def ranks_in(layout: Layout, observations: Integers, counting: str = "unseen") -> Integers:
    """The ten counts that observations give of the unseen, or the revealed, cards."""
    first = layout.fields.index(f"{counting}_{ACE}")
    return observations[..., first : first + TEN]


def full_shoe(rules: Rules) -> Integers:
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
