"""Lets a learner whose own loop is compiled play rounds at one table.

The learner's kernel takes the three arrays of `open_table`. It passes `tables[0]` and
`compiled_rules[0]` to the helpers here, without looking inside them. `rival` holds the other seat's
probability of action 1, indexed by the key of that seat's observation. It may be replaced by
another such array between calls.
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
    """Create a card table, and return the three arrays that a compiled training loop needs.

    They are the table's state, the rules, and the opponent's policy (empty if there is none).
    """
    game = matchup.compiled()
    return game.tables(table_seeds(np.random.default_rng(seed), 1)), game.compiled_rules, game.rival


@inlined
def start_round(table: Opaque, rules: Opaque, rival: Rival) -> bool:
    """Play up to the learner's first decision. Return True if a new episode began."""
    new_episode = table.needs_reset
    episodes.play_on(table, rules, rival, DEAL)
    return new_episode


@inlined
def act(table: Opaque, rules: Opaque, rival: Rival, action: int) -> bool:
    """Take an action and play up to the next decision. Return True if the round ended instead."""
    episodes.play_on(table, rules, rival, rounds.answer(table, rules, action))
    return table.phase == OVER


@inlined
def observe(table: Opaque, rules: Opaque, out: NDArray[Any]) -> int:
    """Write the observation into `out`, and return its unique key, `out @ layout.strides`."""
    return observing.observe(table, rules, rules.learner, out)


@inlined
def legal_actions(table: Opaque, rules: Opaque) -> int:
    """Return an integer with one bit set for each legal action."""
    return observing.legal_actions(table, rules.learner)


@inlined
def question(table: Opaque, rules: Opaque) -> int:
    """Return what the learner is asked: `PLAY`, `ACE_VALUE`, `INSURE` or `BET`."""
    return PLAY if rules.learner == DEALER else table.seats[0].question


@inlined
def hands_held(table: Opaque) -> tuple[int, int]:
    """Return the index of the hand in play and the number of hands. A split adds one at the end."""
    return table.seats[0].hand, table.seats[0].hand_count


@inlined
def round_result(table: Opaque, rules: Opaque) -> tuple[float, int]:
    """Return what the learner won in the round that just ended, and the opening bet."""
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
    """Return what the learner won on one of the player's hands, in units of the opening bet."""
    won = payout.hand_result(rules, table.seats[0].hands[hand], table.dealer)
    return 0.0 - won if rules.learner == DEALER else won


@inlined
def uniform(table: Opaque) -> float:
    """Return a random number in [0, 1), without changing the order of the cards."""
    return shoe.uniform(table)
