"""`watch` for a Stable-Baselines3 `VecEnv`. It is a file of its own because it imports torch."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnvWrapper

from blackjack_env.diagnosis.recording import BatchRecorder, Recording


class WatchedVecEnv(VecEnvWrapper):
    only_watches = True

    def __init__(self, venv: Any) -> None:
        super().__init__(venv)
        self.recording = Recording(venv, venv.num_envs)
        self._recorder = BatchRecorder(self.recording)

    def reset(self) -> Any:
        observations = self.venv.reset()
        self._recorder.reset(observations)
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = actions
        self.venv.step_async(actions)

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = result = self.venv.step_wait()
        ended, truncated = np.flatnonzero(dones), np.zeros(len(dones), bool)
        truncated[ended] = [infos[at].get("TimeLimit.truncated", False) for at in ended]
        finals = [infos[at]["terminal_observation"] for at in ended]
        step = observations, rewards, dones & ~truncated, truncated
        self._recorder.step(self._actions, step, finals)
        return result
