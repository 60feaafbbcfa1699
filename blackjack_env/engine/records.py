"""The engine's state as NumPy records, which compiled code reads and writes in place."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.rules import (
    DOUBLING_TOTALS,
    MAX_BETS,
    MAX_DECKS,
    MAX_HANDS,
    MOST_TWISTS,
    Rules,
)
from blackjack_env.rules.layout import Seat, layout_of, other_seat

Record = Any  # one element of an array of a dtype below
Records = NDArray[Any]

MAX_SEATS = 7
MAX_CARDS = 52 * MAX_DECKS
DEALER = -1  # in place of a seat's number
KEY_FIELDS = 12  # the longest observation that is tabulable

# The phases of a round.
BETTING, INSURING, PLAYING, OVER = range(4)

# What the observation tells of a lasting shoe.
NO_COUNT, HI_LO, UNSEEN, REVEALED = range(4)


def record(**fields: Any) -> np.dtype[Any]:
    """A dtype whose fields are attributes, with the JIT on or off."""
    return np.dtype((np.record, list(fields.items())))


HAND = record(
    points="i1",  # with every undecided ace as 1
    total="i1",
    cards="i1",
    first="i1",  # the value of the first card
    has_ace="i1",  # one that may still count either way; a bool would be tested by a branch
    soft="i1",
    stuck="?",
    doubled="?",
    surrendered="?",
    split="?",
    reward="f8",
)

SEAT = record(
    reward="f8",
    bet="i2",
    legal="i4",  # one bit for each action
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
        ran_out="?",
        discarded=("u8", words),
        taken=("u8", words),  # one bit for each card that has left the shoe
        dealt="i2",
        shuffles="u8",  # the random stream that seeds `draws` for each shuffle
        draws="u8",
    )
    return record(
        shoe=shoe,
        choices="u8",  # the random stream for stochastic policies
        paid="f8",  # to the learner, by the last step
        steps="i4",
        phase="i1",
        turn="i1",  # the seat that is asked
        players="i1",
        dealers_turn="?",
        dealer_decides="?",  # he is asked for his moves instead of following the script
        dealer_moved="?",
        brisk="?",  # a round that is decided at the deal ends there
        stepped="?",  # this round may end without asking anyone again
        needs_reset="?",
        final_total="i1",  # the dealer's, if the last step ended a round
        hole="i1",
        shown_total="i1",  # of the dealer's opening cards
        shown_soft="?",
        laid_count="i2",
        dealer=HAND,
        seats=(SEAT, (seats,)),
        opponent_sees=("i2", KEY_FIELDS),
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


@lru_cache(maxsize=256)
def compile_rules(rules: Rules, seat: Seat = "player") -> Records:
    """`Rules`, and the seat that the learner takes, as an array of one record of plain numbers."""
    cards = 52 * (rules.decks or 1)
    counting = {"hi-lo": HI_LO, "unseen": UNSEEN, "revealed": REVEALED}[rules.counting]
    bets = rules.bets or ()
    values: dict[str, Any] = {
        "learner": DEALER if seat == "dealer" else 0,
        "learner_strides": _strides(rules, seat),
        "opponent_strides": _strides(rules, other_seat(seat) if rules.dealer_takes_turns else seat),
        "actions": layout_of(rules).actions,
        "cards": cards,
        "endless": rules.decks is None,
        "cut_card": max(1, ceil(round(rules.penetration * cards, 9))) if rules.penetration else 0,
        "counting": counting if rules.penetration else NO_COUNT,
        "bet_count": len(bets),
        "max_cards": 2 + (rules.max_twists or MOST_TWISTS),
        "twist_on_drawn_21": rules.twist_on_21 != "never",
        "twist_on_opening_21": rules.twist_on_21 == "always",
        "player_naturals": rules.naturals != "none",
        "dealer_naturals": rules.naturals == "both",
        "tie_pays": {"draw": 0.0, "dealer": -1.0, "player": 1.0}[rules.ties],
        "cards_shown": ("none", "first", "both").index(rules.dealer_shows),
        "double_from": DOUBLING_TOTALS[rules.double_on][0],
        "double_to": DOUBLING_TOTALS[rules.double_on][1],
        "surrender": rules.surrender != "none",
        "early_surrender": rules.surrender == "early",
        "casino_moves": rules.has_casino_moves,
        "asks_questions": bool(rules.declare_aces or rules.insurance or bets),
        "bets": _padded(bets, MAX_BETS),
    }
    as_they_are = (
        "declare_aces natural_pays dealer_sticks_on dealer_hits_soft_17 dealer_gambles "
        "dealer_fixes_aces dealer_takes_turns dealer_announces double_after_split max_hands "
        "resplit_aces hit_split_aces peek insurance"
    )
    values |= {field: getattr(rules, field) for field in as_they_are.split()}
    dtype = record(**{name: (np.asarray(v).dtype, np.shape(v)) for name, v in values.items()})
    return np.array([tuple(values.values())], dtype)


def _strides(rules: Rules, seat: Seat) -> NDArray[np.int64]:
    layout = layout_of(rules, seat)
    return _padded(layout.strides.tolist() if layout.tabulable else [], KEY_FIELDS)


def _padded(numbers: Sequence[int], length: int) -> NDArray[np.int64]:
    return np.pad(np.array(numbers, np.int64), (0, length - len(numbers)))
