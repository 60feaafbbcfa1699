"""Episodes of a behaviour policy as arrays, for Monte Carlo and off-policy methods."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.errors import whole_number
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import Masks, NoExactValue, Observations, Player, has_memory
from blackjack_env.policies.answers import Answers, draw_actions, warn_of_faults
from blackjack_env.policies.protocols import Flags, Floats
from blackjack_env.policies.tabulation import samples

MAX_ROUNDS = 2 * 10**7
_TABLES = 4096
_ROUNDS_IN_A_SHOE = 100  # at most, roughly


@dataclass(frozen=True, eq=False)
class Episodes:
    """A row for each decision. Episodes follow one another, and each is whole."""

    observations: NDArray[Any]
    masks: Masks
    actions: NDArray[np.int64]
    probabilities: Floats
    """The behaviour policy's chance of the action that it took."""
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
    most = MAX_ROUNDS // (_ROUNDS_IN_A_SHOE if matchup.rules.penetration else 1)
    episodes = whole_number("episodes", episodes, 1, most)
    tables = min(_TABLES, ceil(episodes / 16))
    left = episodes // tables + (np.arange(tables) < episodes % tables)
    behaviour, rng = _Behaviour(matchup, policy), np.random.default_rng(seed)
    from blackjack_env.stand_in import in_native_order
    from blackjack_env.vector import BlackjackVectorEnv  # late: it is slow to import

    envs = BlackjackVectorEnv(tables, matchup.native, autoreset_mode=AutoresetMode.SAME_STEP)
    if matchup.encoding == "blackjack-v1":
        options = in_native_order(options)
    seen, _ = envs.reset(seed=int(rng.integers(2**63)), options=options)
    over, steps = np.ones(tables, bool), []
    while left.any():
        masks = envs.action_masks()
        chances = behaviour.chances(seen, masks, over)
        actions = draw_actions(chances, rng)
        after, rewards, over, _, _ = envs.step(actions)
        taken = chances.take(np.arange(0, chances.size, chances.shape[1]) + actions)
        steps.append((left > 0, seen, masks, actions, taken, rewards, over))
        left = np.maximum(left - over, 0)
        seen = envs.reset(options=options | {"reset_mask": over})[0] if options else after
    behaviour.check()
    wanted, *columns = map(np.concatenate, zip(*steps, strict=True))
    by_table = np.arange(len(wanted)).reshape(-1, tables).T.ravel()
    order = by_table[wanted[by_table]]
    seen, *rest = (column.take(order, axis=0) for column in columns)
    return Episodes(matchup.encoder.encode(seen), *rest)


class _Behaviour:
    """Asks once about each observation, where the policy has no memory and observations recur."""

    def __init__(self, matchup: Matchup, policy: Any) -> None:
        self._player = Player(matchup.adapt(policy))
        self._has_memory = has_memory(self._player.policy)
        self._index = ObservationIndex(matchup.layout)
        self._keeps_answers = matchup.layout.tabulable and not self._has_memory
        self._asked: list[tuple[Observations, Masks, Floats]] = []
        self._kept = Answers.none(matchup.layout.actions)
        self._decisions, self._faults = 0, np.zeros(2)

    def chances(self, observations: Observations, masks: Masks, starts: Flags) -> Floats:
        if self._keeps_answers:
            rows = self._rows(observations, masks)
            chances, *faults = self._kept
            faults = [fault[rows] if fault.any() else fault for fault in faults]
            answers = Answers._make([chances.take(rows, axis=0), *faults])
        else:
            answers = self._player.ask(observations, masks, starts)
            if len(self._asked) < 8:
                self._asked.append((observations[:128], masks[:128], answers.chances[:128]))
        self._decisions += len(masks)
        self._faults += answers.illegal.sum(), np.count_nonzero(answers.missing)
        return answers.chances

    def _rows(self, observations: Observations, masks: Masks) -> NDArray[np.int64]:
        known = len(self._index)
        rows = self._index.add(observations)
        if len(self._index) > known:
            unknown = np.flatnonzero(rows >= known)
            new = unknown[np.unique(rows[unknown], return_index=True)[1]]
            answers = self._player.ask(observations[new], masks[new])
            self._asked.append((observations[new], masks[new], answers.chances))
            self._kept = self._kept.followed_by(answers)
        return rows

    def check(self) -> None:
        asked = map(np.concatenate, zip(*self._asked, strict=True))
        if not self._has_memory and samples(self._player.policy, *asked):
            raise NoExactValue(
                "The policy samples its action, so the action's probability is unknown. "
                "Return each action's probability, and it is sampled for you."
            )
        warn_of_faults(*self._faults / self._decisions)
