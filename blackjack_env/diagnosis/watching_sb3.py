"""`watch` for a Stable-Baselines3 `VecEnv`."""

from typing import Any

from stable_baselines3.common.vec_env import VecEnvWrapper

from blackjack_env.diagnosis.recording import RESET, Recording, matchup_of


class WatchedVecEnv(VecEnvWrapper):
    only_watches = True

    def __init__(self, venv: Any) -> None:
        super().__init__(venv)
        self.recording = Recording(matchup_of(venv), (venv.num_envs,), spends_a_step=False)

    def reset(self) -> Any:
        observations = self.venv.reset()
        self.recording.add(observations, RESET, 0.0, False, False)
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = actions
        self.venv.step_async(actions)

    def step_wait(self) -> Any:
        observations, rewards, dones, _ = result = self.venv.step_wait()
        self.recording.add(observations, self._actions, rewards, dones, False)
        return result
