"""Saves a policy as its action probabilities, so that a run can keep it without its code."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Self

import numpy as np

from blackjack_env.arrays import Floats, Masks, Observations
from blackjack_env.errors import InputError
from blackjack_env.files import damaged, reading_arrays, write_arrays
from blackjack_env.layout import STICK, other_seat
from blackjack_env.policies import (
    AdaptedPolicy,
    Answers,
    NoExactValue,
    PolicyWarning,
    TablePolicy,
    tabulate,
)
from blackjack_env.policies.forms import shown_to
from blackjack_env.policies.interface import Interface
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import MAX_STEPS, Run

RIVAL_FILE = "rival.npz"
POLICY_FILE = "policy.npz"

_ARRAYS = {"observations": "int64", "probabilities": "float64", "missing": "bool"}


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """A frozen copy of a policy: its probability of each action, at every observation of a game.

    Two snapshots are equal if they have the same name and the same probabilities.
    """

    name: str
    interface: Interface
    observations: Observations
    probabilities: Floats
    missing: Masks
    """True for each observation at which the policy was a Q-table or a dict with no entry."""

    repeatable = True

    @classmethod
    def of(cls, policy: AdaptedPolicy, interface: Interface) -> Self:
        """Copy a policy, by asking it for its action probabilities at every observation.

        This raises `NoExactValue` if the policy samples or has memory, or if the game has too many
        observations to list.
        """
        listed = interface.every_observation()
        if not listed or shown_to(policy, interface) != interface:
            raise NoExactValue("A shoe's unseen or revealed cards make too many observations.")
        observations, masks = listed
        answers = tabulate(policy, observations, masks)
        asked = as_asked(answers, masks)
        return cls(policy.name, interface.native, observations, asked, answers.missing)

    def __call__(self, observations: Observations, masks: Masks | None = None) -> Floats:
        return self._table(observations)

    def lacks(self, observations: Observations) -> Masks:
        return np.append(self.missing, True)[self._table.rows(observations)]

    @property
    def __name__(self) -> str:
        return self.name

    @cached_property
    def digest(self) -> str:
        order = np.lexsort(self.observations.T[::-1])
        answers = np.column_stack([self.observations, self.probabilities])[order]
        return sha256(answers.astype("<f8").tobytes()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def save(self, path: Path, **more: int) -> None:
        write_arrays(path, **{name: getattr(self, name) for name in _ARRAYS}, **more)

    @classmethod
    def load(cls, path: Path, name: str, interface: Interface) -> Self:
        layout = interface.layout
        with reading_arrays(path) as saved:
            arrays = [saved[key].astype(kind, casting="safe") for key, kind in _ARRAYS.items()]
            rows = max(len(arrays[0]), 1)
            shapes = [(rows, len(layout.fields)), (rows, layout.actions), (rows,)]
            if [array.shape for array in arrays] != shapes:
                raise ValueError("it does not fit the run's rules")
        return cls(name, interface, *arrays)

    @property
    def _identity(self) -> tuple[str, str]:
        return self.name, self.digest

    @cached_property
    def _table(self) -> TablePolicy:
        return TablePolicy(self.interface.layout, self.observations, self.probabilities)


def as_asked(answers: Answers, masks: Masks) -> Floats:
    """Return the probabilities that the policy gave, before illegal moves were turned into stick.

    All the illegal probability goes to the first illegal action. A saved copy of the policy then
    makes illegal moves as often as the original, so they are still reported.
    """
    asked, illegal, _ = answers
    asked = asked.copy()
    asked[:, STICK] -= illegal
    asked[np.arange(len(masks)), masks.argmin(axis=1)] += illegal
    return asked.clip(0)


def load_rival(run: Run) -> Snapshot:
    """Load the copy of the opponent's policy that was saved when the run began.

    The run must have such a copy, which is so if its config has a `rival_digest`.
    """
    config, path = run.config, run.folder / RIVAL_FILE
    rival = Snapshot.load(path, str(config.rival), Interface(config.rules, other_seat(config.seat)))
    if rival.digest != config.rival_digest:
        raise damaged(path, "it is not the rival that the run was trained against")
    return rival


def has_policy(run: Run) -> bool:
    """Return True unless this is a `Recorder`'s run whose policy could never be saved."""
    return not run.config.recorded or (run.folder / POLICY_FILE).exists()


def earlier_step(run: Run) -> int | None:
    """Return the step of a run's saved policy if training went on past it, or else None.

    That happens when a `Recorder` is later given policies that it cannot save.
    """
    if not run.config.recorded or not has_policy(run):
        return None
    with reading_arrays(run.folder / POLICY_FILE) as saved:
        step = int(saved.get("step", MAX_STEPS))  # format 2 kept only the last policy
    return step if any(point["step"] > step for point in read_curve(run.folder)) else None


def load_recorded(run: Run) -> Snapshot:
    """Load the last policy that a `Recorder` was able to save in this run."""
    if not has_policy(run):
        raise InputError(
            f"{run.folder} holds curves but no {POLICY_FILE}, as its policy samples, has memory "
            "or sees the unseen cards. Name the policy's own code instead, as file.py:name."
        )
    if (step := earlier_step(run)) is not None:
        message = f"{run.folder} holds its policy of step {step:,}: later ones could not be stored."
        warnings.warn(message, PolicyWarning, stacklevel=2)
    return Snapshot.load(run.folder / POLICY_FILE, str(run.folder), run.interface.native)
