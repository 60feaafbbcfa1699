"""Estimates how well a person plays a game to a goal, though some attempts were abandoned.

In such a game, an attempt goes on until the chips reach the goal or run out. Leaving out the
abandoned attempts would flatter someone who quits when things go badly. So every round counts, as
one step of a Markov chain whose state is the number of chips. An abandoned attempt is then
completed by the rounds that the person has played from the same chips at other times.
"""

from typing import NamedTuple

import numpy as np

from blackjack_env import Rules
from blackjack_env.arrays import Floats, Integers


class AttemptEstimates(NamedTuple):
    """Estimates from a person's attempts to reach a goal, as arrays with an entry per attempt.

    An array's mean is the estimate for an average attempt. If no attempt was abandoned, the entries
    are simply each attempt's own totals.
    """

    regret: Floats
    success: Floats
    unplayed: Floats
    """The share of attempts for which best play was assumed, as no recorded rounds finish them."""


def estimate_attempts(
    rules: Rules, attempt: Integers, winnings: Integers, costs: Floats, best_success: Floats
) -> AttemptEstimates:
    """Estimate a person's regret and success rate in attempts to reach a goal number of chips.

    `attempt`, `winnings` and `costs` have an entry for each round, in order: the attempt's number
    (from 0), the chips won, and the value lost by mistakes. `best_success` is best play's
    probability of success from each number of chips.
    """
    assert rules.chips and rules.goal
    count, states = attempt.max() + 1, np.arange(rules.goal + 1)
    after, is_last = np.zeros_like(winnings), np.zeros(len(attempt), bool)
    for number in range(count):
        rounds = np.flatnonzero(attempt == number)
        after[rounds], is_last[rounds[-1]] = rules.chips + winnings[rounds].cumsum(), True
    before, after = after - winnings, after.clip(max=rules.goal)

    is_over = (states < rules.bet_sizes[0]) | (states == rules.goal)
    leads_to_an_end = is_over.copy()
    while not leads_to_an_end[earlier := before[leads_to_an_end[after]]].all():
        leads_to_an_end[earlier] = True
    is_unplayed = is_last & ~leads_to_an_end[after]
    goes_on = ~(is_over[after] | is_unplayed)
    gains = np.column_stack([costs, ~goes_on * best_success[after], is_unplayed])

    weight = 1 / np.bincount(before)[before]  # of a round, among those from the same chips
    transitions, mean_gains = np.zeros((len(states), len(states))), np.zeros((len(states), 3))
    np.add.at(transitions, (before, after), weight * goes_on)
    np.add.at(mean_gains, before, weight[:, None] * gains)
    visits = np.linalg.inv(np.eye(len(states)) - transitions)
    values = visits @ mean_gains

    # Each attempt is credited with the TD errors of its rounds, so that the spread between
    # attempts gives the standard error. The errors add up to 0, so the mean is the start's value.
    errors = gains + goes_on[:, None] * values[after] - values[before]
    estimates = np.tile(values[rules.chips], (count, 1))
    np.add.at(estimates, attempt, (count * weight * visits[rules.chips, before])[:, None] * errors)
    return AttemptEstimates(*estimates.round(12).T + 0.0)
