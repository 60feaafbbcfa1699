"""Where each observation belongs on a strategy chart, and what that place is called."""

from enum import Enum
from typing import NamedTuple

from blackjack_env import Rules
from blackjack_env.rules.layout import ACE, ACE_VALUE, ACTION_NAMES, INSURE, Seat

_MOST_TWIST_COLUMNS = 4


class Move(NamedTuple):
    letter: str
    name: str


PLAYS = tuple(map(Move, "STDPU", ACTION_NAMES))
ACE_ANSWERS = (Move("1", "ace as 1"), Move("11", "ace as 11"))
INSURANCE_ANSWERS = (Move("N", "decline"), Move("I", "insure"))


class Hands(Enum):
    """The kinds of panel, in the order that they are drawn."""

    HARD = "Hard"
    PAIRS = "Pairs"
    SOFT = "Soft"
    ACES = "A new ace"
    INSURANCE = "Insurance"

    @property
    def moves(self) -> tuple[Move, ...]:
        return {Hands.ACES: ACE_ANSWERS, Hands.INSURANCE: INSURANCE_ANSWERS}.get(self, PLAYS)


class Heading(NamedTuple):
    """Of a row or a column: its place in the order, its label, and its words in a sentence."""

    order: int
    label: str
    words: str


class Place(NamedTuple):
    hands: Hands
    situation: str  # what else, apart from the twists taken, sets its panel apart
    twists: int  # `last_twist_group` also stands for any more
    row: Heading
    column: Heading


def place_of(seen: dict[str, int], rules: Rules) -> Place:
    """The place of one observation, given by the names of its fields."""
    hands, row = _row(seen)
    twists = min(seen["twist_count"], last_twist_group(rules))
    return Place(hands, _situation(seen), twists, row, _column(seen))


def last_twist_group(rules: Rules) -> int:
    """The twists from which on hands share a panel."""
    if rules.dealer_shows == "none" and not rules.dealer_announces:
        return 0  # they are the columns instead
    return 3 if rules.max_twists or rules.dealer_takes_turns else 1


def column_meaning(rules: Rules, seat: Seat) -> str:
    if seat == "dealer":
        return "the dealer's own upcard"
    if rules.dealer_shows != "none":
        return "the dealer's upcard" if rules.dealer_shows == "first" else "the dealer's total"
    return "the dealer's twists (s: he has stuck)" if rules.dealer_announces else "twists taken"


def twists_in_words(first: int, last: int | None) -> str:
    """A span of twist counts; `last` is None where it has no end."""
    if last is None:
        return f"{first}+ twists"
    if first < last:
        return f"{first}-{last} twists"
    return {0: "no twists", 1: "1 twist"}.get(first, f"{first} twists")


def _row(seen: dict[str, int]) -> tuple[Hands, Heading]:
    total, question = seen["hand_value"], seen.get("question")
    if question == INSURE:
        return Hands.INSURANCE, Heading(0, "", "insurance")
    if question == ACE_VALUE:
        return Hands.ACES, Heading(total, f"{total}/{total + 10}", f"{total} or {total + 10}")
    if seen.get("pair"):
        order, card = _card(seen["pair"])
        return Hands.PAIRS, Heading(order, f"{card},{card}", f"{card},{card}")
    hands = Hands.SOFT if seen["usable_ace"] else Hands.HARD
    return hands, Heading(total, str(total), f"{hands.value.lower()} {total}")


def _column(seen: dict[str, int]) -> Heading:
    if total := seen.get("dealer_value"):
        return Heading(total, str(total), f" v {total}")
    if seen["dealer_upcard"]:
        order, card = _card(seen["dealer_upcard"])
        return Heading(order, card, f" {'showing' if 'player_stuck' in seen else 'v'} {card}")
    if "dealer_twists" in seen:
        twists, stuck = seen["dealer_twists"], seen["dealer_stuck"]
        return Heading(2 * twists + stuck, f"{twists}{'s' * stuck}", f", {_moves('dealer', seen)}")
    twists = min(seen["twist_count"], _MOST_TWIST_COLUMNS)
    last = None if twists == _MOST_TWIST_COLUMNS else twists
    return Heading(twists, f"{twists}{'+' * (last is None)}", f", {twists_in_words(twists, last)}")


def _situation(seen: dict[str, int]) -> str:
    parts = []
    if "dealer_value" in seen:
        parts.append("dealer soft" if seen["dealer_usable_ace"] else "dealer hard")
    if seen["dealer_upcard"] and seen.get("dealer_stuck"):
        parts.append("dealer stuck")
    if "player_stuck" in seen:
        parts.append(_moves("player", seen) if seen["player_stuck"] else "player in")
    return ", ".join(parts)


def _moves(who: str, seen: dict[str, int]) -> str:
    twists = seen[f"{who}_twists"]
    if seen[f"{who}_stuck"]:
        return f"{who} stuck after {twists}"
    return f"dealer in after {twists}" if twists else "dealer yet to move"


def _card(value: int) -> tuple[int, str]:
    return (11, "A") if value == ACE else (value, str(value))
