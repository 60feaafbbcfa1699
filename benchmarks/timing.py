"""Times contenders in turn and in CPU seconds, so that a busy machine slows them all alike."""

from collections.abc import Callable, Mapping
from statistics import median
from time import process_time

Work = Callable[[], int]
"""Plays for a moment, and returns how many decisions or rounds it made."""


def rate(work: Work, seconds: float) -> float:
    started, done = process_time(), 0
    while not done or process_time() - started < seconds:
        done += work()
    return done / (process_time() - started)


def median_rates(works: Mapping[str, Work], turns: int, seconds: float) -> dict[str, float]:
    for work in works.values():
        work()  # compiles
    rates = [{name: rate(work, seconds) for name, work in works.items()} for _ in range(turns)]
    return {name: median(turn[name] for turn in rates) for name in works}


def fastest(works: Mapping[str, Work]) -> str:
    """The name of the best of several settings."""
    rates = median_rates(works, turns=3, seconds=0.1)
    return max(rates, key=rates.__getitem__)
