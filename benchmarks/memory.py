"""The table of one level of the memory benchmark: `python -m benchmarks.memory memory-easy`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from blackjack_env import as_policy
from evaluate.memory import memory_benchmark
from examples import gru, recurrent_ppo
from train.runner import train

SEEDS = (0, 1, 2)
STOCK_STEPS = {"memory-easy": 500_000, "memory-medium": 1_000_000, "memory-hard": 2_000_000}


def recurrent(level: str, **settings: Any) -> Any:
    with TemporaryDirectory() as folder:
        return train("recurrent", level, out=Path(folder, "run"), **settings).policy


def main(level: str = "memory-easy") -> None:
    learners: dict[str, Callable[[], Any]] = {
        "`--memory none`": partial(recurrent, level, memory="none"),
        "stock RecurrentPPO": lambda: as_policy(recurrent_ppo.train(level, STOCK_STEPS[level])),
        **({"plain GRU": gru.train} if level == "memory-easy" else {}),
        **{f"`train.recurrent`, seed {at}": partial(recurrent, level, seed=at) for at in SEEDS},
    }
    players, seconds = {"`optimal`, at flat bets": "optimal", "`perfect`": "perfect"}, {}
    for name, learn in learners.items():
        start = process_time()
        players[name] = learn()
        seconds[name] = f"{process_time() - start:.0f}"
    print("| player | SCORE | less Hi-Lo's | win a round | play regret | CPU seconds |")
    print("|---" * 6 + "|")
    for row in sorted(memory_benchmark(players, level), key=lambda row: row.score):
        print("|", " | ".join([*row.cells(), seconds.get(row.player, "")]), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
