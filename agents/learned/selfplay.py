"""What `train.selfplay` learns: a stochastic policy for each seat, and the file that holds both."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.learned.checkpoints import Checkpoint, reading_checkpoint, write_checkpoint
from blackjack_env import Rules
from blackjack_env.arrays import Floats, Integers
from blackjack_env.layout import Layout, Seat, layout_of
from blackjack_env.policies import TablePolicy
from blackjack_env.runs.run import Run

STRATEGIES_FILE = "strategies.npz"


class Strategy(NamedTuple):
    """What self-play has learned for the player or the dealer, with a row for each observation.

    `observations` and `average` are the policy. The other arrays are kept for resuming the run.
    """

    observations: Integers
    average: Floats
    """The probability of action 1, averaged over training."""
    current: Floats
    advantages: Floats
    action_values: Floats


def load_strategy(run: Run, seat: Seat, stochastic: bool) -> TablePolicy:
    """Load one seat's policy from a self-play run. The policy always returns probabilities."""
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
    write_checkpoint(folder / STRATEGIES_FILE, steps=steps, **arrays)


def read_strategies(folder: Path, rules: Rules) -> tuple[int, dict[Seat, Strategy]]:
    """Return the steps made and each seat's arrays, after checking that they fit the rules."""
    seats: tuple[Seat, ...] = ("player", "dealer")
    with reading_checkpoint(folder / STRATEGIES_FILE) as saved:
        return saved.steps, {seat: _strategy(saved, seat, layout_of(rules, seat)) for seat in seats}


def _strategy(saved: Checkpoint, seat: Seat, layout: Layout) -> Strategy:
    rows = len(saved[f"{seat}_observations"])
    return Strategy(
        saved.indices(f"{seat}_observations", (rows, len(layout.fields)), layout.sizes),
        saved.reals(f"{seat}_average", (rows,), 0, 1),
        saved.reals(f"{seat}_current", (rows,), 0, 1),
        saved.reals(f"{seat}_advantages", (rows,)),
        saved.reals(f"{seat}_action_values", (rows, layout.actions)),
    )
