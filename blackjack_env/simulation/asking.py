"""Gets the policy's answers for the tables of a simulation that wait for one."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.compiled.records import Records
from blackjack_env.layout import Layout
from blackjack_env.policies import (
    Answers,
    AnyPolicy,
    Masks,
    NoExactValue,
    Observations,
    Player,
    has_memory,
)
from blackjack_env.policies.tabulation import samples
from blackjack_env.simulation.tallying import NO_ACTION, AnswerTable

Rows = NDArray[np.int64]

_CALLS_BEFORE_A_CHECK = 8  # by then every kind of decision has come up
_MOST_CHECKED = 1024  # of the decisions of a policy that is asked every time


def asker_for(policy: AnyPolicy, layout: Layout) -> "Asker":
    if has_memory(policy):
        return EveryTable(policy, layout)
    return (EachObservation if layout.tabulable else EveryDecision)(policy, layout)


class Asker(ABC):
    """Fills `answers`, and checks early and at the end if the policy samples or keeps state."""

    def __init__(self, policy: AnyPolicy, layout: Layout, sampling: bool = False) -> None:
        self._player, self._layout, self._sampling = Player(policy), layout, sampling
        self._index = ObservationIndex(layout)
        self._unchecked: list[tuple[Observations, Masks, NDArray[np.float64]]] = []
        self._calls = 0
        self._use(Answers.none(layout.actions))

    def answer_waiting(self, tallies: Records) -> None:
        waiting = np.flatnonzero(tallies["waiting"])
        if len(waiting):
            self._answer(tallies, waiting)
            tallies["waiting"] = False
            self._calls += 1
            if self._calls == _CALLS_BEFORE_A_CHECK:
                self.finish()

    def finish(self) -> bool:
        """Check the answers so far, and return whether the policy samples."""
        if self._unchecked:
            asked = map(np.concatenate, zip(*self._unchecked, strict=True))
            self._sampling, self._unchecked = samples(self._player.policy, *asked), []
        return self._sampling

    @abstractmethod
    def _answer(self, tallies: Records, waiting: Rows) -> None: ...

    def _seen(self, tallies: Records, chosen: Rows | slice) -> tuple[Observations, Masks]:
        observations = tallies["sees"][chosen, : len(self._layout.fields)].astype(np.int64)
        return observations, tallies["may"][chosen, : self._layout.actions].astype(bool)

    def _use(self, answers: Answers) -> None:
        self._held = answers
        sums = answers.chances.cumsum(axis=1)
        likeliest = answers.chances.argmax(axis=1)
        sure = answers.chances[np.arange(len(sums)), likeliest] == sums[:, -1]
        certain = np.where(sure, likeliest, NO_ACTION).astype(np.int8)
        faults = np.column_stack([answers.illegal, answers.missing])
        faults = faults if faults.any() else faults[:0]
        self.answers = AnswerTable(self._index.slots, certain, sums / sums[:, -1:], faults)


class EachObservation(Asker):
    """Asks once about each observation. Raises `NoExactValue` if the policy turns out to sample."""

    def finish(self) -> bool:
        if super().finish():
            raise NoExactValue
        return False

    def _answer(self, tallies: Records, waiting: Rows) -> None:
        observations, masks = self._seen(tallies, waiting)
        _, firsts = np.unique(self._index.add(observations), return_index=True)
        new = self._player.ask(observations[firsts], masks[firsts])
        self._unchecked.append((observations[firsts], masks[firsts], new.chances))
        self._use(self._held.followed_by(new))


class EveryDecision(Asker):
    """Asks for every decision: the policy samples, or its observations hardly ever recur."""

    def _answer(self, tallies: Records, waiting: Rows) -> None:
        observations, masks = self._seen(tallies, waiting)
        self._use(self._player.ask(observations, masks))
        tallies["answer"][waiting] = np.arange(len(waiting))
        if self._calls < _CALLS_BEFORE_A_CHECK and not self._sampling:
            some = slice(_MOST_CHECKED // _CALLS_BEFORE_A_CHECK)
            self._unchecked.append((observations[some], masks[some], self._held.chances[some]))


class EveryTable(Asker):
    """Asks a policy with memory about all tables at once, so that each keeps its row.

    A table that has played its rounds repeats its last observation, marked as a start.
    """

    def _answer(self, tallies: Records, waiting: Rows) -> None:
        starts = tallies["starts"] | ~tallies["waiting"]
        self._use(self._player.ask(*self._seen(tallies, slice(None)), starts))
        tallies["answer"][waiting] = waiting
        tallies["starts"] = False
