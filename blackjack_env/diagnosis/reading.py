"""Reads a user's estimates of V or Q, from a dict, an array, a function or a network."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats, Integers
from blackjack_env.diagnosis.evidence import Evidence, States, correlation, distinct_rows
from blackjack_env.diagnosis.report import Finding
from blackjack_env.errors import InputError
from blackjack_env.policies.answers import as_array
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.networks import Network, Role, is_module
from blackjack_env.policies.protocols import name_of
from blackjack_env.policies.tables import Lookup
from blackjack_env.solver import Solution
from blackjack_env.text.words import listed

Order = tuple[int, ...]

_STATES_COMPARED = 300
_HARMLESS_REGRET = 0.001
_FEWEST_DISTINCT_ROWS = 10


def estimates_at(
    estimates: Any,
    shown: NDArray[Any],
    interface: Interface,
    sizes: tuple[int, ...] | None = None,
    role: Role = "values",
) -> Floats:
    """Return the user's V, or row of Q-values, at each observation in `shown`. NaN means none.

    `sizes` is how many values each field of those observations can take, if not the same as in the
    env.
    """
    actions = interface.layout.actions
    if hasattr(estimates, "get_vec_normalize_env"):  # a Stable-Baselines3 model
        if normaliser := estimates.get_vec_normalize_env():
            shown = normaliser.normalize_obs(shown)
        estimates = getattr(estimates, "q_net", None) or estimates.policy.predict_values
    if callable(estimates):
        if not is_module(getattr(estimates, "__self__", estimates)):
            estimates = _of_one_argument(estimates)
        trial = shown[:: len(shown) // 64 + 1]
        masks = np.ones((len(trial), actions), bool)
        found = Network(estimates, interface, role, (trial, masks)).outputs(shown)
    elif isinstance(estimates, Mapping) or np.ndim(as_array(estimates)):
        table = _by_observation(estimates, sizes or interface.sizes or ())
        found = Lookup(table, interface, sizes)(shown)
    else:
        raise InputError(
            f"A {type(estimates).__name__} holds no values that can be read. Pass a dict, an "
            "array, a function of one observation, a torch module or a Stable-Baselines3 model."
        )
    if found.shape[1:] not in ((), (1,), (actions,)):
        raise InputError(f"Every estimate must be one number, or every one {actions} numbers.")
    return (found if found.shape[1:] == (actions,) else found.ravel()).astype(float)


def _of_one_argument(function: Any) -> Any:
    """Wrap a function so that it takes only the observation.

    Otherwise an optional parameter, such as a discount, could be mistaken for the masks.
    """

    def estimate(observation: Any) -> Any:
        return function(observation)

    estimate.__name__ = name_of(function)
    return estimate


def _by_observation(table: Any, sizes: tuple[int, ...]) -> Any:
    """Convert a user's Q-table to a form that `Lookup` can read.

    A key `(*observation, action)` becomes `(observation, action)`. An array that is larger than the
    observation space is trimmed.
    """
    if len(sizes) < 2:
        return table
    if isinstance(table, Mapping):
        are_flat = all(
            isinstance(key, tuple) and len(key) == len(sizes) + 1 and np.isscalar(value)
            for key, value in table.items()
        )
        return {(key[:-1], key[-1]): it for key, it in table.items()} if are_flat else table
    array = as_array(table)
    kept = array[tuple(map(slice, sizes[: array.ndim]))]
    return kept if kept.shape[1 : len(sizes)] == sizes[1:] else array


def read_critic(critic: Any, states: States) -> Floats:
    """Return the critic's value V of each numbered state, as an array."""
    values = _at_every_state(critic, states, None, "critic")
    if values.ndim > 1:
        raise InputError("critic= takes one value for each observation. Pass Q as `q`.")
    return values


class QReading(NamedTuple):
    values: Floats
    """Q for each state and action. It is NaN where the learner has none."""
    rows: Integers
    """Each state's row in the Q-table. States share a row if Q ignores the field that differs."""
    dropped_field: Finding | None
    other_order: Finding | None


def read_q(q: Any, evidence: Evidence) -> QReading:
    """Read the learner's Q into an array, with a row for each state and a column for each action.

    A user may index Q by the observation's fields in another order, such as (upcard, total, ace).
    Such an order is assumed only if it brings Q far nearer to the exact values.
    """
    states = evidence.states
    try:
        values = _q_values(q, states, None)
        fields = _best_order(q, evidence, values)
    except InputError:
        if not (fields := _best_order(q, evidence, None)):
            raise
    note, names = None, states.interface.fields
    if fields:
        values = _q_values(q, states, fields)
    if fields and list(fields) != sorted(fields):
        note = Finding(
            "field_order",
            f"Q is indexed by ({', '.join(names[at] for at in fields)}), where the env gives "
            f"({', '.join(names)}). It was read in its own order. To score or chart it, wrap it in "
            "a function of the env's observation.",
        )
    unused, rows = _unused_fields(values, fields, evidence)
    best = states.solution
    return QReading(values, rows, _cost(unused, rows, states, best) if best else None, note)


def _q_values(q: Any, states: States, fields: Order | None, chosen: Any = None) -> Floats:
    if chosen is None:
        values = _at_every_state(q, states, fields, "values")
    else:
        values = _at_states(q, states, fields, "values", chosen)
    actions = states.interface.layout.actions
    if np.isnan(values).all():
        return np.full((len(values), actions), np.nan)
    if values.ndim == 1:
        raise InputError(
            f"diagnose needs Q: {actions} values for each observation, which here is "
            f"{states.interface}. Pass V as `critic=`."
        )
    return values


def _at_every_state(source: Any, states: States, fields: Order | None, role: Role) -> Floats:
    """Return the user's estimates at every state.

    If they cannot be read at final states, such as bust hands, those states get NaN.
    """
    try:
        return _at_states(source, states, fields, role, slice(None))
    except InputError:
        if not states.solution:
            raise
        decisions = slice(len(states.solution.masks))
        return states.padded(_at_states(source, states, fields, role, decisions))


def _at_states(
    source: Any, states: States, fields: Order | None, role: Role, chosen: Any
) -> Floats:
    shown, interface, sizes = states.observations[chosen], states.interface, None
    if fields and interface.sizes:
        shown, sizes = shown[:, fields], tuple(interface.sizes[at] for at in fields)
    return estimates_at(source, shown, interface, sizes, role)


def _best_order(q: Any, evidence: Evidence, given: Floats | None) -> Order | None:
    """Find whether Q is indexed by only some of the observation's fields, or in another order.

    Return the positions of the fields that make Q agree best with the exact values, such as (1, 0,
    2). Return None if no order is clearly better than the env's own.
    """
    states = evidence.states
    if not (best := states.solution) or not states.shows_fields:
        return None
    visits = evidence.counts[: len(best.masks)] * best.masks
    if not visits.any():
        visits = best.assess(best.policy).visits[:, None] * best.masks
    compared = np.argsort(-visits.sum(axis=1))[:_STATES_COMPARED]
    exact, weights = best.action_values(best.observations[compared]), visits[compared]

    def agreement(values: Floats) -> float:
        return correlation(np.nan_to_num(values, posinf=0, neginf=0), exact, weights)

    plain = 0.0 if given is None else max(agreement(given[compared]), 0)
    enough, found = 0.6 if given is None else max(0.8, np.sqrt((1 + plain**2) / 2)), None
    for fields in _field_orders(len(states.interface.fields)) if plain < 0.8 else ():
        with suppress(InputError):
            if (score := agreement(_q_values(q, states, fields, compared))) > enough + 1e-9:
                found, enough = fields, score
    return found


def _field_orders(count: int) -> Iterator[Order]:
    """Yield the ways in which a user might index Q, each as a tuple of field positions.

    Each has two or more of the first four fields in any order, always with the hand's total. Then
    come any of the later fields, in the env's order.
    """
    first, later = range(min(count, 4)), range(4, count)
    for head in (head for size in (4, 3, 2) for head in permutations(first, size) if 0 in head):
        for size in range(len(later), -1, -1):
            yield from (head + tail for tail in combinations(later, size))


def _unused_fields(
    values: Floats, used: Order | None, evidence: Evidence
) -> tuple[list[str], Integers]:
    """Return the names of the observation fields that Q ignores, and a row for each state.

    States that differ only in those fields get the same row.
    """
    states = evidence.states
    decides = states.decides & (states.field("hand_value") > 0)
    met = decides & (evidence.counts.any(axis=1) | (not evidence.steps))
    fields, unused, rows = states.interface.fields, list[str](), np.arange(len(states))
    known = np.nan_to_num(values)
    for place, name in enumerate(fields):
        others = [states.field(it) for it in fields if it not in [*unused, name]]
        # Of the states that differ only in this field, the first that was met stands for them all.
        order = np.lexsort([states.field(name), ~met])
        firsts, places = distinct_rows(np.column_stack([decides, *others])[order])
        shared = np.where(decides, order[firsts[places[order.argsort()]]], rows)
        differing = met & (states.field(name) != states.field(name)[shared])
        is_ignored = len(np.unique(known[differing], axis=0)) >= _FEWEST_DISTINCT_ROWS and (
            np.allclose(known[differing], known[shared[differing]], rtol=1e-6, atol=0)
        )
        if is_ignored or (used is not None and place not in used):
            unused, rows = [*unused, name], shared
    return unused, rows


def _cost(unused: list[str], rows: Integers, states: States, best: Solution) -> Finding | None:
    """Return the `dropped_field` bug if no policy can play well without the `unused` fields."""
    if not unused:
        return None
    exact, visits = best.action_values(best.observations), best.assess(best.policy).visits + 1e-9
    gaps = np.where(best.masks, exact - exact.max(axis=1, keepdims=True), 0)
    sums, weights = np.zeros((2, *states.masks.shape))
    np.add.at(sums, rows[: len(gaps)], gaps * visits[:, None])
    np.add.at(weights, rows[: len(gaps)], best.masks * visits[:, None])
    merged = states.assess((sums / np.maximum(weights, 1e-300))[rows])
    if merged.regret < _HARMLESS_REGRET:
        return None
    state, actions = int(merged.costs.argmax()), exact.argmax(axis=1)
    is_merged_with_it = (rows[: len(gaps)] == rows[state]) & (actions != actions[state])
    other = int(np.argmax(visits * is_merged_with_it))
    return Finding(
        "dropped_field",
        f"Q does not depend on {listed(unused)}. So it cannot both "
        f"{states.move(state, actions[state])} and {states.move(other, actions[other])}, as best "
        f"play does. That alone adds about {merged.regret:.4f} to the regret, with any amount of "
        "data.",
    )
