"""The table of one level of the memory benchmark: `python -m benchmarks.memory memory-easy`.

Every player meets the same shoes, on which none of them trained.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from agents.loading import load_policy
from agents.sb3 import as_policy
from blackjack_env.regret import shoe_regret
from evaluate.metrics import Z_95
from examples import recurrent_ppo
from train.runner import train

ROUNDS = 50_000
SEEDS = (0, 1, 2)
# These take at least as long as our learner does.
STOCK_STEPS = {"memory-easy": 500_000, "memory-medium": 1_000_000, "memory-hard": 2_000_000}

Entry = tuple[str, Any, float]  # a name, a policy, and the CPU seconds of its training


def trained(name: str, level: str, **settings: Any) -> Entry:
    with TemporaryDirectory() as folder:
        start = process_time()
        result = train("recurrent", level, out=Path(folder, "run"), **settings)
        scoring = sum(point["time/scoring_seconds"] for point in result.curve)
        return name, result.policy, process_time() - start - scoring


def stock(level: str) -> Entry:
    start = process_time()
    model = recurrent_ppo.train(level, STOCK_STEPS[level])
    return "stock RecurrentPPO", as_policy(model), process_time() - start


def entries(level: str) -> Iterator[Entry]:
    yield "`optimal`, at flat bets", load_policy("optimal", level), 0
    yield trained("`--memory none`", level, memory="none")
    yield stock(level)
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
