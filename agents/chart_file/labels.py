"""The labels of a chart: the upcard of a column, and the hands of a row."""

import re
from enum import StrEnum
from typing import NamedTuple

from blackjack_env.layout import ACE, CARD_VALUES, TEN


class Section(StrEnum):
    HARD = "hard"
    SOFT = "soft"
    PAIR = "pair"
    SURRENDER = "surrender"  # of hard totals
    NEW_ACE = "new ace"
    INSURANCE = "insurance"


class Label(NamedTuple):
    section: Section
    hands: range
    """Totals; or for pairs, the value of one card."""
    conditions: tuple[tuple[str, range], ...] = ()
    """The values that other fields of the observation must have."""


HANDS = {
    Section.HARD: range(2, 22),
    Section.SOFT: range(12, 22),
    Section.PAIR: CARD_VALUES,
    Section.SURRENDER: range(2, 22),
    Section.NEW_ACE: range(2, 12),
    Section.INSURANCE: range(1),
}
_LONGEST_LABEL = 200
_CARDS = {str(value): value for value in CARD_VALUES}
_CARDS |= dict.fromkeys(["a", "ace", "11", "1/11"], ACE)
_CARDS |= dict.fromkeys(["t", "ten", "j", "jack", "q", "queen", "k", "king"], TEN)
_SECTION_WORDS = {section.value: section for section in Section}
_SECTION_WORDS |= {"split": Section.PAIR, "h": Section.HARD, "s": Section.SOFT, "p": Section.PAIR}

_CARD = r"(ace|10|[2-9atjqk])"
_TWO_CARDS = re.compile(rf"{_CARD} ?[,/+&-]? ?{_CARD}")
_HEADING = re.compile(
    r"\W*(?:(?:player'?s?|your|late|early) )?(hard|soft|pair|split|surrender)[^\d=]{0,30}"
)
_SECTION_FIRST = re.compile(r"(hard|soft|pair|new ace|[hsp])(?:s| of| totals?)?[ _:-]*(.+)")
_SECTION_LAST = re.compile(r"(.+?) ?\(?(hard|soft|pair)\)?")
_UP_FROM = re.compile(r"(?:>=|≥) ?(.+)|(.+?) ?(?:\+|(?:or|and|&) (?:more|up|higher|above|over))")
_DOWN_FROM = re.compile(
    r"(?:<=|≤|up to) ?(.+)|(.+?) ?(?:-|(?:or|and|&) (?:less|lower|below|under))"
)
_CONDITION = re.compile(r"(\w+)=(\d{1,3})(?:-(\d{1,3}))?")


def read_upcard(text: str) -> int | None:
    """The value of "7", "Ace", "vs 7" or "10/J/Q/K"."""
    text = re.sub(r"^(dealer|vs?\.?)[ _]?|\.0+$", "", text)
    values = {_CARDS.get(text) or _CARDS.get(part.strip()) for part in re.split("[/,-]", text)}
    return values.pop() if len(values) == 1 else None


def read_heading(text: str) -> Section | None:
    """The section that "Soft totals" or "Pair splitting" opens."""
    found = _HEADING.fullmatch(text)
    return _SECTION_WORDS[found[1]] if found else None


def read_label(text: str, section: Section) -> Label | None:
    """The hands of a row. `section` says what a bare number is."""
    if len(text) > _LONGEST_LABEL:
        return None
    text, _, rest = text.partition(" if ")
    conditions = [_CONDITION.fullmatch(word) for word in rest.split()]
    label = Label(Section.INSURANCE, range(1)) if text == "insurance" else _hands(text, section)
    if label is None or not all(conditions):
        return None
    spans = [(it[1], range(int(it[2]), int(it[3] or it[2]) + 1)) for it in conditions if it]
    return label._replace(conditions=tuple(spans))


def hand_name(section: Section, hand: int) -> str:
    if section is Section.INSURANCE:
        return section.value
    return f"{section} {card_name(hand) if section is Section.PAIR else hand}"


def card_name(value: int) -> str:
    return {0: "any", ACE: "A"}.get(value, str(value))


def _hands(text: str, section: Section) -> Label | None:
    """One hand, a span such as "5-8" or "A,2-A,3", or an open span such as "17+"."""
    if one := _hand(text, section):
        return one
    for pattern, upwards in ((_UP_FROM, True), (_DOWN_FROM, False)):
        if (found := pattern.fullmatch(text)) and (end := _hand(found[1] or found[2], section)):
            every, at = HANDS[end.section], end.hands.start
            span = range(at, every.stop) if upwards else range(every.start, at + 1)
            return None if end.section is Section.PAIR else Label(end.section, span)
    for dash in re.finditer(" ?(-|to|or|/) ?", text):
        if first := _hand(text[: dash.start()], section):
            rest = text[dash.end() :]
            last = _hand(rest, first.section) or _hand(f"a,{rest}", first.section)
            if last and last.section is first.section:
                low, high = sorted([first.hands.start, last.hands.start])
                neighbours = high - low == 1
                if neighbours or (dash[1] in ("-", "to") and low != ACE):
                    return Label(first.section, range(low, high + 1))
    return None


def _hand(text: str, section: Section) -> Label | None:
    if found := _SECTION_FIRST.fullmatch(text):
        section, text = _SECTION_WORDS[found[1]], found[2]
    elif found := _SECTION_LAST.fullmatch(text):
        section, text = _SECTION_WORDS[found[2]], found[1]
    text = text.removesuffix(".0")
    if cards := _TWO_CARDS.fullmatch(text):
        low, high = sorted(_CARDS[card] for card in cards.groups())
        if low == high and section is not Section.SURRENDER:
            return Label(Section.PAIR, range(low, low + 1))
        if low == ACE:
            return Label(Section.SOFT, range(high + 11, high + 12))
    if plural := re.fullmatch(r"(ace|ten|10|[2-9])'?s", text):
        section, text = Section.PAIR, plural[1]
    if section is Section.PAIR:
        hand = _CARDS.get(text)
    else:
        hand = int(text) if re.fullmatch("[0-9]{1,2}", text) else None
    return Label(section, range(hand, hand + 1)) if hand and hand in HANDS[section] else None
