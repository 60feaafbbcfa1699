"""What `train.selfplay` learns: a mixed policy for each seat, and the file that holds both."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.files import reading_arrays, write_arrays
from agents.runs.run import MAX_STEPS, Run
from blackjack_env import InputError, Rules
from blackjack_env.arrays import Floats, Integers
from blackjack_env.layout import Layout, Seat, layout_of
from blackjack_env.policies import TablePolicy

STRATEGIES_FILE = "strategies.npz"
FORMAT = 1


class Strategy(NamedTuple):
    """One seat's tables. The first two are its policy; training goes on from the rest."""

    observations: Integers
    average: Floats
    """The probability of action 1, averaged over training."""
    current: Floats
    advantages: Floats
    action_values: Floats


def load_strategy(run: Run, seat: Seat, stochastic: bool) -> TablePolicy:
    """One seat's policy from a self-play run. It returns probabilities, `stochastic` or not."""
    _, strategies = read_strategies(run.folder, run.config.rules)
    observations, probabilities, *_ = strategies[seat]
    layout = layout_of(run.config.rules, seat)
    return TablePolicy(layout, observations, np.column_stack([1 - probabilities, probabilities]))


def write_strategies(folder: Path, steps: int, player: Strategy, dealer: Strategy) -> None:
    arrays = {
        f"{seat}_{name}": array
        for seat, strategy in {"player": player, "dealer": dealer}.items()
        for name, array in strategy._asdict().items()
    }
    write_arrays(folder / STRATEGIES_FILE, format=FORMAT, steps=steps, **arrays)


def read_strategies(folder: Path, rules: Rules) -> tuple[int, dict[Seat, Strategy]]:
    """The steps made, and each seat's tables, checked against the rules."""
    path = folder / STRATEGIES_FILE
    with reading_arrays(path) as arrays:
        if (version := int(arrays["format"])) > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer release. Upgrade.")
        if not 0 <= (steps := int(arrays["steps"])) <= MAX_STEPS:
            raise ValueError("steps is out of range")
        seats: tuple[Seat, ...] = ("player", "dealer")
        return steps, {seat: _checked(arrays, seat, layout_of(rules, seat)) for seat in seats}


def _checked(arrays: dict[str, NDArray[Any]], seat: Seat, layout: Layout) -> Strategy:
    rows, huge = len(arrays[f"{seat}_observations"]), np.finfo(float).max
    expected: dict[str, tuple[tuple[int, ...], type, Any, Any]] = {
        "observations": ((rows, len(layout.fields)), np.int64, 0, np.array(layout.sizes) - 1),
        "average": ((rows,), np.float64, 0, 1),
        "current": ((rows,), np.float64, 0, 1),
        "advantages": ((rows,), np.float64, -huge, huge),
        "action_values": ((rows, layout.actions), np.float64, -huge, huge),
    }
    tables: dict[str, Any] = {}
    for name, (shape, dtype, lowest, highest) in expected.items():
        table = tables[name] = arrays[f"{seat}_{name}"].astype(dtype, casting="safe")
        if table.shape != shape:
            raise ValueError(f"{seat}_{name} has shape {table.shape}; these rules need {shape}")
        if not np.all((lowest <= table) & (table <= highest)):
            raise ValueError(f"{seat}_{name} has a value out of range")
    return Strategy(**tables)
