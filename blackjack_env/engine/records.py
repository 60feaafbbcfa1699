"""A table's state as NumPy records, which compiled code reads and writes in place."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.records import Records, record
from blackjack_env.rules import MAX_DECKS, MAX_HANDS, MOST_TWISTS
from blackjack_env.rules.layout import FIELDS, MAX_SEATS

MAX_CARDS = 52 * MAX_DECKS

# A table's phase is what happens there next. The engine carries these out, in `rounds.perform`,
NEW_SHOE, NEW_ROUND, DEAL, PLAYER_DRAWS, ASK, PASS_TURN, DEALER_DRAWS, SETTLE = range(8)
# and in these it waits for its caller.
PLAYER_ASKED, DEALER_ASKED, OVER = range(8, 11)

OBSERVATION = ("u1", len(FIELDS))  # room for any seat's

HAND = record(
    points="i1",  # with every undecided ace as 1
    total="i1",
    cards="i1",
    first="i1",  # the value of the first card
    has_ace="i1",  # one that may still count either way; a bool would be tested by a branch
    soft="i1",
    stuck="i1",
    doubled="i1",
    surrendered="i1",
    split="i1",
    reward="f8",
)

SEAT = record(
    reward="f8",
    bet="i2",
    legal="u2",  # one bit for each action
    question="i1",
    insured="?",
    hand="u1",  # the one being played
    hand_count="i1",
    hands=(HAND, MAX_HANDS),
    revealed=("i2", 11),  # by value, since this seat last acted
)

# A card on the table, for display: `hand` is its place among its seat's hands.
LAID_CARD = record(card="i1", seat="i1", hand="i1", face_up="?")


def _table(seats: int, stack: int, laid: int) -> np.dtype[Any]:
    """What every step touches lies together, from the end of the shoe to the first seat."""
    words = ceil(MAX_CARDS / 64)
    shoe = record(
        stack_size="i2",  # for the next shuffle
        stack_left="i2",
        stack=("i1", (stack,)),  # ranks, with the top card last
        running_count="i2",
        unseen_count="i2",
        unseen=("i2", 11),  # by value
        ran_out="i2",
        discarded=("i8", words),
        taken=("i8", words),  # one bit for each card that has left the shoe
        shuffles="u8",  # the random stream that seeds `draws` for each shuffle
        draws="u8",
    )
    return record(
        shoe=shoe,
        choices="u8",  # the random stream for stochastic policies
        steps="i4",
        dealt="i2",  # cards, since the shuffle
        laid_count="i2",
        phase="u1",
        turn="i1",  # the seat that is asked
        players="i1",
        dealer_decides="?",  # he is asked for his moves instead of following the script
        dealer_moved="?",
        ends_at_deal="?",  # a round that is decided at the deal ends there
        may_end="i1",  # this round may end without asking anyone again
        needs_reset="?",
        hole="i1",
        shown_total="i1",  # of the dealer's opening cards
        shown_soft="i1",
        dealer=HAND,
        seats=(SEAT, (seats,)),
        rival_sees=OBSERVATION,
        laid=(LAID_CARD, (laid,)),
    )


# Array lengths are compile-time constants, so a lean table pays nothing for what it leaves out.
LEAN_TABLE = _table(seats=1, stack=0, laid=0)
FULL_TABLE = _table(
    seats=MAX_SEATS, stack=MAX_CARDS, laid=(MAX_SEATS * MAX_HANDS + 1) * (MOST_TWISTS + 2)
)


def new_tables(
    seeds: NDArray[np.uint64], dtype: np.dtype[Any] = LEAN_TABLE, dealer_decides: bool = False
) -> Records:
    """Tables for one player, each with a random stream of its own, waiting for a first shuffle."""
    tables = np.zeros(len(seeds), dtype)
    tables["shoe"]["shuffles"] = seeds
    tables["players"] = 1
    tables["dealer_decides"] = dealer_decides
    tables["phase"] = OVER
    tables["needs_reset"] = True
    return tables


def widened(lean: Records) -> Records:
    """Full tables in the same state as these lean ones."""

    def copy(source: Records, target: Records) -> None:
        if source.dtype.names is None:
            target[tuple(map(slice, source.shape))] = source
        for name in source.dtype.names or ():
            copy(source[name], target[name])

    full = np.zeros(len(lean), FULL_TABLE)
    copy(lean, full)
    return full


def table_seeds(generator: np.random.Generator, count: int) -> NDArray[np.uint64]:
    return generator.integers(2**64, size=count, dtype=np.uint64)
