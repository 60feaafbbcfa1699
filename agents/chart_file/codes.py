"""The code in a chart's cell, such as "Dh" or "surrender/stand"."""

import re
from typing import NamedTuple

from agents.chart_file.labels import Section
from blackjack_env.layout import DOUBLE, SPLIT, STICK, SURRENDER, TWIST


class Code(NamedTuple):
    actions: tuple[int, ...]
    """In order of preference. The first legal one is played."""
    needs_double_after_split: bool = False
    """Its split is for tables that allow a double afterwards, as in "Ph"."""


_LETTERS = {"s": STICK, "h": TWIST, "t": TWIST, "d": DOUBLE, "p": SPLIT}
_LETTERS |= {"r": SURRENDER, "u": SURRENDER}
_WORDS = _LETTERS | {
    **dict.fromkeys(["stand", "stick", "stay", "st"], STICK),
    **dict.fromkeys(["hit", "twist", "draw"], TWIST),
    **dict.fromkeys(["double", "dd", "db", "dbl"], DOUBLE),
    **dict.fromkeys(["split", "sp", "spl"], SPLIT),
    **dict.fromkeys(["surrender", "sur", "surr", "su", "sr"], SURRENDER),
}
_FILLER = {"down", "or", "else", "otherwise", "if", "allowed", "possible"}


def _yes_or_no(yes: tuple[int, ...], no: tuple[int, ...]) -> dict[str, Code]:
    return dict.fromkeys(["y", "yes"], Code(yes)) | dict.fromkeys(["n", "no", "-"], Code(no))


_ANSWERS = {
    Section.PAIR: _yes_or_no((SPLIT,), ()) | {"y/n": Code((SPLIT,), True)},
    Section.SURRENDER: _yes_or_no((SURRENDER,), ()),
    Section.NEW_ACE: {"1": Code((0,)), "11": Code((1,))},
    Section.INSURANCE: _yes_or_no((1,), (0,)),
}
EXPECTED = {
    Section.HARD: "H, S, Dh, Ds, Rh or Rs",
    Section.SOFT: "H, S, Dh, Ds, Rh or Rs",
    Section.PAIR: "P, Ph, Rp, H, S, Dh or N",
    Section.SURRENDER: "R or N",
    Section.NEW_ACE: "1 or 11",
    Section.INSURANCE: "Y or N",
}


def read_code(text: str, section: Section) -> Code | None:
    if answer := _ANSWERS.get(section, {}).get(text):
        return answer
    if section in (Section.NEW_ACE, Section.INSURANCE) or not (actions := _actions(text)):
        return None
    if section is Section.SURRENDER:
        return Code((SURRENDER,)) if actions[0] == SURRENDER else None
    if SPLIT in actions and section is not Section.PAIR:
        return None
    return Code(actions, SPLIT in actions[:-1])


def _actions(text: str) -> tuple[int, ...]:
    words = [word for word in re.split(r"[\s/,()_-]+", text) if word and word not in _FILLER]
    if len(words) == 1 and words[0] not in _WORDS:
        words = list(words[0])
    actions = tuple(_WORDS.get(word, -1) for word in words)
    unreachable = {STICK, TWIST} & set(actions[:-1]) or len(set(actions)) < len(actions)
    return () if -1 in actions or unreachable else actions
