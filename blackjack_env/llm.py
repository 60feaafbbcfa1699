"""A dataset and a reward function for fine-tuning language models, as TRL takes them.

The reward is the solver's answer. A model trained on it has been taught, so it is no learner.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks, Observations
from blackjack_env.errors import InputError, whole_number
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.output.progress import progress_bar
from blackjack_env.policies import AdaptedPolicy, PolicyError, adapt
from blackjack_env.rules import Rules
from blackjack_env.solver import solve
from blackjack_env.text.encoding import played_on
from blackjack_env.text.replies import Reply, read_move
from blackjack_env.text.words import action_names

_TEXTS_A_CALL = 64
_ASKED_TWICE = 4  # one text in so many


def text_agent(function: Callable[..., Any], rules: MatchupLike) -> "TextAgent":
    """A policy from `function(text)`, which reads what `encoding="text"` shows and names a move.

    Its `replies` are kept, so each observation is asked about once. A few are asked twice, and it
    is refused if it samples. A reply that names no move is played as action 0, and counted.
    """
    interface = as_matchup(rules).interface
    if interface.encoding != "text":
        interface = replace(interface.native, encoding="text")
    policy = adapt(function, interface)
    if not callable(function) or policy.has_memory or not policy.interface.shows_text:
        raise InputError("text_agent takes a function from the text to the name of a move.")
    return TextAgent(policy)


class TextAgent:
    repeatable = True

    def __init__(self, policy: AdaptedPolicy) -> None:
        self._policy, self.__name__ = policy, policy.__name__
        self.interface = policy.interface.native
        self.replies: dict[str, Any] = {}
        """What it replied to each text. An entry here is not asked again."""
        self._is_unreadable: dict[str, bool] = {}

    @property
    def unreadable_share(self) -> float:
        """Of its replies so far, the share that name no move."""
        return float(np.mean(list(self._is_unreadable.values()) or 0))

    def lacks(self, observations: Observations) -> Masks:
        texts = self.interface.text.encode(observations)
        return np.array([self._is_unreadable[text] for text in texts], bool)

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[Any]:
        texts = self._policy.interface.encode(observations)
        rows = {text: row for row, text in enumerate(texts.tolist()) if text not in self.replies}
        new = np.array([*rows.values()], int)
        batch = 1 if self._policy.takes_one_observation else _TEXTS_A_CALL
        with progress_bar(f"Asking {self.__name__}", len(new)) as show:
            for first in range(0, len(new), batch):
                some = new[first : first + batch]
                self._keep_replies(texts[some], observations[some], masks[some])
                show(first + len(some), f"of {len(new):,} observations")
        replies = [self.replies[text] for text in texts.tolist()]
        actions, unreadable = self._read(replies, observations)
        self._is_unreadable.update(zip(texts.tolist(), unreadable.tolist(), strict=True))
        return actions

    def _keep_replies(self, texts: NDArray[Any], observations: Observations, masks: Masks) -> None:
        replies, actions = self._ask(texts, observations, masks)
        again = np.flatnonzero((len(self.replies) + np.arange(len(texts))) % _ASKED_TWICE == 0)
        if len(again) and not self._policy.repeatable:
            _, repeated = self._ask(texts[again], observations[again], masks[again])
            if not np.allclose(repeated, actions[again], atol=0.01):
                self.replies.clear()
                raise PolicyError(
                    f"{self.__name__} samples: one text got two different moves. Set its "
                    "temperature to 0, or return each action's probability, or give the function "
                    "itself to simulate."
                )
        self.replies.update(zip(texts.tolist(), replies, strict=True))

    def _ask(
        self, texts: NDArray[Any], observations: Observations, masks: Masks
    ) -> tuple[list[Any], NDArray[Any]]:
        replies = np.asarray(self._policy(texts, masks), object).tolist()
        if not isinstance(replies, list) or len(replies) != len(texts):
            raise PolicyError(f"Given {len(texts)} texts, the policy must return as many replies.")
        return replies, self._read(replies, observations)[0]

    def _read(self, replies: list[Any], observations: Observations) -> tuple[NDArray[Any], Masks]:
        actions, unreadable = played_on(
            self.interface.text.actions(replies, observations, strict=False)
        )
        return np.array(actions), unreadable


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
