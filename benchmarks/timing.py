"""Times pieces of work against each other, and makes the ones that several benchmarks share.

The contenders take turns and are timed in CPU seconds, so that a busy machine slows them all alike.
The policy's time is included, and a step that only resets an env does not count as a decision.
"""

from collections.abc import Callable, Mapping
from statistics import median
from time import process_time
from typing import Any

import gymnasium
import numpy as np

import blackjack_env as bj
from agents.loading import load_policy
from blackjack_env.compiled import jit
from blackjack_env.layout import layout_of
from blackjack_env.policies import TablePolicy

STEPS_AT_ONCE = 20

Work = Callable[[], int]
"""Plays for a moment, and returns how many decisions or rounds it made."""


def rate(work: Work, seconds: float) -> float:
    """Return how much the work does in a CPU second, by repeating it for this long."""
    started, done = process_time(), 0
    while not done or process_time() - started < seconds:
        done += work()
    return done / (process_time() - started)


def median_rates(works: Mapping[str, Work], turns: int, seconds: float) -> dict[str, float]:
    """Return each work's median rate over some turns of this length."""
    for work in works.values():
        work()  # so that no compile is timed
    rates = [{name: rate(work, seconds) for name, work in works.items()} for _ in range(turns)]
    return {name: median(turn[name] for turn in rates) for name in works}


def fastest(works: Mapping[str, Work]) -> str:
    """Return the name of the fastest of several settings."""
    rates = median_rates(works, turns=3, seconds=0.1)
    return max(rates, key=rates.__getitem__)


def twist_below_17(observations: Any, masks: Any) -> Any:
    return observations[:, 0] < 17


def basic_strategy() -> bj.Policy:
    """Return basic strategy for vegas, as a policy that looks each move up."""
    known = bj.solve("vegas")
    moves = load_policy("basic", "vegas")(known.observations, known.masks)
    return TablePolicy(layout_of(bj.Rules.preset("vegas")), known.observations, moves)


def single_env(name: str) -> Work:
    jit.STEPS_WORTH_WAITING = 0  # so that our env compiles at its first step, before it is timed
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


def batched(envs: Any, policy: bj.Policy, resets_take_a_step: bool) -> Work:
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


def vector_env(rules: str, policy: bj.Policy, envs: int, mode: str = "NextStep") -> Work:
    env = gymnasium.make_vec("blackjack_env/Twist-v0", envs, rules=rules, autoreset_mode=mode)
    return batched(env, policy, resets_take_a_step=mode == "NextStep")


def simulation(rules: str, policy: bj.Policy, rounds: int) -> Work:
    return lambda: bj.simulate(rules, policy, rounds, seed=0).rounds
