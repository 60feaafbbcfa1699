"""Converts `Rules` to an array of plain numbers, as compiled code cannot read Python objects.

If a second agent takes the other seat, its policy is converted too.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats, Observations
from blackjack_env.compiled.jit import Records, record
from blackjack_env.engine.payout import payouts
from blackjack_env.engine.records import LEAN_TABLE, new_tables
from blackjack_env.layout import DEALER, FIELDS, Layout, Seat, layout_of, other_seat
from blackjack_env.rules import DOUBLING_TOTALS, MAX_BETS, MOST_TWISTS, Rules

# Each field's column in a seat's observation (-1 if it is absent), and the layout's `strides`.
_COLUMNS = record(**dict.fromkeys(FIELDS, "i8"), strides=("i8", len(FIELDS)))


@lru_cache(maxsize=256)
def compile_rules(rules: Rules, seat: Seat = "player") -> Records:
    """Return the rules and the learner's seat as an array that holds one record.

    A rule that is a number or a switch keeps its name, with 0 in place of None.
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
        "pays": payouts(rules),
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


class CompiledMatchup:
    """The rules, the learner's seat and any opponent's policy, as arrays for compiled code."""

    def __init__(self, rules: Rules, seat: Seat, rival: tuple[Observations, Floats] | None) -> None:
        self.rules, self.layout = rules, layout_of(rules, seat)
        self.compiled_rules = compile_rules(rules, seat)
        self.rival = np.empty(0)
        if rival:
            self.rival = _twist_probabilities(layout_of(rules, other_seat(seat)), *rival)

    def tables(self, seeds: NDArray[np.uint64], dtype: np.dtype[Any] = LEAN_TABLE) -> Records:
        return new_tables(seeds, dtype, dealer_decides=len(self.rival) > 0)


def _twist_probabilities(layout: Layout, observations: Observations, policy: Floats) -> Floats:
    """Return a policy's probability of action 1 (twist), in an array with one per observation.

    The array is indexed by `observation @ layout.strides`.
    """
    probabilities = np.zeros(prod(layout.sizes))
    probabilities[observations @ layout.strides] = policy[:, 1]
    return probabilities
