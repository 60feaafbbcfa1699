"""The table of one level of the memory benchmark: `python -m benchmarks.memory memory-easy`.

Every player meets the same shoes, on which none of them trained.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from agents.learned.sb3 import as_policy
from agents.loading import load_policy
from blackjack_env.regret import shoe_regret
from evaluate.metrics import Z_95
from examples import recurrent_ppo
from train.runner import train

ROUNDS = 50_000
SEEDS = (0, 1, 2)

Entry = tuple[str, Any, float]  # a name, a policy, and the CPU seconds of its training


def trained(name: str, level: str, **settings: Any) -> Entry:
    with TemporaryDirectory() as folder:
        start = process_time()
        result = train("recurrent", level, out=Path(folder, "run"), **settings)
        scoring = sum(point["time/scoring_seconds"] for point in result.curve)
        return name, result.policy, process_time() - start - scoring


def entries(level: str) -> Iterator[Entry]:
    yield trained("no memory", level, memory="none")
    start = process_time()
    yield "stock RecurrentPPO", as_policy(recurrent_ppo.train(level)), process_time() - start
    yield "`hi-lo`", load_policy("hi-lo", level), 0
    for seed in SEEDS:
        yield trained(f"`train.recurrent`, seed {seed}", level, seed=seed)
    yield "`perfect`", load_policy("perfect", level), 0


def row(level: str, name: str, policy: Any, seconds: float) -> str:
    result = shoe_regret(level, policy, ROUNDS, seed=1)
    mean, reach = result.expected_return, Z_95 * result.return_standard_error
    slope = 1e6 * abs(mean) / result.deviation**2
    cells = [
        name,
        f"{slope * mean:.1f} ± {2 * slope * reach:.1f}",
        f"{mean:+.4f} ± {reach:.4f}",
        f"{result.play_regret:.4f} ± {Z_95 * result.play_standard_error:.4f}",
        f"{seconds:.0f}" if seconds else "",
    ]
    return f"| {' | '.join(cells)} |"


def main(level: str = "memory-easy") -> None:
    rows = [row(level, *entry) for entry in entries(level)]
    header = "| player | SCORE | win a round | play regret | CPU seconds |\n|---|---|---|---|---|"
    print(header, *rows, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
