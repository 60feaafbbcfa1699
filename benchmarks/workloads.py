"""Play through the Gymnasium interfaces, with the policy's time in and only real decisions."""

from typing import Any

import gymnasium
import numpy as np

from agents.loading import load_policy
from benchmarks.timing import Work
from blackjack_env import Policy, Rules, simulate
from blackjack_env.layout import layout_of
from blackjack_env.policies import TablePolicy
from blackjack_env.solver import solve

STEPS_AT_ONCE = 20


def twist_below_17(observations: Any, masks: Any) -> Any:
    return observations[:, 0] < 17


def basic_strategy() -> Policy:
    """The printed chart for vegas, as a look-up table."""
    known = solve("vegas")
    moves = load_policy("basic", "vegas")(known.observations, known.masks)
    return TablePolicy(layout_of(Rules.preset("vegas")), known.observations, moves)


def single_env(name: str) -> Work:
    env = gymnasium.make(name)
    env.reset(seed=0)

    def work() -> int:
        decisions = 0
        for _ in range(200):
            (observation, _), over = env.reset(), False
            while not over:
                observation, _, over, _, _ = env.step(int(observation[0] < 17))
                decisions += 1
        return decisions

    return work


def batched(envs: Any, policy: Policy, resets_take_a_step: bool) -> Work:
    observations, info = envs.reset()

    def work() -> int:
        nonlocal observations, info
        decisions = 0
        for _ in range(STEPS_AT_ONCE):
            actions = policy(observations, info.get("action_mask"))
            observations, _, over, _, info = envs.step(actions)
            decisions += len(over) - (int(np.count_nonzero(over)) if resets_take_a_step else 0)
        return decisions

    return work


def vector_env(rules: str, policy: Policy, tables: int, mode: str = "NextStep") -> Work:
    envs = gymnasium.make_vec("blackjack_env/Twist-v0", tables, rules=rules, autoreset_mode=mode)
    return batched(envs, policy, resets_take_a_step=mode == "NextStep")


def simulation(rules: str, policy: Policy, rounds: int) -> Work:
    return lambda: simulate(rules, policy, rounds, seed=0).rounds
