"""Ways to play a policy, beside the vector env: `python -m benchmarks.policies`."""

import random
import resource
from typing import Any

import numpy as np

from agents.loading import load_policy
from benchmarks.timing import median_rates, twist_below_17, vector_env
from blackjack_env import collect_episodes, simulate

RULES, ROUNDS = "sutton-barto", 1_000_000


class Remembering:
    """A policy with memory that takes next to no time. It counts its decisions."""

    decisions = 0

    def step(self, observations: Any, masks: Any, memory: Any, starts: Any) -> tuple[Any, Any]:
        self.decisions += len(observations)
        return twist_below_17(observations, masks), memory


def with_memory() -> int:
    simulate(RULES, policy := Remembering(), ROUNDS, seed=0)
    return policy.decisions


def collecting() -> int:
    def coin(observations: Any, masks: Any) -> Any:
        return np.full(masks.shape, 0.5)

    return len(collect_episodes(RULES, coin, ROUNDS, seed=0).actions)


def sampling_in_order() -> int:
    coin, calls = random.Random(0), []
    simulate(RULES, lambda _: calls.append(1) or coin.random() < 0.5, ROUNDS // 20, seed=0)
    return len(calls)


def peak_memory() -> None:
    """Of the whole process, so it is measured first. Linux counts it in kilobytes."""
    episodes = collect_episodes("vegas", load_policy("basic"), 10 * ROUNDS, seed=0)
    size = sum(column.nbytes for column in vars(episodes).values())
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"collect_episodes returns {size / 1e9:.2f} GB, and peaks at {peak / size:.2f} x that")


def main() -> None:
    peak_memory()
    works = {
        "vector env": vector_env(RULES, twist_below_17, 4096),
        "simulate, with memory": with_memory,
        "simulate, in order": sampling_in_order,
        "collect_episodes": collecting,
    }
    rates = median_rates(works, turns=5, seconds=0.5)
    for name, rate in rates.items():
        print(f"{name:24}{rate:14,.0f} decisions a second{rate / rates['vector env']:6.2f} x")


if __name__ == "__main__":
    main()
