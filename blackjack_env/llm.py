"""Language models: a policy from a function of text, and a dataset and reward for fine-tuning.

The reward comes from the exact solver. A model trained on it has been told the answers, and has not
learned from play, so do not rank it against agents that have.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats, Masks, Observations
from blackjack_env.errors import InputError, whole_number
from blackjack_env.layout import BET
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.output.progress import progress_bar
from blackjack_env.policies import AdaptedPolicy, PolicyError, PolicyWarning, adapt
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import Rules
from blackjack_env.solver import solve
from blackjack_env.text.encoding import played_on
from blackjack_env.text.replies import Reply, read_move
from blackjack_env.text.words import action_names

Row = dict[str, Any]

MAX_QUESTIONS = 10**6
PENALTY = 1.0
"""How much less an unreadable or illegal reply earns than the worst legal move."""
SMALL_MOVE_SHARE = 0.5
"""If the probability that a model's reply names a move is below this, its score gets a warning."""

_TEXTS_IN_A_BATCH = 64
_ASK_AGAIN_EVERY = 4
# Even at temperature 0 a model may change a reply now and then. A model that exceeds both of these
# limits is taken to be sampling.
_MOST_CHANGES, _MOST_CHANGED_SHARE = 2, 0.05


def text_agent(function: Callable[..., Any], rules: MatchupLike) -> "TextAgent":
    """Make a policy from a function that reads the game as text and replies with a move.

    The replies are kept in the policy's dict `replies` and reused, even after an error. A reply
    that names no move is played as action 0, and counted in `unreadable_share`.

    To test that the function is deterministic, one text in four is sent twice. If a few moves
    change, there is a warning that the score is not exact. If many do, `PolicyError` is raised.

    Args:
        function: Takes the text that `encoding="text"` shows, and returns text or chat messages.
            It may instead take a batch of texts and their masks, and return a list of replies.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.

    Returns:
        A policy for those rules.

    Example:
        >>> def model(text):  # call your own model here
        ...     return "Answer: hit" if "You have hard 11," in text else "I stand."
        >>> agent = bj.text_agent(model, "sutton-barto")
        >>> round(bj.solve("sutton-barto").assess(agent).regret, 2)
        0.11
        >>> agent.unreadable_share
        0.0
    """
    interface = as_matchup(rules).interface
    if interface.encoding != "text":
        interface = replace(interface.native, encoding="text")
    policy = adapt(function, interface)
    if not callable(function) or policy.has_memory or not policy.interface.shows_text:
        raise InputError("text_agent takes a function from the text to the name of a move.")
    return TextAgent(policy)


def caveat_on_replies(why_not_exact: str | None, move_share: float) -> str | None:
    """Return the warning to print beside a language model's score, if there is one."""
    caveats = [f"not exact, as {why_not_exact}"] if why_not_exact else []
    if not move_share:
        caveats.append("it never names a move")
    elif move_share < SMALL_MOVE_SHARE:
        caveats.append(f"it names a move only {100 * move_share:.2g}% of the time")
    return "; ".join(caveats) or None


class ReplyingPolicy:
    """The base class of policies that play a language model's saved replies.

    It tracks how often a reply names a move, and warns if the policy's score may mislead.
    """

    repeatable = True  # a kept reply is played every time, even if the model would give another

    def __init__(self, name: str, interface: Interface) -> None:
        self.__name__, self.interface = name, interface.native
        self._move_shares: dict[str, float] = {}
        """For each text so far, the probability that the reply names a move."""
        self._has_warned = False

    @property
    def move_share(self) -> float:
        """The mean probability that a reply names a move, over the questions so far."""
        return float(np.mean(list(self._move_shares.values()) or 1))

    @property
    def unreadable_share(self) -> float:
        """The share of the replies so far that name no move."""
        return float(np.mean([share == 0 for share in self._move_shares.values()] or 0))

    @property
    def why_not_exact(self) -> str | None:
        """Why another run might get other replies, or None if the replies are repeatable."""
        return None

    @property
    def reply_caveat(self) -> str | None:
        """The warning to print beside this policy's score, if there is one."""
        return caveat_on_replies(self.why_not_exact, self.move_share)

    def _warn_of_caveat(self) -> None:
        if not self._has_warned and (caveat := self.reply_caveat):
            self._has_warned = True
            message = f"{self.__name__} is scored on the replies that it gave: {caveat}."
            warnings.warn(message, PolicyWarning, stacklevel=2)


class TextAgent(ReplyingPolicy):
    """A policy that sends each observation to a function as text, and plays the move in its reply.

    `text_agent` makes one.
    """

    def __init__(self, policy: AdaptedPolicy) -> None:
        super().__init__(policy.__name__, policy.interface)
        self._policy = policy
        self.replies: dict[str, Any] = {}
        """The reply to each text. A text that is here is not asked again."""
        self._asked_twice = self._changed = 0

    @property
    def why_not_exact(self) -> str | None:
        return "its replies vary" if self._changed else None

    def lacks(self, observations: Observations) -> Masks:
        """Return True for each observation whose reply named no move."""
        texts = self.interface.text.encode(observations)
        return np.array([not self._move_shares[text] for text in texts], bool)

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[Any]:
        self._refuse_if_it_samples()
        texts = self._policy.interface.encode(observations)
        rows = {text: row for row, text in enumerate(texts.tolist()) if text not in self.replies}
        new = np.array([*rows.values()], int)
        size = 1 if self._policy.takes_one_observation else _TEXTS_IN_A_BATCH
        with progress_bar(f"Asking {self.__name__}", len(new)) as show:
            for first in range(0, len(new), size):
                batch = new[first : first + size]
                self._ask_and_keep(texts[batch], observations[batch], masks[batch])
                show(first + len(batch), f"of {len(new):,} observations")
        replies = [self.replies[text] for text in texts.tolist()]
        actions, unreadable = self._read(replies, observations)
        self._move_shares.update(zip(texts.tolist(), 1.0 - unreadable, strict=True))
        self._warn_of_caveat()
        return actions

    def _ask_and_keep(self, texts: NDArray[Any], observations: Observations, masks: Masks) -> None:
        again = np.flatnonzero((len(self.replies) + np.arange(len(texts))) % _ASK_AGAIN_EVERY == 0)
        replies = self._ask(texts, masks)
        actions, _ = self._read(replies, observations)
        self.replies.update(zip(texts.tolist(), replies, strict=True))
        if len(again) and not self._policy.repeatable:
            repeated, _ = self._read(self._ask(texts[again], masks[again]), observations[again])
            agree = np.isclose(repeated, actions[again], atol=0.01).reshape(len(again), -1)
            self._asked_twice += len(again)
            self._changed += int((~agree.all(axis=1)).sum())
            self._refuse_if_it_samples()

    def _refuse_if_it_samples(self) -> None:
        if self._changed > max(_MOST_CHANGES, _MOST_CHANGED_SHARE * self._asked_twice):
            raise PolicyError(
                f"{self.__name__} samples: {self._changed} of {self._asked_twice} texts got "
                "another move when asked again. Set its temperature to 0, or return each action's "
                "probability, or give the function itself to simulate. The replies so far are in "
                "the agent's dict `replies`."
            )

    def _ask(self, texts: NDArray[Any], masks: Masks) -> list[Any]:
        replies = np.asarray(self._policy(texts, masks), object).tolist()
        if not isinstance(replies, list) or len(replies) != len(texts):
            raise PolicyError(f"Given {len(texts)} texts, the policy must return as many replies.")
        return replies

    def _read(self, replies: list[Any], observations: Observations) -> tuple[NDArray[Any], Masks]:
        """Return the actions, and which of the replies were unreadable."""
        actions, unreadable = played_on(
            self.interface.text.actions(replies, observations, strict=False)
        )
        return np.array(actions), unreadable


def questions(
    rules: MatchupLike | Sequence[MatchupLike], count: int, seed: int = 0, *, held_out: bool = False
) -> list[Row]:
    """Return a dataset of decisions, for fine-tuning a language model on `exact_reward`.

    Decisions are drawn with replacement, favouring those that matter most. A decision's weight is
    how often best play meets it, times the gap in value between its best and second-best moves.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id. The rule sets of a
            list share the rows evenly.
        count: The number of rows, at most a million.
        seed: The same seed draws the same rows.
        held_out: Draw a test set. One hand in five is set aside for testing, and is drawn only
            when this is True, whatever the seed and the rules.

    Returns:
        Rows for `datasets.Dataset.from_list`. Each has a `prompt` of chat messages, the `rules`
        and the `observation`, and the columns `question`, `bets` and `rewards` for `exact_reward`.

    Example:
        >>> from blackjack_env.llm import questions
        >>> rows = questions("twist", 100, seed=0)
        >>> rows[0]["prompt"][0]["content"].splitlines()[-1]
        'Answer with one of: stick, twist.'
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
    bets: Sequence[Sequence[int]] | None = None,
    **_: Any,
) -> list[float]:
    """Return the reward of each reply: the exact value of its move, minus that of the best move.

    An unreadable or illegal reply earns 1 less than the worst legal move. TRL passes these
    arguments itself, so give it this function as `reward_funcs`.

    Args:
        completions: The model's replies, each as text or as chat messages.
        question: The `question` column of the rows from `questions`, with an entry for each reply.
        rewards: The `rewards` column of the same rows.
        bets: The `bets` column of the same rows. It is needed only if the model is asked to bet.
        **_: Other columns and keywords are ignored.

    Returns:
        One reward for each reply. The best move earns 0.

    Example:
        >>> from blackjack_env.llm import exact_reward, questions
        >>> [row] = questions("twist", 1, seed=0)
        >>> columns = {name: [value] * 3 for name, value in row.items()}
        >>> [round(it, 2) for it in exact_reward(["Answer: hit", "stand", "Hmm"], **columns)]
        [-0.2, 0.0, -1.2]
    """
    earned = []
    columns = completions, question, rewards, [()] * len(completions) if bets is None else bets
    for completion, asked, by_action, offered in zip(*columns, strict=True):
        bet_names = {f"{verb}{bet}": at for at, bet in enumerate(offered) for verb in ("", "bet ")}
        action = read_move(completion, bet_names if asked == BET else action_names(asked, Rules()))
        if action is None or action >= len(by_action):
            action = -1
        earned.append(float(by_action[action]))
    return earned


def rewards_by_action(action_values: Floats) -> list[float]:
    """Turn one decision's exact Q-values into a reward for each action: Q minus the best Q.

    An illegal action gets `PENALTY` less than the worst legal one. So does an unreadable reply,
    whose reward is added at the end of the list.
    """
    advantages = np.append(action_values - action_values.max(), -np.inf)
    legal = np.isfinite(advantages)
    return np.where(legal, advantages, advantages[legal].min() - PENALTY).tolist()


def _draw(matchup: Matchup, count: int, rng: np.random.Generator, held_out: bool) -> list[Row]:
    best = solve(matchup)
    values = best.action_values(best.observations)
    second, first = np.sort(values, axis=1)[:, -2:].T
    stakes = np.where(best.masks.sum(axis=1) > 1, first - second, 0)
    weights = best.assess(best.policy).visits * stakes
    weights *= _is_held_out(matchup, best.observations) == held_out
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
            "bets": list(matchup.rules.bet_sizes),
            "rewards": rewards_by_action(values[at]),
        }
        for at in drawn
    ]


def _is_held_out(matchup: Matchup, observations: Observations) -> Masks:
    """Return True for each observation that is set aside for testing: about one in five.

    The choice depends on the hand and the upcard but not on the rules, so no test hand is trained
    on under another rule set. A bet is made before there is a hand, so the number of chips decides.
    """
    total, soft, upcard = observations[:, :3].T
    diagonal = total + 2 * soft + 3 * upcard
    is_bet = matchup.layout.column(observations, "question") == BET
    return np.where(is_bet, matchup.layout.column(observations, "chips"), diagonal) % 5 == 0
