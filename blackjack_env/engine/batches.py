"""The kernel behind the vector env: one step of many tables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.jit import inlined, kernel, unsigned_range
from blackjack_env.engine import episodes, observing
from blackjack_env.engine.records import Record, Records
from blackjack_env.rules.layout import Layout

# In place of an action.
RESET, WAIT = -1, -2


class Sight(NamedTuple):
    """What each table shows its learner."""

    observations: NDArray[np.int64]
    masks: NDArray[np.int8]

    @classmethod
    def blank(cls, count: int, layout: Layout) -> "Sight":
        return cls(
            np.empty((count, len(layout.fields)), np.int64),
            np.empty((count, layout.actions), np.int8),
        )


class Outcome(NamedTuple):
    """What each table's action led to."""

    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    illegal: NDArray[np.bool_]
    dealer_totals: NDArray[np.int64]

    @classmethod
    def blank(cls, count: int) -> "Outcome":
        terminated, truncated, illegal = np.empty((3, count), bool)
        return cls(np.empty(count), terminated, truncated, illegal, np.empty(count, np.int64))


@kernel
def step_tables(
    first: int,
    stop: int,
    tables: Records,
    compiled_rules: Records,
    opponent: episodes.Opponent,
    step_limit: int,
    actions: NDArray[np.int64],
    outcome: Outcome,
    sight: Sight,
    last_sight: Sight,
) -> None:
    """A finished table restarts on its next step, or at once if a `last_sight` is wanted."""
    rules = compiled_rules[0]
    for at in unsigned_range(first, stop):
        table, action = tables[at], actions[at]
        plays = action >= 0 and not table.needs_reset
        restarts = not plays and action != WAIT
        if plays:
            _play(table, rules, opponent, step_limit, action, outcome, at)
        else:
            _report_no_play(outcome, at)
        if len(last_sight.masks):
            _show(table, rules, last_sight, at)
            restarts |= table.needs_reset
        if restarts:
            episodes.start(table, rules, opponent)
        _show(table, rules, sight, at)


@inlined
def _play(
    table: Record,
    rules: Record,
    opponent: episodes.Opponent,
    step_limit: int,
    action: int,
    outcome: Outcome,
    at: int,
) -> None:
    outcome.illegal[at] = not episodes.step(table, rules, opponent, action)
    table.steps += 1
    outcome.rewards[at] = table.paid
    outcome.dealer_totals[at] = table.final_total
    outcome.terminated[at] = table.needs_reset
    outcome.truncated[at] = table.steps == step_limit
    table.needs_reset |= table.steps == step_limit


@inlined
def _report_no_play(outcome: Outcome, at: int) -> None:
    outcome.rewards[at] = outcome.dealer_totals[at] = 0
    outcome.terminated[at] = outcome.truncated[at] = outcome.illegal[at] = False


@inlined
def _show(table: Record, rules: Record, sight: Sight, at: int) -> None:
    observing.observe(table, rules, rules.learner, sight.observations[at])
    observing.write_mask(table, rules, rules.learner, sight.masks[at])
