"""Runs that differ only by seed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from agents.runs.run import Run


@dataclass(frozen=True)
class SeedGroup:
    """One figure over the seeds: regret, or where that is not known, score or mean."""

    name: str
    seeds: list[int]
    figure: str
    mean: float
    deviation: float
    best: float
    worst: float


def seed_groups(
    runs: Sequence[Run | None], figure: str, values: Sequence[float]
) -> list[SeedGroup | None]:
    """For each run its group, if it is finished and has one. A repeated seed counts once."""
    finished = {at: run for at, run in enumerate(runs) if run and run.finished}
    names = dict(zip(finished, recipe_names(list(finished.values())), strict=True))
    by_seed: dict[str, dict[int, float]] = defaultdict(dict)
    for at, run in finished.items():
        by_seed[names[at]][run.config.seed] = values[at]
    groups = {
        name: _group(name, figure, seeds) for name, seeds in by_seed.items() if len(seeds) > 1
    }
    return [groups.get(names.get(at, "")) for at in range(len(runs))]


def recipe_names(runs: Sequence[Run]) -> list[str]:
    """Each run's algorithm, and what else but the seed sets it apart from that algorithm's runs."""
    recipes = [(run.config.algorithm, run.config.recipe) for run in runs]
    choices: dict[tuple[str, str], set[str]] = defaultdict(set)
    for algorithm, recipe in recipes:
        for setting, value in recipe.items():
            choices[algorithm, setting].add(json.dumps(value))
    return [
        " ".join(
            [algorithm, *(f"{k}={v}" for k, v in recipe.items() if len(choices[algorithm, k]) > 1)]
        )
        for algorithm, recipe in recipes
    ]


def _group(name: str, figure: str, by_seed: dict[int, float]) -> SeedGroup:
    best, *_, worst = values = sorted(by_seed.values(), reverse=figure != "regret")
    return SeedGroup(name, sorted(by_seed), figure, fmean(values), stdev(values), best, worst)
