"""The check of a rollout's targets: are `returns` the λ-returns of the steps that were played?

A bug is proved when some steps follow another exact rule, which no choice of γ, λ or the rewards'
scale gives. The formulas use the letters that rollout.py defines.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from blackjack_env.arrays import Booleans, Floats
from blackjack_env.diagnosis.evidence import Evidence, Grid, States
from blackjack_env.diagnosis.report import Check, Finding, doubts_about_discount, failed
from blackjack_env.diagnosis.rollout import (
    Recursion,
    Rollout,
    read_arrays,
    shifted,
    where_rewards_match,
    where_states_match,
)
from blackjack_env.errors import InputError

_FEWEST_STEPS = 25  # so many steps must follow a rule, for that to be no coincidence

_TOO_SHORT = (
    "The rollout must hold five or more whole episodes, and some reward. Join the arrays of your "
    "last few rollouts or episodes, in the order of play, or play more sub-envs."
)


def find_rollout(given: Any, evidence: Evidence) -> Rollout | None:
    """Match the user's `(values, returns)` to the recorded steps that they were computed for.

    Return None if they hold a number that is not finite.
    """
    grid, layouts = evidence.grid, read_arrays(given, evidence.grid.states.shape)
    if not np.isfinite(layouts[0]).all():
        return None
    rollout = _locate(layouts, grid)
    if rollout.recursion is None and rollout.values.any():
        exchanged = _locate([arrays[::-1] for arrays in layouts], grid)
        if exchanged.recursion and exchanged.recursion.scale > 1e-3:
            raise InputError("rollout= takes (values, returns), and these are (returns, values).")
    return rollout


def _locate(layouts: list[tuple[Floats, Floats]], grid: Grid) -> Rollout:
    length, last = len(layouts[0][0]), len(grid.states) - len(layouts[0][0])

    def placed(arrays: tuple[Floats, Floats], first: int, is_located: bool = False) -> Rollout:
        steps = grid.rows(min(first, last), first + length)
        return Rollout(*arrays, steps, is_located, is_of_next_states=first > last)

    matches = [where_states_match(values, grid) for values, _ in layouts]
    if (best := max(matches))[0] > 0.3:
        return placed(layouts[matches.index(best)], best[1], is_located=True)
    candidates = [placed(arrays, last) for arrays in layouts]
    candidates += [placed(arrays, where_rewards_match(arrays[1], grid)) for arrays in layouts]
    sound = (it for it in candidates if it.recursion)
    wrong = (it for it in candidates[: len(layouts)] if any(_other_rules(it)))
    return next(sound, None) or next(wrong, candidates[0])


def check_rollout(
    rollout: Rollout, states: States, critic: Floats | None, discount: float | None
) -> Check:
    """Check that a rollout's returns are λ-returns of the steps played, and name any bug.

    `critic` holds the critic's present value of each state. `discount` is the γ that the user
    declared, if any.
    """
    if rollout.is_of_next_states:
        told = "The rollout's values are equal wherever the next states are, and not the states."
        return failed(Finding("aliased_observation", told))
    if (recursion := rollout.recursion) is None:
        return _check_other_rules(rollout, states, critic, discount)
    if bug := _wrong_settings(rollout, recursion, states, discount):
        return failed(bug)
    if min(recursion.on_value, recursion.on_return, 1 - recursion.discount) < -1e-3:
        told = f"The returns follow {recursion}, as no sound learner's do."
        return Check("unproven", told, "Check that the first array holds the critic's values.")
    doubts = []
    for outcome in _check_edges(rollout, recursion, states, critic):
        if isinstance(outcome, Finding):
            return failed(outcome)
        doubts.append(outcome)
    if recursion.scale < 1e-3 or abs(recursion.shift) > 3 * rollout.tolerance:
        doubts.append("But they are shifted or rescaled in a way that changes what is learned.")
    doubts += doubts_about_discount(recursion.discount, discount)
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
    elif is_unscaled and min(weights) < -1e-3 and rollout.has_one_value_per_state:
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
    """Check the returns at time limits and in the rollout's last row, where there is no next step.

    Unless the episode ended, these must bootstrap from the critic's value of the next state. Yield
    a `Finding` for each bug, and a sentence for each doubt.
    """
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
    leaks = inside, reward + gamma * terms["V(t+1)"]
    carried = right + recursion.on_return * (terms["G(t+1)"] - terms["V(t+1)"])
    last = rollout.is_last & ~(steps.terminated | steps.truncated | steps.only_resets)
    edges = (
        ("time_limit", "time limits", steps.truncated & ~rollout.is_last),
        ("last_value", "the last row", last),
        ("time_limit", "time limits in the last row", steps.truncated & rollout.is_last),
    )
    for name, place, where in edges:
        known, estimated = where & is_exact, where & np.isfinite(right)
        # Some libraries give such a step no advantage, or use V(t) for the next value.
        harmless = [values, reward + gamma * values] if has_critic else []
        if not where.any() or any(are_equal(formula, where) for formula in harmless):
            continue
        if has_critic and known.any() and are_equal(right, known):
            continue
        has_next_row = not rollout.is_last[where].any()
        if are_equal(reward + recursion.offset, where):
            if recursion.on_value > 1e-3 or _is_fitted_to_cut_returns(rollout):
                yield bug(name, where, place, ", where nothing is added to the reward")
            elif has_critic or name == "time_limit":
                yield f"But episodes that are cut at {place} get no value for the rest of them."
        elif has_next_row and where.sum() >= 3 and any(are_equal(it, where) for it in leaks):
            yield bug(name, where, place, ", where they draw on the next episode")
        elif has_next_row and known.sum() >= 3 and are_equal(carried, known):
            yield bug("uncut_advantages", known, place, "")
        elif not estimated.any():
            yield f"But those at {place} can only be checked with `critic=`."
        else:
            error, has_exact = _rms((returns - right)[estimated]), known.sum() >= _FEWEST_STEPS
            if has_exact and error > max(0.5 * values.std(), 5 * drift) + rollout.tolerance:
                yield bug(name, known, place, "")
            elif (has_exact and has_critic) or error > 3 * drift + rollout.tolerance:
                yield f"But those at {place} are {error:.3f} from what the critic gives (RMS)."


def _final_values(rollout: Rollout, critic: Floats | None) -> tuple[Floats, Booleans, float]:
    """Return V of each step's next state, whether that is exact, and the critic's drift.

    The critic may have been updated since the rollout. But if the rollout met a state elsewhere,
    its value at that time is in the array. The drift is how far the two differ (RMS).
    """
    steps, values, real = rollout.steps, rollout.values, ~rollout.steps.only_resets
    size = max(steps.states.max(), steps.next_states.max()) + 1
    then, now = rollout.state_values(size), np.full(size, np.nan) if critic is None else critic
    if not rollout.has_one_value_per_state:
        then[:] = np.nan
    final = then[steps.next_states]
    shown_next = shifted(steps.only_resets, 1) & (rollout.terms["V(t+1)"] != 0)
    final = np.where(shown_next, rollout.terms["V(t+1)"], final)
    is_exact, drift = np.isfinite(final), _rms(np.nan_to_num(now[steps.states] - values)[real])
    return np.where(is_exact, final, now[steps.next_states]), is_exact, drift


def _is_fitted_to_cut_returns(rollout: Rollout) -> bool:
    """Return whether the critic was trained on returns that were cut short and not bootstrapped.

    Such returns are no bug if the learner skips unfinished episodes, as REINFORCE may.
    """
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
        return Check("unproven", _TOO_SHORT)
    where = rollout.goes_on if rollout.fit(ends, ["r(t)"]) else ends
    return Check(
        "unproven",
        "The returns are not λ-returns of the steps played, and no other exact rule gives them. "
        f"{_wrong_return(rollout, where, states, discount)} That is expected of n-step returns and "
        "shaped rewards. Otherwise check that the arrays hold every one of the last steps, in "
        "order.",
    )


def _other_rules(rollout: Rollout) -> Iterator[tuple[str, dict[str, float], Booleans]]:
    """Yield each wrong formula that some of the returns follow exactly.

    Each result is the bug's name, the formula's weights and a mask of the steps that follow it.
    Steps are grouped by whether episodes end next to them, as a bug may affect only one such group.
    """
    steps = rollout.steps
    is_edge = steps.terminated | steps.truncated | steps.only_resets
    is_first, has_previous = shifted(is_edge, -1), shifted(np.ones_like(is_edge), -1)
    neighbours = 4 * shifted(steps.terminated, 1) + 2 * shifted(is_edge, 1) + is_first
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
    runs_forwards = rule.keys() & {"V(t-1)", "G(t-1)"}
    if "r(t)" not in rule and rule.keys() & {"r(t-1)", "r(t+1)"} and not runs_forwards:
        return "reward_lag"
    is_leak = rule.keys() <= {"r(t)", "V(t+1)", "G(t+1)"}  # these are sound inside an episode
    if is_leak and abs(on_next) < 1e-2:
        return "uncut_advantages"
    if not is_leak:
        return "wrong_returns"
    steps = rollout.steps
    is_edge = steps.terminated | steps.truncated
    is_cut = abs(rollout.returns - steps.rewards) < 1e-6
    if is_cut[rollout.goes_on].all():  # the flag is inverted, and not moved
        return "terminal_bootstrap"
    for offset in -1, 1:  # is a neighbour of the ending cut in its place?
        neighbours = rollout.goes_on & shifted(is_edge, offset)
        neighbours |= steps.only_resets & ~rollout.is_last & (offset < 0)
        if neighbours.any() and is_cut[neighbours].all():
            return "done_off_by_one"
    return "terminal_bootstrap"


def _wrong_return(rollout: Rollout, where: Booleans, states: States, discount: float | None) -> str:
    """Return a sentence on the step in `where` whose return is furthest from any λ-return."""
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
