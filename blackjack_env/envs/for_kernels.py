"""For learners whose loop is compiled: the helpers that let a kernel play rounds at one table.

A kernel takes the three arrays of `open_table`, and hands on `tables[0]` and `compiled_rules[0]`
without looking inside. `rival` holds the other seat's probability of action 1, by the key of
his observation, and may be replaced by another such array between calls.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.jit import inlined
from blackjack_env.engine import episodes, observing, payout, rounds, shoe
from blackjack_env.engine.episodes import Rival
from blackjack_env.engine.records import DEAL, OVER, table_seeds
from blackjack_env.layout import DEALER, PLAY
from blackjack_env.matchup import Matchup

Opaque = Any


def open_table(matchup: Matchup, seed: int) -> tuple[Opaque, Opaque, Rival]:
    """`tables`, `compiled_rules` and `rival`."""
    game = matchup.compiled()
    return game.tables(table_seeds(np.random.default_rng(seed), 1)), game.compiled_rules, game.rival


@inlined
def start_round(table: Opaque, rules: Opaque, rival: Rival) -> bool:
    """Play up to the learner's first decision. Returns whether a new episode began."""
    new_episode = table.needs_reset
    episodes.play_on(table, rules, rival, DEAL)
    return new_episode


@inlined
def act(table: Opaque, rules: Opaque, rival: Rival, action: int) -> bool:
    """Play up to the learner's next decision. Returns whether the round ended instead."""
    episodes.play_on(table, rules, rival, rounds.answer(table, rules, action))
    return table.phase == OVER


@inlined
def observe(table: Opaque, rules: Opaque, out: NDArray[Any]) -> int:
    """Write the observation, and return its key: `observation @ layout.strides`."""
    return observing.observe(table, rules, rules.learner, out)


@inlined
def legal_actions(table: Opaque, rules: Opaque) -> int:
    """One bit for each action."""
    return observing.legal_actions(table, rules.learner)


@inlined
def question(table: Opaque, rules: Opaque) -> int:
    return PLAY if rules.learner == DEALER else table.seats[0].question


@inlined
def hands_held(table: Opaque) -> tuple[int, int]:
    """Which of the player's hands is in play, and how many he has. A split adds one at the end."""
    return table.seats[0].hand, table.seats[0].hand_count


@inlined
def round_result(table: Opaque, rules: Opaque) -> tuple[float, int]:
    """What the learner won, and the opening bet."""
    return episodes.winnings(table, rules), table.seats[0].bet


@inlined
def reward(table: Opaque, rules: Opaque) -> float:
    """Return the env's reward for the round that just ended: its winnings, or 1 at the goal."""
    return episodes.reward(table, rules)


@inlined
def episode_is_over(table: Opaque) -> bool:
    """Return True if the round that just ended was the episode's last."""
    return table.needs_reset


@inlined
def hand_result(table: Opaque, rules: Opaque, hand: int) -> float:
    """What the learner won on one of the player's hands, for each unit of the opening bet."""
    won = payout.hand_result(rules, table.seats[0].hands[hand], table.dealer)
    return 0.0 - won if rules.learner == DEALER else won


@inlined
def uniform(table: Opaque) -> float:
    """A random number in [0, 1), which leaves the order of the cards alone."""
    return shoe.uniform(table)
