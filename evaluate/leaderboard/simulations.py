"""Simulates every entry on the same deals, on this machine's cores or on a cluster."""

import pickle
from collections.abc import Callable
from functools import reduce
from math import ceil
from operator import add
from typing import Any, NamedTuple

from blackjack_env import InputError, Policy, Simulation, simulate
from blackjack_env.matchup import Matchup
from evaluate.cluster import Cluster
from evaluate.console.progress import progress_bar
from evaluate.sources import errors_named

_ROUNDS_IN_A_PART = 10**6  # at least
_FEWEST_PARTS, _MOST_PARTS = 8, 256


class Match(NamedTuple):
    name: str
    matchup: Matchup
    policy: Policy
    rounds: int
    seed: int

    def play(self, **how: Any) -> Simulation:
        with errors_named(self.name):
            return simulate(self.matchup, self.policy, self.rounds, self.seed, **how)


def play_all(matches: list[Match], workers: int | Cluster) -> list[Simulation]:
    with progress_bar("Simulating", sum(match.rounds for match in matches)) as show:
        if isinstance(workers, Cluster):
            return _play_in_parts(matches, workers, show)
        return _play_here(matches, workers, show)


def _play_here(matches: list[Match], threads: int, show: Callable[[int], None]) -> list[Simulation]:
    results: list[Simulation] = []
    for match in matches:
        before = sum(result.rounds for result in results)
        results.append(match.play(threads=threads, progress=lambda n, at=before: show(at + n)))
    return results


def _play_in_parts(
    matches: list[Match], cluster: Cluster, show: Callable[[int], None]
) -> list[Simulation]:
    wanted = min(max(2 * cluster.threads, _FEWEST_PARTS), _MOST_PARTS)
    tasks: list[tuple[Any, ...]] = []
    spans = []
    for match in matches:
        with errors_named(match.name):
            sent = cluster.send(match)
        count = min(wanted, ceil(match.rounds / _ROUNDS_IN_A_PART))
        spans.append(range(len(tasks), len(tasks) + count))
        tasks += [(match.name, sent, (part, count)) for part in range(count)]
    parts, rounds = {}, 0
    for number, part in cluster.run(_play_part, tasks):
        parts[number] = part
        show(rounds := rounds + part.rounds)
    # In order, so that even the rounding is as on one machine.
    return [reduce(add, (parts[number] for number in span)) for span in spans]


def _play_part(name: str, pickled: bytes, part: tuple[int, int]) -> Simulation:
    try:
        match: Match = pickle.loads(pickled)
    except Exception as error:
        raise InputError(
            f"A worker cannot load {name}: {error}. Install the same packages there as here."
        ) from error
    return match.play(part=part)
