"""Where each observation belongs on a strategy chart (its panel, row and column), and its name.

`seen` is always one observation, as a dict from the names of its fields to their values.
"""

from enum import Enum
from typing import NamedTuple

from blackjack_env.layout import ACE, ACE_VALUE, ACTION_NAMES, BET, INSURE, PLAY, TWIST
from blackjack_env.matchup import Matchup
from blackjack_env.rules import Rules
from blackjack_env.text.words import counted

_MOST_TWIST_COLUMNS = 4


class Symbol(NamedTuple):
    """The letter that a chart shows for an action, and the action's name in the legend."""

    letter: str
    name: str


Symbols = tuple[Symbol, ...]

TWIST_MOVES = tuple(map(Symbol, "STDPR", ACTION_NAMES))
CASINO_MOVES = (Symbol("S", "stand"), Symbol("H", "hit"), *TWIST_MOVES[2:])
ACE_ANSWERS = (Symbol("1", "ace as 1"), Symbol("11", "ace as 11"))
INSURANCE_ANSWERS = (Symbol("N", "decline"), Symbol("I", "insure"))
ILLEGAL = Symbol("X", "an illegal move")
MISSING = Symbol("?", "no entry")  # in a Q-table
UNMET = Symbol("?", "not met")  # by a person


class PanelKind(Enum):
    """The kinds of panel, in the order that they are drawn."""

    HARD = "Hard"
    PAIRS = "Pairs"
    SOFT = "Soft"
    ACES = "A new ace"
    INSURANCE = "Insurance"

    def symbols(self, moves: Symbols) -> Symbols:
        """Return the symbol of each action in this kind of panel.

        That is `moves`, except in the panels for an ace's value and for insurance.
        """
        answers = {PanelKind.ACES: ACE_ANSWERS, PanelKind.INSURANCE: INSURANCE_ANSWERS}
        return answers.get(self, moves)


class AxisLabel(NamedTuple):
    """The heading of a chart's row or column.

    `order` sorts it, `label` is printed on the chart ("16"), and `words` names it in a sentence
    ("hard 16").
    """

    order: int
    label: str
    words: str


class ChartPosition(NamedTuple):
    kind: PanelKind
    situation: str  # what sets its panel apart besides the twists, such as "dealer stuck"
    twists: int  # at most `last_twist_group`, which stands for that many or more
    row: AxisLabel
    column: AxisLabel


def moves_of(matchup: Matchup) -> Symbols:
    """Return the symbols for this game's moves: hit and stand, or else twist and stick."""
    casino = matchup.rules.has_casino_moves or matchup.interface.encoding == "blackjack-v1"
    return CASINO_MOVES if casino else TWIST_MOVES


def bet_symbols(rules: Rules) -> Symbols:
    return tuple(Symbol(str(bet), f"bet {bet}") for bet in rules.bets or ())


def position_of(seen: dict[str, int], rules: Rules, moves: Symbols) -> ChartPosition:
    kind, row = _row(seen)
    twists = min(seen["twist_count"], last_twist_group(rules))
    return ChartPosition(kind, _situation(seen), twists, row, _column(seen, rules, moves))


def full_name(seen: dict[str, int], rules: Rules, moves: Symbols, after_split: bool) -> str:
    """Describe one observation in full, such as "hard 16 v 10, 1 twist"."""
    if seen.get("question") == BET:
        return f"the bet, {counted(seen['chips'], 'chip')}"
    twists, twisting = seen["twist_count"], moves[TWIST].name
    upcard = _card(seen["dealer_upcard"])[1] if seen["dealer_upcard"] else ""
    name = _row(seen)[1].words
    if seen.get("question") == INSURE:
        name = f"insurance on {_row(seen | {'question': PLAY})[1].words}"
    if "dealer_value" in seen:
        softness = "soft" if seen["dealer_usable_ace"] else "hard"
        name += f" v {softness} {seen['dealer_value']} (upcard {upcard})"
    elif upcard:
        name += _column(seen, rules, moves).words
    parts = [name, "after a split" if after_split else twists_in_words(twists, twists, moves)]
    if after_split and twists:
        parts.append(twists_in_words(twists, twists, moves))
    elif after_split and not seen["can_twist"]:
        parts.append(f"no {twisting} allowed")
    if seen.get("question") == ACE_VALUE and seen["usable_ace"]:
        parts.append("another ace as 11")
    parts += [_progress(who, seen) for who in ("dealer", "player") if f"{who}_twists" in seen]
    if rules.goal:
        parts.append(counted(seen["chips"], "chip"))
        parts += [f"bet {rules.bet_sizes[seen['bet']]}"] if rules.bets else []
    return ", ".join(parts)


def last_twist_group(rules: Rules) -> int:
    """Return n, such that hands with n or more twists (cards drawn) are charted together."""
    if rules.dealer_shows == "none" and not rules.dealer_announces:
        return 0  # the twist counts are the columns instead
    return max(3 if rules.max_twists or rules.dealer_takes_turns else 1, _short_of_charlie(rules))


def column_meaning(matchup: Matchup) -> str:
    rules, twists = matchup.rules, f"{moves_of(matchup)[TWIST].name}s"
    if matchup.seat == "dealer":
        return "the dealer's own upcard"
    if rules.dealer_shows != "none":
        return "the dealer's upcard" if rules.dealer_shows == "first" else "the dealer's total"
    return "the dealer's twists (s: has stuck)" if rules.dealer_announces else f"{twists} taken"


def twists_in_words(first: int, last: int | None, moves: Symbols) -> str:
    """Describe a range of twist counts, such as "no twists", "1-2 twists" or "1+ hits".

    `last` is None if the range has no upper end.
    """
    span = f"{first}+" if last is None else f"{first}-{last}" if first < last else first or "no"
    return f"{span} {moves[TWIST].name}{'s' * (span != 1)}"


def _short_of_charlie(rules: Rules) -> int:
    """Return the twist count at which one more card makes a Charlie, or 0 with no such rule.

    A Charlie is a hand that wins by holding many cards without going bust.
    """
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
        words = f", {_progress('dealer', seen)}"
        return AxisLabel(2 * twists + stuck, f"{twists}{'s' * stuck}", words)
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
        parts.append(_progress("player", seen) if seen["player_stuck"] else "player in")
    return ", ".join(parts)


def _progress(who: str, seen: dict[str, int]) -> str:
    """Describe how far the other side has played, such as "dealer stuck after 2"."""
    twists = seen[f"{who}_twists"]
    if seen[f"{who}_stuck"]:
        return f"{who} stuck after {twists}"
    return f"{who} in after {twists}" if twists else f"{who} yet to move"


def _card(value: int) -> tuple[int, str]:
    """Return a card's sort key, which puts aces last, and its label, such as `(11, "A")`."""
    return (11, "A") if value == ACE else (value, str(value))
