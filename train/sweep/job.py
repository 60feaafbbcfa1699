"""One run of a sweep, packed so that it can be trained on any machine and sent back.

Each run gets a process of its own, as learners seed the generators that a process shares.
"""

import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
from numpy.typing import NDArray

from agents.loading import find_run, load_policy
from agents.runs.run import RunConfig
from blackjack_env.policies import Masks, Observations, tabulate
from blackjack_env.rules.layout import other_seat
from blackjack_env.solver.graph.observations import duel_observations
from evaluate.console.flags import short_errors
from evaluate.sources import errors_named
from train.learner import Algorithm
from train.runner.command import start

Files = dict[str, bytes]  # by relative path

_ORDER, _RIVAL, _RUN = "order.json", "rival.npz", "run"


@dataclass(frozen=True)
class Outcome:
    files: Files
    fault: str | None = None


def algorithm_named(name: str) -> Algorithm:
    return import_module(f"train.{name}").ALGORITHM


def pack(config: RunConfig) -> Files:
    """A rival from the caller's disk travels as a table of his answers."""
    files, rival, seat = {}, config.rival, other_seat(config.seat)
    if rival is not None:
        observations, masks = duel_observations(config.rules, seat)
        with errors_named(rival):
            chances = tabulate(
                load_policy(rival, config.rules, seat=seat), observations, masks
            ).chances
        if find_run(rival) or ":" in rival:
            np.savez(table := BytesIO(), observations=observations, chances=chances)
            files[_RIVAL] = table.getvalue()
            config = config.model_copy(update={"rival": f"{__name__}:packed_rival"})
    return files | {_ORDER: config.model_dump_json().encode()}


def packed_rival(observations: Observations, masks: Masks) -> NDArray[np.float64]:
    with np.load(_RIVAL) as table:
        rows = {tuple(seen): row for row, seen in enumerate(table["observations"].tolist())}
        return table["chances"][[rows[tuple(seen)] for seen in observations.tolist()]]


def train_packed(files: Files) -> Outcome:
    with TemporaryDirectory(prefix="blackjack-", ignore_cleanup_errors=True) as scratch:
        unpack(files, Path(scratch))
        with subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=scratch,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process:
            assert process.stderr
            said = process.stderr.read().decode(errors="replace").strip().splitlines()
            status = process.wait()
        if status:
            last = said[-1].removeprefix("error: ") if said and status == 1 else None
            return Outcome({}, last or f"Its process ended with status {status}.")
        run = Path(scratch, _RUN)
        paths = (path for path in run.rglob("*") if path.is_file())
        return Outcome({path.relative_to(run).as_posix(): path.read_bytes() for path in paths})


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _end_with_parent() -> None:
    """The parent holds standard input open, so that it closes if the parent is killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


@short_errors()
def _train_here() -> None:
    Thread(target=_end_with_parent, daemon=True).start()
    config = RunConfig.model_validate_json(Path(_ORDER).read_bytes())
    start(algorithm_named(config.algorithm), config, Path(_RUN))


if __name__ == "__main__":
    _train_here()
