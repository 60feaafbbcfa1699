"""The card counter's baseline: basic strategy, changed by the Hi-Lo count, and rising bets."""

from collections.abc import Mapping

from agents.scripted.counter import CardCounter
from blackjack_env.baselines.counter import HI_LO_INDICES, HI_LO_TAGS, hi_lo_ramp
from blackjack_env.errors import whole_number
from blackjack_env.layout import MAX_TRUE_COUNT
from blackjack_env.rules import RulesLike, as_rules


class HiLo(CardCounter):
    """A Hi-Lo card counter: basic strategy, changed by the count, with bets that rise with it.

    Cards 2 to 6 add one to the count, and tens and aces subtract one. The true count is that sum
    divided by the number of unseen decks.

    Args:
        rules: A preset's name, a TOML file or a `Rules`, with a shoe that lasts several rounds.
        ramp: `{true count: bet}`, the bet to make at that count and above. Below the lowest count,
            it makes the smallest bet. The default is a good ramp for the bets on offer.

    Example:
        >>> from agents.hi_lo import HiLo
        >>> counter = HiLo("vegas-shoe", ramp={2: 4, 4: 12})
        >>> bj.simulate("vegas-shoe", counter, rounds=10_000, seed=0).mean_bet > 1
        True
    """

    def __init__(self, rules: RulesLike, ramp: Mapping[int, int] | None = None) -> None:
        rules = as_rules(rules)
        ramp = hi_lo_ramp(rules) if ramp is None else ramp
        for count in ramp:
            whole_number("A ramp's count", count, -MAX_TRUE_COUNT, MAX_TRUE_COUNT)
        super().__init__(rules, HI_LO_TAGS, ramp, HI_LO_INDICES)
