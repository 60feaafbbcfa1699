"""Simulates every policy on the same deals, on this machine's cores or on a cluster."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from math import ceil
from typing import Any, NamedTuple

from blackjack_env import InputError, Simulation, simulate
from blackjack_env.matchup import Matchup
from blackjack_env.output.progress import progress_bar
from blackjack_env.policies import AdaptedPolicy
from blackjack_env.policies.protocols import errors_named, without_policy_warnings
from blackjack_env.regret import ShoeRegret, shoe_regret
from evaluate.leaderboard.contests import Contest, Entry
from evaluate.leaderboard.submissions import Candidate, Failure
from evaluate.workers.cluster import Cluster

_ROUNDS_IN_A_PART = 10**6  # at least
_FEWEST_PARTS, _MOST_PARTS = 8, 256


class Played(NamedTuple):
    simulation: Simulation
    shoe_regret: ShoeRegret | None


class SimulationTask(NamedTuple):
    """All that is needed to simulate one policy, on this machine or on another."""

    candidate: Candidate
    matchup: Matchup
    policy: AdaptedPolicy
    rounds: int
    regret_rounds: int
    seed: int

    @classmethod
    def of(cls, contest: Contest, entry: Entry) -> "SimulationTask":
        matchup, options = contest.matchup.native, contest.options
        lengths = entry.rounds, options.regret_rounds_for(matchup)
        candidate = replace(entry.candidate, source=None)  # only the adapted policy is sent
        return cls(candidate, matchup, entry.policy, *lengths, options.seed)

    def simulate(self, **how: Any) -> Simulation | Failure:
        return self._attempt(simulate, self.rounds, how)

    def measure_regret(self, **how: Any) -> ShoeRegret | Failure | None:
        return self._attempt(shoe_regret, self.regret_rounds, how) if self.regret_rounds else None

    def _attempt(self, play: Callable[..., Any], rounds: int, how: dict[str, Any]) -> Any:
        work = partial(play, self.matchup, self.policy, rounds, self.seed, **how)
        with without_policy_warnings():
            return self.candidate.attempt(work)


def played(
    simulation: Simulation | Failure, regret: ShoeRegret | Failure | None
) -> Played | Failure:
    """Combine a policy's simulation and its regret. If either failed, return that failure."""
    if isinstance(simulation, Failure):
        return simulation
    return regret if isinstance(regret, Failure) else Played(simulation, regret)


def play_all(tasks: list[SimulationTask], workers: int | Cluster) -> list[Played | Failure]:
    """Return each task's results. `workers` is a number of threads, or a cluster."""
    if isinstance(workers, Cluster):
        return _play_on_cluster(tasks, workers)
    simulations = _in_turn(
        "Simulating",
        [(task.rounds, task.simulate) for task in tasks],
        threads=workers,
    )
    regrets = _in_turn("Valuing shoes", [(it.regret_rounds, it.measure_regret) for it in tasks])
    return list(map(played, simulations, regrets))


def _in_turn(doing: str, jobs: list[tuple[int, Callable[..., Any]]], **how: Any) -> list[Any]:
    """Run the jobs one after another under a progress bar labelled `doing`. Return their results.

    Each job is a pair: the number of rounds that it plays, and the function that plays them.
    """
    results, done = [], 0
    with progress_bar(doing, sum(rounds for rounds, _ in jobs)) as show:
        for rounds, job in jobs:
            results.append(job(progress=lambda so_far, before=done: show(before + so_far), **how))
            done += rounds
    return results


def _play_on_cluster(tasks: list[SimulationTask], cluster: Cluster) -> list[Played | Failure]:
    """Split each task's rounds into parts for the workers, and add up the parts' results."""
    wanted = min(max(2 * cluster.threads, _FEWEST_PARTS), _MOST_PARTS)
    jobs: list[tuple[Any, ...]] = []
    spans = []
    for task in tasks:
        with errors_named(name := task.candidate.name):
            sent = cluster.send(task)
        count = min(wanted, ceil(task.rounds / _ROUNDS_IN_A_PART))
        spans.append(range(len(jobs), len(jobs) + count))
        jobs += [(name, sent, (part, count)) for part in range(count)]
    parts: dict[int, Played | Failure] = {}
    with progress_bar("Simulating", len(jobs)) as show:
        for number, part in cluster.run(_play_part, jobs):
            parts[number] = part
            show(len(parts))
    # They are added in order, so that even the rounding is as on one machine.
    return [reduce(_added, (parts[at] for at in span)) for span in spans]


def _added(first: Played | Failure, second: Played | Failure) -> Played | Failure:
    if isinstance(first, Played) and isinstance(second, Played):
        return Played(first.simulation + second.simulation, first.shoe_regret)
    return first if isinstance(first, Failure) else second


def _play_part(name: str, pickled: bytes, part: tuple[int, int]) -> Played | Failure:
    """Simulate one part of a task's rounds. The first part also measures the regret."""
    try:
        task: SimulationTask = pickle.loads(pickled)
    except Exception as error:
        raise InputError(
            f"A worker cannot load {name}: {error}. Install the same packages there as here."
        ) from error
    return played(task.simulate(part=part), None if part[0] else task.measure_regret())
