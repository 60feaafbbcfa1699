"""The card counter's baseline: basic strategy, changed by the Hi-Lo count, and a bet ramp."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from agents.scripted.basic import BasicStrategy, is_legal
from blackjack_env import InputError, Rules
from blackjack_env.errors import whole_number
from blackjack_env.policies import Masks, Observations
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.rules.layout import (
    ACE,
    BET,
    CARD_VALUES,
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

Integers = NDArray[np.int64]

# Schlesinger's Illustrious 18 and Fab 4, as printed at wizardofodds.com: for a hard total and an
# upcard, the true count from which the move is made.
INSURE_FROM = 3
SPLIT_TENS_FROM = {5: 5, 6: 4}
SURRENDER_FROM = {(14, TEN): 3, (15, 9): 2, (15, TEN): 0, (15, ACE): 1}
DOUBLE_FROM = {(9, 2): 1, (9, 7): 3, (10, TEN): 4, (10, ACE): 4, (11, ACE): 1}
STICK_FROM = {
    **{(12, 2): 3, (12, 3): 2, (12, 4): 0, (12, 5): -2, (12, 6): -1},
    **{(13, 2): -1, (13, 3): -2, (15, TEN): 4, (16, 9): 5, (16, TEN): 0},
}

# The bet from each true count up, with the best SCORE under the bets of `vegas-shoe`.
BEST_RAMP = {1: 4, 2: 8, 3: 12}


class HiLo:
    """Counts cards. `ramp` gives the bet from each true count up; below them it is the least."""

    def __init__(self, rules: RulesLike, ramp: Mapping[int, int] | None = None) -> None:
        rules = as_rules(rules)
        _require_count(rules)
        bets = rules.bets or (1,)
        self.ramp = dict(_scaled_ramp(bets) if ramp is None else ramp)
        self._bet_by_count = _bet_by_count(self.ramp, bets)
        self._layout = layout_of(rules)
        self._basic = BasicStrategy(self._layout)

    def __call__(self, observations: Observations, masks: Masks) -> Integers:
        count = true_count(self._layout, observations)
        question = self._layout.column(observations, "question")
        return np.select(
            [question == PLAY, question == INSURE, question == BET],
            [
                self._moves(observations, masks, count),
                count >= INSURE_FROM,
                self._bet_by_count[count + MAX_TRUE_COUNT],
            ],
        )

    def _moves(self, observations: Observations, masks: Masks, count: Integers) -> Integers:
        """The first that applies of split, surrender, the other indices and basic strategy."""
        total, soft, upcard = observations[:, :3].T
        basic = self._basic(observations, masks)
        tens = self._layout.column(observations, "pair") == TEN
        splits = (basic == SPLIT) | (tens & (count >= _SPLIT_TENS[upcard]))
        surrender, double, stick = (table[total * (1 - soft), upcard] for table in _INDICES)
        choices = {
            SPLIT: splits,
            SURRENDER: np.where(np.isnan(surrender), basic == SURRENDER, count >= surrender),
            DOUBLE: count >= double,
            STICK: count >= stick,
            TWIST: (count < surrender) | (count < double) | (count < stick),
        }
        legal = [is_legal(masks, np.full(len(masks), move)) for move in choices]
        return np.select(list(np.logical_and([*choices.values()], legal)), list(choices), basic)


def true_count(layout: Layout, observations: Observations) -> Integers:
    """The Hi-Lo true count, as observed or worked out from the unseen cards."""
    if "true_count" in layout.fields:
        return layout.column(observations, "true_count") - MAX_TRUE_COUNT
    unseen = np.stack([layout.column(observations, f"unseen_{value}") for value in CARD_VALUES])
    running = -(HI_LO_TAG[ACE:] @ unseen)  # the tags of a whole shoe add up to nothing
    count = 52 * running // np.maximum(unseen.sum(axis=0), 1)
    return count.clip(-MAX_TRUE_COUNT, MAX_TRUE_COUNT)


def _require_count(rules: Rules) -> None:
    if rules.penetration is None:
        raise InputError(
            f"hi-lo counts cards, and {rules} shuffles every round. Use vegas-shoe, or set "
            "decks and penetration."
        )
    if rules.counting == "revealed":
        raise InputError(
            "hi-lo keeps no memory, which counting=revealed needs. Set counting to hi-lo or unseen."
        )


def _scaled_ramp(bets: tuple[int, ...]) -> dict[int, int]:
    """The best ramp, stretched over these bets: each step goes as far up the spread, in ratio."""
    offered = np.log(bets)
    wanted = np.interp(np.log([*BEST_RAMP.values()]), np.log([1, 12]), offered[[0, -1]])
    nearest = abs(wanted[:, None] - offered).argmin(axis=1)
    return {count: bets[place] for count, place in zip(BEST_RAMP, nearest, strict=True)}


def _bet_by_count(ramp: Mapping[int, int], bets: tuple[int, ...]) -> Integers:
    actions = np.zeros(2 * MAX_TRUE_COUNT + 1, np.int64)
    counts = [whole_number("A ramp's count", at, -MAX_TRUE_COUNT, MAX_TRUE_COUNT) for at in ramp]
    for count in sorted(counts):
        if ramp[count] not in bets:
            raise InputError(f"The ramp bets {ramp[count]!r}, but the bets on offer are {bets}.")
        actions[count + MAX_TRUE_COUNT :] = bets.index(ramp[count])
    return actions


def _as_table(indices: Mapping[tuple[int, int], int]) -> NDArray[np.float64]:
    """By total and upcard. NaN, where there is no index, is neither reached nor fallen short of."""
    table = np.full((32, TEN + 1), np.nan)
    for cell, index in indices.items():
        table[cell] = index
    return table


_INDICES = [_as_table(indices) for indices in (SURRENDER_FROM, DOUBLE_FROM, STICK_FROM)]
_SPLIT_TENS = np.array([SPLIT_TENS_FROM.get(upcard, np.nan) for upcard in range(TEN + 1)])
