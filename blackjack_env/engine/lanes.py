"""The kernel behind `simulate`: tables that play on by themselves and keep a tally.

Each lane is a table with a quota of rounds. It plays from a table of the policy's answers, and
waits at an observation that is not there yet.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.hashing import MISSING, find_row
from blackjack_env.compiled.jit import Kernel, inlined, rules_in, unsigned_range
from blackjack_env.compiled.records import Record, Records, record
from blackjack_env.engine import episodes, observing, rounds
from blackjack_env.engine.players import hand_count
from blackjack_env.engine.queues import GROUP, put, sweep, take_all
from blackjack_env.engine.random_streams import uniform
from blackjack_env.engine.records import NEW_ROUND, NEW_SHOE, OBSERVATION, OVER
from blackjack_env.rules import MAX_BETS
from blackjack_env.rules.layout import DEALER

NO_ACTION = -1

LANE = record(
    quota="i8",
    rounds="i8",
    won="f8",
    won_squared="f8",
    staked="i8",
    wins="i8",
    draws="i8",
    busts="i8",
    decisions="i8",
    illegal="f8",
    missing="f8",
    answer="i8",  # a row of thresholds meant for this lane's next decision, or MISSING
    waiting="?",
    starts="?",  # an episode has begun since the policy was last asked
    sees=OBSERVATION,
    may=("i1", MAX_BETS),
)


class AnswerTable(NamedTuple):
    """The slots of an `ObservationIndex`, and the policy's answer for each of its rows."""

    slots: NDArray[np.int64]
    certain: NDArray[np.int8]  # the action, or NO_ACTION if it is left to chance
    thresholds: NDArray[np.float64]  # the running sum of the actions' chances
    faults: NDArray[np.float64]  # illegal and missing, for each row; empty if there are none


@Kernel
def play_lanes(
    first: int,
    stop: int,
    tables: Records,
    compiled_rules: Records,
    rival: episodes.Rival,
    lanes: Records,
    answers: AnswerTable,
    most_sweeps: int,
    queues: Records,
) -> None:
    rules = rules_in(compiled_rules)
    asked = episodes.learner_asked(rules)
    for low in range(first, stop, GROUP):
        for phase in range(len(queues)):
            take_all(queues, phase)
        for at in unsigned_range(low, min(low + GROUP, stop)):
            if tables[at].phase != OVER:
                put(queues, tables, at, tables[at].phase)
            else:
                _go_on(queues, tables, rules, lanes[at], at)
        for _ in range(most_sweeps):
            for place in take_all(queues, asked):
                at = queues[asked].tables[place]
                action = _choose(tables[at], rules, lanes[at], answers)
                if action != NO_ACTION:
                    put(queues, tables, at, rounds.answer(tables[at], rules, action))
            busy = sweep(queues, tables, rules, rival)
            for place in take_all(queues, OVER):
                at = queues[OVER].tables[place]
                _tally(tables[at], rules, lanes[at])
                _go_on(queues, tables, rules, lanes[at], at)
            if not (busy or queues[asked].length):
                break


@inlined
def _choose(table: Record, rules: Record, lane: Record, answers: AnswerTable) -> int:
    row, lane.answer = lane.answer, MISSING
    if row == MISSING:
        row = find_row(answers.slots, observing.observe(table, rules, rules.learner, lane.sees))
    if row == MISSING:
        observing.write_mask(table, rules, rules.learner, lane.may)
        lane.waiting = True
        return NO_ACTION
    lane.decisions += 1
    if len(answers.faults):
        lane.illegal += answers.faults[row][0]
        lane.missing += answers.faults[row][1]
    action = answers.certain[row]
    if action == NO_ACTION:
        luck, action = uniform(table), 0
        while action < rules.actions - 1 and answers.thresholds[row][action] <= luck:
            action += 1
    return action


@inlined
def _go_on(queues: Records, tables: Records, rules: Record, lane: Record, at: int) -> None:
    if rules.cut_card and not tables[at].needs_reset:
        put(queues, tables, at, NEW_ROUND)
    elif lane.rounds < lane.quota:
        put(queues, tables, at, NEW_SHOE)
        lane.starts = True


@inlined
def _tally(table: Record, rules: Record, lane: Record) -> None:
    seat, won = table.seats[0], episodes.winnings(table, rules)
    lane.rounds += 1
    lane.won += won
    lane.won_squared += won * won
    lane.staked += seat.bet
    lane.wins += won > 0
    lane.draws += won == 0
    bust = False
    for place in range(hand_count(rules, seat)):
        bust |= seat.hands[place].total > 21
    lane.busts += table.dealer.total > 21 if rules.learner == DEALER else bust
