"""One table from a learner's point of view: its decisions, what it sees and its reward.

If the other seat is an agent too, it is played here from `rival`. That array holds its probability
of action 1, indexed by the key of its observation.
"""

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.jit import Record, inlined
from blackjack_env.engine import observing, rounds
from blackjack_env.engine.records import DEALER_ASKED, PLAYER_ASKED
from blackjack_env.engine.shoe import uniform
from blackjack_env.layout import DEALER

Rival = NDArray[np.float64]
Row = NDArray[np.integer]


@inlined
def play_on(table: Record, rules: Record, rival: Rival, phase: int) -> None:
    """Run the round from the stage `phase` until the learner must decide or the round is over."""
    while True:
        table.phase = phase
        if phase < PLAYER_ASKED:
            phase = rounds.perform(table, rules, phase)
        elif table.dealer_decides and phase == rival_asked(rules):
            phase = rival_answers(table, rules, rival)
        else:
            return


@inlined
def learner_asked(rules: Record) -> int:
    """Return the phase (stage of a round) that means "waiting for the learner's action"."""
    return DEALER_ASKED if rules.learner == DEALER else PLAYER_ASKED


@inlined
def rival_asked(rules: Record) -> int:
    """Return the phase (stage of a round) that means "waiting for the learner's opponent"."""
    return PLAYER_ASKED if rules.learner == DEALER else DEALER_ASKED


@inlined
def learner_answers(table: Record, rules: Record, action: int) -> tuple[int, bool]:
    """Apply the learner's action. Return the next phase, and whether the action was illegal."""
    illegal = not observing.legal_actions(table, rules.learner) >> action & 1
    return rounds.answer(table, rules, action), illegal


@inlined
def show_learner(table: Record, rules: Record, observation: Row, mask: Row) -> None:
    """Write the learner's observation and action mask into the two arrays given."""
    # Going through `rival_sees` means that `observe` is compiled for only one type of array.
    observing.observe(table, rules, rules.learner, table.rival_sees)
    for column in range(len(observation)):
        observation[column] = table.rival_sees[column]
    observing.write_mask(table, rules, rules.learner, mask)


@inlined
def rival_answers(table: Record, rules: Record, rival: Rival) -> int:
    """Sample and apply the action of the learner's opponent, and return the round's next phase."""
    seat = 0 if rules.learner == DEALER else DEALER
    probability = rival[observing.observe(table, rules, seat, table.rival_sees)]
    return rounds.answer(table, rules, 1 if uniform(table) < probability else 0)


@inlined
def winnings(table: Record, rules: Record) -> float:
    """Return what the learner won in the round that has just ended."""
    won = table.seats[0].reward
    return 0.0 - won if rules.learner == DEALER else won


@inlined
def reward(table: Record, rules: Record) -> float:
    """Return the reward for the step that settled a round: its winnings, or 1 at the goal."""
    if rules.goal:
        return 1.0 if table.seats[0].chips == rules.goal else 0.0
    return winnings(table, rules)
