"""An episode as one learner lives it: a round or a whole shoe, with any opponent played for him.

`opponent` is the other seat's chance of action 1, indexed by its observation; it is read only at
a table whose dealer decides for himself.
"""

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.hashing import key_of
from blackjack_env.compiled.jit import inlined
from blackjack_env.engine import rounds, shoe
from blackjack_env.engine.chance import toss
from blackjack_env.engine.observing import observe
from blackjack_env.engine.records import DEALER, OVER, Record

Opponent = NDArray[np.float64]


@inlined
def start(table: Record, rules: Record, opponent: Opponent) -> None:
    table.needs_reset = False
    table.steps = table.final_total = 0
    table.paid = 0.0
    table.dealers_turn = False
    shoe.shuffle(table, rules)
    rounds.open_round(table, rules)
    _play_on(table, rules, opponent)


@inlined
def decide(table: Record, rules: Record, opponent: Opponent, action: int) -> bool:
    """Play the learner's action as far as the end of the round. Returns whether it was legal."""
    legal = rounds.answer(table, rules, action)
    _play_on(table, rules, opponent)
    over = table.phase == OVER
    reward = table.seats[0].reward
    table.paid = (0.0 - reward if rules.learner == DEALER else reward) if over else 0.0
    table.final_total = table.dealer.total * over
    table.needs_reset = over & shoe.is_finished(table.shoe, rules)
    return legal


@inlined
def go_on(table: Record, rules: Record) -> None:
    """Open the next round, if one has ended and the shoe lasts."""
    if rules.cut_card and table.phase == OVER and not table.needs_reset:
        rounds.open_round(table, rules)
        rounds.advance(table, rules)


@inlined
def step(table: Record, rules: Record, opponent: Opponent, action: int) -> bool:
    legal = decide(table, rules, opponent, action)
    go_on(table, rules)
    return legal


@inlined
def _play_on(table: Record, rules: Record, opponent: Opponent) -> None:
    while True:
        rounds.advance(table, rules)
        learners_turn = table.dealers_turn == (rules.learner == DEALER)
        if not rules.dealer_takes_turns or learners_turn or table.phase == OVER:
            return
        observe(table, rules, DEALER if table.dealers_turn else 0, table.opponent_sees)
        chance = opponent[key_of(rules.opponent_strides, table.opponent_sees)]
        rounds.answer(table, rules, int(toss(table) < chance))
