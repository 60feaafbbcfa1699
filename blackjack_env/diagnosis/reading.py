"""Reads the student's Q, in whichever order it has the fields and the actions."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis.estimates import estimates_at
from blackjack_env.diagnosis.evidence import Evidence
from blackjack_env.diagnosis.findings import Finding
from blackjack_env.diagnosis.states import States
from blackjack_env.errors import InputError
from blackjack_env.layout import ACTION_NAMES
from blackjack_env.text.words import listed

Order = tuple[int, ...]

_STATES_COMPARED = 300
_FEWEST_VALUES = 30


class Reading(NamedTuple):
    values: Floats
    """For each state and action as the env has them; NaN where Q has none."""
    as_given: Floats
    """The same without mending the order, if Q can be read so."""
    fields: Order | None = None
    """Which of the observation's fields index Q, if not all in their order."""
    swap: Finding | None = None


def read(q: Any, evidence: Evidence) -> Reading:
    """Another order is believed only if it brings Q far nearer to the true values."""
    states, given = evidence.states, None
    try:
        given = _values(q, states, None, slice(None))
    except InputError:
        if not (found := _best_order(q, evidence, None)):
            raise
    else:
        if not (found := _best_order(q, evidence, given)):
            return Reading(given, given)
    fields, actions, agreement = found
    values = _values(q, states, fields, slice(None))[:, actions]
    changes = []
    if fields and list(fields) != sorted(fields):
        names = states.interface.fields
        changes.append(
            f"Q is indexed by ({', '.join(names[at] for at in fields)}), where the env gives "
            f"({', '.join(names)})."
        )
    if moved := [f"{ACTION_NAMES[at]} in column {to}" for at, to in enumerate(actions) if at != to]:
        changes.append(f"Q has the values of {listed(moved)}.")
    if not changes:
        return Reading(values, values, fields)
    told = f"{' '.join(changes)} Read so, its correlation with the true values is {agreement:.2f}."
    swap = Finding("swapped_actions", told, None if given is None else states.regret(values))
    return Reading(values, values if given is None else given, fields, swap)


def _best_order(
    q: Any, evidence: Evidence, given: Floats | None
) -> tuple[Order | None, Order, float] | None:
    """The order of the fields, that of the actions, and the correlation that they give."""
    states = evidence.states
    if not (solution := states.solution):
        return None
    weights = evidence.weights[: len(solution.masks)]
    if not weights.any():
        weights = solution.assess(solution.policy).visits[:, None]
    weights = weights * solution.masks
    compared = np.argsort(-weights.sum(axis=1))[:_STATES_COMPARED]
    exact = solution.action_values(solution.observations)[compared]
    cells, count = weights[compared] > 0, weights.shape[1]

    def agreement(values: Floats) -> float:
        known = np.nan_to_num(values[cells], posinf=0, neginf=0)
        return correlation(known, exact[cells], weights[compared][cells])

    plain = 0.0 if given is None else max(agreement(given[compared]), 0)
    enough = 0.6 if given is None else max(0.8, np.sqrt((1 + plain**2) / 2))
    best = None
    for fields in _field_orders(states) if plain < 0.8 else [None]:
        with suppress(InputError):
            values = _values(q, states, fields, compared)
            for actions in _action_orders(count):
                if (found := agreement(values[:, actions])) > enough + 1e-9:
                    best, enough = (fields, actions, found), found
    return best


def correlation(first: Floats, second: Floats, weights: Floats) -> float:
    """0 if either is constant."""
    first = first.clip(-1e9, 1e9)  # as Q may have run away
    if len(first) < _FEWEST_VALUES or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    (own, shared), (_, other) = np.cov(first, second, aweights=weights)
    return float(shared / np.sqrt(own * other))


def _field_orders(states: States) -> Iterator[Order | None]:
    """The first four fields in any order, and any of the later ones in theirs."""
    yield None
    places = range(len(states.interface.fields) if states.shows_fields else 0)
    first, later = places[:4], places[4:]
    for head in (head for size in (4, 3, 2) for head in permutations(first, size) if 0 in head):
        for size in range(len(later), -1, -1):
            yield from (head + tail for tail in combinations(later, size))


def _action_orders(count: int) -> Iterator[Order]:
    yield tuple(range(count))
    for one, other in combinations(range(count), 2):
        yield tuple({one: other, other: one}.get(action, action) for action in range(count))


def _values(q: Any, states: States, fields: Order | None, chosen: Any) -> Floats:
    shown, interface, sizes = states.observations[chosen], states.interface, None
    if fields and interface.sizes:
        shown, sizes = shown[:, fields], tuple(interface.sizes[at] for at in fields)
    try:
        values = estimates_at(q, shown, interface, sizes)
    except InputError:
        raise
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"Q fails with {error!r}. Let it return None where it has no values."
        ) from error
    if np.isnan(values).all():
        return np.full((len(shown), interface.layout.actions), np.nan)
    if values.ndim == 1:
        raise InputError(
            f"diagnose needs Q: {interface.layout.actions} values for each observation, which here "
            f"is {interface}. For V, use evaluate.chart.value_error."
        )
    return values
