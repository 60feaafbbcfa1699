"""A language model in a seat."""

import numpy as np

from agents.llm.local import LocalModel
from agents.llm.model import LanguageModel, Query
from agents.llm.served import ServedModel
from blackjack_env import InputError
from blackjack_env.arrays import Floats, Masks, Observations
from blackjack_env.engine.table.masks import masks_of
from blackjack_env.layout import STICK
from blackjack_env.policies.interface import Interface

_KINDS = {"hf": LocalModel, "openai": ServedModel}


def names_model(name: str) -> bool:
    kind, colon, _ = name.partition(":")
    return bool(colon) and kind.strip().lower() in _KINDS


def open_model(name: str) -> LanguageModel:
    kind, _, model = (part.strip() for part in name.partition(":"))
    if not (model and names_model(name)):
        raise InputError("Name a model as hf:NAME or openai:NAME.")
    return _KINDS[kind.lower()](name, model)


class ModelPolicy:
    """Asks only where there is a choice. An unreadable reply is played as action 0."""

    repeatable = True

    def __init__(self, model: LanguageModel, interface: Interface) -> None:
        decisions = interface.every_observation()
        if decisions is None:
            raise InputError(
                f"With counting={interface.rules.counting}, nearly every decision would be a new "
                "question. Give a language model --counting hi-lo."
            )
        self.interface, self.__name__ = interface.native, model.name
        self.model, self._text = model, interface.text
        self._on_a_move: dict[str, float] = {}
        model.announce(self._questions(*decisions))

    @property
    def unreadable_share(self) -> float:
        """Of its replies so far, the share that name no move."""
        return float(np.mean([share == 0 for share in self._on_a_move.values()] or 0))

    @property
    def move_share(self) -> float:
        """The mean probability that it puts on naming a move, over its replies so far."""
        return float(np.mean(list(self._on_a_move.values()) or 1))

    def __call__(self, observations: Observations, masks: Masks) -> Floats:
        return as_played(self._named(observations, masks))

    def lacks(self, observations: Observations) -> Masks:
        masks = masks_of(self._text.rules, observations, self._text.seat)
        return self._named(observations, masks).sum(axis=1) == 0

    def _named(self, observations: Observations, masks: Masks) -> Floats:
        named, questions = masks.astype(float), self._questions(observations, masks)
        if probabilities := self.model.probabilities(questions):
            named[masks.sum(axis=1) > 1] = probabilities
        for question, row in zip(questions, probabilities, strict=True):
            self._on_a_move[question.prompt] = row.sum()
        return named

    def _questions(self, observations: Observations, masks: Masks) -> list[Query]:
        has_choice = masks.sum(axis=1) > 1
        return Query.each(self._text, observations[has_choice], masks[has_choice])


def as_played(named: Floats) -> Floats:
    """A model's probabilities, given that it names a move; action 0 where it never does."""
    totals = named.sum(axis=1, keepdims=True)
    return np.where(totals, named / np.where(totals, totals, 1), np.arange(named.shape[1]) == STICK)
