"""Finds the best bet for each Hi-Lo count, from a few minutes of play at a constant bet.

The bets by count are called a ramp. The best ramp has the highest SCORE, which is
10⁶ × mean² / variance of a round's winnings.
"""

from itertools import combinations_with_replacement

import gymnasium
import numpy as np

from agents.hi_lo import HiLo
from blackjack_env.layout import BET, MAX_TRUE_COUNT

NUM_ENVS = 1000
COUNTS = np.arange(-MAX_TRUE_COUNT, MAX_TRUE_COUNT + 1)


def main(steps: int = 300_000_000) -> tuple[int, ...]:
    """Return the true count from which each bet above the smallest is made."""
    envs = gymnasium.make_vec("blackjack_env/VegasShoe-v0", NUM_ENVS, autoreset_mode="SameStep")
    flat, bets = HiLo(envs.rules, ramp={}), np.array(envs.rules.bets)
    observations, info = envs.reset(seed=0)
    count_at_bet, sums = np.zeros(NUM_ENVS, int), np.zeros((3, len(COUNTS)))
    for _ in range(steps // NUM_ENVS):
        *_, count, question = observations.T
        count_at_bet = np.where(question == BET, count, count_at_bet)
        observations, won, _, _, info = envs.step(flat(observations, info["action_mask"]))
        sums += [np.bincount(count_at_bet, x, len(COUNTS)) for x in (question == BET, won, won**2)]
    mean, square = sums[1:] / sums[0].sum()

    def score(ramp: tuple[int, ...]) -> float:
        bet = bets[np.searchsorted(ramp, COUNTS, side="right")]
        win = bet @ mean
        return 1e6 * win * abs(win) / (bet**2 @ square - win**2)

    return max(combinations_with_replacement(range(-1, 12), len(bets) - 1), key=score)


if __name__ == "__main__":
    print("Bet 2, 4, 8 and 12 from the true counts", main())
