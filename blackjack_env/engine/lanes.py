"""The kernel behind `simulate`: tables that play on by themselves and keep a tally.

Each lane is a table with a quota of rounds. It plays from a table of the policy's answers, and
waits at an observation that is not there yet.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.hashing import MISSING, find_row, key_of
from blackjack_env.compiled.jit import inlined, kernel, unsigned_range
from blackjack_env.engine import episodes, observing
from blackjack_env.engine.chance import toss
from blackjack_env.engine.players import hand_count
from blackjack_env.engine.records import DEALER, OVER, Record, Records, record

_LANES_TOGETHER = 32  # few enough to stay in the fastest cache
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
    waiting="?",
    starts="?",  # an episode has begun since the policy was last asked
    action="i8",
    answer="i8",  # a row of thresholds meant for this lane's next decision, or MISSING
    sees=("i2", 24),
    may=("i1", 16),
)


class AnswerTable(NamedTuple):
    """The slots of an `ObservationIndex`, and the policy's answer for each of its rows."""

    slots: NDArray[np.int64]
    certain: NDArray[np.int8]  # the action, or NO_ACTION if it is left to chance
    thresholds: NDArray[np.float64]  # the running sum of the actions' chances
    faults: NDArray[np.float64]  # illegal and missing, for each row; empty if there are none


@kernel
def play_lanes(
    first: int,
    stop: int,
    tables: Records,
    compiled_rules: Records,
    opponent: episodes.Opponent,
    lanes: Records,
    answers: AnswerTable,
    most_steps: int,
) -> None:
    rules = compiled_rules[0]
    for low in range(first, stop, _LANES_TOGETHER):
        group = unsigned_range(low, min(low + _LANES_TOGETHER, stop))
        for _ in range(most_steps):
            # Choosing for all and then playing for all lets the table look-ups overlap.
            ready = 0
            for at in group:
                ready += _choose(tables[at], rules, lanes[at], answers)
            for at in group:
                _play(tables[at], rules, opponent, lanes[at])
            if not ready:
                break


@inlined
def _choose(table: Record, rules: Record, lane: Record, answers: AnswerTable) -> bool:
    lane.action = NO_ACTION
    if table.needs_reset or lane.waiting:
        return False
    row, lane.answer = lane.answer, MISSING
    if row == MISSING:
        observing.observe(table, rules, rules.learner, lane.sees)
        row = find_row(answers.slots, key_of(rules.learner_strides, lane.sees))
    if row == MISSING:
        observing.write_mask(table, rules, rules.learner, lane.may)
        lane.waiting = True
        return False
    lane.decisions += 1
    if len(answers.faults):
        lane.illegal += answers.faults[row, 0]
        lane.missing += answers.faults[row, 1]
    lane.action = answers.certain[row]
    if lane.action == NO_ACTION:
        lane.action = _sample(answers.thresholds[row], toss(table))
    return True


@inlined
def _play(table: Record, rules: Record, opponent: episodes.Opponent, lane: Record) -> None:
    if lane.action != NO_ACTION:
        episodes.decide(table, rules, opponent, lane.action)
        if table.phase == OVER:
            _tally(table, rules, lane)
            episodes.go_on(table, rules)
    if table.needs_reset and lane.rounds < lane.quota:
        episodes.start(table, rules, opponent)
        lane.starts = True


@inlined
def _sample(thresholds: NDArray[np.float64], luck: float) -> int:
    action = 0
    for passed in range(len(thresholds) - 1):
        action += thresholds[passed] <= luck
    return action


@inlined
def _tally(table: Record, rules: Record, lane: Record) -> None:
    seat = table.seats[0]
    lane.rounds += 1
    lane.won += table.paid
    lane.won_squared += table.paid**2
    lane.staked += seat.bet
    lane.wins += table.paid > 0
    lane.draws += table.paid == 0
    bust = False
    for place in range(hand_count(rules, seat)):
        bust |= seat.hands[place].total > 21
    lane.busts += table.dealer.total > 21 if rules.learner == DEALER else bust
