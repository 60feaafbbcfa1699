"""Our vector env, in the form of the `VecEnv` that Stable-Baselines3 needs."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from blackjack_env.errors import InputError
from blackjack_env.matchup import MatchupLike
from blackjack_env.vector import BlackjackVectorEnv


class BlackjackVecEnv(VecEnv):
    """A Stable-Baselines3 `VecEnv` that steps many sub-envs in one compiled call.

    It has `action_masks` for `MaskablePPO`. As with that library's `Monitor`, the last info of an
    episode holds its return and length under the key `"episode"`.

    Args:
        num_envs: The number of sub-envs.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        **options: Other arguments of `BlackjackVectorEnv`, such as `encoding="one-hot"`.

    Example:
        >>> from stable_baselines3 import PPO
        >>> model = PPO("MlpPolicy", bj.BlackjackVecEnv(64, "twist"), n_steps=8, gamma=1)
        >>> model.learn(512).num_timesteps
        512
    """

    def __init__(self, num_envs: int = 1, rules: MatchupLike = "twist", **options: Any) -> None:
        if options.get("encoding") in ("tuple", "text"):
            raise InputError("Stable-Baselines3 takes the encoding multi-discrete or one-hot.")
        tables = BlackjackVectorEnv(
            num_envs, rules, autoreset_mode=AutoresetMode.SAME_STEP, **options
        )
        self.tables = tables
        self._actions: Any = None
        self._returns, self._lengths = np.zeros(tables.num_envs), np.zeros(tables.num_envs, int)
        self._next_reset: dict[str, Any] = {}
        super().__init__(
            tables.num_envs, tables.single_observation_space, tables.single_action_space
        )
        self.metadata["render_fps"] = tables.metadata["render_fps"]

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Set the seed for the next reset. One seed gives each sub-env its own random cards."""
        seeds = super().seed(seed)
        self._next_reset["seed"] = seeds[0]
        return seeds

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Set the options of the next reset, as `BlackjackVectorEnv.reset` takes them."""
        first, *others = options if options and isinstance(options, list) else [options or None]
        if not all(data_equivalence(other, first, exact=True) for other in others):
            raise InputError("All sub-envs share their reset options. Give set_options one dict.")
        self._next_reset["options"] = deepcopy(first)

    def reset(self) -> np.ndarray:
        arguments, self._next_reset = self._next_reset, {}
        observations, info = self.tables.reset(**arguments)
        self.reset_infos = _by_sub_env(info)
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.tables.step(self._actions)
        infos = _by_sub_env(info["final_info"] | {"TimeLimit.truncated": truncated & ~terminated})
        ended = terminated | truncated
        restarted = np.flatnonzero(ended)
        fresh = _by_sub_env({key: info[key][restarted] for key in self.reset_infos[0]})
        self._returns += rewards
        self._lengths += 1
        returns, lengths = self._returns.tolist(), self._lengths.tolist()
        self._returns[restarted] = self._lengths[restarted] = 0
        for at, reset_info in zip(restarted.tolist(), fresh, strict=True):
            infos[at]["episode"] = {"r": returns[at], "l": lengths[at]}
            infos[at]["terminal_observation"] = info["final_obs"][at]
            self.reset_infos[at] = reset_info
        return observations, rewards.astype(np.float32), ended, infos

    def action_masks(self) -> np.ndarray:
        return self.tables.action_masks()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        shared = getattr(self.tables, _SINGLE.get(attr_name, attr_name))
        return [shared for _ in self._chosen(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is not None:
            raise InputError("All sub-envs share their attributes. Leave out indices.")
        setattr(self.tables, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **options: Any
    ) -> list[Any]:
        if method_name not in ("action_masks", "render"):
            raise InputError(f"env_method takes action_masks or render, not {method_name!r}.")
        results = getattr(self.tables, method_name)(*arguments, **options)
        return [None if results is None else results[at] for at in self._chosen(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._chosen(indices)]

    def get_images(self) -> list[Any]:
        return self.env_method("render")

    def close(self) -> None:
        self.tables.close()

    def _chosen(self, indices: VecEnvIndices) -> Iterable[int]:
        if indices is None:
            return range(self.num_envs)
        return [indices] if isinstance(indices, int) else indices


_SINGLE = {"observation_space": "single_observation_space", "action_space": "single_action_space"}


def _by_sub_env(info: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    keys = [key for key in info if not key.startswith("_")]
    return [
        dict(zip(keys, values, strict=True))
        for values in zip(*(info[key] for key in keys), strict=True)
    ]
