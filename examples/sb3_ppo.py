"""Stock Stable-Baselines3 PPO, with no wrapper: on one env, on several, and on subprocesses."""

from multiprocessing import get_all_start_methods

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

import blackjack_env as bj

# The prefix makes Gymnasium import the package, which a new subprocess has not done yet.
ENV_ID = "blackjack_env:blackjack_env/Twist-v0"


def regret_after_training(env: object, steps: int) -> float:
    model = PPO("MlpPolicy", env, n_steps=256, gamma=1, learning_rate=1e-3, seed=0, device="cpu")
    model.learn(steps)
    model.env.close()
    return bj.solve("twist").assess(bj.as_policy(model)).regret


def main(steps: int = 20_000) -> dict[str, float]:
    regrets = {
        "one env": regret_after_training(gymnasium.make(ENV_ID), steps),
        "make_vec_env": regret_after_training(make_vec_env(ENV_ID, 2), steps),
    }
    for method in sorted({"fork", "spawn"} & set(get_all_start_methods())):
        envs = make_vec_env(
            ENV_ID, 2, vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": method}
        )
        regrets[method] = regret_after_training(envs, steps)
    return regrets


if __name__ == "__main__":
    for name, regret in main().items():
        print(f"{name:12}  regret {regret:.4f}")
