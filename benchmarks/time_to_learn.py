"""CPU seconds until PPO's exact regret first falls below 0.001 and 0.0001, by loop and by env.

The game is that of Blackjack-v1. Only learning is timed, on one thread: not imports, compiling or
scoring. The contenders take turns. The recipes were tuned on seeds from 100 up.
"""

from math import inf
from statistics import median
from time import process_time
from typing import Any

import gymnasium
import numpy as np
import torch
import tyro
from stable_baselines3.common.env_util import make_vec_env

from blackjack_env.matchup import as_matchup
from blackjack_env.solver import solve
from train.ppo import PPOSettings, make_learner

GAME = as_matchup("sutton-barto")
REGRETS = (0.001, 0.0001)
CHECKS = 100  # of the regret, in a whole run

SHARED = {"depth": 1, "n_steps": 8, "ent_coef": 0.2, "final_ent_coef": 0.05}
FAST = SHARED | {"steps": 4e6, "num_envs": 2048, "batch_size": 16_384, "learning_rate": 0.03}
STOCK = SHARED | {"steps": 3e6, "num_envs": 1024, "batch_size": 4096, "learning_rate": 0.02}
CONTENDERS: dict[str, dict[str, Any]] = {
    "`train.ppo`": {},
    "the fast loop's recipe": FAST,
    "the stock recipe, by the fast loop": STOCK | {"shuffle": True},
    "the stock recipe, by `--loop sb3`": STOCK | {"loop": "sb3"},
    "the same on `Blackjack-v1`": STOCK | {"loop": "sb3", "on_v1": True},
}


def race(seed: int, cap: float, on_v1: bool = False, **flags: Any) -> list[float]:
    """The seconds to each regret, infinite if the run or the cap ends first; and steps a second."""
    settings, best = PPOSettings.for_run(GAME, flags), solve(GAME)
    learner = make_learner(GAME, settings, seed)
    if on_v1:
        space = learner.model.observation_space
        learner.model.set_env(make_vec_env(lambda: blackjack_v1(space), settings.num_envs))
    learner.reset(seed)
    shown, seconds = np.array([1, 1, 1, not on_v1]), 0.0
    reached = dict.fromkeys(REGRETS, inf)
    while learner.steps < settings.steps and seconds < cap and inf in reached.values():
        mark, started = min(learner.steps + settings.steps / CHECKS, settings.steps), process_time()
        while learner.steps < mark:
            learner.learn(settings.steps)
        seconds += process_time() - started
        regret = best.assess(lambda seen, masks: learner.policy()(seen * shown, masks)).regret
        reached |= {goal: min(reached[goal], seconds) for goal in REGRETS if regret < goal}
    return [*reached.values(), learner.steps / seconds]


def blackjack_v1(space: gymnasium.Space) -> gymnasium.Env:
    """Gymnasium's own env, with its tuple as an array, which is what the library takes."""
    env = gymnasium.make("Blackjack-v1", disable_env_checker=True)
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: np.array([seen[0], seen[2], seen[1], 0]), space
    )


def cell(seconds: tuple[float, ...]) -> str:
    middle, *each = (
        f"{it:.2f}" if it < inf else "not reached" for it in (median(seconds), *seconds)
    )
    return f"**{middle}** ({', '.join(each)})"


def main(seeds: int = 5, cap: float = 300) -> None:
    """Prints the median times, and those of each seed.

    Args:
        seeds: How many seeds to train, from 0.
        cap: The most CPU seconds for one run.
    """
    torch.set_num_threads(1)
    race(0, cap, steps=300_000)  # compiles
    turns = [[race(seed, cap, **flags) for flags in CONTENDERS.values()] for seed in range(seeds)]
    print("| PPO |", *(f"to {regret} |" for regret in REGRETS), "steps a second |")
    print("|---|---|---|---|")
    for name, runs in zip(CONTENDERS, zip(*turns, strict=True), strict=True):
        *times, speeds = zip(*runs, strict=True)
        print(f"| {name} |", " | ".join(map(cell, times)), f"| {median(speeds):,.0f} |")


if __name__ == "__main__":
    tyro.cli(main)
