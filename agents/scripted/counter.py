"""A card counter made from your own card values, bets and exceptions to basic strategy."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from blackjack_env.baselines.counter import CountingStrategy
from blackjack_env.errors import InputError, whole_number
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.solver.counting import checked_tags

_MAX_COUNT = 1000


class CardCounter(CountingStrategy):
    """A card counter of your own design: basic strategy, changed by a count.

    Under `counting="revealed"` it remembers the cards itself, and so is a policy with memory.

    Args:
        rules: A preset's name, a TOML file or a `Rules`, with a shoe that lasts several rounds.
        tags: Ten numbers: what the count adds for each ace, two, and so on up to ten.
        ramp: `{count: bet}`, the bet to make at that count and above. Below the lowest count, it
            makes the smallest bet.
        indices: The lowest count for each play, as in `{"insure": 3, "stick 16 v 10": 0}`.
        running: Use the running count, which is the sum of the tags seen. By default the true
            count is used: that sum divided by the number of unseen decks, and rounded down.
        initial_count: The running count of a new shoe. An unbalanced count, such as KO, needs it.

    Example:
        >>> from agents.scripted.counter import CardCounter
        >>> tags = [-1, 1, 1, 1, 1, 1, 1, 0, 0, -1]
        >>> ko = CardCounter("vegas-shoe", tags, {-4: 8}, running=True, initial_count=-20)
        >>> bj.simulate("vegas-shoe", ko, rounds=10_000, seed=0).mean_bet > 1
        True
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
