"""Decides which runs are seeds of one method, and pools them into statistics.

Runs are pooled only if they are certain to differ by seed alone, or if the user declared them to
be one group. The statistics are those of Agarwal et al., arXiv:2108.13264.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Floats
from blackjack_env.runs.run import Run
from blackjack_env.runs.settings import has_hidden_part, has_type_alone
from blackjack_env.runs.user_files import NO_FILE

FEWEST_SEEDS_FOR_AN_INTERVAL = 8  # with fewer, a 95% interval can cover under 90%
_PLACES = 12  # values that agree to this many decimal places count as equal
_MOST_RUNS_NAMED = 5  # in one note
_CODE_DIFFERS = "Their code is not byte-identical, or they were recorded from different lines."
_CODE_IN_NO_FILE = "Code that is not in a script, such as a notebook's cells, cannot be compared."

Key = TypeVar("Key")
Item = TypeVar("Item")


@dataclass(frozen=True)
class SeedGroup:
    """The statistics of one metric, over runs that are seeds of one method."""

    name: str
    seeds: list[int]
    figure: str
    """The metric's name: regret, exploitability, score or mean."""
    mean: float
    deviation: float
    best: float
    worst: float
    iqm: float
    """The interquartile mean: the mean without the best and the worst quarter of the seeds."""
    iqm_low: float | None
    """With `iqm_high`, the 95% bootstrap interval of `iqm`, if there are enough seeds."""
    iqm_high: float | None
    beats: dict[str, float]
    """By the name of each other group, the probability that a run here beats a run there."""

    @property
    def sign(self) -> int:
        """-1 if a lower value of the metric is better, and 1 if a higher one is."""
        return _sign(self.figure)


def seed_groups(
    runs: Sequence[Run | None], metric: str, values: Sequence[float]
) -> list[SeedGroup | None]:
    """Group the runs that differ only by seed, and return the statistics of each run's group.

    `values` has each run's value of the metric. The result is None for a run that is unfinished or
    has no other seeds. If runs repeat a seed, only the last of them counts.
    """
    finished = {at: run for at, run in enumerate(runs) if run and run.finished}
    names = dict(zip(finished, recipe_names(list(finished.values())), strict=True))
    by_seed: dict[str, dict[int, float]] = defaultdict(dict)
    for at, run in finished.items():
        by_seed[names[at]][run.config.seed] = values[at]
    several = {name: seeds for name, seeds in by_seed.items() if len(seeds) > 1}
    groups = {name: _group(name, metric, several) for name in several}
    return [groups.get(names.get(at, "")) for at in range(len(runs))]


def recipe_names(runs: Sequence[Run]) -> list[str]:
    """Return a name for each run, such that runs share a name only if they are seeds of one method.

    A name is the run's group or algorithm, followed by whatever sets it apart from the other runs
    of that algorithm, as in "ppo learning_rate=0.01".
    """
    titles = [run.config.group or run.config.algorithm for run in runs]
    same_title = _gathered(zip(titles, runs, strict=True))
    differing = {title: _what_sets_apart(each) for title, each in same_title.items()}
    return [
        " ".join([title, *(f"{k}={v}" for k, v in _recipe(run).items() if k in differing[title])])
        for title, run in zip(titles, runs, strict=True)
    ]


def pooling_notes(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Return notes for the user on which runs were averaged as seeds, each with its runs.

    A note says why runs with the same name were not averaged, that a seed is repeated, or that the
    runs of a group are not known to have the same settings.
    """
    runs = [run for run in {run.folder.resolve(): run for run in runs}.values() if run.finished]
    groups = _gathered(zip(recipe_names(runs), runs, strict=True))
    lone = {run.folder for run, *others in groups.values() if not others}
    notes = {}
    for algorithm, alike in _gathered((run.config.algorithm, run) for run in runs).items():
        if reasons := _why_apart(alike):
            alone = [str(run.folder) for run in alike if run.folder in lone]
            which = f" Alone: {_listed(alone)}." if 0 < len(alone) <= _MOST_RUNS_NAMED else ""
            notes[f"The runs of {algorithm} are not all pooled as seeds.{which} {reasons}"] = alike
    for name, pooled in groups.items():
        for seed, repeats in _gathered((run.config.seed, run) for run in pooled).items():
            if repeats[1:]:
                note = f"Seed {seed} is repeated in {len(repeats)} runs of {name}."
                note += f" Only {repeats[-1].folder} counts among its seeds."
                if repeats[0].config.recorded and not repeats[0].config.group:
                    note += " If they are different methods, put what differs in settings=."
                notes[note] = repeats
        settings = [run.config.compared_settings for run in pooled]
        if differing := _listed(_differences(settings)):
            notes[f"{name} is pooled as declared, though its runs differ in {differing}."] = pooled
        if pooled[1:] and (hidden := _listed(_settings_where(has_hidden_part, pooled))):
            note = f"{name} is pooled without comparing what is secret in {hidden}."
            notes[f"{note} If that is no secret, rename it."] = pooled
    return notes


def _recipe(run: Run) -> dict[str, Any]:
    """Return all that must match for another run to count as a seed of the same method.

    If a setting could be stored only as its type, the run's folder is added, so no run matches.
    """
    config = run.config
    is_certain = config.group or config.format < 4 or not has_type_alone(config.settings)
    return config.recipe | ({} if is_certain else {"run folder": str(run.folder)})


def _what_sets_apart(runs: Sequence[Run]) -> list[str]:
    """Return the names of the settings and other details in which these runs differ.

    The hash of an input, such as the command line, is left out if the other names already tell the
    runs apart. So runs of `--alpha 0.1` and `--alpha 0.2` differ just in "alpha", if that is among
    their settings.
    """
    recipes = [_recipe(run) for run in runs]

    def kinds_of_run(keys: Sequence[str]) -> int:
        return len({json.dumps([recipe.get(key) for key in keys]) for recipe in recipes})

    differing = _differences(recipes)
    for kind in _kinds_of_input(runs):
        others = [key for key in differing if key != kind]
        differing = others if kinds_of_run(others) == kinds_of_run(differing) else differing
    return differing


def _kinds_of_input(runs: Sequence[Run]) -> list[str]:
    return sorted({kind for run in runs for kind in run.config.input_digests})


def _why_apart(runs: Sequence[Run]) -> str:
    """Explain why these runs of one algorithm are not all averaged as seeds, or return ""."""
    if not (undeclared := [run for run in runs if not run.config.group]):
        return ""
    differing = _what_sets_apart(undeclared)
    reasons = []
    if len(undeclared) < len(runs):
        reasons.append("Only some of them were given a group.")
    if "code" in differing:
        in_no_file = any((run.config.code_digest or "").endswith(NO_FILE) for run in undeclared)
        reasons.append(_CODE_IN_NO_FILE if in_no_file else _CODE_DIFFERS)
    if "run folder" in differing:
        unknown = _listed(_settings_where(has_type_alone, undeclared))
        reasons.append(f"Of {unknown} only the type is stored, so it cannot be compared.")
    if inputs := [kind for kind in _kinds_of_input(runs) if kind in differing]:
        reasons.append(f"More than the seed differs in their {' and '.join(inputs)}.")
    advice = ["To pool them, give each Recorder the same group=."] if reasons else []
    if others := [name for name in differing if name not in ("code", "run folder", *inputs)]:
        names = ("the version of blackjack-env" if name == "version" else name for name in others)
        reasons.append(f"They differ in {_listed(names)}.")
    return " ".join(reasons + advice)


def _differences(records: Sequence[dict[str, Any]]) -> list[str]:
    """Return the keys whose value is not the same in all of these dicts."""
    keys = dict.fromkeys(key for record in records for key in record)
    return [key for key in keys if len({json.dumps(record.get(key)) for record in records}) > 1]


def _settings_where(test: Callable[[Any], bool], runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        yield from (name for name, value in run.config.compared_settings.items() if test(value))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _gathered(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """Group `(key, item)` pairs into a dict from each key to the list of its items."""
    gathered = defaultdict(list)
    for key, item in pairs:
        gathered[key].append(item)
    return gathered


def interquartile_mean(values: ArrayLike) -> tuple[float, float | None, float | None]:
    """Return the mean of the middle half of the values, and the two ends of its 95% interval.

    That is Hesterberg's expanded percentile interval (arXiv:1411.5279). With too few values to
    trust it, both ends are None.
    """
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
    """Return the probability that one of `some` is above one of `others`. A tie counts half."""
    from scipy.stats import mannwhitneyu

    some, others = np.round(some, _PLACES), np.round(others, _PLACES)
    return (
        float(mannwhitneyu(some, others, method="asymptotic").statistic) / some.size / others.size
    )


def _sign(metric: str) -> int:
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
