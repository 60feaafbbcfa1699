"""Where each observation belongs on a strategy chart: its panel, row and column."""

from enum import Enum
from typing import NamedTuple

from blackjack_env.layout import ACE, ACE_VALUE, ACTION_NAMES, INSURE, TWIST
from blackjack_env.matchup import Matchup
from blackjack_env.rules import Rules

_MOST_TWIST_COLUMNS = 4


class Symbol(NamedTuple):
    """What a cell shows for an action."""

    letter: str
    name: str


Symbols = tuple[Symbol, ...]

TWIST_MOVES = tuple(map(Symbol, "STDPR", ACTION_NAMES))
CASINO_MOVES = (Symbol("S", "stand"), Symbol("H", "hit"), *TWIST_MOVES[2:])
ACE_ANSWERS = (Symbol("1", "ace as 1"), Symbol("11", "ace as 11"))
INSURANCE_ANSWERS = (Symbol("N", "decline"), Symbol("I", "insure"))
ILLEGAL, MISSING = Symbol("X", "an illegal move"), Symbol("?", "no entry")


class PanelKind(Enum):
    """The kinds of panel, in the order that they are drawn."""

    HARD = "Hard"
    PAIRS = "Pairs"
    SOFT = "Soft"
    ACES = "A new ace"
    INSURANCE = "Insurance"

    def symbols(self, moves: Symbols) -> Symbols:
        """For each action. `moves` are those of ordinary play."""
        answers = {PanelKind.ACES: ACE_ANSWERS, PanelKind.INSURANCE: INSURANCE_ANSWERS}
        return answers.get(self, moves)


class AxisLabel(NamedTuple):
    """Of a row or a column: its place in the order, its label, and its words in a sentence."""

    order: int
    label: str
    words: str


class ChartPosition(NamedTuple):
    kind: PanelKind
    situation: str  # what else, apart from the twists taken, sets its panel apart
    twists: int  # `last_twist_group` also stands for any more
    row: AxisLabel
    column: AxisLabel


def moves_of(matchup: Matchup) -> Symbols:
    """The letters that this game's players know."""
    casino = matchup.rules.has_casino_moves or matchup.encoding == "blackjack-v1"
    return CASINO_MOVES if casino else TWIST_MOVES


def position_of(seen: dict[str, int], rules: Rules, moves: Symbols) -> ChartPosition:
    """The position of one observation, given by the names of its fields."""
    kind, row = _row(seen)
    twists = min(seen["twist_count"], last_twist_group(rules))
    return ChartPosition(kind, _situation(seen), twists, row, _column(seen, rules, moves))


def last_twist_group(rules: Rules) -> int:
    """The twists from which on hands share a panel."""
    if rules.dealer_shows == "none" and not rules.dealer_announces:
        return 0  # they are the columns instead
    return max(3 if rules.max_twists or rules.dealer_takes_turns else 1, _short_of_charlie(rules))


def column_meaning(matchup: Matchup) -> str:
    rules, twists = matchup.rules, f"{moves_of(matchup)[TWIST].name}s"
    if matchup.seat == "dealer":
        return "the dealer's own upcard"
    if rules.dealer_shows != "none":
        return "the dealer's upcard" if rules.dealer_shows == "first" else "the dealer's total"
    return "the dealer's twists (s: he has stuck)" if rules.dealer_announces else f"{twists} taken"


def twists_in_words(first: int, last: int | None, moves: Symbols) -> str:
    """Such as "no twists" or "1+ hits". `last` is None where the span has no end."""
    span = f"{first}+" if last is None else f"{first}-{last}" if first < last else first or "no"
    return f"{span} {moves[TWIST].name}{'s' * (span != 1)}"


def _short_of_charlie(rules: Rules) -> int:
    """The twists of a hand that needs one more card for a Charlie; 0 where there is none."""
    return rules.in_force.get("charlie", 3) - 3


def _row(seen: dict[str, int]) -> tuple[PanelKind, AxisLabel]:
    total, question = seen["hand_value"], seen.get("question")
    if question == INSURE:
        return PanelKind.INSURANCE, AxisLabel(0, "", "insurance")
    if question == ACE_VALUE:
        return PanelKind.ACES, AxisLabel(total, f"{total}/{total + 10}", f"{total} or {total + 10}")
    if seen.get("pair"):
        order, card = _card(seen["pair"])
        return PanelKind.PAIRS, AxisLabel(order, f"{card},{card}", f"{card},{card}")
    kind = PanelKind.SOFT if seen["usable_ace"] else PanelKind.HARD
    return kind, AxisLabel(total, str(total), f"{kind.value.lower()} {total}")


def _column(seen: dict[str, int], rules: Rules, moves: Symbols) -> AxisLabel:
    if total := seen.get("dealer_value"):
        return AxisLabel(total, str(total), f" v {total}")
    if seen["dealer_upcard"]:
        order, card = _card(seen["dealer_upcard"])
        return AxisLabel(order, card, f" {'showing' if 'player_stuck' in seen else 'v'} {card}")
    if "dealer_twists" in seen:
        twists, stuck = seen["dealer_twists"], seen["dealer_stuck"]
        return AxisLabel(2 * twists + stuck, f"{twists}{'s' * stuck}", f", {_play('dealer', seen)}")
    most = max(_MOST_TWIST_COLUMNS, _short_of_charlie(rules))
    twists = min(seen["twist_count"], most)
    last = None if twists == most else twists
    words = twists_in_words(twists, last, moves)
    return AxisLabel(twists, f"{twists}{'+' * (last is None)}", f", {words}")


def _situation(seen: dict[str, int]) -> str:
    parts = []
    if "dealer_value" in seen:
        parts.append("dealer soft" if seen["dealer_usable_ace"] else "dealer hard")
    if seen["dealer_upcard"] and seen.get("dealer_stuck"):
        parts.append("dealer stuck")
    if "player_stuck" in seen:
        parts.append(_play("player", seen) if seen["player_stuck"] else "player in")
    return ", ".join(parts)


def _play(who: str, seen: dict[str, int]) -> str:
    twists = seen[f"{who}_twists"]
    if seen[f"{who}_stuck"]:
        return f"{who} stuck after {twists}"
    return f"dealer in after {twists}" if twists else "dealer yet to move"


def _card(value: int) -> tuple[int, str]:
    return (11, "A") if value == ACE else (value, str(value))
