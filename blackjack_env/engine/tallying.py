"""The kernel behind `simulate`: tables that play on by themselves and keep a tally.

Each table has a number of rounds to play, its quota. An *answer* is the policy's action, or its
probabilities, at one observation. A table plays from the answers that are stored, and waits at an
observation that has none yet.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.hashing import MISSING, find_row
from blackjack_env.compiled.jit import (
    Kernel,
    Record,
    Records,
    inlined,
    record,
    rules_in,
    unsigned_range,
)
from blackjack_env.engine import episodes, observing, rounds
from blackjack_env.engine.queues import GROUP, is_empty, is_idle, put, sweep, take_all
from blackjack_env.engine.records import DEAL, OVER, SETTLE
from blackjack_env.engine.shoe import uniform
from blackjack_env.layout import DEALER, FIELDS
from blackjack_env.rules import MAX_BETS

NO_ACTION = -1

TALLY = record(
    quota="i8",
    rounds="i8",
    won="f8",
    won_squared="f8",
    staked="i8",
    wins="i8",
    draws="i8",
    busts="i8",
    episodes="i8",  # these two are counted only when playing to a goal
    goals_reached="i8",
    decisions="i8",
    illegal="f8",
    missing="f8",
    answer="i8",  # the row of the answer to this table's next decision, or MISSING
    waiting="?",
    starts="?",  # an episode has begun since the policy was last asked
    sees=("u2", len(FIELDS)),
    may=("i1", MAX_BETS),
)


class AnswerArrays(NamedTuple):
    """The policy's cached actions and probabilities, as arrays that compiled code can read.

    `slots` is a hash table that gives each observation its row in the other arrays.
    """

    slots: NDArray[np.int64]
    certain: NDArray[np.int8]  # the action, or NO_ACTION if it is drawn at random
    thresholds: NDArray[np.float64]  # the running sum of the actions' probabilities
    replaced: NDArray[np.float64]  # columns: illegal action, missing entry; empty if all are 0


@Kernel
def play_and_tally(
    first: int,
    stop: int,
    tables: Records,
    compiled_rules: Records,
    rival: episodes.Rival,
    tallies: Records,
    answers: AnswerArrays,
    most_sweeps: int,
    all_queues: Records,
) -> None:
    """Play at the card tables from `first` up to `stop`, and add their results to `tallies`.

    A table stops when it has played all its rounds, or meets an observation that is not in
    `answers`, the policy's cached actions.

    It returns early after `most_sweeps` decisions at a table, so that Python can notice Ctrl+C.
    """
    rules, queues = rules_in(compiled_rules), all_queues[0]
    asked = episodes.learner_asked(rules)
    for low in range(first, stop, GROUP):
        for at in unsigned_range(low, min(low + GROUP, stop)):
            if tables[at].phase != OVER:
                put(queues, tables, at, tables[at].phase)
            else:
                _go_on(queues, tables, tallies[at], at)
        sweeps = 0
        while sweeps < most_sweeps or not is_idle(queues, rules):
            sweeps += 1
            deciding = take_all(queues, asked)
            if sweeps <= most_sweeps:
                _decide(queues, deciding, tables, rules, tallies, answers)
            sweep(queues, tables, rules, rival)
            for slot in take_all(queues, SETTLE):
                at = queues.slots[slot]
                tables[at].phase = rounds.settle(tables[at], rules)
                _count_round(tables[at], rules, tallies[at])
                _go_on(queues, tables, tallies[at], at)
            if is_empty(queues, asked) and is_idle(queues, rules):
                break
        take_all(queues, asked)


@inlined
def _decide(
    queues: Record,
    slots: range,
    tables: Records,
    rules: Record,
    tallies: Records,
    answers: AnswerArrays,
) -> None:
    for slot in slots:
        at = queues.slots[slot]
        action = _choose(tables[at], rules, tallies[at], answers)
        if action != NO_ACTION:
            put(queues, tables, at, rounds.answer(tables[at], rules, action))


@inlined
def _choose(table: Record, rules: Record, tally: Record, answers: AnswerArrays) -> int:
    """Return the policy's action at this table, from its cached `answers`.

    If the observation is not cached, mark the table as waiting and return NO_ACTION.
    """
    row = tally.answer
    if row != MISSING:
        tally.answer = MISSING
    else:
        row = find_row(answers.slots, observing.observe(table, rules, rules.learner, tally.sees))
    if row == MISSING:
        observing.write_mask(table, rules, rules.learner, tally.may)
        tally.waiting = True
        return NO_ACTION
    tally.decisions += 1
    row &= 2**62 - 1  # shows the compiler an index that is not negative
    if len(answers.replaced):
        tally.illegal += answers.replaced[row][0]
        tally.missing += answers.replaced[row][1]
    action = answers.certain[row]
    if action == NO_ACTION:
        luck, action = uniform(table), 0
        while action < rules.actions - 1 and answers.thresholds[row][action] <= luck:
            action += 1
    return action


@inlined
def _go_on(queues: Record, tables: Records, tally: Record, at: int) -> None:
    """Queue table `at` for a new deal, unless both its rounds and its episode are finished."""
    if tally.rounds < tally.quota or not tables[at].needs_reset:
        tally.starts |= tables[at].needs_reset
        put(queues, tables, at, DEAL)


@inlined
def _count_round(table: Record, rules: Record, tally: Record) -> None:
    seat, won = table.seats[0], episodes.winnings(table, rules)
    tally.rounds += 1
    tally.won += won
    tally.won_squared += won * won
    tally.staked += seat.bet if rules.bet_count else 1
    tally.wins += won > 0
    tally.draws += won == 0
    if rules.goal:
        tally.episodes += table.needs_reset
        tally.goals_reached += seat.chips == rules.goal
    tally.busts += table.dealer.total > 21 if rules.learner == DEALER else seat.bust
