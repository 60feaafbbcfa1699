"""Playing to a goal in the envs: stacked episodes, what is shown, and what is refused."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import blackjack_env as bj
from blackjack_env.aec import BlackjackAECEnv
from blackjack_env.engine.table.table import Table
from blackjack_env.env import BlackjackEnv
from blackjack_env.layout import BET
from blackjack_env.solver import equilibrium, exploitability
from blackjack_env.vector import BlackjackVectorEnv
from evaluate.cli import RuleFlags
from tests.rule_sets import GOALS, rule_sets

# In dealing order. The player sticks, and so does the dealer.
WIN, DRAW, LOSS = [10, 10, 10, 9], [10, 10, 9, 9], [10, 10, 8, 9]
CASINO = bj.Rules.preset("vegas", decks=None, max_hands=1, bets=(2, 4), chips=6, goal=20)


def steps(rules, cards, actions, **options):
    env = BlackjackEnv(rules, **options)
    env.reset(seed=0, options={"cards": cards})
    return env, [env.step(action) for action in actions]


@pytest.mark.parametrize(
    ("cards", "chips", "last_reward"),
    [(WIN + DRAW + LOSS + WIN + WIN, [3, 3, 2, 3, 4], 1), (LOSS + LOSS, [1, 0], 0)],
)
def test_winnings_are_added_until_the_goal_or_ruin(cards, chips, last_reward):
    _, played = steps(bj.Rules(chips=2, goal=4), cards, [0] * len(chips))
    observations, rewards, ended, _, infos = zip(*played, strict=True)
    assert [observation[4] for observation in observations] == chips
    assert rewards == (0,) * (len(chips) - 1) + (last_reward,)
    assert ended == (False,) * (len(chips) - 1) + (True,)
    assert {info["dealer_total"] for info in infos} == {19}


def test_a_win_past_the_goal_shows_the_goal():
    rules = bj.Rules.preset("gambler-bets", chips=20)
    _, (bet, stick) = steps(rules, WIN, [3, 0])
    assert bet[0].tolist() == [20, 0, 10, 0, 20, 3, 0]
    assert (stick[0][4], *stick[1:3]) == (25, 1, True)


def test_a_bet_that_the_chips_cannot_cover_is_played_as_the_smallest():
    _, played = steps("gambler-bets", LOSS + LOSS, [2, 0, 3, 0])
    assert played[1][0].tolist() == [0, 0, 0, 0, 4, 0, BET]
    assert played[1][4]["action_mask"].tolist() == [1, 1, 1, 0]
    assert played[2][4]["illegal_action"]
    assert played[3][0][4] == 3


@pytest.mark.parametrize(("bet", "may_double", "chips_after"), [(0, 1, 10), (1, 0, 2)])
def test_a_double_needs_the_chips_for_it(bet, may_double, chips_after):
    env, (dealt, doubled) = steps(CASINO, [6, 10, 5, 9, 10], [bet, 2])
    assert dealt[4]["action_mask"][2] == may_double
    assert doubled[0][env.observation_fields.index("chips")] == chips_after


def test_even_bets_are_paid_three_to_two_and_ruin_is_under_the_smallest():
    env, (natural,) = steps(CASINO, [1, 9, 13, 9], [0])
    assert natural[0][env.observation_fields.index("chips")] == 9
    _, (_, lost) = steps(CASINO.replace(chips=3), LOSS, [0, 0])
    assert lost[1:3] == (0, True)


@settings(max_examples=25)
@given(rule_sets(*GOALS), st.integers(0, 10**6))
def test_the_single_env_the_vector_env_and_a_table_play_alike(rules, seed):
    env, table = BlackjackEnv(rules), Table(rules, seed=seed)
    envs = BlackjackVectorEnv(1, rules, autoreset_mode="SameStep")
    (observation, _), (observations, _) = env.reset(seed=seed), envs.reset(seed=seed)
    for action in np.random.default_rng(seed).integers(env.action_space.n, size=60):
        if table.turn is None:
            table.open_round()
        assert observation.tolist() == observations[0].tolist() == table.observe()[0].tolist()
        observation, reward, over, _, _ = env.step(action)
        observations, rewards, overs, _, _ = envs.step([action])
        table.act(action)
        assert (reward, over) == (rewards[0], overs[0])
        assert (reward, over) == (table.chips == rules.goal, table.shuffle_due)
        if over:
            observation, _ = env.reset()


def test_a_time_limit_counts_steps_across_rounds():
    envs = BlackjackVectorEnv(64, bj.Rules(chips=50, goal=100), max_episode_steps=7)
    envs.reset(seed=0)
    truncated = [envs.step(np.zeros(64, int))[3].all() for _ in range(7)]
    assert truncated == [False] * 6 + [True]
    assert (envs.step(np.zeros(64, int))[0][:, 4] == 50).all()


def test_a_copy_of_a_table_plays_the_same_deal_with_other_chips():
    table = Table(bj.Rules.preset("gambler"), seed=0)
    other = table.copy()
    other.set_chips(9)
    for each in (table, other):
        each.open_round()
    assert (table.chips, other.chips) == (5, 9)
    assert table.view().seats[0].hands == other.view().seats[0].hands


@pytest.mark.parametrize("name", ["Gambler", "GamblerOneHot", "GamblerBets", "GamblerBetsOneHot"])
def test_the_ids_pass_gymnasiums_checks(name):
    check_env(gymnasium.make(f"blackjack_env/{name}-v0"), skip_render_check=True)


def test_the_text_and_the_rendering_give_the_chips_and_the_goal():
    env, (bet, stick) = steps(
        "gambler-bets", WIN, ["bet 4", "stick"], encoding="text", render_mode="ansi"
    )
    assert "start with 8 chips, and play until you have 25" in bet[0]
    assert "You hold 8 chips, 4 of them bet." in bet[0]
    assert "You hold 12 chips." in stick[0]
    assert env.render().endswith("Won      +4\nChips    12 of 25\n")


@pytest.mark.parametrize(
    ("changes", "fix"),
    [
        ({"max_hands": 2}, "allows splits. Set max_hands=1"),
        ({"bets": None, "surrender": "none"}, "natural_pays=3:2 pays part.*Set natural_pays=1"),
        ({"bets": (2, 3), "natural_pays": 1}, 'surrender=late.*Set surrender="none"'),
        ({"insurance": True}, "Set insurance=False"),
        ({"decks": 2, "penetration": 0.5}, "Set penetration=None"),
        ({"bets": (0, 2, 4)}, r"a bet of 0.*Set bets=\[2, 4\]"),
        ({"chips": 1}, "cannot pay the smallest bet"),
        ({"chips": 20}, "already reached"),
        ({"chips": None}, "Set both"),
        ({"goal": 1001}, "nearest valid value is 1000"),
    ],
)
def test_rules_that_cannot_be_played_to_a_goal_are_refused_with_the_fix(changes, fix):
    with pytest.raises(bj.InputError, match=fix):
        CASINO.replace(**changes)


def test_every_obstacle_is_named_at_once():
    with pytest.raises(bj.InputError, match=r'Set max_hands=1, natural_pays=1.*surrender="none"'):
        bj.Rules.preset("vegas", chips=5, goal=10)


def test_a_command_shows_how_to_type_the_fix_as_a_flag():
    with pytest.raises(bj.InputError, match=r"Set max_hands=1, .* as in --max-hands 1\.$"):
        RuleFlags(rules="vegas", chips="5", goal="10").resolve()


@pytest.mark.parametrize("typed", ["[2, 4]", "(2, 4)", "2,4"])
def test_bets_can_be_typed_in_a_flag_as_messages_print_them(typed):
    assert CASINO.replace(bets=typed).bets == (2, 4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: BlackjackEnv("gambler", dealer="stick-on-17"),
        lambda: BlackjackEnv("gambler", seat="dealer", opponent="stick-on-17"),
        lambda: BlackjackAECEnv("gambler"),
        lambda: Table(bj.Rules.preset("gambler-bets"), players=2),
        lambda: equilibrium("gambler"),
        lambda: exploitability("gambler", player="random"),
    ],
)
def test_only_one_player_against_the_scripted_dealer_can_play_to_a_goal(make):
    with pytest.raises(bj.InputError, match="chips=None and goal=None"):
        make()
