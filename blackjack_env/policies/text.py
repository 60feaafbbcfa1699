"""Agents that read an observation as text and answer with a move's name."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.policies.encoder import Encoder
from blackjack_env.policies.protocols import (
    Flags,
    Masks,
    Observations,
    PolicyError,
    PolicyWarning,
    name_of,
)
from blackjack_env.progress import progress_bar

_SLOW = 0.001  # seconds for a reply
_SLOW_CALLS = 3  # in a row, as a busy machine can stall any one


class TextAgent:
    """A function of `(texts, masks)` as a policy. It is given `batch` texts at a time.

    Once it is marked `repeatable`, or proves slow, it is asked once for each observation. Until
    then it is asked like any policy, so that one which samples is found out.
    """

    def __init__(self, function: Callable[..., Any], encoder: Encoder, batch: int) -> None:
        assert encoder.text
        self.layout, self.__name__ = encoder.layout, name_of(function)
        self.repeatable = getattr(function, "repeatable", False)
        self.replies: dict[str, Any] = {}
        """What it replied to each text. An entry here is not asked again."""
        self._function, self._batch = function, batch
        self._encoder, self._text = encoder, encoder.text
        self._slow_calls = 0

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[Any]:
        texts, size = self._encoder.encode(observations).tolist(), self._batch
        replies: list[Any] = []
        with ExitStack() as stack:
            show = None
            for first in range(0, len(texts), size):
                rows = slice(first, first + size)
                is_new = any(text not in self.replies for text in texts[rows])
                if self.repeatable and is_new and not show and len(texts) > size:
                    bar = progress_bar(f"Asking {self.__name__}", len(texts), first)
                    show = stack.enter_context(bar)
                replies += self._replies(texts[rows], observations[rows], masks[rows])
                if show:
                    show(len(replies), f"of {len(texts):,} observations")
        return np.array(self._text.actions(replies, observations))

    def _replies(self, texts: list[str], observations: Observations, masks: Masks) -> list[Any]:
        if not self.repeatable:
            return self._ask(texts, observations, masks)
        new = {text: row for row, text in enumerate(texts) if text not in self.replies}
        if rows := list(new.values()):
            self._ask(list(new), observations[rows], masks[rows])
        return [self.replies[text] for text in texts]

    def _ask(self, texts: list[str], observations: Observations, masks: Masks) -> list[Any]:
        start = perf_counter()
        given = self._function(np.array(texts, object), masks)
        self._note_speed((perf_counter() - start) / len(texts))
        replies = np.asarray(given, object).tolist()
        if not isinstance(replies, list) or len(replies) != len(texts):
            raise PolicyError(f"Given {len(texts)} texts, the policy must return as many replies.")
        for text, reply, observation in zip(texts, replies, observations, strict=True):
            self._text.action(reply, observation)  # one that names no move is not kept
            self.replies.setdefault(text, reply)
        return replies

    def _note_speed(self, seconds: float) -> None:
        self._slow_calls = self._slow_calls + 1 if seconds > _SLOW else 0
        if not self.repeatable and self._slow_calls == _SLOW_CALLS:
            self.repeatable = True
            warnings.warn(
                f"{self.__name__} is slow, so it is asked once for each observation. If it "
                "samples, the figures are those of the replies that it gave. Wrap it in "
                "text_agent to keep the replies.",
                PolicyWarning,
                stacklevel=2,
            )


class RecurrentTextAgent:
    """A policy with memory, which is shown text. It must be asked at every decision."""

    def __init__(self, policy: Any, encoder: Encoder) -> None:
        assert encoder.text
        self.layout, self.__name__ = encoder.layout, name_of(policy)
        self._policy, self._encoder, self._text = policy, encoder, encoder.text

    def step(self, observations: Observations, masks: Masks, memory: Any, starts: Flags) -> Any:
        texts = self._encoder.encode(observations)
        replies, memory = self._policy.step(texts, masks, memory, starts)
        return self._text.actions(replies, observations), memory
