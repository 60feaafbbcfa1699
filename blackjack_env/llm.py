"""A dataset and a reward function for fine-tuning language models, as TRL takes them.

The reward is the solver's answer. A model trained on it has been taught, so it is no learner.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.errors import InputError, whole_number
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.rules import Rules
from blackjack_env.solver import solve
from blackjack_env.text.replies import Reply, read_move
from blackjack_env.text.words import action_names

MAX_QUESTIONS = 10**6
PENALTY = 1.0
"""How much less an unreadable or illegal reply earns than the worst legal move."""

Row = dict[str, Any]


def questions(
    rules: MatchupLike | Sequence[MatchupLike], count: int, seed: int = 0, *, held_out: bool = False
) -> list[Row]:
    """`count` rows for `datasets.Dataset.from_list`, shared evenly among the rule sets.

    A decision is drawn, with replacement, by how often best play meets it times what the second
    best move loses there. One hand in five is drawn only with `held_out`, whatever the seed.
    """
    count = whole_number("count", count, 1, MAX_QUESTIONS)
    rng = np.random.default_rng(whole_number("seed", seed, 0, 2**128))
    games: Any = rules if isinstance(rules, list | tuple) else [rules]
    if not games:
        raise InputError("Give at least one rule set, as in questions(['vegas'], 1000).")
    rows: list[Row] = []
    for turn, game in enumerate(games):
        share = len(range(turn, count, len(games)))
        rows += _draw(as_matchup(game).native, share, rng, held_out)
    return [rows[at] for at in rng.permutation(count)]


def exact_reward(
    completions: Sequence[Reply],
    question: Sequence[int],
    rewards: Sequence[Sequence[float]],
    **_: Any,
) -> list[float]:
    """For each completion, the value of its move less that of the best move.

    `question` and `rewards` are columns of `questions`. Other keywords are ignored.
    """
    earned = []
    for completion, asked, by_action in zip(completions, question, rewards, strict=True):
        action = read_move(completion, action_names(asked, Rules()))
        if action is None or action >= len(by_action):
            action = -1
        earned.append(float(by_action[action]))
    return earned


def exact_rewards(action_values: NDArray[np.float64]) -> list[float]:
    """The reward of each action at one decision and, last, that of an unreadable reply."""
    advantages = np.append(action_values - action_values.max(), -np.inf)
    legal = np.isfinite(advantages)
    return np.where(legal, advantages, advantages[legal].min() - PENALTY).tolist()


def _draw(matchup: Matchup, count: int, rng: np.random.Generator, held_out: bool) -> list[Row]:
    best = solve(matchup)
    values = best.action_values(best.observations)
    second, first = np.sort(values, axis=1)[:, -2:].T
    stakes = np.where(best.masks.sum(axis=1) > 1, first - second, 0)
    weights = best.assess(best.policy).visits * stakes
    weights *= _is_held_out(best.observations) == held_out
    drawn = rng.choice(len(weights), count, p=weights / weights.sum()).tolist()
    text, name = matchup.text, str(matchup)
    prompts = {at: text.prompt(best.observations[at], best.masks[at]) for at in set(drawn)}
    asked = matchup.layout.column(best.observations, "question")
    return [
        {
            "prompt": [{"role": "user", "content": prompts[at]}],
            "rules": name,
            "observation": best.observations[at].tolist(),
            "question": int(asked[at]),
            "rewards": exact_rewards(values[at]),
        }
        for at in drawn
    ]


def _is_held_out(observations: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Diagonals of the strategy chart, so that no hand is on both sides under any two rule sets."""
    total, soft, upcard = observations[:, :3].T
    return (total + 2 * soft + 3 * upcard) % 5 == 0
