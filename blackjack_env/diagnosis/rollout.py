"""Matches a user's values and returns to the recorded steps, and finds the returns' formula.

In formulas, t is a step, r its reward, V the critic's value and G the return. Inside an episode
G(t) = r(t) + γ((1 − λ)V(t+1) + λG(t+1)), and on its last step G(t) = r(t). That is linear, so least
squares finds γ, λ and any scaling of the rewards.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from blackjack_env.arrays import Booleans, Floats
from blackjack_env.diagnosis.evidence import Grid, States
from blackjack_env.errors import InputError
from blackjack_env.policies.answers import as_array

_ROUNDING = 1e-4  # the error allowed, as a share of the largest number in the rollout
_PAIRS = 64  # this many pairs of equal values are enough to find a rollout's steps

_FORM = (
    "rollout= takes (values, returns): two arrays with a row for each of the last steps played and "
    "a column for each sub-env, or the same flattened. Pass None as the values if there is no "
    "critic."
)


class Recursion(NamedTuple):
    """The weights of the formula by which a learner computed its returns G.

    G(t) = scale·r(t) + on_value·V(t+1) + on_return·G(t+1) + constant, where r is the reward and V
    is the critic's value. In a λ-return, `on_value` is γ(1 − λ) and `on_return` is γλ.
    """

    on_value: float
    on_return: float
    constant: float
    scale: float
    offset: float
    """The constant on an episode's last step. Normalised returns have one."""

    @property
    def discount(self) -> float:
        return self.on_value + self.on_return

    @property
    def shift(self) -> float:
        """What is added to each reward, beyond what normalising the returns accounts for."""
        return self.constant - self.offset * (1 - self.discount)

    def __str__(self) -> str:
        lam = self.on_return / self.discount if self.discount > 1e-3 else 0
        return f"γ = {round(self.discount, 4):zg} and λ = {round(lam, 3):zg}"


@dataclass(frozen=True)
class Rollout:
    """The user's values and returns, beside the recorded steps that they seem to belong to."""

    values: Floats
    returns: Floats
    steps: Grid
    is_located: bool
    """Whether the values show that these are the right steps: equal states have equal values."""
    is_of_next_states: bool = False

    @cached_property
    def tolerance(self) -> float:
        return _ROUNDING * max(abs(self.returns).max(), abs(self.values).max(), 1e-3)

    @cached_property
    def is_last(self) -> Booleans:
        return shifted(np.ones(self.values.shape, bool), 1) == 0

    @cached_property
    def ends(self) -> Booleans:
        """True for each step that ends an episode, except in the rollout's last row."""
        return self.steps.terminated & ~self.steps.only_resets & ~self.is_last

    @cached_property
    def goes_on(self) -> Booleans:
        """True for each step whose episode goes on in the rollout's next row."""
        return ~(
            self.steps.terminated | self.steps.truncated | self.steps.only_resets | self.is_last
        )

    @cached_property
    def terms(self) -> dict[str, Floats]:
        """The arrays that a formula for the return G(t) might use, by name, such as "V(t+1)".

        Those that a correct formula would not use tend to come last, so `fit` drops them first.
        """
        values, returns, rewards = self.values, self.returns, self.steps.rewards
        return {
            "r(t)": rewards,
            "V(t)": values,
            "V(t+1)": shifted(values, 1),
            "G(t+1)": shifted(returns, 1),
            "1": np.ones(values.shape),
            "r(t+1)": shifted(rewards, 1),
            "r(t-1)": shifted(rewards, -1),
            "V(t-1)": shifted(values, -1),
            "G(t-1)": shifted(returns, -1),
        }

    def fit(self, where: Booleans, names: list[str]) -> dict[str, float] | None:
        """Express the returns of the steps `where` as a weighted sum of as few `terms` as it can.

        Only the terms in `names` are tried. Return their weights, such as `{"r(t)": 1.0, "G(t+1)":
        0.99}`, or None if no such sum gives the returns exactly.
        """

        def exact(kept: list[str]) -> dict[str, float] | None:
            columns = np.column_stack([wanted * 0, *(self.terms[name][where] for name in kept)])
            weights = np.linalg.lstsq(columns, wanted, rcond=1e-6)[0]
            is_exact = abs(columns @ weights - wanted).max() <= self.tolerance
            return dict(zip(kept, weights[1:].tolist(), strict=True)) if is_exact else None

        wanted = self.returns[where]
        if not len(wanted) or (found := exact(names)) is None:
            return None
        for name in reversed(names):
            simpler = exact([it for it in found if it != name])
            found = found if simpler is None else simpler
        return found

    @cached_property
    def recursion(self) -> Recursion | None:
        """The formula that gives the rollout's returns, or None if no one formula fits them.

        Steps in the last row or at a time limit are left out here, and are checked separately.
        """
        rewards = self.steps.rewards
        unpaid = self.goes_on & (rewards == 0)
        inner = self.fit(unpaid, ["G(t+1)", "V(t+1)", "1"])
        if inner is None or min(unpaid.sum(), self.ends.sum()) < 5:
            return None
        on_value, on_return, constant = (inner.get(it, 0.0) for it in ("V(t+1)", "G(t+1)", "1"))
        later = on_value * self.terms["V(t+1)"] + on_return * self.terms["G(t+1)"] + constant
        outer = self.fit(self.ends, ["r(t)", "1"]) or {}
        offset, inside = outer.get("1", 0.0), self.ends | self.goes_on
        paid = (self.returns - np.where(self.ends, offset, later))[inside]
        rewards = rewards[inside]
        if not rewards.any() or (abs(paid[rewards == 0]) > 2 * self.tolerance).any():
            return None
        # A wrapper that normalises rewards changes their scale a little from step to step.
        scales = paid[rewards != 0] / rewards[rewards != 0]
        scale = float(np.median(scales))
        is_steady = abs(scales - scale).max() <= 2 * self.tolerance
        if not is_steady and (abs(scale - 1) < 1e-3 or abs(scales - scale).max() > 0.25 * scale):
            return None
        return Recursion(on_value, on_return, constant, scale, offset)

    def state_values(self, count: int) -> Floats:
        """Return the value that the rollout gives each of `count` states, or NaN if unvisited."""
        values, is_real = np.full(count, np.nan), ~self.steps.only_resets
        values[self.steps.states[is_real]] = self.values[is_real]
        return values

    @cached_property
    def has_one_value_per_state(self) -> bool:
        """True if a state has the same value wherever it occurs in the rollout.

        It does not with dropout or changing inputs, or if `values` is not really the critic's
        output.
        """
        states = self.steps.states
        errors = self.state_values(states.max() + 1)[states] - self.values
        return bool(abs(errors[~self.steps.only_resets]).max(initial=0) <= self.tolerance)

    def step_named(self, at: tuple[int, ...], states: States) -> str:
        place = f"Step {at[0]}" + f" of sub-env {at[1]}" * (self.values.shape[1] > 1)
        move = states.move(self.steps.states[at], self.steps.actions[at])
        return f"{place} ({move}, reward {self.steps.rewards[at]:g})"


def read_arrays(given: Any, recorded: tuple[int, ...]) -> list[tuple[Floats, Floats]]:
    """Reshape the user's `(values, returns)` to have a row per step and a column per sub-env.

    `recorded` is the shape of the recorded steps. A flat or square array could be in either of two
    orders, so the result is a list with a pair of arrays for each possible order.
    """
    calls, sub_envs = recorded
    try:
        values, returns = given
        returns = _as_floats(returns)
        values = np.zeros(returns.shape) if values is None else _as_floats(values)
    except (TypeError, ValueError):
        raise InputError(_FORM) from None
    length, shape = returns.size // sub_envs, returns.shape
    orders = ["C", "F"] if len(shape) < 2 else ["C"] * (shape[1] == sub_envs)
    orders += ["F"] * (len(shape) == 2 and shape[0] == sub_envs)
    # The values may have one more row, for the state after the last step.
    fits = values.size in (length * sub_envs, (length + 1) * sub_envs) and len(shape) <= 2
    if not (orders and fits and 0 < returns.size == length * sub_envs):
        found = f"These have the shapes {values.shape} and {shape}, and there are {sub_envs}"
        raise InputError(f"{_FORM} {found} sub-envs. Keep the steps that only reset a sub-env.")
    if length > calls:
        raise InputError(f"The rollout has {length:,} steps, but watch has kept only {calls:,}.")

    def arranged(array: Floats, order: str) -> Floats:
        rows = array.reshape(-1, sub_envs) if order == "C" else array.reshape(sub_envs, -1).T
        return rows[:length]

    return [(arranged(values, order), arranged(returns, order)) for order in orders]


def _as_floats(given: Any) -> Floats:
    rows = [as_array(row) for row in given] if isinstance(given, list | tuple) else as_array(given)
    return np.atleast_1d(np.squeeze(np.array(rows, float)))


def where_states_match(values: Floats, grid: Grid) -> tuple[float, int]:
    """Find where in the recorded steps a rollout lies, by using its critic's values.

    At the right place, two steps with equal values have the same state. Return the share of such
    pairs that do at the best place, and that place's first row.
    """
    order = np.argsort(values, axis=None, kind="stable")
    equal = np.flatnonzero((np.diff(values.flat[order]) == 0) & (values.flat[order[1:]] != 0))
    if len(equal) < 8 or len(np.unique(values)) < 10:
        return 0.0, 0
    states = np.vstack([grid.states, grid.next_states[-1:]])
    starts = len(states) - len(values) + 1
    chosen, matches = equal[:: len(equal) // _PAIRS + 1], np.zeros(starts)
    for pair in zip(order[chosen], order[chosen + 1], strict=True):
        places = (divmod(int(index), values.shape[1]) for index in pair)
        first, second = (states[row : row + starts, column] for row, column in places)
        matches += first == second
    first_row = starts - 1 - int(matches[::-1].argmax())
    return matches[first_row] / len(chosen), first_row


def where_rewards_match(returns: Floats, grid: Grid) -> int:
    """Return the recorded row at which a rollout most likely starts, judging by its returns.

    That is the place where the recorded rewards correlate best with the returns.
    """
    from scipy.signal import fftconvolve  # late, as it is slow to import

    centred = (returns - returns.mean())[::-1]
    return int(fftconvolve(grid.rewards, centred, "valid", axes=0).sum(axis=1).argmax())


def shifted(array: Any, offset: int) -> Any:
    """Shift an array in time, so that row t holds row t + offset. Past either end it holds 0."""
    padded = np.pad(array, [(1, 1), (0, 0)])
    return padded[1 + offset : 1 + offset + len(array)]
