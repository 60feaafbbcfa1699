"""What holds for any rules, any number of seats and any play."""

import subprocess
import sys
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackjack_env import InputError, Rules, simulate
from blackjack_env.compiled import jit
from blackjack_env.engine.compiled_rules import compile_rules
from blackjack_env.engine.table.masks import masks_of
from blackjack_env.engine.table.table import Table
from blackjack_env.env import BlackjackEnv
from blackjack_env.layout import BET
from blackjack_env.vector import BlackjackVectorEnv
from tests.rule_sets import rule_sets

seeds = st.integers(0, 10**6)
HI_LO = {1: -1, 2: 1, 3: 1, 4: 1, 5: 1, 6: 1, 10: -1, 11: -1, 12: -1, 13: -1}


def fullest_table(rules, seed):
    for players in range(7, 0, -1):
        try:
            return Table(rules, players, seed)
        except InputError:
            continue


def eager_move(table, rng):
    """A legal move, and a split whenever there is one."""
    legal = np.flatnonzero(table.observe(table.turn)[1])
    return 3 if 3 in legal else rng.choice(legal)


def cards_on(table):
    view = table.view()
    hands = [view.dealer, *(hand for seat in view.seats for hand in seat.hands)]
    return [card for hand in hands for card in hand.cards]


def play_round(table, rng):
    table.open_round()
    while table.turn is not None:
        table.act(eager_move(table, rng))
    return cards_on(table)


@given(rule_sets(), seeds)
def test_observations_stay_in_their_space_and_decide_a_mask_with_a_legal_move(rules, seed):
    env, rng = BlackjackEnv(rules), np.random.default_rng(seed)
    observation, info = env.reset(seed=seed)
    for _ in range(100):
        mask = info["action_mask"].tolist()
        assert observation in env.observation_space
        assert mask[0] == 1
        assert masks_of(rules, observation).tolist() == mask
        action = rng.integers(env.action_space.n)
        observation, _, over, _, info = env.step(action)
        assert info["illegal_action"] == (not mask[action])
        if over:
            assert observation in env.observation_space
            observation, info = env.reset()


@settings(max_examples=30)
@given(rule_sets("shoe", max_hands=[4], decks=[2, 8]), seeds)
def test_the_vector_env_states_the_facts_that_a_table_shows(rules, seed):
    envs, table = BlackjackVectorEnv(1, rules), Table(rules, seed=seed)
    rng, (observations, _) = np.random.default_rng(seed), envs.reset(seed=seed)
    for _ in range(100):
        if table.turn is None:
            table.open_round()
        seat = table.view().seats[0]
        hands = seat.hands if table.question != BET else [None]
        waiting = sum(len(hand.cards) == 1 for hand in hands if hand)
        assert np.ravel(envs.split_hands()).tolist() == [len(hands), waiting]
        assert seat.waiting == waiting
        assert tuple(envs.unseen_cards()[0]) == table.unseen
        assert masks_of(rules, observations).tolist() == envs.action_masks().tolist()
        table.act(move := eager_move(table, rng))
        observations, _, (over,), _, _ = envs.step([move])
        if over:
            break


@given(rule_sets(), seeds)
def test_a_seats_reward_is_that_of_its_hands_and_its_insurance(rules, seed):
    table, rng = fullest_table(rules, seed), np.random.default_rng(seed)
    for _ in range(5):
        play_round(table, rng)
        for seat in table.view().seats:
            hands = sum(hand.reward for hand in seat.hands)
            assert seat.reward == pytest.approx(seat.bet * hands + seat.insurance_reward)
            assert all(hand.bust == (hand.outcome == "bust") for hand in seat.hands)


@given(rule_sets("shoe", penetration=[0.4], decks=[2, 8]), seeds)
def test_cards_are_conserved_and_counted(rules, seed):
    table, rng, dealt = fullest_table(rules, seed), np.random.default_rng(seed), []
    while not dealt or not table.shuffle_due:
        assert len(dealt) < 0.4 * 52 * rules.decks
        dealt += play_round(table, rng)
        assert table.cards_left == 52 * rules.decks - len(dealt)
        running = sum(HI_LO.get(card.rank, 0) for card in dealt)
        assert table.count == (running, np.clip(52 * running // table.cards_left, -10, 10))
        assert sum(table.unseen) == table.cards_left
    assert len(dealt) >= 0.4 * 52 * rules.decks
    assert max(Counter(dealt).values()) <= rules.decks


@given(seeds)
def test_one_deck_dealt_to_the_last_card_never_repeats_a_card_in_a_round(seed):
    rules = Rules.preset("vegas-shoe", decks=1, penetration=1)
    table, rng, dealt = fullest_table(rules, seed), np.random.default_rng(seed), []
    while not dealt or not table.shuffle_due:
        cards = play_round(table, rng)
        assert len(set(cards)) == len(cards)
        dealt += cards
    assert len(set(dealt)) == 52
    table.open_round()
    assert (table.count, sum(table.unseen)) == ((0, 0), 52)


@settings(max_examples=300)
@given(rule_sets(dealer_announces=[False]), seeds, st.integers(1, 13), st.integers(1, 13))
def test_a_changed_hole_card_changes_nothing_that_is_seen(rules, seed, hole, other_hole):
    shows = "none" if rules.dealer_shows == "none" else "first"
    rules = rules.replace(dealer_shows=shows, decks=rules.decks and 8)
    rng = np.random.default_rng(seed)
    # A dealer who takes turns may or may not draw, so there every later card is the same.
    tables = [fullest_table(rules, seed) for _ in range(2)]
    opening = rng.integers(1, 14, 2 * tables[0].players + 1).tolist()
    later = [2] * 8 if rules.dealer_takes_turns else rng.permutation(list(range(1, 14)) * 12)
    for table, card in zip(tables, (hole, other_hole), strict=True):
        table.shuffle([*opening, card, *later])
        table.open_round()
    while None not in (turns := [table.turn for table in tables]):
        assert turns[0] == turns[1]
        for seat in range(tables[0].players):
            np.testing.assert_equal(tables[0].observe(seat), tables[1].observe(seat))
        shown = [[card and card.rank for card in cards_on(table)] for table in tables]
        assert shown[0] == shown[1]
        move = eager_move(tables[0], rng)
        for table in tables:
            table.act(move)


@given(seeds, st.integers(2, 10))
def test_the_dealer_never_sees_the_players_cards(seed, first):
    seen = []
    for card in (first, 5):
        env = BlackjackEnv(seat="dealer", opponent=lambda o, _: o[:, 0] < 0, render_mode="ansi")
        seen.append((env.reset(seed=seed, options={"cards": [card, 6, 9, 7]}), env.render()))
    np.testing.assert_equal(*seen)


@given(rule_sets())
def test_all_rules_are_one_type_to_the_compiler(rules):
    assert compile_rules(rules).dtype == compile_rules(Rules()).dtype


def every_kernel(rules, seed):
    """What each way into the engine gives, for random actions."""
    env, envs = BlackjackEnv(rules), BlackjackVectorEnv(3, rules, autoreset_mode="SameStep")
    seen, rng = [env.reset(seed=seed), envs.reset(seed=seed)], np.random.default_rng(seed)
    for actions in rng.integers(env.action_space.n, size=(30, 3)):
        seen += [envs.step(actions), step := env.step(actions[0]), step[2] and env.reset()]
    if rules.solvable:
        seen.append(env.reset(options={"observation": seen[0][0]}))
    table = fullest_table(rules, seed)
    seen += [play_round(table, rng), table.view()]
    played = simulate(rules, lambda _, masks: masks / masks.sum(axis=1, keepdims=True), 40, seed)
    return [*seen, played.mean, played.rounds]


@settings(max_examples=40)
@given(rule_sets(dealer_shows=["first"]), seeds)
def test_the_interpreted_engine_plays_as_the_compiled_one(rules, seed):
    with patch.object(jit, "_JIT_IS_OFF", True):
        interpreted = every_kernel(rules, seed)
    with patch.multiple(jit, STEPS_WORTH_COMPILING=0, STEPS_WORTH_WAITING=0):
        np.testing.assert_equal(every_kernel(rules, seed), interpreted)


LONG_JOBS = """
from blackjack_env import simulate
from blackjack_env.env import BlackjackEnv
from blackjack_env.solver import solve

env = BlackjackEnv("vegas")
env.reset(seed=0)
print([env.step(step % 5)[2] and env.reset()[0].tolist() for step in range(3000)])
anything = lambda seen, masks: masks / masks.sum(axis=1, keepdims=True)
print(simulate("twist", anything, 100, seed=0, seat="dealer", opponent=anything))
print(round(solve("twist").expected_return, 12))
"""


def test_the_engine_plays_the_same_games_with_the_jit_off(monkeypatch, capsys):
    exec(LONG_JOBS, {})
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    plain = subprocess.run([sys.executable, "-c", LONG_JOBS], capture_output=True, text=True)
    assert plain.stdout == capsys.readouterr().out, plain.stderr[-2000:]
