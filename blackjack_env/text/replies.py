"""Reads the move in a language model's reply. A reply that leaves any doubt is unreadable.

Once the model's thinking is removed, three rules are tried in this order:

1. A marked answer counts, unless the reply takes it back. The marks are a tag, a box, the
   action's key in JSON, a tool call, and a label such as "Answer:".
2. A last line that is only a move counts, unless something before it favours another move.
3. Any other prose counts if it names one move and denies nothing.

No grammar is parsed. A clause *states* a move if it names the move and all its other words are in
a list of neutral words, as in "I will hit". So wording that nobody foresaw makes a reply
unreadable, and is not misread.
"""

import json
import re
import warnings
from ast import literal_eval
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from blackjack_env.text import vocabulary
from blackjack_env.text.vocabulary import CONDITION, DENIAL, HEDGE, LABEL, QUALIFIER, RETRACTION

Message = Mapping[str, Any]
Reply = str | Message | Sequence[Message] | None  # None is a message's content when it has none
Names = Mapping[str, int]
"""The action that each name stands for. A name is one or more words in lower case."""

_MOST_MARKS = 50  # a model that marks more answers than this is stuck in a loop

_THINK = r"(?:\w+:)?(?:think|thinking|thoughts?|reasoning|analysis|scratchpad|reflection)"
_THINKING_STARTS = (
    rf"<{_THINK}>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|?>(?:analysis|thought)|\Aanalysis(?=[a-z])"
)
_THINKING_ENDS = (
    rf"</{_THINK}>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|channel\|>final|<channel\|>|assistantfinal"
)
_THINKING = re.compile(rf"(?:{_THINKING_STARTS}).*?(?:{_THINKING_ENDS}|\Z)", re.S)
_THINKING_OPENED_BY_THE_PROMPT = re.compile(rf"\A.*(?:{_THINKING_ENDS})", re.S)

_BOX = re.compile(r"\\(?:boxed|fbox) *\{([^{}]*)\}|<\|begin_of_box\|>([^<]*)<\|end_of_box\|>")
_CALL = re.compile(rf"\b(\w+)\({LABEL} *= *[\"']?([\w ]+)[\"']?(?:,[^()]*)?\)")
_PARAMETER = re.compile(rf"<parameter(?:=| name=)\"?{LABEL}\"?>")
_TAG = re.compile(rf"<((?:{QUALIFIER} )?{LABEL})>([^<]*)</[^<>]*>")
_PLAIN_TEXT = (
    (r"<\|[^<>]*\|>|</?s>|<end of turn>|<eos>|</?(?:b|i|p|em|strong|code)>", " "),
    (r"```\w*|[*`#$]|\\[()\[\]]", ""),
    ("\u2019", "'"),
    (r"[^\S\n]+", " "),
    (r" ?\n\s*", "\n"),
    (r"(?m)^(?:[-+•>] |\d+[.)] )+", ""),  # the bullets and numbers of a list
    (r" ?:\s+", ": "),  # a line that ends in a colon says what the next line is
    (r"(<[\w ]+>)\s+", r"\1"),  # and so does an opening tag
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_REASON = re.compile(r"\b(?:because|since|given|as (?=the|it|i|you|there|\d+ is))\b")
_ASIDE = re.compile(r"(?<!\w)\(([^()]*)\)|(?: - |[\u2013\u2014])([^.;\n]*)")
# Some commas must not end a clause. Otherwise "the dealer, on 16, must hit" would state a move.
_CLAUSE_END = re.compile(
    rf"[;\n]|[.!](?!\d)|\bso\b|{_REASON.pattern}"
    r"|(?<!dealer),(?!\d| (?:must|will|would|should|has|is|can)\b)"
)
_WORD = re.compile(r"[-+]?\d+(?:[.,]\d+)*%?|[\w']+|[{}|<>=?/]")


def is_reply(given: object) -> bool:
    """Return whether this is text or chat messages, as opposed to an action's number."""
    messages = given if isinstance(given, list | tuple) else [given]
    return isinstance(given, str | None) or all(
        isinstance(message, Mapping) for message in messages
    )


def read_move(reply: Reply, names: Names) -> int | None:
    """Return the action that a reply answers with, or None if the reply is unreadable."""
    text = text_of(reply).lower().strip()
    if text in names:
        return names[text]
    return _reader(tuple(names.items())).read(_plain(without_thinking(text)))


def text_of(reply: Reply) -> str:
    """Return what the assistant wrote, with each of its tool calls as a line of JSON."""
    if isinstance(reply, str | None):
        return reply or ""
    lines: list[str] = []
    for message in [reply] if isinstance(reply, Mapping) else reply:
        if message.get("role", "assistant") == "assistant":
            content = message.get("content")
            lines += map(_text_of_part, content if isinstance(content, list | tuple) else [content])
            calls = [*(message.get("tool_calls") or ()), message.get("function_call")]
            lines += [json.dumps(call, default=str) for call in calls if call]
    return "\n".join(filter(None, lines))


def without_thinking(text: str) -> str:
    """Return the text in lower case, without a model's reasoning, such as <think>...</think>.

    A block of reasoning that is never closed runs to the end of the text.
    """
    return _THINKING_OPENED_BY_THE_PROMPT.sub("", _THINKING.sub("\n", text.lower()))


class _Mark(NamedTuple):
    """A place where a reply labels something as its answer, such as "Answer: hit"."""

    start: int
    end: int
    label: str
    answer: str


class _Reader:
    """Finds the move in a reply, by the three rules at the top of this file.

    `names` maps each name of a possible move, such as "hit", to its action.
    """

    def __init__(self, names: Names) -> None:
        self._names = names
        # A short name such as "8" or "no" is an answer only where it stands alone.
        short = {name for name in names if name.isdigit() or name in vocabulary.SHORT_NAMES}
        self._forms = _Phrases({vocabulary.forms(it): names[it] for it in names if it not in short})
        hints = {hint: names[name] for name, hint in vocabulary.HINTS.items() if name in names}
        self._hints = _Phrases(hints | {name: names[name] for name in short})
        topics = (vocabulary.TOPICS.get(name.partition(" ")[0]) for name in names)
        self._label = "|".join({LABEL, *filter(None, topics)})
        self._labelled = re.compile(
            rf"(?:^|(?<=[.!:>] )|(?<=, )(?=so ))(?:(?:so|therefore|thus|hence),? )?"
            r"(?:the |my |your )?"
            rf"(?P<label>(?:{QUALIFIER} ){{0,2}}(?:{self._label}))"
            r"(?: is: ?|: ?|(?<=answer) is | (?:[-=\u2013\u2014→]|->) |\n)"
            r"(?=(?P<answer>.{1,400}?(?:[.!?](?!\S)|$)))",
            re.M,
        )

    def read(self, text: str) -> int | None:
        text = self._json_as_tags(text).replace("_", " ")
        for pattern, replacement in _PLAIN_TEXT:
            text = re.sub(pattern, replacement, text).strip()
        marks = sorted(self._marks(text))
        if len(marks) > _MOST_MARKS:
            return None
        if finals := [at for at, mark in enumerate(marks) if "final" in mark.label]:
            marks = marks[finals[0] :]  # what came before the final answer was a draft
        if marks := list(filter(self._is_an_answer, marks)):
            return self._marked_move(text, marks)
        before, _, last_line = text.rpartition("\n")
        move = self._bare_move(last_line)
        if move is not None and not self._points_away(before, move):
            return move
        return self._prose_move(text)

    def _marks(self, text: str) -> Iterator[_Mark]:
        for found in _TAG.finditer(text):
            yield _Mark(found.start(), found.end(), found[1], found[2])
        for found in self._labelled.finditer(text):
            if not _TAG.search(found["answer"]):
                yield _Mark(found.start(), found.end("answer"), found["label"], found["answer"])

    def _is_an_answer(self, mark: _Mark) -> bool:
        """Return whether a labelled answer is an attempt to give the move, even an unreadable one.

        "Answer: hit" and "Answer: B" are. "Answer: 16", which gives the hand's total, is not.
        """
        is_from_a_menu = re.fullmatch(r"[a-e0]\.?", mark.answer)  # as in "Answer: B"
        return bool("final" in mark.label or is_from_a_menu or self._mentioned(mark.answer))

    def _marked_move(self, text: str, marks: list[_Mark]) -> int | None:
        move = _only({self._answered(mark.answer) for mark in marks})
        contexts = [_context(text, mark) for mark in marks]
        if move is None or any(CONDITION.search(sentence) for sentence, _ in contexts):
            return None
        if any(_is_doubtful(clause) for _, clause in contexts):
            return None
        if self._is_overruled(text[: marks[0].start], marks[0].label, move):
            return None
        if self._may_be_for_another_hand(_clauses(marks[-1].answer)[0], text):
            return None
        # A mark in the middle of other words may be a quotation, so it outranks no prose.
        is_quoted = not any(self._is_neutral(clause) for _, clause in contexts)
        if is_quoted and _TAG.match(text, marks[-1].start) and self._disagrees(text, move):
            return None
        return None if self._takes_back(text[marks[-1].end :], move) else move

    def _is_overruled(self, before: str, label: str, move: int) -> bool:
        """Return whether the text before a labelled answer shows that it is not the real answer.

        That is so under a heading such as "Other options". It is also so if another move was stated
        first, unless the label says "answer" or "final" and the model has not begun a new question.
        """
        sentences = _SENTENCE_END.split(before.strip())
        if vocabulary.HEADING_OF_AN_ASIDE.fullmatch(sentences[-1]):
            return True
        if re.search("answer|final", label) and not vocabulary.NEW_QUESTION.search(before):
            return False
        # If another move has been stated plainly, this one may be the dealer's, or a later hand's.
        stated = {self._stated(sentence) for sentence in sentences} - {None}
        return bool(stated) and move not in stated

    def _may_be_for_another_hand(self, claim: str, text: str) -> bool:
        """Return whether the words `claim` might be advice for a hand other than the one in play.

        That is so if they name a total or an upcard, as "hit on 12" does, and the whole reply
        `text` names more than one.
        """
        claim, text = map(self._forms.removed_from, (claim, text))  # "bet 12" is not a total
        details = vocabulary.HAND_DETAILS
        return any(it.search(claim) and len({*it.findall(text)}) > 1 for it in details)

    def _takes_back(self, after: str, move: int) -> bool:
        """Return whether the text after an answer withdraws `move`, or prefers another move."""
        for sentence in _unconditional_sentences(after):
            if any(self._suggests_another(clause, move) for clause in _clauses(sentence)):
                return True
            if self._rejects(sentence, move):
                return True
            if vocabulary.PREFERENCE.search(sentence) and self._favours_another(sentence, move):
                return True
            if vocabulary.OBJECTION.match(sentence):
                return True
        return bool(RETRACTION.search(after))

    def _rejects(self, sentence: str, move: int) -> bool:
        """Return whether a sentence rejects `move`, as "hitting is wrong" or "do not hit" does.

        Only the clauses before the first mention of another move are read.
        """
        about_it = takewhile(lambda it: self._mentioned(it) <= {move}, _clauses(sentence))
        return any(vocabulary.REJECTION.search(self._forms.replaced(it, "it")) for it in about_it)

    def _answered(self, answer: str) -> int | None:
        """Return the move in the text after a label such as "Answer:", or None if it is in doubt.

        A reason may follow the move: "hit because 12 is low" is read, but "maybe hit" is not.
        """
        claim = _REASON.split(answer)[0] or answer
        if CONDITION.search(claim) or HEDGE.search(claim) or RETRACTION.search(answer, 1):
            return self._bare_move(answer)
        move = None
        for clause in _clauses(claim):
            stated, mentioned = self._stated(clause), self._mentioned(clause)
            if stated is not None and move in (None, stated):
                move = stated
            elif stated is not None or (move is None and mentioned):
                return None
            if stated is None and DENIAL.search(clause) and not mentioned - {move}:
                return None  # as in "hit (wrong)"
        return move

    def _points_away(self, before: str, move: int) -> bool:
        """Return whether the earlier text casts doubt on a last line that holds only `move`.

        For example, the line before it may be the heading "What not to do".
        """
        lead_in = _SENTENCE_END.split(before)[-1]
        if lead_in.endswith((".", "!")):
            is_harmless = not (_is_doubtful(lead_in) and vocabulary.INTRODUCTION.search(lead_in))
        else:  # a heading or a question says what the last line is
            is_harmless = self._is_neutral(re.sub(r"\?|\bor\b|\bwhat\b", "", lead_in))
            is_harmless &= move in (self._forms.find(lead_in) or {move})
        return not is_harmless or self._disagrees(before, move)

    def _disagrees(self, text: str, move: int) -> bool:
        """Return whether any clause denies this move, or favours another."""
        return any(
            self._suggests_another(clause, move)
            or self._favours_another(clause, move)
            or self._speaks_against(clause, move)
            for sentence in _unconditional_sentences(text)
            for clause in _clauses(sentence)
        )

    def _suggests_another(self, clause: str, move: int) -> bool:
        """Return whether a clause states another move, even in loose words such as "I'll hold"."""
        if (stated := self._stated(clause)) is not None:
            return stated != move
        is_plain = self._is_neutral(self._hints.removed_from(clause)) and not DENIAL.search(clause)
        return is_plain and _only({*self._mentioned(clause)}) not in (move, None)

    def _speaks_against(self, clause: str, move: int) -> bool:
        """Return whether a clause argues against `move`.

        It may deny the move ("do not hit"), or compare it badly ("hitting loses more than
        standing").
        """
        loses = len(self._forms.find(clause)) > 1 and vocabulary.DRAWBACK.search(clause)
        return self._forms.first(clause) == move and bool(loses or DENIAL.search(clause))

    def _favours_another(self, clause: str, move: int) -> bool:
        """Return whether a clause seems to recommend a move other than `move`.

        It does if it names the other move first, and does not dismiss it as doubtful or risky.
        """
        first = self._forms.first(vocabulary.DEALERS_MOVE.sub("", clause))
        if first in (move, None):
            return False
        is_comparison = move in self._forms.find(clause) and not HEDGE.search(clause)
        return is_comparison or not (_is_doubtful(clause) or vocabulary.DRAWBACK.search(clause))

    def _prose_move(self, text: str) -> int | None:
        if _is_doubtful(text) or RETRACTION.search(text) or vocabulary.CONTRAST.search(text):
            return None
        sentences = filter(self._forms.find, _SENTENCE_END.split(text))
        if self._may_be_for_another_hand(" ".join(sentences), text):
            return None
        clauses = _clauses(_ASIDE.sub(" ", text))
        stated = {self._stated(clause) for clause in clauses if self._forms.find(clause)} - {None}
        return _only(stated | self._mentioned(text)) if stated else None

    def _bare_move(self, text: str) -> int | None:
        """Return the move if the text is only a move's name, such as "hit", or else None."""
        words = " ".join(_WORD.findall(text)).strip("'")
        words = re.sub(r" (?:units?|chips?)$", "", words)
        move = self._names.get(words, self._forms.whole(words))
        return None if vocabulary.CROSSED_OUT.search(text) else move

    def _stated(self, clause: str) -> int | None:
        """Return the move that a clause plainly states, as "I will hit" does, or else None.

        The clause must name just one move, and its other words must be in `NEUTRAL_WORDS`.
        """
        if (move := self._bare_move(clause)) is not None:
            return move
        is_plain = self._is_neutral(clause) and not DENIAL.search(clause)
        return _only({*self._forms.find(clause)}) if is_plain else None

    def _is_neutral(self, clause: str) -> bool:
        rest = vocabulary.NEUTRAL_PHRASES.sub(" ", self._forms.removed_from(clause))
        words = {word.strip("'") for word in _WORD.findall(rest)} - {""}
        return words <= vocabulary.NEUTRAL_WORDS and not vocabulary.IDIOM.search(clause)

    def _mentioned(self, text: str) -> set[int]:
        """Return every move that the text names or hints at, as "hold" hints at standing."""
        return self._forms.find(text) | self._hints.find(self._forms.removed_from(text))

    def _json_as_tags(self, text: str) -> str:
        """Rewrite each JSON answer in the text: {"action": "hit"} becomes <answer>hit</answer>."""
        pieces, done = [], 0
        for start, end in _outer_braces(text):
            value = _parsed(text[start:end])
            answers = [answer for answer in self._answers_in(value) if answer]
            if any(self._mentioned(answer) for answer in answers):
                pieces += [text[done:start], *(f"<answer>{it}</answer>" for it in answers)]
                done = end
            elif isinstance(value, dict):  # a label inside one of its strings marks nothing
                pieces += [text[done:start], text[start:end].replace(":", "|")]
                done = end
        return "".join([*pieces, text[done:]])

    def _answers_in(self, value: Any) -> Iterator[str]:
        if isinstance(value, list):
            for item in value:
                yield from self._answers_in(item)
        if not isinstance(value, dict):
            return
        fields = {re.sub("[_-]", " ", str(key)): item for key, item in value.items()}
        if any(item is False and re.fullmatch(QUALIFIER, key) for key, item in fields.items()):
            return  # as in {"action": "hit", "recommended": false}
        name = str(fields.get("name", "")).replace("_", " ")
        if vocabulary.LOOKUP_TOOL.search(name) or DENIAL.search(name):
            return
        if fields.keys() & vocabulary.TOOL_ARGUMENTS:
            yield name
        for key, item in fields.items():
            is_label = re.fullmatch(rf"(?:{QUALIFIER} ?){{0,2}}(?:{self._label})", key)
            if key in vocabulary.TOOL_ARGUMENTS or key in ("function", "tool calls"):
                yield from self._answers_in(_parsed(item) if isinstance(item, str) else item)
            elif is_label and isinstance(item, dict):
                yield from self._answers_in(item)
            elif is_label or RETRACTION.search(key):
                yield str(item).replace("_", " ")


class _Phrases:
    """Searches text for phrases that stand for actions, matching whole words only.

    `actions` maps a regular expression, such as "hit(?:s|ting)?", to the action that it stands for.
    """

    def __init__(self, actions: Mapping[str, int]) -> None:
        self._actions = list(actions.values())
        choices = "|".join(f"({pattern})" for pattern in actions) or "(?!)"
        self._pattern = re.compile(rf"(?<![\w+.])(?<!-(?=\d))(?:{choices})(?![\w%]|[.,]\d)")

    def find(self, text: str) -> set[int]:
        return set(map(self._action, self._pattern.finditer(text)))

    def first(self, text: str) -> int | None:
        return next(map(self._action, self._pattern.finditer(text)), None)

    def whole(self, text: str) -> int | None:
        return self._action(found) if (found := self._pattern.fullmatch(text)) else None

    def removed_from(self, text: str) -> str:
        return self.replaced(text, " ")

    def replaced(self, text: str, replacement: str) -> str:
        return self._pattern.sub(replacement, text)

    def _action(self, found: re.Match[str]) -> int:
        return self._actions[(found.lastindex or 0) - 1]


@lru_cache(maxsize=32)
def _reader(names: tuple[tuple[str, int], ...]) -> _Reader:
    return _Reader(dict(names))


def _text_of_part(part: Any) -> str:
    if isinstance(part, Mapping) and part.get("type", "text") in ("text", "output_text"):
        part = part.get("text")
    return part if isinstance(part, str) else ""


def _plain(text: str) -> str:
    """Rewrite LaTeX boxed answers, and calls such as `play(action="hit")`, as <answer> tags."""
    text = re.sub(r"\\(?:text|math)[a-z]*\{([^{}]*)\}", r"\1", text)
    text = _PARAMETER.sub("<answer>", _BOX.sub(r"<answer>\1\2</answer>", text))
    return _CALL.sub(
        lambda it: it[0] if vocabulary.LOOKUP_TOOL.search(it[1]) else f"<answer>{it[2]}</answer>",
        text,
    )


def _outer_braces(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each pair of braces that lies inside no other."""
    depth = start = 0
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            depth, start = depth + 1, start if depth else brace.start()
        elif depth and not (depth := depth - 1):
            yield start, brace.end()


def _parsed(text: str) -> Any:
    """Return the value of JSON or of a Python literal, or None if the text is neither."""
    for parse in (json.loads, literal_eval):
        errors = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*errors), warnings.catch_warnings(action="ignore"):
            return parse(text)
    return None


def _context(text: str, mark: _Mark) -> tuple[str, str]:
    """Return the words around a labelled answer: those in its sentence, and those in its clause."""
    before = _SENTENCE_END.split(text[: mark.start])[-1]
    after = "" if text[mark.end - 1] in ".!" else _SENTENCE_END.split(text[mark.end :])[0]
    before, after = (re.sub(r"<answer>[^<]*</answer>|</?answer>", "", it) for it in (before, after))
    after = _REASON.split(after)[0]
    return f"{before} {after}", f"{_CLAUSE_END.split(before)[-1]} {_CLAUSE_END.split(after)[0]}"


def _unconditional_sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if not CONDITION.search(sentence)]


def _is_doubtful(text: str) -> bool:
    return bool(DENIAL.search(text) or CONDITION.search(text) or HEDGE.search(text))


def _clauses(text: str) -> list[str]:
    """Split a text into clauses. Any remarks in brackets or after a dash are put last."""
    asides = map("".join, _ASIDE.findall(text))
    return _CLAUSE_END.split(";".join([_ASIDE.sub(" ", text), *asides]))


def _only(moves: set[int | None]) -> int | None:
    return moves.pop() if len(moves) == 1 else None
