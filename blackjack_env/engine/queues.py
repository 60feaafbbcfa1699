"""Plays a group of tables phase by phase: first every deal, then every draw, and so on.

Each phase has a queue of the tables that have reached it. One table after another, the cards would
decide each branch and the processor would guess wrong; this way the same code runs many times over.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from blackjack_env.compiled.jit import inlined
from blackjack_env.compiled.records import Record, Records, record
from blackjack_env.compiled.threads import run_in_shares
from blackjack_env.engine import episodes, rounds
from blackjack_env.engine.records import OVER, PLAYER_ASKED

GROUP = 128  # tables; few enough to stay in the fastest cache
_QUEUE = record(length="u4", tables=("u4", GROUP + 15))  # whole cache lines


def play_in_shares(
    kernel: Callable[..., None], threads: int, tables: Records, *others: Any
) -> None:
    """Call `kernel(first, stop, tables, *others, queues)` for each thread's share of the tables."""

    def play(first: int, stop: int) -> None:
        kernel(first, stop, tables, *others, np.zeros(OVER + 1, _QUEUE))

    run_in_shares(play, len(tables), threads)


@inlined
def put(queues: Records, tables: Records, at: int, phase: int) -> None:
    tables[at].phase = phase
    queue = queues[tables[at].phase]
    length = queue.length
    queue.tables[length] = at
    queue.length = length + 1


@inlined
def take_all(queues: Records, phase: int) -> range:
    """Empty a queue, and give the places of its tables. Each may be put back once it is read."""
    length, queues[phase].length = queues[phase].length, 0
    return range(np.uint64(length))


@inlined
def sweep(queues: Records, tables: Records, rules: Record, rival: episodes.Rival) -> bool:
    """Work through each phase's queue once. Returns whether there was anything to do."""
    busy = False
    for phase in range(PLAYER_ASKED):
        for place in take_all(queues, phase):
            at = queues[phase].tables[place]
            put(queues, tables, at, rounds.perform(tables[at], rules, phase))
            busy = True
    if rules.dealer_takes_turns:
        phase = episodes.rival_asked(rules)
        for place in take_all(queues, phase):
            at = queues[phase].tables[place]
            put(queues, tables, at, episodes.rival_answers(tables[at], rules, rival))
            busy = True
    return busy
