"""The fields of an observation, and the numbers of the actions.

The engine and the solver share this module, and no game logic.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError, suggestion
from blackjack_env.rules import MOST_TWISTS, Rules

STICK, TWIST, DOUBLE, SPLIT, SURRENDER = range(5)
ACTION_NAMES = ("stick", "twist", "double", "split", "surrender")

# Values of the `question` field.
PLAY, ACE_VALUE, INSURE, BET = range(4)

ACE, TEN = 1, 10
CARD_VALUES = range(ACE, TEN + 1)
HI_LO_TAG = np.array([0, -1, 1, 1, 1, 1, 1, 0, 0, 0, -1], np.int8)  # by card value
MAX_TRUE_COUNT = 10  # the `true_count` field is the count plus this
MAX_REVEALED = 15  # a higher count of revealed cards of one value is reported as this

Seat = Literal["player", "dealer"]
MAX_SEATS = 7  # for players, numbered from 0
DEALER = -1  # the dealer's seat number


@dataclass(frozen=True)
class Layout:
    """The fields of an observation, how many values each takes, and the number of actions."""

    fields: tuple[str, ...]
    sizes: tuple[int, ...]
    actions: int

    @property
    def tabulable(self) -> bool:
        """True if the possible observations are few enough to be the keys of a lookup table."""
        return prod(self.sizes) < 2**36

    @cached_property
    def strides(self) -> NDArray[np.int64]:
        """Weights such that `observation @ strides` is a unique integer, the observation's *key*.

        They are valid only if the layout is `tabulable`.
        """
        return np.cumprod([1, *self.sizes[:-1]], dtype=np.int64)

    def column(self, observations: NDArray[np.int64], field: str) -> NDArray[np.int64]:
        """Return one field from a batch of observations, or zeros if these rules lack the field."""
        if field not in self.fields:
            if field not in FIELDS:
                raise InputError(
                    f"No observation has a field {field!r}. {suggestion(field, FIELDS)}"
                )
            return np.zeros(observations.shape[:-1], np.int64)
        return observations[..., self.fields.index(field)]


@lru_cache(maxsize=256)
def layout_of(rules: Rules, seat: Seat = "player") -> Layout:
    """Return the names and sizes of an observation's fields, and the number of actions.

    Args:
        rules: A `Rules`.
        seat: `"player"`, or `"dealer"` in a game where the dealer takes turns.

    Returns:
        A `Layout`, with `fields`, `sizes` and `actions`. Its `column(observations, name)` picks one
        field from a batch.

    Example:
        >>> from blackjack_env.layout import layout_of
        >>> layout = layout_of(bj.Rules.preset("gambler"))
        >>> layout.fields
        ('hand_value', 'usable_ace', 'dealer_upcard', 'twist_count', 'chips')
        >>> layout.sizes, layout.actions
        ((32, 2, 11, 4, 11), 2)
    """
    if seat == "dealer":
        require_turns(rules)
    elif seat != "player":
        raise InputError(f"seat must be 'player' or 'dealer', not {seat!r}.")
    sizes = {field: size for field, (size, shown) in _all_fields(rules, seat).items() if shown}
    return Layout(tuple(sizes), tuple(sizes.values()), _action_count(rules))


def other_seat(seat: Seat) -> Seat:
    return "dealer" if seat == "player" else "player"


def require_turns(rules: Rules) -> None:
    """Raise an error unless these rules let an agent play as the dealer."""
    if rules.goal:
        raise InputError(
            f"{rules} is played to a goal, in the player's seat against the scripted dealer. "
            "For an agent as the dealer, set chips=None and goal=None."
        )
    if not rules.dealer_takes_turns:
        raise InputError(
            f"Under {rules} the dealer follows a script. An agent can be the dealer only where "
            "it takes turns, as in twist and twist-classic."
        )


def least_stake(rules: Rules) -> int:
    """Return the action that makes the smallest bet without sitting the round out."""
    return int(rules.bets is not None and rules.bets[0] == 0)


def cards_by_value(decks: int) -> NDArray[np.int64]:
    """Return how many aces, twos, ... ten-valued cards the decks hold."""
    return np.array([4] * 9 + [16]) * decks


def _all_fields(rules: Rules, seat: Seat) -> dict[str, tuple[int, bool]]:
    """Return every field in order, with how many values it takes and whether this seat sees it."""
    player = seat == "player"
    twists = (rules.max_twists or MOST_TWISTS) + 1
    both_cards = player and rules.dealer_shows == "both"
    announced = player and rules.dealer_announces
    casino = rules.has_casino_moves
    counting = rules.counting if rules.penetration else None
    cards = dict(zip(CARD_VALUES, cards_by_value(rules.decks or 1).tolist(), strict=True))
    return {
        "hand_value": (32, True),
        "usable_ace": (2, True),
        "dealer_upcard": (11, True),
        "twist_count": (twists, True),
        "player_twists": (twists, not player),
        "player_stuck": (2, not player),
        "dealer_value": (22, both_cards),
        "dealer_usable_ace": (2, both_cards),
        "dealer_twists": (twists, announced),
        "dealer_stuck": (2, announced),
        "pair": (11, casino),
        "can_twist": (2, casino),
        "can_double": (2, casino),
        "can_surrender": (2, casino),
        "true_count": (2 * MAX_TRUE_COUNT + 1, counting == "hi-lo"),
        **{f"unseen_{value}": (cards[value] + 1, counting == "unseen") for value in cards},
        **{f"revealed_{value}": (MAX_REVEALED + 1, counting == "revealed") for value in cards},
        "chips": ((rules.goal or 0) + 1, bool(rules.goal)),
        "bet": (len(rules.bet_sizes), bool(rules.goal and rules.bets)),
        "question": (4, player and bool(rules.declare_aces or rules.insurance or rules.bets)),
    }


FIELDS = tuple(_all_fields(Rules(), "player"))


def _action_count(rules: Rules) -> int:
    allowed = {
        TWIST: True,
        DOUBLE: rules.double_on != "none",
        SPLIT: rules.max_hands > 1,
        SURRENDER: rules.surrender != "none",
    }
    last_move = max(action for action in allowed if allowed[action])
    return max(last_move + 1, len(rules.bets or ()))
