"""The engine against the solver, with no luck at all.

A shoe of sixteen tens and a few other cards allows few enough rounds for the engine to play every
one. Weighted by their chances, their winnings must be the solver's value for that shoe.
"""

from functools import cache
from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackjack_env import Rules
from blackjack_env.engine.table.table import Table
from blackjack_env.game_graph.observations import ObservedGraph
from blackjack_env.game_graph.scripted_round import ScriptedRound
from blackjack_env.layout import SPLIT
from blackjack_env.solver import Solution
from tests.rule_sets import ONE_ROUND, rule_sets

pytestmark = pytest.mark.filterwarnings("ignore:.*illegal moves")

TENS = [10] * 16
TABLE_DECKS = 8  # the engine draws the stacked cards from a shoe that holds them all

# Between them: soft 17 on two cards and on three, resplit aces and eights, 21 on three cards,
# and an ace drawn to each total from 7 to 11.
SHOES = [[1, 1, 1, 1, 6], [8, 8, 8, 3], [1, 3, 3, 5], [1, 2, 7, 9], [1, 4, 6, 3]]
GAMES = {
    "twist": Rules.preset("twist"),
    "twist-classic": Rules.preset("twist-classic"),
    "open-hand": Rules.preset("open-hand"),
    "sutton-barto": Rules.preset("sutton-barto"),
    "single-deck": Rules.preset("single-deck"),
    "no peek": Rules.preset("european", surrender="late", ties="dealer"),
    "vegas": Rules.preset("vegas", resplit_aces=True, hit_split_aces=True, insurance=True),
    "twist with a Charlie": Rules.preset("twist-classic", charlie=5),
    "no peek, with a Charlie": Rules.preset("european", hit_split_aces=True, charlie=5),
}


def arbitrary_player(seed):
    """Reads every field, and sometimes tries an illegal move. Splits any pair but tens."""

    @cache
    def choose(observation, mask):
        rng = np.random.default_rng([seed, *observation])
        if mask[SPLIT : SPLIT + 1] == (True,):
            splits = rng.random() < (0.05 if observation[0] == 20 else 0.9)
            return SPLIT if splits else rng.integers(SPLIT)
        return int(np.argmax(rng.random(len(mask)) + 0.5 * np.array(mask)))

    return lambda observation, mask: choose(tuple(observation.tolist()), tuple(mask.tolist()))


def every_round(play, top, rest):
    """The chance and winnings of each distinct round that starts with `top`."""
    order = top + rest
    won, dealt = play(order)
    yield prod(order[at:].count(order[at]) / len(order[at:]) for at in range(dealt)), won
    for at in range(len(top), dealt):
        for card in set(order[at:]) - {order[at]}:
            others = order[at:]
            others.remove(card)
            yield from every_round(play, [*order[:at], card], others)


def engine_return(rules, shoe, player):
    table = Table(rules.replace(decks=TABLE_DECKS))

    def play(order):
        table.shuffle(order)
        table.open_round()
        while table.turn is not None:
            table.act(player(*table.observe()))
        return table.view().seats[0].reward, 52 * TABLE_DECKS - table.cards_left

    chances, winnings = np.transpose(list(every_round(play, [], shoe)))
    assert chances.sum() == pytest.approx(1)
    return chances @ winnings


def solver_return(rules, shoe, player):
    graph = ObservedGraph(ScriptedRound(rules.replace(decks=1)), ("player",), np.bincount(shoe)[1:])
    best = Solution(graph, "player", None)
    return best.assess(lambda *batch: np.array(list(map(player, *batch)))).expected_return


def assert_the_same_return(rules, others, seed):
    shoe, player = TENS + others, arbitrary_player(seed)
    assert engine_return(rules, shoe, player) == pytest.approx(
        solver_return(rules, shoe, player), abs=1e-12
    )


@pytest.mark.parametrize("others", SHOES, ids=str)
@pytest.mark.parametrize("game", GAMES)
def test_presets(game, others):
    assert_the_same_return(GAMES[game], others, seed=0)


@settings(max_examples=25)
@given(
    rule_sets(*ONE_ROUND, dealer_gambles=[0, 0, 1]),
    st.lists(st.integers(1, 9), min_size=2, max_size=2),
    st.integers(0, 100),
)
def test_any_rules(rules, ranks, seed):
    assert_the_same_return(rules, [1, *ranks, ranks[0]], seed)
