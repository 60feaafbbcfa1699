"""The check of a rollout's targets: are `returns` the λ-returns (GAE) of the steps played?

In formulas, t is a step, r its reward, V the critic's value and G the return. Inside an episode
G(t) = r(t) + γ((1 − λ)V(t+1) + λG(t+1)), and on its last step G(t) = r(t). That is linear, so least
squares finds γ, λ and any scaling of the rewards. A bug is proved when some steps follow another
exact rule, which no choice of those settings gives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from blackjack_env.arrays import Booleans, Floats
from blackjack_env.diagnosis.evidence import Evidence, Grid, States
from blackjack_env.diagnosis.report import Check, Finding, failed
from blackjack_env.errors import InputError
from blackjack_env.policies.answers import as_array

_ROUNDING = 1e-4  # of the largest number in the rollout
_FEWEST_STEPS = 25  # that must follow a rule, for it to be no coincidence
_PAIRS = 64

_FORM = (
    "rollout= takes (values, returns): two arrays with a row for each of the last steps played and "
    "a column for each sub-env, or the same flattened. Pass None as the values if there is no "
    "critic."
)


class Recursion(NamedTuple):
    """G(t) = scale·r(t) + on_value·V(t+1) + on_return·G(t+1) + constant."""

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
        return _shifted(np.ones(self.values.shape, bool), 1) == 0

    @cached_property
    def ends(self) -> Booleans:
        """The steps that end an episode, before the last row."""
        return self.steps.terminated & ~self.steps.only_resets & ~self.is_last

    @cached_property
    def goes_on(self) -> Booleans:
        """The steps whose episode goes on in the next row."""
        return ~(
            self.steps.terminated | self.steps.truncated | self.steps.only_resets | self.is_last
        )

    @cached_property
    def terms(self) -> dict[str, Floats]:
        """Every number that a formula for G(t) may hold, the least suspicious first."""
        values, returns, rewards = self.values, self.returns, self.steps.rewards
        return {
            "r(t)": rewards,
            "V(t)": values,
            "V(t+1)": _shifted(values, 1),
            "G(t+1)": _shifted(returns, 1),
            "1": np.ones(values.shape),
            "r(t+1)": _shifted(rewards, 1),
            "r(t-1)": _shifted(rewards, -1),
            "V(t-1)": _shifted(values, -1),
            "G(t-1)": _shifted(returns, -1),
        }

    def fit(self, where: Booleans, names: list[str]) -> dict[str, float] | None:
        """Return the weights of the fewest terms that give these steps' returns exactly, if any."""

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
        """The one rule that gives every return inside the rollout, if there is one."""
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
        """Return the value that each of `count` states had in the rollout, or NaN."""
        values, is_real = np.full(count, np.nan), ~self.steps.only_resets
        values[self.steps.states[is_real]] = self.values[is_real]
        return values

    def step_named(self, at: tuple[int, ...], states: States) -> str:
        place = f"Step {at[0]}" + f" of sub-env {at[1]}" * (self.values.shape[1] > 1)
        move = states.move(self.steps.states[at], self.steps.actions[at])
        return f"{place} ({move}, reward {self.steps.rewards[at]:g})"


def find_rollout(given: Any, evidence: Evidence) -> Rollout | None:
    """Find the recorded steps that the arrays belong to. Return None if a number is not finite."""
    grid, layouts = evidence.grid, _layouts(given, evidence.grid.states.shape)
    if not np.isfinite(layouts[0]).all():
        return None
    length, last = len(layouts[0][0]), len(grid.states) - len(layouts[0][0])

    def placed(arrays: tuple[Floats, Floats], first: int, is_located: bool = False) -> Rollout:
        steps = grid.rows(min(first, last), first + length)
        return Rollout(*arrays, steps, is_located, is_of_next_states=first > last)

    matches = [_where_states_match(values, grid) for values, _ in layouts]
    if (best := max(matches))[0] > 0.3:
        return placed(layouts[matches.index(best)], best[1], is_located=True)
    candidates = [placed(arrays, last) for arrays in layouts]
    candidates += [placed(arrays, _where_rewards_match(arrays[1], grid)) for arrays in layouts]
    sound = (it for it in candidates if it.recursion)
    wrong = (it for it in candidates[: len(layouts)] if any(_other_rules(it)))
    return next(sound, None) or next(wrong, candidates[0])


def check_rollout(
    rollout: Rollout, states: States, critic: Floats | None, discount: float | None
) -> Check:
    """Check the returns. `critic` has each state's present value, and `discount` is declared."""
    if rollout.is_of_next_states:
        told = "The rollout's values are equal wherever the next states are, and not the states."
        return failed(Finding("aliased_observation", told))
    if (recursion := rollout.recursion) is None:
        return _check_other_rules(rollout, states, critic, discount)
    if bug := _wrong_settings(rollout, recursion, states, discount):
        return failed(bug)
    doubts = []
    for outcome in _check_edges(rollout, recursion, states, critic):
        if isinstance(outcome, Finding):
            return failed(outcome)
        doubts.append(outcome)
    weights = recursion.on_value, recursion.on_return, 1 - recursion.discount, recursion.scale
    is_unpaid = abs(recursion.scale) < 1e-3
    if is_unpaid or abs(recursion.shift) > 3 * rollout.tolerance or min(weights) < -1e-3:
        doubts.append("But they are shifted or rescaled in a way that changes what is learned.")
    if discount is not None and abs(recursion.discount - discount) > 1e-3:
        doubts.append(f"But the discount that was declared is {discount:g}.")
    told = f"The {rollout.returns.size:,} returns are λ-returns with {recursion}"
    if abs(recursion.scale - 1) > 1e-3:
        told += f", of rewards multiplied by about {recursion.scale:.3g}"
    return Check("unproven" if doubts else "passed", " ".join([f"{told}.", *doubts]))


def _wrong_settings(
    rollout: Rollout, recursion: Recursion, states: States, discount: float | None
) -> Finding | None:
    """Return a bug if the returns follow a formula with weights that no correct learner uses."""
    terms, scale = rollout.terms, recursion.scale
    formula = _formula({"r(t)": scale, "V(t+1)": recursion.on_value, "G(t+1)": recursion.on_return})
    is_unscaled = abs(scale - 1) < 1e-3 and not recursion.offset
    weights = recursion.on_value, recursion.on_return, 1 - recursion.discount
    if scale < -1e-3 or (abs(scale) < 1e-3 and rollout.is_located and np.ptp(rollout.returns)):
        name, where = "wrong_direction" if scale < -1e-3 else "wrong_returns", rollout.ends
    elif is_unscaled and min(weights) < -1e-3:
        name, where = "wrong_returns", rollout.goes_on
    elif (
        scale > 1e-3
        and np.allclose([*weights[:2], recursion.shift], 0, atol=1e-3)
        and discount != 0
    ):
        name, where = "no_bootstrap", rollout.goes_on & (terms["G(t+1)"] != 0)
    else:
        return None
    example = _wrong_return(rollout, where, states, discount)
    return Finding(name, f"The returns follow {formula}. {example}") if where.any() else None


def _check_edges(
    rollout: Rollout, recursion: Recursion, states: States, critic: Floats | None
) -> Iterator[Finding | str]:
    """Check the steps that need a value from outside the arrays. Yield each bug or doubt."""
    steps, values, returns, terms = rollout.steps, rollout.values, rollout.returns, rollout.terms
    reward = recursion.scale * steps.rewards
    has_critic, gamma = bool(np.ptp(values)), recursion.discount
    if values.any() and values.std() < 10 * rollout.tolerance:
        yield "But the critic gives every state one value, which hides γ, λ and any fault."
        return
    final, is_exact, drift = _final_values(rollout, critic)
    right = reward + gamma * final + recursion.constant

    def are_equal(formula: Any, where: Booleans) -> bool:
        return bool(np.mean(abs(returns - formula)[where] <= 3 * rollout.tolerance) >= 0.95)

    def bug(name: str, where: Booleans, place: str, cause: str) -> Finding:
        at = _largest(np.where(where, np.nan_to_num(abs(returns - right)) + 1e-9, 0))
        told = f"{rollout.step_named(at, states)} has the return {returns[at]:+.3f}"
        told += f", and should have {right[at]:+.3f}." if np.isfinite(right[at]) else "."
        return Finding(name, f"The returns are wrong at {place}{cause}. {told}")

    ending = steps.terminated & rollout.is_last & ~steps.only_resets & (steps.rewards == 0)
    right[ending] = recursion.offset
    if ending.any() and not (are_equal(right, ending) or are_equal(values, ending)):
        yield bug("terminal_bootstrap", ending, "endings in the rollout's last row", "")

    inside = reward + recursion.on_value * terms["V(t+1)"] + recursion.on_return * terms["G(t+1)"]
    carried = right + recursion.on_return * (terms["G(t+1)"] - terms["V(t+1)"])
    last = rollout.is_last & ~(steps.terminated | steps.truncated | steps.only_resets)
    edges = ("time_limit", "time limits", steps.truncated), ("last_value", "the last row", last)
    for name, place, where in edges:
        known, estimated = where & is_exact, where & np.isfinite(right)
        # Some libraries give such a step no advantage, or use V(t) for the next value.
        harmless = [values, reward + gamma * values] if has_critic else []
        if not where.any() or any(are_equal(formula, where) for formula in harmless):
            continue
        if has_critic and known.any() and are_equal(right, known):
            continue
        inner = where & ~rollout.is_last
        if are_equal(reward + recursion.offset, where):
            if recursion.on_value > 1e-3 or _is_fitted_to_cut_returns(rollout):
                yield bug(name, where, place, ", where nothing is added to the reward")
            elif has_critic or name == "time_limit":
                yield f"But episodes that are cut at {place} get no value for the rest of them."
        elif inner.sum() >= 3 and any(
            are_equal(formula, inner) for formula in (inside, reward + gamma * terms["V(t+1)"])
        ):
            yield bug(name, inner, place, ", where they draw on the next episode")
        elif (inner & known).sum() >= 3 and are_equal(carried, inner & known):
            yield bug("uncut_advantages", inner & known, place, "")
        elif not estimated.any():
            yield f"But those at {place} can only be checked with `critic=`."
        elif (error := _rms((returns - right)[estimated])) > 3 * drift + rollout.tolerance:
            if known.sum() >= _FEWEST_STEPS and error > max(0.5 * values.std(), 5 * drift):
                yield bug(name, known, place, "")
            else:
                yield f"But those at {place} are {error:.3f} from what the critic gives (RMS)."


def _final_values(rollout: Rollout, critic: Floats | None) -> tuple[Floats, Booleans, float]:
    """Return V of each step's next state, whether that is exact, and the critic's drift.

    The critic may have been updated since the rollout. But if the rollout met a state elsewhere,
    its value at that time is in the array. The drift is how far the two differ (RMS).
    """
    steps, values, real = rollout.steps, rollout.values, ~rollout.steps.only_resets
    size = max(steps.states.max(), steps.next_states.max()) + 1
    then, now = rollout.state_values(size), np.full(size, np.nan) if critic is None else critic
    if abs(then[steps.states] - values)[real].max() > rollout.tolerance:  # as with dropout
        then[:] = np.nan
    final = then[steps.next_states]
    shown_next = _shifted(steps.only_resets, 1) & (rollout.terms["V(t+1)"] != 0)
    final = np.where(shown_next, rollout.terms["V(t+1)"], final)
    is_exact, drift = np.isfinite(final), _rms(np.nan_to_num(now[steps.states] - values)[real])
    return np.where(is_exact, final, now[steps.next_states]), is_exact, drift


def _is_fitted_to_cut_returns(rollout: Rollout) -> bool:
    """Return whether the critic learned from unfinished episodes, which REINFORCE may skip."""
    finishes = rollout.steps.terminated.copy()
    for row in range(len(finishes) - 2, -1, -1):
        finishes[row] |= rollout.goes_on[row] & finishes[row + 1]
    errors, returns = rollout.returns - rollout.values, rollout.returns
    bias = abs(errors[~rollout.steps.only_resets].mean())
    return bias < 0.25 * abs(returns.mean()) and abs(errors[finishes].mean()) > 0.1 + 4 * bias


def _check_other_rules(
    rollout: Rollout, states: States, critic: Floats | None, discount: float | None
) -> Check:
    for name, rule, where in _other_rules(rollout):
        place = "end an episode" if rollout.ends[where].all() else "go on"
        told = f"On {where.sum():,} steps that {place}, the returns follow {_formula(rule)}."
        return failed(Finding(name, f"{told} {_wrong_return(rollout, where, states, discount)}"))
    ends, surplus = rollout.ends, rollout.returns - rollout.steps.rewards
    final, _, drift = _final_values(rollout, critic)
    if rollout.is_located and ends.sum() >= _FEWEST_STEPS:
        unexplained = _rms((surplus - (discount or 1) * final)[ends])
        if unexplained < 0.2 * surplus[ends].std() and unexplained < 3 * drift + 0.01:
            told = "At endings, the returns hold the critic's value of the final observation."
            example = _wrong_return(rollout, ends, states, discount)
            return failed(Finding("terminal_bootstrap", f"{told} {example}"))
    if min(rollout.goes_on.sum(), ends.sum()) < 5 or not rollout.steps.rewards[ends].any():
        return Check("unproven", "The rollout holds too few steps or rewards. Pass a longer one.")
    where = rollout.goes_on if rollout.fit(ends, ["r(t)"]) else ends
    return Check(
        "unproven",
        "The returns are not λ-returns of the steps played, and no other exact rule gives them. "
        f"{_wrong_return(rollout, where, states, discount)} That is expected of n-step returns and "
        "shaped rewards. Otherwise check that the arrays hold every one of the last steps, in "
        "order.",
    )


def _other_rules(rollout: Rollout) -> Iterator[tuple[str, dict[str, float], Booleans]]:
    """Yield each bug's name, its exact rule and the steps that follow that rule.

    Steps are grouped by the endings around them, as a bug may touch only one such group.
    """
    steps = rollout.steps
    is_edge = steps.terminated | steps.truncated | steps.only_resets
    is_first, has_previous = _shifted(is_edge, -1), _shifted(np.ones_like(is_edge), -1)
    neighbours = 4 * _shifted(steps.terminated, 1) + 2 * _shifted(is_edge, 1) + is_first
    for kind, sound in (rollout.ends, []), (rollout.goes_on, ["V(t+1)", "G(t+1)"]):
        groups = [kind & has_previous & (neighbours == it) for it in np.unique(neighbours[kind])]
        for where in [kind, *groups]:
            if where.sum() < _FEWEST_STEPS or rollout.fit(where, ["r(t)", "1", *sound]) is not None:
                continue
            # Inside an episode G(t-1) is rightly made from G(t), so it would explain anything.
            names = [it for it in rollout.terms if "t-1" not in it or is_first[where].all()]
            rule = rollout.fit(where, names)
            if rule and (rollout.is_located or any(name[0] == "r" for name in rule)):
                yield _name_of(rule, rollout), rule, where


def _name_of(rule: dict[str, float], rollout: Rollout) -> str:
    on_next = rule.get("V(t+1)", 0) + rule.get("G(t+1)", 0)
    if abs(rule.get("V(t)", 0) + rule.get("r(t)", 1)) < 1e-2 and "V(t)" in rule:
        return "advantages_as_returns"
    if "r(t)" not in rule and rule.keys() & {"r(t-1)", "r(t+1)"}:
        return "reward_lag"
    is_leak = rule.keys() <= {"r(t)", "V(t+1)", "G(t+1)"}  # these are sound inside an episode
    if is_leak and abs(on_next) < 1e-2:
        return "uncut_advantages"
    if not is_leak:
        return "wrong_returns"
    steps = rollout.steps
    is_edge = steps.terminated | steps.truncated
    for offset in -1, 1:  # is a neighbour of the ending cut in its place?
        neighbours = rollout.goes_on & _shifted(is_edge, offset)
        neighbours |= steps.only_resets & ~rollout.is_last & (offset < 0)
        if neighbours.any() and abs(rollout.returns - steps.rewards)[neighbours].max() < 1e-6:
            return "done_off_by_one"
    return "terminal_bootstrap"


def _wrong_return(rollout: Rollout, where: Booleans, states: States, discount: float | None) -> str:
    """Show the return that is furthest from what any λ gives."""
    terms, gamma = rollout.terms, 1 if discount is None else discount
    has_critic = np.ptp(rollout.values) > 0
    later = [terms["V(t+1)" if has_critic else "G(t+1)"], terms["G(t+1)"]]
    low, high = terms["r(t)"] + gamma * rollout.goes_on * np.sort(later, axis=0)
    at = _largest(np.where(where, abs(rollout.returns - rollout.returns.clip(low, high)) + 1e-9, 0))
    right = f"{low[at]:+.3f}" + f" to {high[at]:+.3f}, by λ" * bool(high[at] - low[at] > 1e-3)
    ending = " ends its episode and" * bool(rollout.ends[at])
    return (
        f"{rollout.step_named(at, states)}{ending} has the return {rollout.returns[at]:+.3f}, "
        f"where a λ-return is {right}."
    )


def _layouts(given: Any, recorded: tuple[int, ...]) -> list[tuple[Floats, Floats]]:
    """Return (values, returns) by step and sub-env, in each order that their shape allows."""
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


def _where_states_match(values: Floats, grid: Grid) -> tuple[float, int]:
    """Find the first row at which steps with equal values have equal states, and how often."""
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


def _where_rewards_match(returns: Floats, grid: Grid) -> int:
    """Find the first row at which the rewards are most like the returns."""
    from scipy.signal import fftconvolve  # late, as it is slow to import

    centred = (returns - returns.mean())[::-1]
    return int(fftconvolve(grid.rewards, centred, "valid", axes=0).sum(axis=1).argmax())


def _shifted(array: Any, offset: int) -> Any:
    """Return the entries at t + offset, with zeros past the rollout's edge."""
    padded = np.pad(array, [(1, 1), (0, 0)])
    return padded[1 + offset : 1 + offset + len(array)]


def _formula(rule: dict[str, float]) -> str:
    terms = [
        f"{'-' if weight < 0 else '+'} {abs(weight):.3g} {name}".removesuffix(" 1")
        for name, weight in rule.items()
        if abs(weight) > 1e-3
    ]
    return f"G(t) = {' '.join(terms).replace(' 1 ', ' ').removeprefix('+ ') or 0}"


def _largest(scores: Floats) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(scores.argmax(), scores.shape)))


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))
