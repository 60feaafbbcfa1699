"""Plays a group of tables phase by phase: first every deal, then every draw, and so on.

Each phase has a queue of the tables that have reached it. If the tables were played one after
another, the cards would decide which code runs next, and the processor would often predict it
wrongly. With queues, the same code runs many times in a row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from blackjack_env.compiled.jit import Record, Records, inlined, record, unsigned_range
from blackjack_env.compiled.threads import run_in_shares
from blackjack_env.engine import dealer, episodes, rounds
from blackjack_env.engine.records import (
    ASK,
    DEAL,
    DEALER_DRAWS,
    OVER,
    PASS_TURN,
    PLAYER_ASKED,
    PLAYER_DRAWS,
)

GROUP = 128  # tables played together; few enough to stay in the fastest cache
_ROOM = GROUP + 16  # slots for each queue; a power of two would make them collide in the cache
_QUEUES = record(ends=("u4", 16), slots=("u4", (OVER + 1) * _ROOM))
_EMPTY = np.array((np.arange(16) * _ROOM, 0), _QUEUES).tobytes()


def play_in_shares(
    kernel: Callable[..., None], threads: int, tables: Records, *others: Any
) -> None:
    """Split the tables among threads. Each calls `kernel(first, stop, tables, *others, queues)`."""
    if threads == 1:
        kernel(0, len(tables), tables, *others, _empty_queues())
    else:
        run_in_shares(
            lambda *share: kernel(*share, tables, *others, _empty_queues()), len(tables), threads
        )


def _empty_queues() -> Records:
    return np.frombuffer(bytearray(_EMPTY), _QUEUES)


@inlined
def put(queues: Record, tables: Records, at: int, phase: int) -> None:
    """Record that table `at` has reached this phase of its round, and queue it for that phase."""
    tables[at].phase = phase
    put_if(queues, at, phase & 15, True)  # the mask shows the compiler that it is not negative


@inlined
def put_if(queues: Record, at: int, phase: int, wanted: bool) -> None:
    """Add table `at` to the queue for this phase if `wanted`, without a slow `if`.

    The table is always written just past the end of the queue. The end moves only if it is wanted.
    """
    end = queues.ends[phase]
    queues.slots[end] = at
    queues.ends[phase] = end + wanted


@inlined
def take_all(queues: Record, phase: int) -> range:
    """Empty the queue for this phase, and return the indices in `queues.slots` that it used.

    Each of those slots holds a table's number. A table may be queued again once its slot is read.
    """
    end, queues.ends[phase] = queues.ends[phase], phase * _ROOM
    return unsigned_range(phase * _ROOM, end)


@inlined
def is_empty(queues: Record, phase: int) -> bool:
    return queues.ends[phase] == phase * _ROOM


@inlined
def sweep(queues: Record, tables: Records, rules: Record, rival: episodes.Rival) -> None:
    """Move the queued card tables on through their rounds, handling one phase's queue at a time.

    Tables that wait for the learner, or to be paid (SETTLE), are left for the caller.
    """
    for slot in take_all(queues, DEAL):
        at = queues.slots[slot]
        put(queues, tables, at, rounds.deal(tables[at], rules))
    for slot in take_all(queues, PLAYER_DRAWS):
        at = queues.slots[slot]
        put(queues, tables, at, rounds.player_draws(tables[at], rules))
    for slot in take_all(queues, ASK):
        at = queues.slots[slot]
        put(queues, tables, at, rounds.ask(tables[at], rules))
    for slot in take_all(queues, PASS_TURN):
        at = queues.slots[slot]
        put(queues, tables, at, rounds.pass_turn(tables[at], rules))
    while not is_empty(queues, DEALER_DRAWS):
        for slot in take_all(queues, DEALER_DRAWS):
            at = queues.slots[slot]
            put(queues, tables, at, rounds.dealer_draws(tables[at], rules))
    if dealer.decides(tables[0]):
        for slot in take_all(queues, episodes.rival_asked(rules)):
            at = queues.slots[slot]
            put(queues, tables, at, episodes.rival_answers(tables[at], rules, rival))


@inlined
def is_idle(queues: Record, rules: Record) -> bool:
    """Return True if every table is waiting for the learner, or has finished."""
    phase = 0
    while phase < PLAYER_ASKED and is_empty(queues, phase):
        phase += 1
    return phase == PLAYER_ASKED and is_empty(queues, episodes.rival_asked(rules))
