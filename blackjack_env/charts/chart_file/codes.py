"""The code in a chart's cell, such as "Dh" or "surrender/stand"."""

import re
from typing import NamedTuple

from blackjack_env.charts.chart_file.labels import Section
from blackjack_env.layout import DOUBLE, SPLIT, STICK, SURRENDER, TWIST


class Code(NamedTuple):
    actions: tuple[int, ...]  # in order of preference: the first legal one is played
    needs_double_after_split: bool = False  # for its split, as in "Ph"


MOVES = {
    **dict.fromkeys(["stand", "stick", "stay", "std", "st", "s"], STICK),
    **dict.fromkeys(["hit", "twist", "draw", "h", "t"], TWIST),
    **dict.fromkeys(["double", "dbl", "dd", "db", "d"], DOUBLE),
    **dict.fromkeys(["split", "spl", "spt", "sp", "p"], SPLIT),
    **dict.fromkeys(["surrender", "surr", "sur", "su", "sr", "r", "u"], SURRENDER),
}
_MOVE = re.compile("|".join(sorted(MOVES, key=len, reverse=True)))
_FILLER = re.compile(r"down|otherwise|or|else|if|allowed|possible|always|[^\w*~†‡?]|_")
_SYNONYMS = {"yes": "y", "✓": "y", "no": "n", "-": "n", "nosplit": "n", "das": "yn"}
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
    """Without what decorates it, but for a footnote's mark, as that may change the move."""
    return _FILLER.sub("", text) or text


def read_code(text: str, section: Section = Section.PAIR) -> Code | None:
    if answer := _ANSWERS.get(section, {}).get(_SYNONYMS.get(letters(text), letters(text))):
        return answer
    words = _FILLER.sub(" ", text)
    actions = tuple(MOVES[word] for word in _MOVE.findall(words))
    unreachable = {STICK, TWIST} & set(actions[:-1]) or len(set(actions)) < len(actions)
    if not actions or unreachable or _MOVE.sub("", words).strip():
        return None
    if section is Section.SURRENDER:
        return Code((SURRENDER,)) if actions[0] == SURRENDER else None
    is_total = section in (Section.HARD, Section.SOFT) and SPLIT not in actions
    return Code(actions, SPLIT in actions[:-1]) if is_total or section is Section.PAIR else None
