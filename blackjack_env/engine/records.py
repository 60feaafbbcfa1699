"""A table's state as NumPy records, which compiled code reads and writes in place."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.jit import Records, record
from blackjack_env.layout import FIELDS, MAX_SEATS
from blackjack_env.rules import MAX_DECKS, MAX_HANDS, MOST_TWISTS, Rules

MAX_CARDS = 52 * MAX_DECKS
_MOST_LAID = (MAX_SEATS * MAX_HANDS + 1) * (MOST_TWISTS + 2)

# A table's phase is what happens there next. rounds.py carries out these phases:
DEAL, PLAYER_DRAWS, ASK, PASS_TURN, DEALER_DRAWS, SETTLE = range(6)
# In these phases the table waits for its caller:
PLAYER_ASKED, DEALER_ASKED, OVER = range(6, 9)

HAND = record(
    points="i1",  # with every undecided ace as 1
    total="i1",
    cards="i1",
    first="i1",  # the value of the first card
    soft="i1",  # flags are numbers here, as a bool would be tested by a branch
    stuck="i1",
    doubled="i1",
    surrendered="i1",
    split="i1",
    opening_21="i1",
)

# A card on the table, for display: `hand` is its place among its seat's hands.
LAID_CARD = record(card="i1", seat="i1", hand="i1", face_up="?")


def _table_dtype(
    *,
    cards: int = MAX_CARDS,
    lasting: bool = True,
    hands: int = MAX_HANDS,
    rival: bool = True,
    full: bool = False,
) -> np.dtype[Any]:
    """Return the NumPy dtype that holds one card table's state, sized for what a game needs.

    `cards` is the size of the shoe, and `hands` the most hands that a seat can hold. `lasting` adds
    the card counts of a shoe that lasts several rounds, and `rival` adds space for a second agent.
    `full` adds more seats, the cards to deal first, and the cards to display.

    Array lengths are constants to the compiler, so the code for whatever is left out costs nothing.
    """
    words = ceil(cards / 64)
    by_value = ("i2", (11 * lasting,))
    shoe = record(
        stack_size="i2",  # the cards stacked for the next shuffle
        stack_left="i2",
        stack=("i1", (MAX_CARDS * full,)),  # ranks, with the top card last
        running_count="i2",
        unseen_count="i2",
        unseen=by_value,
        ran_out="i2",
        discarded=("i8", (words * lasting,)),
        taken=("i8", (words,)),  # one bit for each card that has left the shoe
        shuffles="u8",  # the random stream that seeds `draws` for each shuffle
        draws="u8",
    )
    seat = record(
        reward="f8",
        bet="i2",
        chips="i2",  # when playing to a goal; the bet in play has not been taken from them
        legal="u2",  # one bit for each action
        bet_index="i1",  # the bet's place among those on offer
        question="i1",
        insured="?",
        hand="u1",  # the index of the hand being played
        hand_count="u1",
        bust="i1",  # whether any hand is bust, once the round is over
        hands=(HAND, (hands,)),
        revealed=by_value,  # the cards shown since this seat last acted
    )
    return record(
        shoe=shoe,
        choices="u8",  # the random stream for stochastic policies
        steps="i4",
        dealt="i2",  # cards dealt since the shuffle
        laid_count="i2",
        opening_chips="i2",  # if not 0, the next episode starts with these and not the rules' chips
        phase="u1",
        turn="i1",  # the seat that is asked
        players="i1",
        dealer_decides="?",  # the dealer is an agent, and does not follow the script
        dealer_moved="?",
        ends_at_deal="i1",  # a round that is decided at the deal ends there
        may_end="i1",  # this round may end without asking anyone again
        showdown="i1",  # a finished hand's result depends on what the dealer draws
        needs_reset="?",
        hole="i1",
        shown_total="i1",  # of the dealer's opening cards
        shown_soft="i1",
        dealer=HAND,
        seats=(seat, (MAX_SEATS if full else 1,)),
        # Working space for one observation; only a table with a rival needs it.
        rival_sees=("u2", (len(FIELDS) * rival,)),
        laid=(LAID_CARD, (_MOST_LAID * full,)),
    )


LEAN_TABLE = _table_dtype()  # for one player, under any rules
FULL_TABLE = _table_dtype(full=True)  # with more seats, a stack, and the cards to display


def smallest_table(rules: Rules, rival: bool) -> np.dtype[Any]:
    """Return the smallest card-table dtype for these rules, so that more fit in the CPU cache."""
    cards, lasting = 52 * (rules.decks or 0), rules.penetration is not None
    return _table_dtype(cards=cards, lasting=lasting, hands=rules.max_hands, rival=rival)


def new_tables(
    seeds: NDArray[np.uint64], dtype: np.dtype[Any] = LEAN_TABLE, dealer_decides: bool = False
) -> Records:
    """Return one-player tables, each with its own random stream, waiting for a first shuffle."""
    tables = np.zeros(len(seeds), dtype)
    tables["shoe"]["shuffles"] = seeds
    tables["players"] = 1
    tables["dealer_decides"] = dealer_decides
    tables["phase"] = OVER
    tables["needs_reset"] = True
    return tables


def widened(lean: Records) -> Records:
    """Return copies of these card tables, in the same state, with the larger `FULL_TABLE` dtype."""

    def copy(source: Records, target: Records) -> None:
        if source.dtype.names is None:
            target[tuple(map(slice, source.shape))] = source
        for name in source.dtype.names or ():
            copy(source[name], target[name])

    full = np.zeros(len(lean), FULL_TABLE)
    copy(lean, full)
    return full


def table_seeds(generator: np.random.Generator, count: int) -> NDArray[np.uint64]:
    """Draw a seed for each table's random stream."""
    return generator.integers(2**64, size=count, dtype=np.uint64)
