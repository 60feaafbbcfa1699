"""Time and memory at ten times the usual size: `python -m benchmarks.scaling`."""

import tracemalloc
from collections.abc import Callable

from benchmarks.timing import Work, basic_strategy, median_rates, simulation, vector_env


def peak_megabytes(make: Callable[[int], Work], size: int) -> float:
    """Return the work's peak memory. Compiled code never allocates, so Python traces all of it."""
    tracemalloc.start()
    make(size)()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(name: str, make: Callable[[int], Work], usual: int) -> None:
    sizes = (usual, 10 * usual)
    rates = median_rates({str(size): make(size) for size in sizes}, turns=3, seconds=1)
    for size, rate in zip(sizes, rates.values(), strict=True):
        print(
            f"{name:18}{size:12,}{1e9 / rate:8.0f} ns each{rates[str(usual)] / rate:6.2f} x"
            f"{peak_megabytes(make, size):8.1f} MB"
        )


def main() -> None:
    basic = basic_strategy()
    compare("vector env, size", lambda envs: vector_env("vegas", basic, envs), 4096)
    compare("simulate, rounds", lambda rounds: simulation("vegas", basic, rounds), 10_000_000)


if __name__ == "__main__":
    main()
