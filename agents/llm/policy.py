"""Makes a policy of a language model that is named as `hf:NAME` or `openai:NAME`."""

import numpy as np

from agents.llm.hf_model import LocalModel
from agents.llm.model import LanguageModel, Query
from agents.llm.openai_model import ServedModel
from blackjack_env import InputError
from blackjack_env.arrays import Floats, Masks, Observations
from blackjack_env.engine.table.masks import masks_of
from blackjack_env.layout import STICK
from blackjack_env.llm import MAX_QUESTIONS, ReplyingPolicy
from blackjack_env.policies.interface import Interface

_KINDS = {"hf": LocalModel, "openai": ServedModel}


def names_model(name: str) -> bool:
    """Return whether a policy's name is that of a language model."""
    kind, colon, _ = name.partition(":")
    return bool(colon) and kind.strip().lower() in _KINDS


def open_model(name: str) -> LanguageModel:
    """Return the language model with this name, with its saved replies loaded. Ask it nothing."""
    kind, _, model = (part.strip() for part in name.partition(":"))
    if not (model and names_model(name)):
        raise InputError("Name a model as hf:NAME or openai:NAME.")
    return _KINDS[kind.lower()](name, model)


class ModelPolicy(ReplyingPolicy):
    """A language model as a policy. It is asked only where it has a choice of moves."""

    def __init__(self, model: LanguageModel, interface: Interface) -> None:
        decisions = interface.every_observation()
        if decisions is None:
            raise InputError(
                f"With counting={interface.rules.counting}, nearly every decision would be a new "
                "question. Use Hi-Lo counting with a language model."
            )
        if len(decisions[0]) > MAX_QUESTIONS:
            raise InputError(
                f"This game has {len(decisions[0]):,} observations, and a language model may be "
                f"asked about at most {MAX_QUESTIONS:,}. Choose a smaller game."
            )
        super().__init__(model.name, interface)
        self.model, self._text = model, interface.text
        model.announce(self._questions(*decisions))

    @property
    def why_not_exact(self) -> str | None:
        return self.model.why_not_exact

    def __call__(self, observations: Observations, masks: Masks) -> Floats:
        probabilities = self._move_probabilities(observations, masks)
        self._warn_of_caveat()
        return as_played(probabilities)

    def lacks(self, observations: Observations) -> Masks:
        """Return True for each observation at which the model's reply named no move."""
        masks = masks_of(self._text.rules, observations, self._text.seat)
        return self._move_probabilities(observations, masks).sum(axis=1) == 0

    def _move_probabilities(self, observations: Observations, masks: Masks) -> Floats:
        table, questions = masks.astype(float), self._questions(observations, masks)
        if rows := self.model.probabilities(questions):
            table[masks.sum(axis=1) > 1] = rows
        for question, row in zip(questions, rows, strict=True):
            self._move_shares[question.prompt] = row.sum()
        return table

    def _questions(self, observations: Observations, masks: Masks) -> list[Query]:
        has_choice = masks.sum(axis=1) > 1
        return Query.each(self._text, observations[has_choice], masks[has_choice])


def as_played(probabilities: Floats) -> Floats:
    """Turn the probabilities that a model gives each move into a policy's, which add up to 1.

    A row of zeros means that the reply named no move. It is played as action 0.
    """
    totals = probabilities.sum(axis=1, keepdims=True)
    default = np.arange(probabilities.shape[1]) == STICK
    return np.where(totals, probabilities / np.where(totals, totals, 1), default)
