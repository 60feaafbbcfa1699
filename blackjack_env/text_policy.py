"""`text_agent`: a language model as a policy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks, Observations
from blackjack_env.errors import InputError
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import AdaptedPolicy, PolicyError, adapt
from blackjack_env.progress import progress_bar
from blackjack_env.text.encoding import played_on

_TEXTS_A_CALL = 64
_ASKED_TWICE = 4  # one text in so many


def text_agent(function: Callable[..., Any], rules: MatchupLike) -> "TextAgent":
    """A policy from `function(text)`, which reads what `encoding="text"` shows and names a move.

    Its `replies` are kept, so each observation is asked about once. A few are asked twice, and it
    is refused if it samples. A reply that names no move is played as action 0, and counted.
    """
    interface = as_matchup(rules).interface
    if interface.encoding != "text":
        interface = replace(interface.native, encoding="text")
    policy = adapt(function, interface)
    if not callable(function) or policy.has_memory or not policy.interface.shows_text:
        raise InputError("text_agent takes a function from the text to the name of a move.")
    return TextAgent(policy)


class TextAgent:
    repeatable = True

    def __init__(self, policy: AdaptedPolicy) -> None:
        self._policy, self.__name__ = policy, policy.__name__
        self.interface = policy.interface.native
        self.replies: dict[str, Any] = {}
        """What it replied to each text. An entry here is not asked again."""
        self._is_unreadable: dict[str, bool] = {}

    @property
    def unreadable_share(self) -> float:
        """Of its replies so far, the share that name no move."""
        return float(np.mean(list(self._is_unreadable.values()) or 0))

    def lacks(self, observations: Observations) -> Masks:
        texts = self.interface.text.encode(observations)
        return np.array([self._is_unreadable[text] for text in texts], bool)

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[Any]:
        texts = self._policy.interface.encode(observations)
        rows = {text: row for row, text in enumerate(texts.tolist()) if text not in self.replies}
        new = np.array([*rows.values()], int)
        batch = 1 if self._policy.takes_one_observation else _TEXTS_A_CALL
        with progress_bar(f"Asking {self.__name__}", len(new)) as show:
            for first in range(0, len(new), batch):
                some = new[first : first + batch]
                self._keep_replies(texts[some], observations[some], masks[some])
                show(first + len(some), f"of {len(new):,} observations")
        replies = [self.replies[text] for text in texts.tolist()]
        actions, unreadable = self._read(replies, observations)
        self._is_unreadable.update(zip(texts.tolist(), unreadable.tolist(), strict=True))
        return actions

    def _keep_replies(self, texts: NDArray[Any], observations: Observations, masks: Masks) -> None:
        replies, actions = self._ask(texts, observations, masks)
        again = np.flatnonzero((len(self.replies) + np.arange(len(texts))) % _ASKED_TWICE == 0)
        if len(again) and not self._policy.repeatable:
            _, repeated = self._ask(texts[again], observations[again], masks[again])
            if not np.allclose(repeated, actions[again], atol=0.01):
                self.replies.clear()
                raise PolicyError(
                    f"{self.__name__} samples: one text got two different moves. Set its "
                    "temperature to 0, or return each action's probability, or give the function "
                    "itself to simulate."
                )
        self.replies.update(zip(texts.tolist(), replies, strict=True))

    def _ask(
        self, texts: NDArray[Any], observations: Observations, masks: Masks
    ) -> tuple[list[Any], NDArray[Any]]:
        replies = np.asarray(self._policy(texts, masks), object).tolist()
        if not isinstance(replies, list) or len(replies) != len(texts):
            raise PolicyError(f"Given {len(texts)} texts, the policy must return as many replies.")
        return replies, self._read(replies, observations)[0]

    def _read(self, replies: list[Any], observations: Observations) -> tuple[NDArray[Any], Masks]:
        actions, unreadable = played_on(
            self.interface.text.actions(replies, observations, strict=False)
        )
        return np.array(actions), unreadable
