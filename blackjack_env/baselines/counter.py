"""A card counter, made of tags, a bet ramp and indices.

A tag is what a card adds to the count. The ramp says how much to bet at each count. An index is
the count from which the counter departs from basic strategy in one hand.
"""

import re
from collections.abc import Mapping
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Integers, Masks, Observations
from blackjack_env.baselines.basic import BasicStrategy, is_legal
from blackjack_env.errors import InputError
from blackjack_env.layout import (
    ACE,
    BET,
    DOUBLE,
    HI_LO_TAG,
    INSURE,
    MAX_TRUE_COUNT,
    PLAY,
    SPLIT,
    STICK,
    SURRENDER,
    TEN,
    TWIST,
    Layout,
    layout_of,
)
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import Rules
from blackjack_env.solver.shoe_values import full_shoe, ranks_in

_MOVES = {"stick": STICK, "stand": STICK, "double": DOUBLE, "split": SPLIT, "surrender": SURRENDER}
_CARDS = {"a": ACE, "t": TEN} | {str(value): value for value in range(ACE, TEN + 1)}
_PLAY = re.compile(r"(\w+) (hard |soft )?(\d\d?|a|t) vs? (\w+)")


class Indices:
    """A card counter's departures from basic strategy, each with the count at which it starts.

    For example, `{"insure": 3, "stick 16 v 10": 0}` takes insurance at a count of 3 or more, and
    sticks on 16 against a 10 at a count of 0 or more. Below its count, basic strategy is played
    without that move.
    """

    def __init__(self, layout: Layout, indices: Mapping[str, float]) -> None:
        self._layout, self._basic = layout, BasicStrategy(layout)
        self.insure_from = np.inf
        # Indexed by move, usable ace, total (or pair) and upcard. NaN means that there is no index.
        self._thresholds = np.full((SURRENDER + 1, 2, 32, TEN + 1), np.nan)
        for play, count in indices.items():
            words = " ".join(str(play).lower().split())
            if not isinstance(count, Real) or not isfinite(count):
                raise InputError(f"The index of {play!r} must be a number, not {count!r}.")
            if words in ("insure", "insurance"):
                self.insure_from = float(count)
            else:
                self._thresholds[_cell(words)] = count

    def moves(
        self, observations: Observations, masks: Masks, count: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Return the move for each observation: basic strategy, unless the card count changes it.

        If several moves qualify, the order of preference is split, surrender, double and stick.
        """
        total, soft, upcard = observations[:, :3].T
        pair = self._layout.column(observations, "pair")
        index = self._thresholds[:, soft, total, upcard]
        index[SPLIT] = self._thresholds[SPLIT, 0, pair, upcard]
        legal = np.array([is_legal(masks, np.full(len(masks), move)) for move in range(len(index))])
        reached, missed = legal & (count >= index), count < index
        basic = self._basic(observations, (legal & ~missed).T)
        choices = {
            SPLIT: reached[SPLIT] | (basic == SPLIT),
            SURRENDER: reached[SURRENDER] | (basic == SURRENDER),
            DOUBLE: reached[DOUBLE],
            STICK: reached[STICK] & (basic != DOUBLE),
            TWIST: missed[STICK] & (basic == STICK) & legal[TWIST],
        }
        return np.select(list(choices.values()), list(choices), basic)


def _cell(play: str) -> tuple[int, int, int, int]:
    if found := _PLAY.fullmatch(play):
        word, kind, hand, upcard = found.groups()
        move, soft = _MOVES.get(word), kind == "soft "
        value = int(hand) if hand.isdigit() else _CARDS[hand]
        hands = range(12 if soft else 4, 22) if move != SPLIT else range(ACE, TEN + 1)
        if move is not None and upcard in _CARDS and value in hands:
            return move, int(soft and move != SPLIT), value, _CARDS[upcard]
    raise InputError(
        f"Cannot read the play {play!r}. Write it like 'insure', 'stick 16 v 10', "
        "'double soft 19 v 6', 'split 10 v 5' (a pair of tens) or 'surrender 15 v A'."
    )


HI_LO_TAGS = HI_LO_TAG[ACE:]

# Schlesinger's Illustrious 18 and Fab 4, as printed at wizardofodds.com.
HI_LO_INDICES = {
    "insure": 3,
    "split 10 v 5": 5,
    "split 10 v 6": 4,
    "surrender 14 v 10": 3,
    "surrender 15 v 9": 2,
    "surrender 15 v 10": 0,
    "surrender 15 v A": 1,
    "double 9 v 2": 1,
    "double 9 v 7": 3,
    "double 10 v 10": 4,
    "double 10 v A": 4,
    "double 11 v A": 1,
    "stick 12 v 2": 3,
    "stick 12 v 3": 2,
    "stick 12 v 4": 0,
    "stick 12 v 5": -2,
    "stick 12 v 6": -1,
    "stick 13 v 2": -1,
    "stick 13 v 3": -2,
    "stick 15 v 10": 4,
    "stick 16 v 9": 5,
    "stick 16 v 10": 0,
}

# The bet from each true count up, with the best SCORE under the bets of `vegas-shoe`.
BEST_RAMP = {1: 4, 2: 8, 3: 12}


class Remembered(NamedTuple):
    """A card counter's memory: how many cards of each value are unseen, now and at the last bet.

    Each array has a row for each sub-env.
    """

    unseen: Integers
    at_the_bet: Integers


class CountingStrategy:
    """A policy that counts cards, and uses the count to bet and to depart from basic strategy.

    By default it uses the Hi-Lo system.

    The arguments are those of `agents.scripted.counter.CardCounter`, which checks a user's own.
    """

    repeatable = True

    def __init__(
        self,
        rules: Rules,
        ramp: Mapping[int, int],
        tags: NDArray[Any] = HI_LO_TAGS,
        indices: Mapping[str, float] = HI_LO_INDICES,
        running: bool = False,
        initial_count: int = 0,
    ) -> None:
        if rules.penetration is None:
            raise InputError(
                f"A policy that counts cards needs a lasting shoe, and {rules} shuffles every "
                "round. Use vegas-shoe, or set decks and penetration."
            )
        self.tags, self._running = tags, running
        self._initial = initial_count
        is_hi_lo = not (running or initial_count) and (tags == HI_LO_TAGS).all()
        if rules.counting == "hi-lo" and not is_hi_lo:
            self.counting = "unseen"  # the Hi-Lo count would not tell it enough
            rules = rules.replace(counting=self.counting)
        self._rules, self.layout = rules, layout_of(rules)
        self.interface = Interface(rules)
        self.ramp = dict(ramp)
        self._ramp_counts, self._ramp_bets = _read_ramp(self.ramp, rules)
        self._indices = Indices(self.layout, indices)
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
    """Convert a `{count: bet}` dict to its sorted counts, and the action that makes each bet.

    There is one more action than there are counts. The first is for any count below the lowest.
    """
    bets = rules.bets or (1,)
    return sorted(ramp), np.array([0, *(bets.index(ramp[count]) for count in sorted(ramp))])


def hi_lo_ramp(rules: Rules) -> dict[int, int]:
    """Return the bet to make from each true count up, chosen from the bets of these rules.

    It is `BEST_RAMP`, rescaled logarithmically to run from their smallest bet to their largest.
    """
    stakes = [bet for bet in rules.bets or (1,) if bet]
    offered = np.log(stakes)
    wanted = np.interp(np.log([*BEST_RAMP.values()]), np.log([1, 12]), offered[[0, -1]])
    nearest = abs(wanted[:, None] - offered).argmin(axis=1)
    return {count: stakes[place] for count, place in zip(BEST_RAMP, nearest, strict=True)}
