"""Where the time goes: `python -m benchmarks.breakdown`."""

import cProfile
import pstats

from benchmarks.timing import Work, median_rates, rate
from benchmarks.workloads import basic_strategy, simulation, twist_below_17, vector_env

ROUNDS = 10_000_000


def compiled_share(work: Work) -> float:
    """The share of the time that is spent in the engine, or waiting for its threads."""
    work()
    profile = cProfile.Profile()
    profile.runcall(rate, work, 2)
    stats = pstats.Stats(profile).get_stats_profile()
    return stats.func_profiles["play_in_shares"].cumtime / stats.total_tt


def main() -> None:
    for tables, threads, mode in ((4096, 1, "NextStep"), (65_536, 2, "SameStep")):
        share = compiled_share(vector_env("sutton-barto", twist_below_17, tables, threads, mode))
        print(f"vector env, {tables:,} tables, threads={threads}: {share:.0%} in compiled code")

    def stick(observations: object, masks: list[object]) -> list[int]:
        return [0] * len(masks)

    stages = {
        "sutton-barto, always sticking": simulation("sutton-barto", stick, ROUNDS),
        "vegas, always sticking": simulation("vegas", stick, ROUNDS),
        "vegas, basic strategy": simulation("vegas", basic_strategy(), ROUNDS),
    }
    print(f"simulate: {compiled_share(stages['vegas, basic strategy']):.0%} in compiled code")
    for name, rounds in median_rates(stages, turns=5, seconds=0.5).items():
        print(f"simulate, {name}: {1e9 / rounds:.0f} ns a round")


if __name__ == "__main__":
    main()
