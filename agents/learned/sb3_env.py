"""The native vector env, as the `VecEnv` that Stable-Baselines3 needs."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from blackjack_env import InputError
from blackjack_env.envs.vector import BlackjackVectorEnv
from blackjack_env.matchup import MatchupLike


class BlackjackVecEnv(VecEnv):
    """Many tables stepped by one compiled call: `PPO("MlpPolicy", BlackjackVecEnv(4096))`.

    The options are those of `BlackjackVectorEnv`, which is kept as `tables`.
    """

    def __init__(self, num_envs: int = 1, rules: MatchupLike = "twist", **options: Any) -> None:
        if options.get("encoding") in ("tuple", "text"):
            raise InputError("Stable-Baselines3 takes the encoding multi-discrete or one-hot.")
        tables = BlackjackVectorEnv(
            num_envs, rules, autoreset_mode=AutoresetMode.SAME_STEP, **options
        )
        self.tables = tables
        self._actions: Any = None
        super().__init__(
            tables.num_envs, tables.single_observation_space, tables.single_action_space
        )
        self.metadata["render_fps"] = tables.metadata["render_fps"]

    def reset(self) -> np.ndarray:
        if any(options != self._options[0] for options in self._options):
            raise InputError("All tables share their reset options. Give set_options one dict.")
        # One seed spawns a stream for each table; seed + 1, seed + 2, ... would overlap.
        observations, info = self.tables.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _by_table(info)
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.tables.step(self._actions)
        infos = _by_table(info["final_info"] | {"TimeLimit.truncated": truncated & ~terminated})
        ended = terminated | truncated
        for table in np.flatnonzero(ended).tolist():
            infos[table]["terminal_observation"] = info["final_obs"][table]
        return observations, rewards.astype(np.float32), ended, infos

    def action_masks(self) -> np.ndarray:
        return self.tables.action_masks()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        shared = getattr(self.tables, _SINGLE.get(attr_name, attr_name))
        return [shared for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is not None:
            raise InputError("All tables share their attributes. Leave out indices.")
        setattr(self.tables, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **options: Any
    ) -> list[Any]:
        if method_name not in ("action_masks", "render"):
            raise InputError(f"env_method takes action_masks or render, not {method_name!r}.")
        results = getattr(self.tables, method_name)(*arguments, **options)
        return [None if results is None else results[at] for at in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return self.env_method("render")

    def close(self) -> None:
        self.tables.close()


_SINGLE = {"observation_space": "single_observation_space", "action_space": "single_action_space"}


def _by_table(info: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    keys = [key for key in info if not key.startswith("_")]
    return [
        dict(zip(keys, values, strict=True))
        for values in zip(*(info[key] for key in keys), strict=True)
    ]
