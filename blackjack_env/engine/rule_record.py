"""`Rules` as the record of plain numbers that the engine reads."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.records import Records, record
from blackjack_env.engine.payout import pay_table
from blackjack_env.layout import DEALER, FIELDS, Layout, Seat, layout_of
from blackjack_env.rules import DOUBLING_TOTALS, MAX_BETS, MOST_TWISTS, Rules

# Where each field stands in a seat's observation, or -1; and the weights of the observation's key.
_COLUMNS = record(**dict.fromkeys(FIELDS, "i8"), strides=("i8", len(FIELDS)))


@lru_cache(maxsize=256)
def compile_rules(rules: Rules, seat: Seat = "player") -> Records:
    """`Rules`, and the seat that the learner takes, as an array of one record of plain numbers.

    A rule that is a number or a switch keeps its name, with 0 for None.
    """
    cards = 52 * (rules.decks or 1)
    bets = rules.bets or ()
    dealers_seat: Seat = "dealer" if rules.dealer_takes_turns and not rules.goal else "player"
    values: dict[str, Any] = {
        name: 0 if value is None else value
        for name, value in vars(rules).items()
        if not isinstance(value, str) and name not in ("penetration", "bets")
    }
    values |= {
        "learner": DEALER if seat == "dealer" else 0,
        "player_columns": _columns(layout_of(rules)),
        "dealer_columns": _columns(layout_of(rules, dealers_seat)),
        "actions": layout_of(rules).actions,
        "cards": cards,
        "cards_unsigned": np.uint64(cards),  # for a product that needs all 64 bits
        "endless": rules.decks is None,
        "cut_card": max(1, ceil(round(rules.penetration * cards, 9))) if rules.penetration else 0,
        "bet_count": len(bets),
        "bets": _padded(bets, MAX_BETS),
        "least_bet": rules.bet_sizes[0],
        "max_cards": 2 + (rules.max_twists or MOST_TWISTS),
        "twist_on_drawn_21": rules.twist_on_21 != "never",
        "twist_on_opening_21": rules.twist_on_21 == "always",
        "player_naturals": rules.naturals in ("player", "both"),
        "dealer_naturals": rules.naturals == "both",
        "natural_bonus": rules.naturals == "bonus",
        "pays": pay_table(rules),
        "cards_shown": ("none", "first", "both").index(rules.dealer_shows),
        "double_from": DOUBLING_TOTALS[rules.double_on][0],
        "double_to": DOUBLING_TOTALS[rules.double_on][1],
        "surrender": rules.surrender != "none",
        "early_surrender": rules.surrender == "early",
        "casino_moves": rules.has_casino_moves,
        "asks_questions": "question" in layout_of(rules).fields,
    }
    dtype = record(**{name: (np.asarray(v).dtype, np.shape(v)) for name, v in values.items()})
    return np.array([tuple(values.values())], dtype)


def _columns(layout: Layout) -> Records:
    places = [layout.fields.index(field) if field in layout.fields else -1 for field in FIELDS]
    strides = _padded(layout.strides.tolist() if layout.tabulable else [], len(FIELDS))
    return np.array((*places, strides), _COLUMNS)


def _padded(numbers: Sequence[int], length: int) -> NDArray[np.int64]:
    return np.array([*numbers, *[0] * (length - len(numbers))], np.int64)
