"""The Gymnasium vector environment: many sub-envs, all stepped by one compiled call."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from blackjack_env import spaces
from blackjack_env.arrays import Booleans
from blackjack_env.compiled.threads import MAX_THREADS
from blackjack_env.engine import starts
from blackjack_env.engine.batches import WAIT, Batch, Observed, StepResults
from blackjack_env.engine.records import table_seeds
from blackjack_env.engine.starts import stack
from blackjack_env.engine.table import rendering
from blackjack_env.env import BaseEnv
from blackjack_env.env_arguments import checked_actions, checked_options
from blackjack_env.errors import InputError, suggestion, whole_number
from blackjack_env.layout import BET, Seat
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import Policy
from blackjack_env.text.encoding import played_on

MAX_ENVS = 2**20

_SHARED_BY_THE_TABLES = """action_space encoding matchup metadata observation_fields
    observation_space render_mode rules spec""".split()  # noqa: SIM905


class BlackjackVectorEnv(BaseEnv, VectorEnv):
    """Many copies of `BlackjackEnv` in one vector env. `gymnasium.make_vec` builds it from an id.

    Every array that it returns is new. With one integer seed, each sub-env gets a random stream of
    its own, and the first gets the single env's. With a list of seeds, each plays as a single env
    with that seed would. The reset options are `cards`, `observation` and `reset_mask`.

    Args:
        num_envs: The number of sub-envs, up to 1,048,576.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        encoding: The form of an observation: `"multi-discrete"` (integers), `"one-hot"`, `"tuple"`
            or `"text"`.
        render_mode: `"ansi"`, `"human"` or `"rgb_array"`.
        seat: `"player"`, or `"dealer"` in a game where the dealer takes turns.
        opponent: The player's policy, when the seat is the dealer's.
        dealer: A policy that replaces the scripted dealer, in a game where the dealer takes turns.
        autoreset_mode: When a finished sub-env restarts: `"NextStep"`, `"SameStep"` or
            `"Disabled"`.
        max_episode_steps: Truncate an episode after this many steps.
        threads: How many threads step the sub-envs. The cards do not depend on it.
        strict_replies: With `encoding="text"`, raise for a reply that names no move. If False, play
            it as action 0 and set `info["unreadable_reply"]`.

    Example:
        >>> envs = gymnasium.make_vec("blackjack_env/Twist-v0", num_envs=8)
        >>> observations, info = envs.reset(seed=0)
        >>> observations, rewards, terminated, truncated, info = envs.step(observations[:, 0] < 17)
        >>> observations.shape, rewards.shape
        ((8, 4), (8,))
    """

    def __init__(
        self,
        num_envs: int = 1,
        rules: MatchupLike = "twist",
        *,
        encoding: spaces.Encoding = "multi-discrete",
        render_mode: str | None = None,
        seat: Seat = "player",
        opponent: Policy | None = None,
        dealer: Policy | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        threads: int = 1,
        strict_replies: bool = True,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        threads, step_limit = whole_number("threads", threads, 1, MAX_THREADS), 0
        if max_episode_steps is not None:
            step_limit = whole_number("max_episode_steps", max_episode_steps, 1, 2**31 - 1)
        self.max_episode_steps = step_limit or None
        super().__init__(as_matchup(rules, seat, opponent, dealer), encoding, render_mode)
        self.autoreset_mode = _checked_mode(autoreset_mode)
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": rendering.RENDER_MODES,
            "render_fps": 2,
        }
        self.single_observation_space = spaces.observation_space(self._layout, encoding)
        self.single_action_space = gymnasium.spaces.Discrete(self._layout.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._seeded_from = self.np_random
        seeds = table_seeds(self.np_random, self.num_envs)
        self._batch = Batch(self._game, seeds, threads, step_limit)
        if render_mode:
            self._batch.widen()
        self._everywhere, self._strict_replies = np.ones(self.num_envs, bool), strict_replies
        self._masks: NDArray[np.int8] | None = None

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        given = checked_options(options, *starts.OPTIONS, "reset_mask")
        ranks, start = starts.checked_opening(self.rules, self.matchup.seat, given)
        chosen = self._checked_reset_mask(given.get("reset_mask"))
        self._seed(seed, chosen)
        if ranks or start:
            self._batch.widen()
        if ranks:
            stack(self._tables, ranks, chosen)
        if start:
            self._masks = None
            starts.deal_to(start, self.rules, self._game.rival, self._tables, chosen.nonzero()[0])
        else:
            self._tables["needs_reset"] |= chosen
        actions = np.where(chosen & (start is None), 0, WAIT).astype(np.int8)
        outcomes, observed, _ = self._advance(actions, same_step=False)
        info = _info(observed, outcomes, chosen)
        self._flag_replies(info, False)
        return self._encode(observed), info

    def step(
        self, actions: Any
    ) -> tuple[Any, NDArray[np.float64], Booleans, Booleans, dict[str, Any]]:
        self._require_reset("step")
        unreadable: Any = False
        if self._text:
            actions = self._text.actions(actions, self._observations, self._strict_replies)
            actions, unreadable = played_on(actions)
        actions = checked_actions(actions, (self.num_envs,), self._layout.actions)
        if self.autoreset_mode is AutoresetMode.DISABLED and self._tables["needs_reset"].any():
            raise ResetNeeded(
                "Autoreset is disabled and an episode has ended. "
                "Call reset(options={'reset_mask': terminated | truncated}) first."
            )
        if self._text:  # a table that only resets on this step was asked nothing
            unreadable = unreadable & (self._tables["needs_reset"] == 0)
        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        outcomes, observed, final = self._advance(actions, same_step)
        info = _info(observed, outcomes, self._everywhere)
        if same_step:
            self._add_final_info(info, outcomes, final)
        self._flag_replies(info, unreadable)
        return (
            self._encode(observed),
            outcomes.rewards,
            outcomes.terminated,
            outcomes.truncated,
            info,
        )

    def action_masks(self) -> Booleans:
        """Return which actions are legal now in each sub-env."""
        return self._require_reset("action_masks").astype(bool)

    def unseen_cards(self) -> NDArray[np.int64]:
        """Return each sub-env's counts of the cards not yet shown, from ace to ten."""
        self._require_reset("unseen_cards")
        if not self.rules.penetration:
            raise InputError(f"{self.rules} has no lasting shoe. Set a penetration.")
        return self._tables["shoe"]["unseen"][:, 1:].astype(np.int64)

    def split_hands(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return how many hands each player holds, and how many of them wait for a second card."""
        self._require_reset("split_hands")
        seat = self._tables["seats"][:, 0]
        dealt = seat["question"] != BET
        hands, playing = np.where(dealt, [seat["hand_count"], seat["hand"]], [[1], [0]])
        return hands, hands - playing - 1

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return each sub-env's attribute of this name. `action_masks` is called, not just read."""
        if name == "action_masks":
            return tuple(self.action_masks())
        if name not in _SHARED_BY_THE_TABLES:
            advice = suggestion(name, ["action_masks", *_SHARED_BY_THE_TABLES])
            raise AttributeError(f"The sub-envs have no attribute {name!r}. {advice}")
        return (
            getattr(self, f"single_{name}" if name.endswith("_space") else name),
        ) * self.num_envs

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        self._require_reset("render")
        return tuple(map(self._rendered, self._tables))

    @property
    def _tables(self) -> Any:
        return self._batch.tables

    def _advance(
        self, actions: NDArray[np.int8], same_step: bool
    ) -> tuple[StepResults, Observed, Observed]:
        outcomes, observed, final = self._batch.step(actions, same_step)
        self._masks = observed.masks.copy()
        if self._text:
            self._observations: NDArray[np.int64] = observed.observations
        if self.render_mode == "human":
            self.render()
        return outcomes, observed, final

    def _add_final_info(self, info: dict[str, Any], outcomes: StepResults, final: Observed) -> None:
        """Store each ended episode's last observation and info in `final_obs` and `final_info`."""
        ended = outcomes.terminated | outcomes.truncated
        final_obs = self._encode(final)
        if self.encoding == "tuple":
            final_obs = np.fromiter(map(tuple, final.observations.tolist()), object)
        elif self._text:
            final_obs = np.array(final_obs, object)
        info["final_obs"], info["_final_obs"] = final_obs, ended
        info["final_info"], info["_final_info"] = _info(final, outcomes, ended), ended.copy()
        info["illegal_action"] = outcomes.illegal & ~ended
        info["dealer_total"] = np.zeros(self.num_envs, np.int64)
        if self.rules.has_many_rounds:
            np.copyto(info["dealer_total"], outcomes.dealer_totals, where=~ended)

    def _flag_replies(self, info: dict[str, Any], unreadable: Any) -> None:
        """Record in `info` which text replies named no move. This needs `strict_replies=False`."""
        if not self._strict_replies:
            for part in (info, info.get("final_info", info)):
                part["_unreadable_reply"] = part["_illegal_action"].copy()
                part["unreadable_reply"] = unreadable & part["_unreadable_reply"]
            info["unreadable_reply"] &= ~info.get("_final_info", np.False_)

    def _encode(self, observed: Observed) -> Any:
        if self._text:
            return self._text.encode(observed.observations, observed.masks)
        return spaces.encode(observed.observations, self._layout, self.encoding)

    def _require_reset(self, method: str) -> NDArray[np.int8]:
        if self._masks is None:
            raise ResetNeeded(f"Call reset() before {method}().")
        return self._masks

    def _checked_reset_mask(self, given: Any) -> Booleans:
        if given is None:
            return np.ones(self.num_envs, bool)
        mask = np.asarray(given)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(
                f"reset_mask must be {self.num_envs} booleans; found {mask.dtype} "
                f"of shape {mask.shape}."
            )
        if self._masks is None and not mask.all():
            raise ResetNeeded("The first reset() must reset every sub-env.")
        return mask

    def _seed(self, seed: Any, chosen: Booleans) -> None:
        streams = self._tables["shoe"]["shuffles"]
        seeds = {}
        if np.ndim(seed) > 0:
            if len(seed) != self.num_envs:
                raise InputError(f"Expected one seed or {self.num_envs}, found {len(seed)}.")
            seeds = {at: _checked_seed(one) for at, one in enumerate(seed) if one is not None}
        elif seed is not None:
            super().reset(seed=_checked_seed(seed))
        if self._seeded_from is not self.np_random:
            self._seeded_from = self.np_random
            streams[chosen] = table_seeds(self.np_random, self.num_envs)[chosen]
        for at, one in seeds.items():
            if chosen[at]:
                streams[at] = table_seeds(np.random.default_rng(one), 1)[0]


def _info(observed: Observed, outcomes: StepResults, present: Booleans) -> dict[str, Any]:
    return {
        "action_mask": observed.masks,
        "illegal_action": outcomes.illegal,
        "dealer_total": outcomes.dealer_totals,
        "_action_mask": present.copy(),
        "_illegal_action": present.copy(),
        "_dealer_total": present.copy(),
    }


def _checked_seed(seed: Any) -> int:
    return whole_number("A seed", seed, 0, 2**128)


def _checked_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        advice = suggestion(str(mode), [known.value for known in AutoresetMode])
        raise InputError(f"Unknown autoreset_mode {mode!r}. {advice}") from None
