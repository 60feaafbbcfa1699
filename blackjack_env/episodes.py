"""Episodes of a behaviour policy as arrays, for Monte Carlo and off-policy methods."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from gymnasium.spaces import Text
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from blackjack_env.errors import whole_number
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import Masks, NoExactValue, Player
from blackjack_env.policies.answers import Answers, draw_actions, warn_of_faults
from blackjack_env.policies.playing import KeptAnswers
from blackjack_env.policies.protocols import Flags, Floats

MAX_BYTES = 4 * 10**9  # of the result
_TABLES = 4096
_STEPS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Episodes:
    """A row for each decision. Episodes follow one another, and each is whole."""

    observations: NDArray[Any]
    masks: Masks
    actions: NDArray[np.int64]
    probabilities: Floats
    """The behaviour policy's probability of the action that it took."""
    rewards: Floats
    terminated: Flags

    @property
    def starts(self) -> NDArray[np.int64]:
        """The first row of each episode, as `np.multiply.reduceat` and `np.split` want it."""
        return np.flatnonzero(np.roll(self.terminated, 1))

    @property
    def returns(self) -> Floats:
        """What each episode won."""
        return np.add.reduceat(self.rewards, self.starts)


def collect_episodes(
    rules: MatchupLike,
    policy: Any,
    episodes: int,
    seed: int | None = None,
    *,
    options: dict[str, Any] | None = None,
) -> Episodes:
    """Play `episodes` episodes of a policy that returns actions or probabilities.

    `rules` may be an env or its id. Every episode begins with the env's reset `options`.
    """
    matchup = as_matchup(rules)
    policy = matchup.adapt(policy)
    matchup = matchup.shown_to(policy)
    episodes = whole_number(
        f"episodes, to fit in {MAX_BYTES:,} bytes,", episodes, 1, _most_episodes(matchup)
    )
    tables = min(_TABLES, ceil(episodes / 16))
    left = episodes // tables + (np.arange(tables) < episodes % tables)
    player, rng = Player(policy), np.random.default_rng(seed)
    steady = matchup.layout.tabulable and not policy.has_memory
    kept = KeptAnswers(player, matchup.layout)
    from blackjack_env.stand_in import in_native_order
    from blackjack_env.vector import BlackjackVectorEnv  # late: it is slow to import

    envs = BlackjackVectorEnv(tables, matchup.native, autoreset_mode=AutoresetMode.SAME_STEP)
    if matchup.encoding == "blackjack-v1":
        options = in_native_order(options)
    seen, _ = envs.reset(seed=int(rng.integers(2**63)), options=options)
    over, steps = np.ones(tables, bool), []
    lengths, faults = np.zeros(tables, np.int64), np.zeros(2)
    while (live := left > 0).any():
        masks = envs.action_masks()
        if steady:
            rows = kept.rows(seen, masks)
            answers = Answers._make(column.take(rows, axis=0) for column in kept.answers)
        else:
            answers = player.ask(seen, masks, over)
        actions = draw_actions(answers.chances, rng)
        after, rewards, over, _, _ = envs.step(actions)
        taken = answers.chances[np.arange(tables), actions]
        # Bytes until the end, so that the steps take far less room than the result.
        steps.append((seen.astype(np.uint8), masks, actions.astype(np.uint8), taken, rewards, over))
        lengths += live
        faults += answers.illegal @ live, np.count_nonzero(answers.missing & live)
        left -= over & live
        seen = envs.reset(options=options | {"reset_mask": over})[0] if options else after
    if player.varies():
        raise NoExactValue(
            "The policy samples or remembers, so its action's probability is unknown. Return each "
            "action's probability, and it is sampled for you. To remember, use with_memory."
        )
    warn_of_faults(*faults / lengths.sum())
    seen, masks, actions, *rest = _table_by_table(steps, lengths)
    shown = matchup.interface.encode(seen.astype(np.int64))
    return Episodes(shown, masks, actions.astype(np.int64), *rest)


def _table_by_table(steps: list[tuple[Any, ...]], lengths: NDArray[np.int64]) -> list[Any]:
    """Each column of each table's first steps. Uses `steps` up, so that nothing is held twice."""
    columns = [np.empty((lengths.sum(), *part.shape[1:]), part.dtype) for part in steps[0]]
    firsts = lengths.cumsum() - lengths
    while steps:
        block = steps[-_STEPS_AT_ONCE:]
        del steps[-_STEPS_AT_ONCE:]
        tables, times = np.nonzero(len(steps) + np.arange(len(block)) < lengths[:, None])
        places, sources = firsts[tables] + len(steps) + times, times * len(lengths) + tables
        for column, parts in zip(columns, zip(*block, strict=True), strict=True):
            column[places] = np.concatenate(parts).take(sources, axis=0)
    return columns


def _most_episodes(matchup: Matchup) -> int:
    """As many as fit in `MAX_BYTES`, at two moves a round."""
    rules, space = matchup.rules, matchup.interface.space
    if isinstance(space, Text):
        shown = 4 * space.max_length
    else:
        shown = np.dtype(space.dtype).itemsize * np.prod(space.shape or len(matchup.layout.fields))
    row = shown + matchup.layout.actions + 25
    rounds = 52 * rules.decks * rules.penetration / 5 if rules.decks and rules.penetration else 1
    return int(MAX_BYTES / (row * (2 + bool(rules.bets)) * max(rounds, 1)))
