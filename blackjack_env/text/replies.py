"""Finds the move in a reply, as language models write them. It never guesses."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

Message = Mapping[str, Any]
Reply = str | Message | Sequence[Message] | None  # None is a message's content when it has none
Names = Mapping[str, int]
"""The action that each name stands for. A name is words in lower case."""

_LABEL = r"(?:answer|action|move|decision|choice|play|bet|recommendation|response)"

_REASONING = re.compile(
    r"\A.*</(?:think|thinking|reasoning)>|<(?:think|thinking|reasoning)>.*", re.S
)
_LATEX_STYLE = re.compile(r"\\(?:text|math)[a-z]*\{([^{}]*)\}")
_BOX = re.compile(r"\\boxed\s*\{([^{}]*)\}")
_TAGGED = re.compile(rf"<(?:final_|parameter=)?{_LABEL}>([^<]*)</")
_KEYED = re.compile(  # a value in JSON, or in a call such as play(move="hit")
    rf"""(?:["'](?:[a-z]+_)?(?:{_LABEL}|name)["']\s*:|\b{_LABEL}\s*=)\s*"""
    r"""("[^"]*"|'[^']*'|[-\w.]+)"""
)

# A sentence states a move only in one of these forms, so "do not hit" and "I could hit" state none.
_FILLER = (
    r"(?:(?:so|therefore|thus|hence|then|ok|okay|sure|actually|wait|overall|i think|i believe) )*"
)
_LABELLED = (
    rf"(?:(?:the|my|your) )?(?:(?:final|best|correct|right|optimal|recommended) )*{_LABEL}"
    r"(?: here| in this (?:case|situation))?(?: is| would be)?(?: to)? "
)
_INTENDED = (
    r"(?:i|we|you|the player|let s)(?: will| ll| would| d| should| must| a?m going to)?"
    r"(?: (?:choose|decide|want)(?: to)?| recommend| go with)? "
)
_TAIL = r"(?: here| now| me| please| is best| (?:on|with) (?:hard |soft )?\d+)?"
_REASON = re.compile(r"(?<=\S) (?:(?:because|since)\b|[-\u2013\u2014] |\()")
_DOUBT = re.compile(r"\?|\b(?:if|unless|otherwise|when|had|usually|normally)\b")


def is_reply(given: object) -> bool:
    """Whether this is text or chat messages, and not an action's number."""
    messages = given if isinstance(given, list | tuple) else [given]
    return isinstance(given, str | None) or all(
        isinstance(message, Mapping) for message in messages
    )


def read_move(reply: Reply, names: Names) -> int | None:
    """The action that the reply settles on, or None if it names none or several."""
    text = _REASONING.sub("", text_of(reply).lower()).replace('\\"', '"')
    text = _BOX.sub(r"<answer>\1</answer>", _LATEX_STYLE.sub(r"\1", text))
    lines = [line for line in text.splitlines() if _words(line)]
    sentences = [part for line in lines for part in re.split(r"(?<=[.!?])[*_]*\s", line)]
    sentences = [sentence for sentence in sentences if _words(sentence)]
    if not sentences:
        return None
    stated = [_stated(sentence, names) for sentence in sentences]

    marked = [it for it in _TAGGED.findall(text) + _KEYED.findall(text) if _mentioned(it, names)]
    if marked:
        return _only({_stated(answer, names) for answer in marked} | ({stated[-1]} - {None}))

    last = names.get(_words(lines[-1].rpartition(":")[2]))
    if last is not None:
        before = _stated(lines[-2], names) if lines[1:] else None
        return last if before in (None, last) else None  # else it ends a list of moves

    # An answer that comes first must be labelled, or else no other move may be weighed after it.
    first = next((at for at, move in enumerate(stated) if move is not None), 0)
    is_labelled = re.match(_FILLER + _LABELLED, _words(sentences[first]))
    rest = " ".join(it for it in sentences if not _words(it).startswith("if "))
    is_final = stated[-1] is not None or is_labelled or len(_mentioned(rest, names)) == 1
    return _only(set(stated) - {None}) if is_final else None


def text_of(reply: Reply) -> str:
    """What the assistant wrote, with each of its tool calls as a line of JSON."""
    if isinstance(reply, str | None):
        return reply or ""
    lines = []
    for message in [reply] if isinstance(reply, Mapping) else reply:
        if message.get("role", "assistant") == "assistant":
            content = message.get("content") or ""
            parts = [{"text": content}] if isinstance(content, str) else content
            lines += [part.get("text") or "" for part in parts]
            lines += map(json.dumps, message.get("tool_calls") or ())
    return "\n".join(lines)


def _stated(sentence: str, names: Names) -> int | None:
    """The move in `Hit.`, `Answer: hit` or `Against a ten, I will hit because I must.`"""
    if _DOUBT.search(sentence):
        return None
    move = f"({'|'.join(names)}){_TAIL}"
    claim = _REASON.split(sentence.replace("no, ", "actually "))[0]
    if found := re.fullmatch(f"{_FILLER}(?:{_LABELLED})?(?:{_INTENDED})?{move}", _words(claim)):
        return names[found[1]]
    clause = re.compile(f"{_FILLER}(?:{_LABELLED}|{_INTENDED}){move}")
    clauses = [clause.fullmatch(_words(part)) for part in claim.split(",")]
    return _only({names[found[1]] for found in clauses if found}) if clauses[-1] else None


def _mentioned(text: str, names: Names) -> set[int]:
    longest_first = "|".join(sorted(names, key=len, reverse=True))
    return {names[name] for name in re.findall(rf"\b(?:{longest_first})\b", _words(text))}


def _words(text: str) -> str:
    """Without punctuation, markup or a model's special tokens, but with a number's sign."""
    return " ".join(re.findall(r"[^\W_]+|-(?=\d)", re.sub(r"<\|\w+\|>|</s>", "", text)))


def _only(moves: set[int | None]) -> int | None:
    return moves.pop() if len(moves) == 1 else None
