"""A card counter made from your own tags, bet ramp and indices."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from blackjack_env.baselines.counter import CountingStrategy
from blackjack_env.errors import InputError, whole_number
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.solver.counting import checked_tags

_MAX_COUNT = 1000


class CardCounter(CountingStrategy):
    """Basic strategy, changed by a count.

    `tags` is what the count adds for each ace, two, ... ten seen. `ramp` gives the bet from each
    count up; below them it is the least. `indices` gives the count from which each play is made.
    The count is the true count, rounded down, or with `running` the plain sum of the tags.
    That sum starts each shoe at `initial_count`, as an unbalanced count such as KO needs.

    Under `counting="revealed"` it remembers the cards, and so has `step`.
    """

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
        rules, ramp = as_rules(rules), ramp or {}
        initial_count = whole_number("initial_count", initial_count, -_MAX_COUNT, _MAX_COUNT)
        bets = rules.bets or (1,)
        for count, bet in ramp.items():
            whole_number("A ramp's count", count, -_MAX_COUNT, _MAX_COUNT)
            if bet not in bets:
                raise InputError(f"The ramp bets {bet!r}, but the bets on offer are {bets}.")
        super().__init__(rules, ramp, checked_tags(tags), indices or {}, running, initial_count)
