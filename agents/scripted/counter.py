"""A card counter made of tags, a bet ramp and indices."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agents.scripted.indices import Indices
from blackjack_env import InputError, Rules
from blackjack_env.arrays import Integers, Masks, Observations
from blackjack_env.errors import whole_number
from blackjack_env.interface import Interface
from blackjack_env.layout import (
    ACE,
    BET,
    HI_LO_TAG,
    INSURE,
    MAX_TRUE_COUNT,
    PLAY,
    layout_of,
)
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.solver.shoe.edge import checked_tags
from blackjack_env.solver.shoe.unseen import full_shoe, ranks_in

_MAX_COUNT = 1000


class Remembered(NamedTuple):
    """For each table, the counts of the unseen cards."""

    unseen: Integers
    at_the_bet: Integers


class CardCounter:
    """Basic strategy, changed by a count.

    `tags` is what the count adds for each ace, two, ... ten seen. `ramp` gives the bet from each
    count up; below them it is the least. `indices` gives the count from which each play is made.
    The count is the true count, rounded down, or with `running` the plain sum of the tags.
    That sum starts each shoe at `initial_count`, as an unbalanced count such as KO needs.

    Under `counting="revealed"` it remembers the cards, and so has `step`.
    """

    repeatable = True

    def __init__(
        self,
        rules: RulesLike,
        tags: ArrayLike,
        ramp: Mapping[int, int] | None = None,
        indices: Mapping[str, float] | None = None,
        *,
        running: bool = False,
        initial_count: int = 0,
    ) -> None:
        rules = as_rules(rules)
        if rules.penetration is None:
            raise InputError(
                f"A policy that counts cards needs a lasting shoe, and {rules} shuffles every "
                "round. Use vegas-shoe, or set decks and penetration."
            )
        self.tags, self._running = checked_tags(tags), running
        self._initial = whole_number("initial_count", initial_count, -_MAX_COUNT, _MAX_COUNT)
        is_hi_lo = not (running or initial_count) and (self.tags == HI_LO_TAG[ACE:]).all()
        if rules.counting == "hi-lo" and not is_hi_lo:
            self.counting = "unseen"  # the Hi-Lo count would not tell it enough
            rules = rules.replace(counting=self.counting)
        self._rules, self.layout = rules, layout_of(rules)
        self.interface = Interface(rules)
        self.ramp = dict(ramp or {})
        self._ramp_counts, self._ramp_bets = _read_ramp(self.ramp, rules)
        self._indices = Indices(self.layout, indices or {})
        if rules.counting == "revealed":
            self.step = self._remember

    def __call__(self, observations: Observations, masks: Masks) -> Integers:
        if self._rules.counting == "revealed":
            raise InputError("Under counting=revealed a counter needs its memory. Call its step.")
        if self._rules.counting == "hi-lo":
            count = self.layout.column(observations, "true_count") - MAX_TRUE_COUNT
        else:
            count = self._count(ranks_in(self.layout, observations))
        return self._actions(observations, masks, count)

    def _remember(
        self, observations: Observations, masks: Masks, memory: Any, starts: NDArray[np.bool_]
    ) -> tuple[Integers, Remembered]:
        full = full_shoe(self._rules)
        unseen, at_the_bet = (np.where(starts[:, None], full, m) for m in memory or (full, full))
        unseen -= ranks_in(self.layout, observations, "revealed")
        betting = self.layout.column(observations, "question") == BET
        # A shoe that runs out goes on from the discards. The hole card is unseen, but not in it.
        ran_out = ~betting & (unseen.sum(axis=1) < (self._rules.dealer_shows == "first"))
        unseen[ran_out] += full - at_the_bet[ran_out]
        at_the_bet[betting] = unseen[betting]
        actions = self._actions(observations, masks, self._count(unseen))
        return actions, Remembered(unseen, at_the_bet)

    def _count(self, unseen: Integers) -> Integers:
        count = self._initial + (full_shoe(self._rules) - unseen) @ self.tags
        if not self._running:
            count = 52 * count / np.maximum(unseen.sum(axis=1), 1)
        return np.floor(count.round(9)).astype(int)  # a sum of tenths is not exact

    def _actions(self, observations: Observations, masks: Masks, count: Integers) -> Integers:
        question = self.layout.column(observations, "question")
        return np.select(
            [question == PLAY, question == INSURE, question == BET],
            [
                self._indices.moves(observations, masks, count),
                count >= self._indices.insure_from,
                self._ramp_bets[np.searchsorted(self._ramp_counts, count, side="right")],
            ],
        )


def _read_ramp(ramp: Mapping[int, int], rules: Rules) -> tuple[list[int], Integers]:
    """Its counts, rising; and the action for below them all, then for each."""
    bets = rules.bets or (1,)
    counts = [whole_number("A ramp's count", at, -_MAX_COUNT, _MAX_COUNT) for at in ramp]
    for count in counts:
        if ramp[count] not in bets:
            raise InputError(f"The ramp bets {ramp[count]!r}, but the bets on offer are {bets}.")
    return sorted(counts), np.array([0, *(bets.index(ramp[count]) for count in sorted(counts))])
