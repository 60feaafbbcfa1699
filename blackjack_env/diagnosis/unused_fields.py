"""Finds the fields of the observation on which Q does not depend, and what that costs."""

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.diagnosis.evidence import Evidence
from blackjack_env.diagnosis.findings import Finding
from blackjack_env.diagnosis.reading import Reading
from blackjack_env.diagnosis.states import States, distinct_rows
from blackjack_env.solver import Solution
from blackjack_env.text.words import listed

_HARMLESS_REGRET = 0.001
_FEWEST_PAIRS = 10


def without_unused_fields(
    reading: Reading, evidence: Evidence, search: bool
) -> tuple[Floats, Integers, Finding | None]:
    """Q as the learner reads it, each state's row of its table, and the bug if that costs.

    A field is unused if Q is not indexed by it, or if a `search` finds that it changes no value.
    """
    states, values = evidence.states, reading.values
    decides = states.decides & (states.field("hand_value") > 0)
    met = decides & (evidence.counts.any(axis=1) | (not evidence.counts.any()))
    fields, unused, rows = states.interface.fields, list[str](), np.arange(len(states))
    for place, name in enumerate(fields):
        others = np.column_stack(
            [decides, *(states.field(it) for it in fields if it not in [*unused, name])]
        )
        order = np.lexsort([states.field(name), ~met])  # the first that was met speaks for its row
        firsts, places = distinct_rows(others[order])
        shared = np.where(decides, order[firsts[places[order.argsort()]]], rows)
        twins = met & (states.field(name) != states.field(name)[shared])
        if reading.fields is not None and place not in reading.fields:
            unused, rows = [*unused, name], shared
        elif search and _are_alike(values[twins], values[shared[twins]]):
            unused, rows, values = [*unused, name], shared, values[shared]
    bug = _cost(unused, rows, states, states.solution) if unused and states.solution else None
    return values, rows, bug


def _are_alike(twins: Floats, firsts: Floats) -> bool:
    """Whether twins have their firsts' values; or only the start, as if the field were always 0."""
    twins, firsts = np.nan_to_num(twins), np.nan_to_num(firsts)
    if len(np.unique(firsts, axis=0)) < _FEWEST_PAIRS:
        return False
    return np.allclose(twins, firsts, atol=1e-6) or bool((twins == twins[0]).all())


def _cost(unused: list[str], rows: Integers, states: States, best: Solution) -> Finding | None:
    exact, visits = best.action_values(best.observations), best.assess(best.policy).visits + 1e-9
    gaps = np.where(best.masks, exact - exact.max(axis=1, keepdims=True), 0)
    sums, weights = np.zeros((2, *states.masks.shape))
    np.add.at(sums, rows[: len(gaps)], gaps * visits[:, None])
    np.add.at(weights, rows[: len(gaps)], best.masks * visits[:, None])
    merged = states.assess((sums / np.maximum(weights, 1e-300))[rows])
    if merged.regret < _HARMLESS_REGRET:
        return None
    state, actions = int(merged.costs.argmax()), exact.argmax(axis=1)
    other = int(
        np.argmax(visits * (rows[: len(gaps)] == rows[state]) * (actions != actions[state]))
    )
    return Finding(
        "dropped_field",
        f"Q does not depend on {listed(unused)}. So it cannot both "
        f"{states.move(state, actions[state])} and {states.move(other, actions[other])}, as best "
        f"play does. That alone costs about {merged.regret:.4f} a round, with any amount of data.",
    )
