"""What a seat observes and may do. The engine and the solver share this, and no game logic."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError
from blackjack_env.rules import MOST_TWISTS, Rules

STICK, TWIST, DOUBLE, SPLIT, SURRENDER = range(5)
ACTION_NAMES = ("stick", "twist", "double", "split", "surrender")

# Values of the `question` field.
PLAY, ACE_VALUE, INSURE, BET = range(4)

ACE, TEN = 1, 10
CARD_VALUES = range(ACE, TEN + 1)
MAX_TRUE_COUNT = 10  # the `true_count` field is the count plus this
MAX_REVEALED = 15  # of one value; more are reported as this

Seat = Literal["player", "dealer"]


@dataclass(frozen=True)
class Layout:
    """The fields of an observation, how many values each takes, and the number of actions."""

    fields: tuple[str, ...]
    sizes: tuple[int, ...]
    actions: int

    @property
    def tabulable(self) -> bool:
        """Whether observations recur often enough to keep a table of them."""
        return prod(self.sizes) < 2**36

    @cached_property
    def strides(self) -> NDArray[np.int64]:
        """Weights that turn an observation of a tabulable layout into one unique number."""
        return np.cumprod([1, *self.sizes[:-1]], dtype=np.int64)

    def column(self, observations: NDArray[np.int64], field: str) -> NDArray[np.int64]:
        """One field of a batch; zeros if these rules do not have the field."""
        if field not in self.fields:
            return np.zeros(observations.shape[:-1], np.int64)
        return observations[..., self.fields.index(field)]


@lru_cache(maxsize=256)
def layout_of(rules: Rules, seat: Seat = "player") -> Layout:
    """The layout for one seat under these rules."""
    twists = (rules.max_twists or MOST_TWISTS) + 1
    sizes = {"hand_value": 32, "usable_ace": 2, "dealer_upcard": 11, "twist_count": twists}
    if seat == "player":
        sizes |= _player_fields(rules, twists)
    elif seat == "dealer":
        require_turns(rules)
        sizes |= {"player_twists": twists, "player_stuck": 2}
    else:
        raise InputError(f"seat must be 'player' or 'dealer', not {seat!r}.")
    return Layout(tuple(sizes), tuple(sizes.values()), _action_count(rules))


def other_seat(seat: Seat) -> Seat:
    return "dealer" if seat == "player" else "player"


def require_turns(rules: Rules) -> None:
    if not rules.dealer_takes_turns:
        raise InputError(
            f"Under {rules} the dealer follows a script. An agent can be the dealer only where "
            "he takes turns, as in twist and twist-classic."
        )


def cards_by_value(decks: int) -> NDArray[np.int64]:
    """How many aces, twos, ... ten-valued cards the decks hold."""
    return np.array([4] * 9 + [16]) * decks


def _player_fields(rules: Rules, twists: int) -> dict[str, int]:
    sizes: dict[str, int] = {}
    if rules.dealer_shows == "both":
        sizes |= {"dealer_value": 22, "dealer_usable_ace": 2}
    if rules.dealer_announces:
        sizes |= {"dealer_twists": twists, "dealer_stuck": 2}
    if rules.has_casino_moves:
        sizes |= {"pair": 11, "can_twist": 2, "can_double": 2, "can_surrender": 2}
    if rules.penetration and rules.decks:
        sizes |= _shoe_fields(rules.counting, rules.decks)
    if rules.declare_aces or rules.insurance or rules.bets:
        sizes["question"] = 4
    return sizes


def _shoe_fields(counting: str, decks: int) -> dict[str, int]:
    if counting == "hi-lo":
        return {"true_count": 2 * MAX_TRUE_COUNT + 1}
    most = cards_by_value(decks).tolist() if counting == "unseen" else [MAX_REVEALED] * TEN
    return {f"{counting}_{value}": most[value - 1] + 1 for value in CARD_VALUES}


def _action_count(rules: Rules) -> int:
    allowed = {
        TWIST: True,
        DOUBLE: rules.double_on != "none",
        SPLIT: rules.max_hands > 1,
        SURRENDER: rules.surrender != "none",
    }
    last_move = max(action for action in allowed if allowed[action])
    return max(last_move + 1, len(rules.bets or ()))
