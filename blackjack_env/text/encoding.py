"""`encoding="text"`: shows an observation in words, and takes a move by its name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.engine.table.masks import masks_of
from blackjack_env.errors import InputError
from blackjack_env.layout import (
    ACE_VALUE,
    BET,
    CARD_VALUES,
    INSURE,
    MAX_TRUE_COUNT,
    PLAY,
    Seat,
    layout_of,
)
from blackjack_env.rules import Rules
from blackjack_env.text import words
from blackjack_env.text.replies import Names, Reply, is_reply, read_move, text_of
from blackjack_env.text.rules import describe, fine_print

Fields = Mapping[str, int]

_QUESTIONS = {
    ACE_VALUE: "You must count your new ace as 1 or 11, for good.",
    INSURE: "You are offered insurance.",
    BET: "No cards are dealt yet: you must bet.",
}


@dataclass(frozen=True)
class TextEncoding:
    """Writes observations as text for a language model, and reads the actions in its replies.

    The text holds the rules, and the same information as the observation's integers.
    """

    rules: Rules
    seat: Seat = "player"
    dealer_is_agent: bool = False

    def encode(self, observations: NDArray[np.int64], masks: NDArray[Any] | None = None) -> Any:
        """Return an observation's text, or a tuple of texts for a batch.

        The text lists the legal moves. They are worked out here if `masks` is not given.
        """
        if masks is None:
            masks = masks_of(self.rules, observations, self.seat)
        if observations.ndim > 1:
            return tuple(map(self._text, observations, masks))
        return self._text(observations, masks)

    def prompt(self, observation: NDArray[np.int64], mask: NDArray[Any] | None = None) -> str:
        """Return the text for a language model. Under casino rules it says "hit" and "stand"."""
        text = self.encode(observation, mask)
        return words.in_casino_words(text) if self.rules.has_casino_moves else text

    def names(self, observation: NDArray[np.int64]) -> Names:
        """Return a dict from each move's names, such as "hit", to its action, legal now or not."""
        names = words.action_names(self._fields(observation).get("question", PLAY), self.rules)
        return {name: at for name, at in names.items() if at < layout_of(self.rules).actions}

    def read(self, reply: Reply, observation: NDArray[np.int64]) -> int | None:
        """Return the action that a reply answers with, or None if the reply is unreadable."""
        question = self._fields(observation).get("question", PLAY)
        action = read_move(reply, words.action_names(question, self.rules))
        return action if action in range(layout_of(self.rules).actions) else None

    def action(self, reply: Any, observation: NDArray[np.int64], strict: bool = True) -> Any:
        """Return the action that a reply in words names. An action's number is returned as it is.

        An unreadable reply raises `InputError` if `strict`, and otherwise gives None.
        """
        if isinstance(reply, np.ndarray) and not reply.ndim:  # as `per_observation` wraps a message
            reply = reply.item()
        if not is_reply(reply):
            return reply
        if (action := self.read(reply, observation)) is None and strict:
            table, moves = self.encode(observation).partition("Table: ")[2].split("\nAnswer with")
            raise InputError(
                f"{text_of(reply)[-80:]!r} names no move here. {table} The answer must be{moves} "
                "To play on, give the env strict_replies=False, or use text_agent."
            )
        return action

    def actions(self, replies: Any, observations: NDArray[np.int64], strict: bool = True) -> Any:
        """Return the action that each reply in a batch names.

        If there is not one reply for each observation, return them unread for the caller to refuse.
        """
        listed = isinstance(replies, list | tuple) or np.ndim(replies) == 1
        if not listed or len(replies) != len(observations):
            return replies
        return [self.action(*pair, strict) for pair in zip(replies, observations, strict=True)]

    @cached_property
    def _rules(self) -> str:
        dealer = "an agent" if self.dealer_is_agent else None
        return f"{describe(self.rules, self.seat, dealer)} {fine_print(self.rules)}"

    def _fields(self, observation: NDArray[np.int64]) -> Fields:
        fields = layout_of(self.rules, self.seat).fields
        return dict(zip(fields, observation.tolist(), strict=True))

    def _text(self, observation: NDArray[np.int64], mask: NDArray[np.bool_]) -> str:
        seen = self._fields(observation)
        table, question = " ".join(self._table(seen)), seen.get("question", PLAY)
        legal = np.flatnonzero(mask).tolist()
        moves = ", ".join(words.action(question, action, self.rules) for action in legal)
        return f"Rules: {self._rules}\nTable: {table}\nAnswer with one of: {moves}."

    def _table(self, seen: Fields) -> Iterator[str]:
        question = seen.get("question", PLAY)
        if question != BET:
            yield f"You have {words.own_hand(seen)}, in {seen['twist_count'] + 2} cards."
            yield from _player(seen) if self.seat == "dealer" else _dealer(seen)
        yield from _shoe(seen)
        if self.rules.goal:
            yield f"You hold {words.chips_and_bet(seen, self.rules)}."
        if question != PLAY:
            yield _QUESTIONS[question]


def played_on(actions: Any) -> tuple[Any, NDArray[np.bool_]]:
    """Replace each None (an unreadable reply) with action 0, so that the game can go on.

    Return the actions, and a boolean array that is True for those that were replaced.
    """
    if not isinstance(actions, list):
        return 0 if actions is None else actions, np.array(actions is None)
    unreadable = np.array([action is None for action in actions], bool)
    return [0 if action is None else action for action in actions], unreadable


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
