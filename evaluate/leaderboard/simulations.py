"""Simulates every entry on the same deals, on this machine's cores or on a cluster."""

import pickle
from collections.abc import Callable
from functools import reduce
from math import ceil
from operator import add
from typing import Any, NamedTuple

from blackjack_env import InputError, Simulation, simulate
from blackjack_env.matchup import Matchup
from blackjack_env.output.progress import progress_bar
from blackjack_env.policies import AdaptedPolicy
from blackjack_env.policies.protocols import errors_named, without_policy_warnings
from blackjack_env.regret import ShoeRegret, shoe_regret
from evaluate.leaderboard.entries import Contest, Entry
from evaluate.workers.cluster import Cluster

_ROUNDS_IN_A_PART = 10**6  # at least
_FEWEST_PARTS, _MOST_PARTS = 8, 256


class Played(NamedTuple):
    simulation: Simulation
    shoe_regret: ShoeRegret | None


class SimulationTask(NamedTuple):
    name: str
    matchup: Matchup
    policy: AdaptedPolicy
    rounds: int
    regret_rounds: int
    seed: int

    @classmethod
    def of(cls, contest: Contest, entry: Entry) -> "SimulationTask":
        matchup, options = contest.matchup.native, contest.options
        lengths = entry.rounds, options.regret_rounds_for(matchup)
        return cls(entry.candidate.name, matchup, entry.policy, *lengths, options.seed)

    def simulate(self, **how: Any) -> Simulation:
        with errors_named(self.name), without_policy_warnings():
            return simulate(self.matchup, self.policy, self.rounds, self.seed, **how)

    def measure_regret(self, **how: Any) -> ShoeRegret | None:
        if not self.regret_rounds:
            return None
        with errors_named(self.name), without_policy_warnings():
            return shoe_regret(self.matchup, self.policy, self.regret_rounds, self.seed, **how)


def play_all(tasks: list[SimulationTask], workers: int | Cluster) -> list[Played]:
    if isinstance(workers, Cluster):
        return _play_on_cluster(tasks, workers)
    simulations = _in_turn(
        "Simulating",
        [(task.rounds, task.simulate) for task in tasks],
        threads=workers,
    )
    regrets = _in_turn("Valuing shoes", [(it.regret_rounds, it.measure_regret) for it in tasks])
    return list(map(Played, simulations, regrets))


def _in_turn(doing: str, jobs: list[tuple[int, Callable[..., Any]]], **how: Any) -> list[Any]:
    """Runs jobs of so many rounds each, under one progress bar."""
    results, done = [], 0
    with progress_bar(doing, sum(rounds for rounds, _ in jobs)) as show:
        for rounds, job in jobs:
            results.append(job(progress=lambda played, before=done: show(before + played), **how))
            done += rounds
    return results


def _play_on_cluster(tasks: list[SimulationTask], cluster: Cluster) -> list[Played]:
    wanted = min(max(2 * cluster.threads, _FEWEST_PARTS), _MOST_PARTS)
    jobs: list[tuple[Any, ...]] = []
    spans = []
    for task in tasks:
        with errors_named(task.name):
            sent = cluster.send(task)
        count = min(wanted, ceil(task.rounds / _ROUNDS_IN_A_PART))
        spans.append(range(len(jobs), len(jobs) + count))
        jobs += [(task.name, sent, (part, count)) for part in range(count)]
    parts: dict[int, Played] = {}
    with progress_bar("Simulating", len(jobs)) as show:
        for number, part in cluster.run(_play_part, jobs):
            parts[number] = part
            show(len(parts))
    # In order, so that even the rounding is as on one machine.
    return [
        Played(reduce(add, (parts[at].simulation for at in span)), parts[span[0]].shoe_regret)
        for span in spans
    ]


def _play_part(name: str, pickled: bytes, part: tuple[int, int]) -> Played:
    """The first part also measures the regret."""
    try:
        task: SimulationTask = pickle.loads(pickled)
    except Exception as error:
        raise InputError(
            f"A worker cannot load {name}: {error}. Install the same packages there as here."
        ) from error
    return Played(task.simulate(part=part), None if part[0] else task.measure_regret())
