"""The card counter's baseline: basic strategy, changed by the Hi-Lo count, and a bet ramp."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from agents.scripted.counter import CardCounter
from blackjack_env.arrays import Observations
from blackjack_env.errors import whole_number
from blackjack_env.layout import ACE, HI_LO_TAG, MAX_TRUE_COUNT, Layout
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.solver.shoe.unseen import ranks_in

TAGS = HI_LO_TAG[ACE:]

# Schlesinger's Illustrious 18 and Fab 4, as printed at wizardofodds.com.
INDICES = {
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


class HiLo(CardCounter):
    """Counts cards. `ramp` gives the bet from each true count up; below them it is the least."""

    def __init__(self, rules: RulesLike, ramp: Mapping[int, int] | None = None) -> None:
        rules = as_rules(rules)
        ramp = _scaled_ramp(rules.bets or (1,)) if ramp is None else ramp
        for count in ramp:
            whole_number("A ramp's count", count, -MAX_TRUE_COUNT, MAX_TRUE_COUNT)
        super().__init__(rules, TAGS, ramp, INDICES)


def true_count(layout: Layout, observations: Observations) -> NDArray[np.int64]:
    """The Hi-Lo true count, as observed or worked out from the unseen cards."""
    if "true_count" in layout.fields:
        return layout.column(observations, "true_count") - MAX_TRUE_COUNT
    unseen = ranks_in(layout, observations)
    running = -(unseen @ TAGS)  # the tags of a whole shoe add up to nothing
    count = 52 * running // np.maximum(unseen.sum(axis=-1), 1)
    return count.clip(-MAX_TRUE_COUNT, MAX_TRUE_COUNT)


def _scaled_ramp(bets: tuple[int, ...]) -> dict[int, int]:
    """The best ramp, stretched over these bets: each step goes as far up the spread, in ratio."""
    stakes = [bet for bet in bets if bet]
    offered = np.log(stakes)
    wanted = np.interp(np.log([*BEST_RAMP.values()]), np.log([1, 12]), offered[[0, -1]])
    nearest = abs(wanted[:, None] - offered).argmin(axis=1)
    return {count: stakes[place] for count, place in zip(BEST_RAMP, nearest, strict=True)}
