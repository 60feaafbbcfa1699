"""The tables of a vector env, and the kernel that steps them all."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.jit import (
    STEPS_WORTH_SPECIALISING,
    Kernel,
    Record,
    Records,
    inlined,
    rules_in,
    unsigned_range,
)
from blackjack_env.engine import episodes, observing, records, rounds
from blackjack_env.engine.compiled_rules import CompiledMatchup
from blackjack_env.engine.queues import GROUP, is_idle, play_in_shares, put, put_if, sweep, take_all
from blackjack_env.engine.records import DEAL, SETTLE

WAIT = -1  # passed as the action for a sub-env that must not move
_STEPS_AT_EACH_TABLE = 40_000  # a guess at the steps that each sub-env will ever take


class Observed(NamedTuple):
    """The observations and action masks of a vector env, with a row for each sub-env."""

    observations: NDArray[np.int64]
    masks: NDArray[np.int8]


class StepResults(NamedTuple):
    """The rewards and flags from one step of a vector env, with an entry for each sub-env."""

    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    illegal: NDArray[np.bool_]
    dealer_totals: NDArray[np.int64]


_NO_ROOM = Observed(np.empty((0, 0), np.int64), np.empty((0, 0), np.int8))


class Batch:
    """The engine's state for a vector env: one card table for each sub-env.

    The stepping code is compiled at the first step however few tables there are, so that a short
    trial shows the real speed. A `step_limit` of 0 truncates no episode.
    """

    def __init__(
        self, game: CompiledMatchup, seeds: NDArray[np.uint64], threads: int, step_limit: int
    ) -> None:
        self._game, self._threads, self._step_limit = game, threads, step_limit
        self._life = len(seeds) * _STEPS_AT_EACH_TABLE
        dtype = records.LEAN_TABLE
        if self._life >= STEPS_WORTH_SPECIALISING:
            dtype = records.smallest_table(game.rules, len(game.rival) > 0)
        self.tables = game.tables(seeds, dtype)

    def widen(self) -> None:
        """Switch to larger table records, which can hold cards to deal first and to render."""
        if self.tables.dtype != records.FULL_TABLE:
            self.tables = records.widened(self.tables)

    def step(
        self, actions: NDArray[np.int8], same_step: bool
    ) -> tuple[StepResults, Observed, Observed]:
        """Take an action at each table. Return the results, and the new and final observations.

        With `same_step`, a table whose episode ends restarts at once, and the third result holds
        its last observation.
        """
        game, count = self._game, len(actions)
        flags = np.zeros((3, count), bool)
        outcomes = np.zeros(count), flags[0], flags[1], flags[2], np.zeros(count, np.int64)
        observed, final = self._room(), self._room() if same_step else _NO_ROOM
        # Numba takes plain tuples in a third of the time.
        results = outcomes, tuple(observed), tuple(final)
        setting = game.compiled_rules, game.rival, self._step_limit
        play_in_shares(self._kernel, self._threads, self.tables, *setting, actions, *results)
        return StepResults(*outcomes), observed, final

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    @cached_property
    def _kernel(self) -> Callable[..., None]:
        return step_tables.for_steps(self._life, self._game.compiled_rules)

    def _room(self) -> Observed:
        count, layout = len(self.tables), self._game.layout
        observations = np.empty((count, len(layout.fields)), np.int64)
        return Observed(observations, np.empty((count, layout.actions), np.int8))


@Kernel
def step_tables(
    first: int,
    stop: int,
    tables: Records,
    compiled_rules: Records,
    rival: episodes.Rival,
    step_limit: int,
    actions: NDArray[np.int8],
    plain_outcomes: tuple[Any, ...],
    observed: Observed,
    final: Observed,
    all_queues: Records,
) -> None:
    """Take one step in each sub-env from `first` up to `stop`, writing the results in place.

    A sub-env whose episode has ended resets on its next step. If the arrays in `final` are not
    empty, it resets at once instead, and its last observation is written there.
    """
    rules, queues, outcomes = rules_in(compiled_rules), all_queues[0], StepResults(*plain_outcomes)
    same_step = len(final[0]) > 0
    for low in range(first, stop, GROUP):
        group = unsigned_range(low, min(low + GROUP, stop))
        _take_actions(queues, tables, rules, group, actions, step_limit, outcomes)
        for restarting in range(1 + same_step):
            while not is_idle(queues, rules):
                sweep(queues, tables, rules, rival)
                _settle(queues, tables, rules, outcomes)
            take_all(queues, episodes.learner_asked(rules))
            observations, masks = final if same_step and not restarting else observed
            for at in group:
                observing.observe(tables[at], rules, rules.learner, observations[at])
                observing.write_mask(tables[at], rules, rules.learner, masks[at])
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
    outcomes: StepResults,
) -> None:
    """Apply each sub-env's action, or queue it for a new deal if its episode has ended."""
    asked = episodes.learner_asked(rules)
    dealt, answered = queues.ends[DEAL], queues.ends[asked]  # like `put_if`, but faster
    for at in group:
        acts, restarts = actions[at] != WAIT, tables[at].needs_reset
        queues.slots[dealt] = queues.slots[answered] = at
        dealt += np.uint64(acts & restarts)
        answered += np.uint64(acts > restarts)
    queues.ends[DEAL], queues.ends[asked] = dealt, answered
    for slot in take_all(queues, asked):
        at = queues.slots[slot]
        table = tables[at]
        phase, outcomes.illegal[at] = episodes.learner_answers(table, rules, actions[at] & 15)
        if step_limit > 0:
            table.steps += 1
            outcomes.truncated[at] = table.steps == step_limit
        put(queues, tables, at, phase)


@inlined
def _settle(queues: Record, tables: Records, rules: Record, outcomes: StepResults) -> None:
    """Pay the rounds that have ended, and deal again where the episode goes on."""
    for slot in take_all(queues, SETTLE):
        at = queues.slots[slot]
        table = tables[at]
        table.phase = rounds.settle(table, rules)
        ended = table.needs_reset
        outcomes.rewards[at] = episodes.reward(table, rules)
        outcomes.dealer_totals[at] = table.dealer.total
        outcomes.terminated[at] = ended
        if not ended:
            put(queues, tables, at, DEAL)
