"""Statistics of runs that differ only by seed, after Agarwal et al., arXiv:2108.13264."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Floats
from blackjack_env.runs.run import Run

FEWEST_SEEDS_FOR_AN_INTERVAL = 8  # with fewer, a 95% interval can cover under 90%
_PLACES = 12  # values that agree to so many tie


@dataclass(frozen=True)
class SeedGroup:
    """One metric over the seeds: the regret, the exploitability, the SCORE or the mean."""

    name: str
    seeds: list[int]
    figure: str
    """The metric's name."""
    mean: float
    deviation: float
    best: float
    worst: float
    iqm: float
    """The interquartile mean: that of the middle half of the seeds."""
    iqm_low: float | None
    """With `iqm_high`, its 95% bootstrap interval, if there are seeds enough."""
    iqm_high: float | None
    beats: dict[str, float]
    """For each other group, the probability that a run of this one is better than a run of that."""

    @property
    def sign(self) -> int:
        return _sign(self.figure)


def seed_groups(
    runs: Sequence[Run | None], metric: str, values: Sequence[float]
) -> list[SeedGroup | None]:
    """For each run its group, if it is finished and has one. A repeated seed counts once."""
    finished = {at: run for at, run in enumerate(runs) if run and run.finished}
    names = dict(zip(finished, recipe_names(list(finished.values())), strict=True))
    by_seed: dict[str, dict[int, float]] = defaultdict(dict)
    for at, run in finished.items():
        by_seed[names[at]][run.config.seed] = values[at]
    several = {name: seeds for name, seeds in by_seed.items() if len(seeds) > 1}
    groups = {name: _group(name, metric, several) for name in several}
    return [groups.get(names.get(at, "")) for at in range(len(runs))]


def recipe_names(runs: Sequence[Run]) -> list[str]:
    """Each run's algorithm, and what else but the seed sets it apart from that algorithm's runs."""
    recipes = [(run.config.algorithm, run.config.recipe) for run in runs]
    settings: dict[str, set[str]] = defaultdict(set)
    for algorithm, recipe in recipes:
        settings[algorithm] |= recipe.keys()
    choices: dict[tuple[str, str], set[str]] = defaultdict(set)
    for algorithm, recipe in recipes:
        for setting in settings[algorithm]:
            choices[algorithm, setting].add(json.dumps(recipe.get(setting)))
    return [
        " ".join(
            [algorithm, *(f"{k}={v}" for k, v in recipe.items() if len(choices[algorithm, k]) > 1)]
        )
        for algorithm, recipe in recipes
    ]


def interquartile_mean(values: ArrayLike) -> tuple[float, float | None, float | None]:
    """With the ends of Hesterberg's expanded percentile interval (arXiv:1411.5279), at 95%."""
    from scipy import stats  # late, as it is slow to import

    def middle_half(sample: ArrayLike, axis: int = 0) -> Floats:
        return stats.trim_mean(sample, 0.25, axis)

    values = np.sort(values)
    if len(values) < FEWEST_SEEDS_FOR_AN_INTERVAL:
        return float(middle_half(values)), None, None
    reach = stats.t.ppf(0.975, len(values) - 1) * sqrt(len(values) / (len(values) - 1))
    level = 1 - 2 * stats.norm.sf(reach)
    found = stats.bootstrap(
        [values], middle_half, confidence_level=level, method="percentile", batch=1000, rng=0
    )
    low, high = found.confidence_interval
    return float(middle_half(values)), float(low), float(high)


def probability_of_improvement(some: Floats, others: Floats) -> float:
    """That one of `some` is higher than one of `others`. A tie counts half."""
    from scipy.stats import mannwhitneyu

    some, others = np.round(some, _PLACES), np.round(others, _PLACES)
    return (
        float(mannwhitneyu(some, others, method="asymptotic").statistic) / some.size / others.size
    )


def _sign(metric: str) -> int:
    """-1 if less is better."""
    return -1 if metric in ("regret", "exploitability") else 1


def _group(name: str, metric: str, groups: dict[str, dict[int, float]]) -> SeedGroup:
    sign = _sign(metric)
    merits = {each: sign * np.array([*seeds.values()]) for each, seeds in groups.items()}
    best, *_, worst = values = sorted(groups[name].values(), reverse=sign > 0)
    beats = {
        it: probability_of_improvement(merits[name], merits[it]) for it in groups if it != name
    }
    summary = fmean(values), stdev(values), best, worst, *interquartile_mean(values)
    return SeedGroup(name, sorted(groups[name]), metric, *summary, beats)
