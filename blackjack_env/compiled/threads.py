"""Runs compiled code on several threads. Numba's own threading would crash a forked process."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

MAX_THREADS = 256


def available_cores() -> int:
    """Return how many cores this process is allowed to use."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(allowed or 1, MAX_THREADS)


def run_in_shares(kernel: Callable[..., None], count: int, threads: int, *arguments: Any) -> None:
    """Split `range(count)` among the threads. Each calls `kernel(first, stop, *arguments)`."""
    edges = [count * share // threads for share in range(threads + 1)]
    others = [
        _pool(os.getpid()).submit(kernel, edges[share], edges[share + 1], *arguments)
        for share in range(1, threads)
    ]
    kernel(0, edges[1], *arguments)
    for other in others:
        other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return a thread pool. Each process id gets its own, as threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS, "blackjack")
