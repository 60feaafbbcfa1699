"""The kernel behind the vector env: one step of many tables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.jit import Kernel, inlined, rules_in, unsigned_range
from blackjack_env.compiled.records import Record, Records
from blackjack_env.engine import episodes, observing, rounds
from blackjack_env.engine.queues import GROUP, is_idle, put, put_if, sweep, take_all
from blackjack_env.engine.records import DEAL, SETTLE
from blackjack_env.layout import Layout

WAIT = -1  # in place of an action, for a table that is left as it is


class Observed(NamedTuple):
    """What each table shows its learner."""

    observations: NDArray[np.int64]
    masks: NDArray[np.int8]

    @classmethod
    def blank(cls, count: int, layout: Layout) -> "Observed":
        return cls(
            np.empty((count, len(layout.fields)), np.int64),
            np.empty((count, layout.actions), np.int8),
        )


class Outcomes(NamedTuple):
    """What each table's action led to."""

    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    illegal: NDArray[np.bool_]
    dealer_totals: NDArray[np.int64]

    @classmethod
    def blank(cls, count: int) -> "Outcomes":
        flags = np.zeros((3, count), bool)
        return cls(np.zeros(count), flags[0], flags[1], flags[2], np.zeros(count, np.int64))


@Kernel
def step_tables(
    first: int,
    stop: int,
    tables: Records,
    compiled_rules: Records,
    rival: episodes.Rival,
    step_limit: int,
    actions: NDArray[np.int8],
    outcomes: Outcomes,
    observed: Observed,
    final: Observed,
    all_queues: Records,
) -> None:
    """A finished table restarts on its next step, or at once if `final` has room for its end."""
    rules, queues = rules_in(compiled_rules), all_queues[0]
    same_step = len(final.masks) > 0
    for low in range(first, stop, GROUP):
        group = unsigned_range(low, min(low + GROUP, stop))
        _take_actions(queues, tables, rules, group, actions, step_limit, outcomes)
        for restarting in range(1 + same_step):
            while not is_idle(queues, rules):
                sweep(queues, tables, rules, rival)
                _settle(queues, tables, rules, outcomes)
            take_all(queues, episodes.learner_asked(rules))
            shown = final if same_step and not restarting else observed
            for at in group:
                observing.observe(tables[at], rules, rules.learner, shown.observations[at])
                observing.write_mask(tables[at], rules, rules.learner, shown.masks[at])
            if not restarting and (same_step or step_limit > 0):
                for at in group:
                    tables[at].needs_reset |= outcomes.truncated[at]
                    put_if(queues, at, DEAL, same_step & tables[at].needs_reset)


@inlined
def _take_actions(
    queues: Record,
    tables: Records,
    rules: Record,
    group: range,
    actions: NDArray[np.int8],
    step_limit: int,
    outcomes: Outcomes,
) -> None:
    asked = episodes.learner_asked(rules)
    for at in group:
        if actions[at] != WAIT:
            restarts = tables[at].needs_reset
            put_if(queues, at, DEAL, restarts)
            put_if(queues, at, asked, not restarts)
    for slot in take_all(queues, asked):
        at = queues.slots[slot]
        table, action = tables[at], int(actions[at])
        if not observing.legal_actions(table, rules.learner) >> action & 1:
            outcomes.illegal[at] = True
        if step_limit > 0:
            table.steps += 1
            outcomes.truncated[at] = table.steps == step_limit
        put(queues, tables, at, rounds.answer(table, rules, action))


@inlined
def _settle(queues: Record, tables: Records, rules: Record, outcomes: Outcomes) -> None:
    for slot in take_all(queues, SETTLE):
        at = queues.slots[slot]
        table = tables[at]
        table.phase = rounds.settle(table, rules)
        outcomes.rewards[at] = episodes.winnings(table, rules)
        outcomes.dealer_totals[at] = table.dealer.total
        outcomes.terminated[at] = table.needs_reset
        if not table.needs_reset:
            put(queues, tables, at, DEAL)
