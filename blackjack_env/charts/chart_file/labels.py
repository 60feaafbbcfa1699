"""Reads the pieces of a chart file: labels such as "A,7" or "17+", and codes such as "Dh"."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from blackjack_env.layout import ACE, CARD_VALUES, DOUBLE, SPLIT, STICK, SURRENDER, TEN, TWIST


class Section(StrEnum):
    """The kinds of row in a chart. If two apply to a hand, the one listed later here decides."""

    HARD = "hard"
    SOFT = "soft"
    SURRENDER = "surrender"  # its rows are hard totals
    PAIR = "pair"
    NEW_ACE = "new ace"
    INSURANCE = "insurance"


class ChartHand(NamedTuple):
    section: Section
    value: int  # the total; or for a pair, the value of one card
    conditions: tuple[tuple[str, range], ...] = ()  # the values that other fields must have

    def __str__(self) -> str:
        value = card_name(self.value) if self.section is Section.PAIR else self.value
        return f"{self.section} {value}" if self.value else self.section


ANY_UPCARD = 0
VALUES = dict.fromkeys(Section, range(1, 22))
VALUES |= {Section.SOFT: range(12, 22), Section.PAIR: CARD_VALUES, Section.INSURANCE: range(1)}

_NUMBER_WORDS = "ace two three four five six seven eight nine ten jack queen king".split()  # noqa: SIM905
_SYNONYMS = dict(zip(_NUMBER_WORDS, [*"a23456789", *["10"] * 4], strict=True))
_SYNONYMS |= dict.fromkeys("tjqk", "10") | dict.fromkeys(["bj", "blackjack"], "a 10")
_SYNONYMS |= dict.fromkeys(["to", "through", "thru"], "-") | dict.fromkeys(["or", "and", "&"], "/")
_SYNONYMS |= {"h": "hard", "s": "soft", "p": "pair", "split": "pair", "splitting": "pair"}
_FILLER = (
    r"(?:total|hand|card|value|player|dealer|your|of|late|early|(?:up|show)\w*|v|nan?|n/a)'?s?"
)
_NOISE = re.compile(rf"\.0+\b|(?<![a-z]){_FILLER}(?![a-z])|(?:(?<=pair)|(?<=split))s")
_PLURAL = re.compile(rf"\b(10|[2-9atjqk]|{'|'.join(_NUMBER_WORDS)})'?e?s\b")
_RUN_TOGETHER = re.compile(r"\b[hsp]?[atjqk]{1,2}\b|(?<!\d)(1[01]|[2-9])\1(?!\d)")
_OPEN_ENDS = {  # each key is the direction, and 1 if the number itself is left out
    (-1, 0): r"<=|≤|up to|(or|and|&) (less|lower|below|under|fewer)|(?<=\d) ?-(?=\W*$)",
    (1, 0): r">=|≥|(or|and|&) (more|up|higher|above|over|greater)|\+(?! ?(\d|ace|[atjqk]\b))",
    (-1, 1): "<|under|below|less than",
    (1, 1): ">|over|above|more than",
}
_HAND = re.compile(
    r"(?P<joint>[-/] )?(?:(?P<pair>a|\d+) (?:[-/] )?(?P=pair)"
    r"|(?P<soft>a (?:[-/] )?(?:10|[2-9])|(?:10|[2-9]) (?:[-/] )?a)|(?P<single>a|\d\d?)) "
)
_CONDITION = re.compile(r"(\w+)=(\d{1,3})(?:-(\d{1,3}))?")
_CARDS = {"a": ACE, "11": ACE} | {str(value): value for value in CARD_VALUES}
_LONGEST_LABEL = 200


def card_name(value: int) -> str:
    return {ANY_UPCARD: "any", ACE: "A"}.get(value, str(value))


def read_upcards(text: str) -> set[int]:
    """Return the card values that a label such as "Ace", "vs 7", "10/J/Q/K" or "2-6" names."""
    words = _words(text)
    cards = [_CARDS.get(word, 0) for word in words if word not in "-/"]
    if words[1:2] == ["-"] and len(cards) == 2 and all(cards):
        cards += range(cards[0], cards[1] if cards[1] != ACE else TEN + 1)
    return {ANY_UPCARD} if words == ["any"] else set(cards) if all(cards) else set()


def read_heading(text: str) -> Section | None:
    """Return the section that a heading such as "Soft totals" opens, or None for other text."""
    title = re.sub(r"\(.*|(?<=[a-z]):.*|^[^(]*\d[.:] |^[\W\d]+", "", text)
    words = [word for word in _words(re.sub(r"\b[a-z]\b", "", title)) if word not in "-/"]
    named = {section for section in VALUES if section in words} - {Section.INSURANCE}
    is_heading = len(named) == 1 and len(words) <= 4 and not any(map(str.isdigit, words))
    return named.pop() if is_heading and not read_label(text) else None


def read_label(text: str, section: Section = Section.HARD) -> list[ChartHand]:
    """Return the hands that a row's label names, such as "A,7" or "13-16", or [] for other text.

    A bare number is taken to be a hand of the kind `section`.
    """
    text, _, rest = text.partition(" if ")
    found = [_CONDITION.fullmatch(word) for word in rest.split()]
    conditions = tuple((it[1], range(int(it[2]), int(it[3] or it[2]) + 1)) for it in found if it)
    if "new ace" in text:
        text, section = text.replace("new ace", ""), Section.NEW_ACE
    hands = (
        [ChartHand(Section.INSURANCE, 0)] if _words(text) == ["insurance"] else _span(text, section)
    )
    known = all(found) and all(hand.value in VALUES[hand.section] for hand in hands)
    return [hand._replace(conditions=conditions) for hand in hands if known]


@lru_cache(4096)
def _words(text: str) -> list[str]:
    """Split a label into words with standard spellings, dropping filler words and markup.

    For example, "eights or aces" gives ["pair", "8", "/", "pair", "a"].
    """
    text = _PLURAL.sub(r"pair \1", _NOISE.sub(" ", text)) if len(text) < _LONGEST_LABEL else "text"
    text = _RUN_TOGETHER.sub(lambda found: " ".join([found[1]] * 2 if found[1] else found[0]), text)
    words = re.findall(r"\d+|[^\W\d_]+|[-/&]", text.replace("~", "-"))
    return " ".join(_SYNONYMS.get(word, word) for word in words).split()


def _span(text: str, section: Section) -> list[ChartHand]:
    """Return the hands that a label names, allowing an open range such as "17+" or "8 or less"."""
    for (direction, skipped), pattern in _OPEN_ENDS.items():
        if re.search(pattern, text):
            hands = _listed(re.sub(pattern, " ", text), section)
            if len(hands) != 1 or (section := hands[0].section) is Section.PAIR:
                return []
            beyond = (n for n in VALUES[section] if direction * (n - hands[0].value) >= skipped)
            return [ChartHand(section, value) for value in beyond]
    # A label such as "?8" may be "≤8" saved in the wrong encoding, so it is not read as 8.
    return [] if re.match(r"\W*[-=?]\d", text) else _listed(text, section)


def _listed(text: str, section: Section) -> list[ChartHand]:
    """Return the hands that a label lists, or [] if the label is not understood.

    It may give totals ("13-16"), cards ("A,7" or "8,8"), or both if they name the same hands.
    """
    words = _words(text)
    order = Section.SURRENDER, Section.PAIR, Section.SOFT, Section.HARD
    section = next((named for named in order if named in words), section)
    ace = "11" if "pair" in words else "a"  # "pair 8/A" holds no soft hand
    terms = "".join(f"{ace if word == 'a' else word} " for word in words if word not in order)
    if _HAND.sub("", terms) or {"hard", "soft"} <= {*words}:
        return []
    totals: list[ChartHand] = []
    cards: list[ChartHand] = []
    found = _HAND.findall(terms)
    bare_pairs = section is Section.PAIR and not any(pair for _, pair, _, _ in found)
    for joint, pair, soft, single in found:
        if soft or (cards and cards[-1].section is Section.SOFT and single in _CARDS):
            hands, hand = (
                cards,
                ChartHand(Section.SOFT, 11 + int((soft or single).strip("a-/ ") or 1)),
            )
        elif pair or (bare_pairs and single in _CARDS):
            hands, hand = cards, ChartHand(Section.PAIR, _CARDS.get(pair or single, 0))
        else:
            hands, hand = totals, ChartHand(section, int(single.strip("a") or 0))
        if hands:
            low, high = sorted([hands[-1].value, hand.value])
            if joint == "- " and hands[-1].section is hand.section and low > ACE:
                hands += [hand._replace(value=value) for value in range(low + 1, high)]
            elif hands is totals and (high - low > 1 or not (joint or high > TEN)):
                return []  # such as "10,6": a chart has no row for particular cards
        hands.append(hand)
    if not cards:
        return totals
    sums = {max(2 * n, 12 * (n == ACE)) if kind is Section.PAIR else n for kind, n, _ in cards}
    if section is Section.SURRENDER or (totals and {hand.value for hand in totals} != sums):
        return []
    return totals if totals and section is Section.SOFT and sums == {12} else cards


class Code(NamedTuple):
    """What a cell says to do, such as "Dh": double if that is allowed, or else hit."""

    actions: tuple[int, ...]  # in order of preference: the first legal one is played
    needs_double_after_split: bool = False  # True for "Ph": split only if a double may follow


MOVES = {
    **dict.fromkeys(["stand", "stick", "stay", "std", "st", "s"], STICK),
    **dict.fromkeys(["hit", "twist", "draw", "h", "t"], TWIST),
    **dict.fromkeys(["double", "dbl", "dd", "db", "d"], DOUBLE),
    **dict.fromkeys(["split", "spl", "spt", "sp", "p"], SPLIT),
    **dict.fromkeys(["surrender", "surr", "sur", "su", "sr", "r", "u"], SURRENDER),
}
_MOVE = re.compile("|".join(sorted(MOVES, key=len, reverse=True)))
_CODE_FILLER = re.compile(r"down|otherwise|or|else|if|allowed|possible|always|[^\w*~†‡?]|_")
_ANSWER_SYNONYMS = {"yes": "y", "✓": "y", "no": "n", "-": "n", "nosplit": "n", "das": "yn"}
_ANSWERS = {
    Section.PAIR: {"y": Code((SPLIT,)), "n": Code(()), "yn": Code((SPLIT,), True)},
    Section.SURRENDER: {"y": Code((SURRENDER,)), "n": Code(())},
    Section.NEW_ACE: {"1": Code((0,)), "11": Code((1,))},
    Section.INSURANCE: {"y": Code((1,)), "n": Code((0,))},
}
EXPECTED = dict.fromkeys(Section, "H, S, Dh, Ds, Rh or Rs") | {
    Section.PAIR: "P, Ph, Rp, H, S, Dh or N",
    Section.SURRENDER: "R or N",
    Section.NEW_ACE: "1 or 11",
    Section.INSURANCE: "Y or N",
}


def letters(text: str) -> str:
    """Remove spaces, punctuation and filler words from a cell: "double down" becomes "double".

    A footnote's mark, such as *, is kept, because the footnote may change the move.
    """
    return _CODE_FILLER.sub("", text) or text


def read_code(text: str, section: Section = Section.PAIR) -> Code | None:
    if answer := _ANSWERS.get(section, {}).get(_ANSWER_SYNONYMS.get(letters(text), letters(text))):
        return answer
    words = _CODE_FILLER.sub(" ", text)
    actions = tuple(MOVES[word] for word in _MOVE.findall(words))
    unreachable = {STICK, TWIST} & set(actions[:-1]) or len(set(actions)) < len(actions)
    if not actions or unreachable or _MOVE.sub("", words).strip():
        return None
    if section is Section.SURRENDER:
        return Code((SURRENDER,)) if actions[0] == SURRENDER else None
    is_total = section in (Section.HARD, Section.SOFT) and SPLIT not in actions
    return Code(actions, SPLIT in actions[:-1]) if is_total or section is Section.PAIR else None
