"""`encoding="text"`: an observation as the rules, the table and the moves, and moves by name."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError
from blackjack_env.layout import (
    ACE_VALUE,
    BET,
    CARD_VALUES,
    DOUBLE,
    INSURE,
    MAX_TRUE_COUNT,
    PLAY,
    SPLIT,
    STICK,
    SURRENDER,
    TWIST,
    Seat,
    layout_of,
)
from blackjack_env.rules import MOST_TWISTS, Rules
from blackjack_env.text import words
from blackjack_env.text.rules import describe, fine_print

Fields = Mapping[str, int]

_QUESTIONS = {
    ACE_VALUE: "You must count your new ace as 1 or 11, for good.",
    INSURE: "You are offered insurance.",
    BET: "No cards are dealt yet: you must bet.",
}
_SHORT_ANSWERS = {
    PLAY: words.MOVES,
    ACE_VALUE: {"1": 0, "one": 0, "11": 1, "eleven": 1},
    INSURE: {"no": 0, "yes": 1},
}


@dataclass(frozen=True)
class TextEncoding:
    """The text says all that the integer observation does, and nothing more."""

    rules: Rules
    seat: Seat = "player"
    dealer_is_agent: bool = False

    def encode(self, observations: NDArray[np.int64]) -> Any:
        """One observation as a string, or a batch as a tuple of them."""
        if observations.ndim > 1:
            return tuple(map(self.encode, observations))
        seen = self._fields(observations)
        table = " ".join(self._table(seen))
        return f"Rules: {self._rules}\nTable: {table}\nAnswer with one of: {self._moves(seen)}."

    def action(self, reply: Any, observation: NDArray[np.int64]) -> Any:
        """The number of the move that a reply's last line names. What is not text is left as is."""
        if not isinstance(reply, str):
            return reply
        seen = self._fields(observation)
        last_line = reply.strip().rpartition("\n")[2].rpartition(":")[2]
        name = " ".join(re.findall(r"[^\W_]+|-(?=\d)", last_line.lower()))
        action = self._names(seen.get("question", PLAY)).get(name)
        if action is None or action >= layout_of(self.rules).actions:
            raise InputError(
                f"{reply[-80:]!r} names no move here. {' '.join(self._table(seen))} The last line "
                f"must be one of: {self._moves(seen)}."
            )
        return action

    def actions(self, replies: Any, observations: NDArray[np.int64]) -> Any:
        """As `action`, for a batch. One of the wrong size is left for the caller to refuse."""
        listed = isinstance(replies, list | tuple) or np.ndim(replies) == 1
        if not listed or len(replies) != len(observations):
            return replies
        return list(map(self.action, replies, observations))

    @cached_property
    def _rules(self) -> str:
        dealer = "an agent" if self.dealer_is_agent else None
        return f"{describe(self.rules, self.seat, dealer)} {fine_print(self.rules)}"

    def _fields(self, observation: NDArray[np.int64]) -> Fields:
        fields = layout_of(self.rules, self.seat).fields
        return dict(zip(fields, observation.tolist(), strict=True))

    def _names(self, question: int) -> dict[str, int]:
        if question == BET:
            short = {str(bet): action for action, bet in enumerate(self.rules.bets or ())}
        else:
            short = _SHORT_ANSWERS[question]
        return short | {words.action(question, at, self.rules): at for at in short.values()}

    def _table(self, seen: Fields) -> Iterator[str]:
        question = seen.get("question", PLAY)
        if question != BET:
            yield f"You have {words.own_hand(seen)}, in {seen['twist_count'] + 2} cards."
            yield from _player(seen) if self.seat == "dealer" else _dealer(seen)
        yield from _shoe(seen)
        if question != PLAY:
            yield _QUESTIONS[question]

    def _moves(self, seen: Fields) -> str:
        question = seen.get("question", PLAY)
        legal = self._legal_moves(seen) if question == PLAY else self._names(question).values()
        return ", ".join(words.action(question, at, self.rules) for at in sorted(set(legal)))

    def _legal_moves(self, seen: Fields) -> list[int]:
        if "can_twist" in seen:
            allowed = {TWIST: "can_twist", DOUBLE: "can_double", SPLIT: "pair"}
            allowed[SURRENDER] = "can_surrender"
            return [STICK, *(action for action, field in allowed.items() if seen[field])]
        total, twists = seen["hand_value"], seen["twist_count"]
        on_21 = {"never": False, "drawn": twists > 0, "always": True}[self.rules.twist_on_21]
        has_room = twists < (self.rules.max_twists or MOST_TWISTS)
        may_twist = self.seat == "dealer" or (has_room and total < 21 + on_21)
        return [STICK, TWIST] if may_twist else [STICK]


def _dealer(seen: Fields) -> Iterator[str]:
    if "dealer_value" in seen:
        total = f"{'soft' if seen['dealer_usable_ace'] else 'hard'} {seen['dealer_value']}"
        yield f"The dealer shows {total}, with {words.a_rank(seen['dealer_upcard'])} first."
    elif seen["dealer_upcard"]:
        yield f"The dealer shows {words.a_rank(seen['dealer_upcard'])}."
    else:
        yield "The dealer's two cards lie face down."
    if "dealer_twists" in seen:
        yield f"He {_progress(seen['dealer_twists'], seen['dealer_stuck'])}."


def _player(seen: Fields) -> Iterator[str]:
    yield f"Your first card is {words.a_rank(seen['dealer_upcard'])}."
    yield f"The player {_progress(seen['player_twists'], seen['player_stuck'])}."


def _progress(twists: int, stuck: int) -> str:
    twisted = f"has twisted {words.times(twists)}" if twists else "has not twisted"
    return f"{twisted}, and {'has' if stuck else 'has not'} stuck"


def _shoe(seen: Fields) -> Iterator[str]:
    if "true_count" in seen:
        yield f"The Hi-Lo true count is {seen['true_count'] - MAX_TRUE_COUNT:+}."
    for kind, heading in {"unseen": "Unseen", "revealed": "Shown since your last answer"}.items():
        if f"{kind}_1" in seen:
            counts = (f"{words.ranks(value)} {seen[f'{kind}_{value}']}" for value in CARD_VALUES)
            yield f"{heading}: {', '.join(counts)}."
