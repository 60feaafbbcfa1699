"""How often one sampled round ranks the best move and the second best the wrong way round.

The decisions are the first of each round. Each of the two moves gets a round of its own from
there, with best play after it, as a group of GRPO's would if it were paid its winnings.

    python -m benchmarks.reward_noise
"""

import numpy as np

from blackjack_env.solver import solve
from blackjack_env.vector import BlackjackVectorEnv

DECISIONS = 200_000


def winnings(envs, best, first_moves):
    """Of the rounds that `envs` has just dealt."""
    won, playing, moves = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool), first_moves
    while playing.any():
        observations, rewards, over, _, info = envs.step(moves)
        won += rewards * playing
        playing &= ~over
        moves = np.zeros(envs.num_envs, int)
        moves[playing] = best.policy(observations[playing], info["action_mask"][playing] > 0)
    return won


def main():
    rng = np.random.default_rng(0)
    for rules in ("twist", "vegas"):
        best, signs = solve(rules), []
        dealer = BlackjackVectorEnv(DECISIONS, rules)
        dealt, info = dealer.reset(seed=0)
        hands, counts = np.unique(dealt[info["action_mask"].sum(1) > 1], axis=0, return_counts=True)
        for hand, count in zip(hands, counts.tolist(), strict=True):
            envs = BlackjackVectorEnv(2 * count, rules)
            envs.reset(seed=int(rng.integers(2**32)), options={"observation": hand})
            two_moves = np.argsort(-best.action_values(hand))[:2]
            better, worse = winnings(envs, best, two_moves.repeat(count)).reshape(2, count)
            signs += np.sign(better - worse).tolist()
        wrong, tied, right = (signs.count(sign) / len(signs) for sign in (-1, 0, 1))
        print(f"{rules}: wrong {wrong:.1%}, tied {tied:.1%}, right {right:.1%} of {len(signs):,}")


if __name__ == "__main__":
    main()
