"""The card counter's baseline: basic strategy, changed by the Hi-Lo count, and a bet ramp."""

from collections.abc import Mapping

from agents.scripted.counter import CardCounter
from blackjack_env.baselines.counter import HI_LO_INDICES, HI_LO_TAGS, hi_lo_ramp
from blackjack_env.errors import whole_number
from blackjack_env.layout import MAX_TRUE_COUNT
from blackjack_env.rules import RulesLike, as_rules


class HiLo(CardCounter):
    """Counts cards. `ramp` gives the bet from each true count up; below them it is the least."""

    def __init__(self, rules: RulesLike, ramp: Mapping[int, int] | None = None) -> None:
        rules = as_rules(rules)
        ramp = hi_lo_ramp(rules) if ramp is None else ramp
        for count in ramp:
            whole_number("A ramp's count", count, -MAX_TRUE_COUNT, MAX_TRUE_COUNT)
        super().__init__(rules, HI_LO_TAGS, ramp, HI_LO_INDICES)
