"""The kernel behind the vector env: one step of many tables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.jit import Kernel, inlined, rules_in, unsigned_range
from blackjack_env.compiled.records import Record, Records
from blackjack_env.engine import episodes, observing, rounds
from blackjack_env.engine.queues import GROUP, put, sweep, take_all
from blackjack_env.engine.records import NEW_ROUND, NEW_SHOE, OVER
from blackjack_env.rules.layout import Layout

# In place of an action.
RESET, WAIT = -1, -2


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
        flags = np.empty((3, count), bool)
        return cls(np.empty(count), flags[0], flags[1], flags[2], np.empty(count, np.int64))


@Kernel
def step_tables(
    first: int,
    stop: int,
    tables: Records,
    compiled_rules: Records,
    rival: episodes.Rival,
    step_limit: int,
    actions: NDArray[np.int64],
    outcomes: Outcomes,
    observed: Observed,
    final: Observed,
    queues: Records,
) -> None:
    """A finished table restarts on its next step, or at once if `final` has room for its end."""
    rules = rules_in(compiled_rules)
    same_step = len(final.masks) > 0
    for low in range(first, stop, GROUP):
        group = unsigned_range(low, min(low + GROUP, stop))
        _take_actions(queues, tables, rules, group, actions, step_limit, outcomes)
        for restarting in range(1 + same_step):
            busy = True
            while busy:
                busy = sweep(queues, tables, rules, rival) | _pay(queues, tables, rules, outcomes)
            take_all(queues, episodes.learner_asked(rules))
            ending = same_step and not restarting
            shown = final if ending else observed
            for at in group:
                observing.observe(tables[at], rules, rules.learner, shown.observations[at])
                observing.write_mask(tables[at], rules, rules.learner, shown.masks[at])
            if step_limit and not restarting:
                for at in group:
                    tables[at].needs_reset |= outcomes.truncated[at]
            if ending:
                for at in group:
                    put(
                        queues, tables, at, NEW_SHOE if tables[at].needs_reset else tables[at].phase
                    )


@inlined
def _take_actions(
    queues: Records,
    tables: Records,
    rules: Record,
    group: range,
    actions: NDArray[np.int64],
    step_limit: int,
    outcomes: Outcomes,
) -> None:
    asked = episodes.learner_asked(rules)
    for at in group:
        outcomes.rewards[at] = outcomes.dealer_totals[at] = 0
        outcomes.terminated[at] = outcomes.truncated[at] = outcomes.illegal[at] = False
    for at in group:
        if actions[at] != WAIT:
            restarts = tables[at].needs_reset | (actions[at] == RESET)
            put(queues, tables, at, NEW_SHOE if restarts else asked)
    for place in take_all(queues, asked):
        at = queues[asked].tables[place]
        table, action = tables[at], actions[at]
        outcomes.illegal[at] = not observing.legal_actions(table, rules.learner) >> action & 1
        if step_limit:
            table.steps += 1
            outcomes.truncated[at] = table.steps == step_limit
        put(queues, tables, at, rounds.answer(table, rules, action))


@inlined
def _pay(queues: Records, tables: Records, rules: Record, outcomes: Outcomes) -> bool:
    """Report the rounds that have ended. Returns whether any is followed by another."""
    goes_on = False
    for place in take_all(queues, OVER):
        at = queues[OVER].tables[place]
        table = tables[at]
        outcomes.rewards[at] = episodes.winnings(table, rules)
        outcomes.dealer_totals[at] = table.dealer.total
        outcomes.terminated[at] = table.needs_reset
        if rules.cut_card and not table.needs_reset:
            put(queues, tables, at, NEW_ROUND)
            goes_on = True
    return goes_on
