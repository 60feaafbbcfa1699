"""`collect_episodes`: a policy's episodes as arrays, for Monte Carlo and off-policy methods."""

from dataclasses import dataclass
from math import ceil, prod
from typing import Any

import numpy as np
from gymnasium.spaces import Text
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Floats, Masks
from blackjack_env.errors import whole_number
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup, time_limit_note
from blackjack_env.policies import NoExactValue, Player
from blackjack_env.policies.answers import Answers, draw_actions, warn_of_replaced_moves
from blackjack_env.policies.playing import KeptAnswers

MAX_BYTES = 4 * 10**9  # the largest result that may be asked for
_TABLES = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Whole episodes, one after another, with a row for each step. `collect_episodes` returns it.

    Attributes:
        observations: The observation before each step, as the env shows it.
        masks: Which actions were legal.
        actions: The action taken.
        probabilities: The policy's probability of taking that action, for importance sampling.
        rewards: The step's reward.
        terminated: True on the last step of each episode.
        read_as: How the outputs of a network or Q-table were read, or None if the policy chose its
            own actions.
        time_limit: The env's limit on the steps of an episode to a goal, or None. It was not
            applied.
    """

    observations: NDArray[Any]
    masks: Masks
    actions: NDArray[np.int64]
    probabilities: Floats
    rewards: Floats
    terminated: Booleans
    read_as: str | None
    time_limit: int | None

    @property
    def starts(self) -> NDArray[np.int64]:
        """The first row of each episode, in the form that `np.add.reduceat` takes."""
        return np.flatnonzero(np.roll(self.terminated, 1))

    @property
    def returns(self) -> Floats:
        """The sum of the rewards of each episode."""
        return np.add.reduceat(self.rewards, self.starts)

    def __repr__(self) -> str:
        read_as = f", read_as={self.read_as!r}" if self.read_as else ""
        return (
            f"Episodes({len(self.starts):,} episodes, {len(self.actions):,} steps, mean return "
            f"{self.returns.mean():+.4f}{read_as}){time_limit_note(self.time_limit)}"
        )


def collect_episodes(
    rules: MatchupLike,
    policy: Any,
    episodes: int,
    seed: int | None = None,
    *,
    options: dict[str, Any] | None = None,
    stochastic: bool = False,
) -> Episodes:
    """Play whole episodes with a policy, and return every step as arrays.

    No episode is cut short, even if the env has a time limit.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        policy: A policy that returns actions or their probabilities, or a built-in name such as
            `"random"`.
        episodes: How many episodes to play. The result may take about 4 GB at most.
        seed: Fixes the cards, and the actions that are drawn from probabilities.
        options: The env's reset options, with which every episode begins.
        stochastic: Sample from the softmax of the policy's logits, and do not play greedily.

    Returns:
        The `Episodes`.

    Example:
        >>> data = bj.collect_episodes("twist", "random", 100, seed=0)
        >>> data.returns.shape, data.observations.shape[1]
        ((100,), 4)
    """
    matchup = as_matchup(rules)
    policy, time_limit = matchup.adapt(policy, stochastic), matchup.time_limit
    matchup = matchup.shown_to(policy)
    most = _most_episodes(matchup)
    episodes = whole_number(f"episodes, to fit in {MAX_BYTES:,} bytes,", episodes, 1, most)
    rows = _play(matchup, Player(policy), episodes, np.random.default_rng(seed), options)
    columns = (rows[name].copy() for name in rows.dtype.names or ())
    seen, masks, actions, probabilities, rewards, ended = columns
    del rows  # before the bytes are widened, so that little is held beside the result
    shown = matchup.interface.encode(seen.astype(np.int64))
    actions = actions.astype(np.int64)
    return Episodes(
        shown, masks, actions, probabilities, rewards, ended, policy.read_as, time_limit
    )


def _play(
    matchup: Matchup, player: Player, episodes: int, rng: np.random.Generator, options: Any
) -> NDArray[np.void]:
    """Play the episodes in a vector env, and return a compact record for each step, in order."""
    from blackjack_env.envs.blackjack_v1 import in_native_order
    from blackjack_env.vector import BlackjackVectorEnv  # late: it is slow to import

    layout, tables = matchup.layout, min(_TABLES, ceil(episodes / 16))
    left = episodes // tables + (np.arange(tables) < episodes % tables)
    kept = KeptAnswers(player, layout)
    envs = BlackjackVectorEnv(tables, matchup.native, autoreset_mode=AutoresetMode.SAME_STEP)
    if matchup.interface.encoding == "blackjack-v1":
        options = in_native_order(options)
    seen, _ = envs.reset(seed=int(rng.integers(2**63)), options=options)
    field = np.min_scalar_type(max(layout.sizes))
    step = np.empty(tables, f"({len(layout.fields)},){field}, ({layout.actions},)?, u1, f8, f8, ?")
    over, steps, lengths, shares = (
        np.ones(tables, bool),
        bytearray(),
        np.zeros_like(left),
        np.zeros(2),
    )
    while (live := left > 0).any():
        masks = envs.action_masks()
        if layout.tabulable and not player.policy.has_memory:
            rows = kept.rows(seen, masks)
            answers = Answers._make(column.take(rows, axis=0) for column in kept.answers)
        else:
            answers = player.ask(seen, masks, over)
        actions = draw_actions(answers.probabilities, rng)
        after, rewards, over, _, _ = envs.step(actions)
        taken = answers.probabilities.take(layout.actions * np.arange(tables) + actions)
        for at, column in enumerate((seen, masks, actions, taken, rewards, over)):
            step[f"f{at}"] = column
        steps += step.tobytes()
        lengths += live
        shares += answers.illegal @ live, np.count_nonzero(answers.missing & live)
        left -= over & live
        seen = envs.reset(options=options | {"reset_mask": over})[0] if options else after
    if player.varies():
        raise NoExactValue(
            "The policy samples or remembers, so its action's probability is unknown. Return each "
            "action's probability, and it is sampled for you. To remember, use with_memory."
        )
    warn_of_replaced_moves(*shares / lengths.sum())
    by_table = np.frombuffer(steps, f"V{step.itemsize}").reshape(-1, tables).T
    return by_table[np.arange(by_table.shape[1]) < lengths[:, None]].view(step.dtype)


def _most_episodes(matchup: Matchup) -> int:
    """Return roughly how many episodes fit in `MAX_BYTES`, at two moves a round."""
    rules, space = matchup.rules, matchup.interface.space
    if isinstance(space, Text):
        shown = 4 * space.max_length
    else:
        shown = np.dtype(space.dtype).itemsize * prod(space.shape or [len(matchup.layout.fields)])
    row = shown + matchup.layout.actions + 25
    return int(MAX_BYTES / (row * (2 + bool(rules.bets)) * rules.rounds_in_an_episode))
