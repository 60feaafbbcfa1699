"""Playing to a goal: the solver against known values, a formula, its own `P` and the engine."""

import pickle

import gymnasium
import numpy as np
import pytest

import blackjack_env as bj
from agents.loading import load_policy
from blackjack_env.env import BlackjackEnv
from blackjack_env.layout import BET, layout_of
from blackjack_env.solver.transitions import GoalTransitions
from blackjack_env.vector import BlackjackVectorEnv
from evaluate.leaderboard import leaderboard
from tests.rule_sets import GOALS

pytestmark = pytest.mark.filterwarnings("ignore:.*illegal moves")

DOUBLING = bj.Rules.preset(
    "vegas", decks=None, max_hands=1, max_twists=2, bets=(2, 4), chips=4, goal=9
)
EPISODES = 3900  # with more, a kernel would be compiled for each set of rules
SHORT = bj.Rules(max_twists=1, chips=2, goal=4)


def best_moves_betting(choose):
    """The moves that are best in one round of `sutton-barto`, with the bet that `choose` picks."""
    moves = bj.solve("sutton-barto").policy

    def policy(observations, masks):
        betting = observations[:, -1] == BET
        return np.where(betting, choose(masks), moves(observations[:, :4]))

    return policy


@pytest.mark.parametrize(
    ("rules", "policy", "value"),
    [  # from a separate enumeration
        ("gambler", "optimal", 0.6446703245),
        ("gambler", "always-stick", 0.3889228208),
        ("gambler", "stick-on-17", 0.4364366691),
        ("gambler-bets", "optimal", 0.2868609137),
        ("gambler-bets", lambda masks: 0, 0.1168239716),
        ("gambler-bets", lambda masks: masks.sum(axis=1) - 1, 0.2156004228),
    ],
)
def test_known_values(rules, policy, value):
    policy = policy if isinstance(policy, str) else best_moves_betting(policy)
    assessment = bj.solve(rules).assess(policy)
    assert assessment.expected_return == pytest.approx(value, abs=1e-9)
    assert bj.expected_return(rules, policy) == pytest.approx(value, abs=1e-9)
    assert assessment.costs.sum() == pytest.approx(assessment.regret, abs=1e-12)
    assert assessment.variance == pytest.approx(value * (1 - value))


def test_the_best_bet_is_neither_timid_nor_bold():
    best = bj.solve("gambler-bets")
    assert best.policy([[0, 0, 0, 0, chips, 0, BET] for chips in (17, 18)]).tolist() == [3, 0]


@pytest.mark.parametrize(
    ("preset", "goal"), [("twist", 10), ("console", 6), ("sutton-barto", 1000)]
)
def test_flat_bets_follow_the_gamblers_ruin_formula(preset, goal):
    rules = bj.Rules.preset(preset, chips=goal // 2, goal=goal, max_twists=3)
    odds = bj.solve(rules.one_round).assess("stick-on-17").distribution
    ratio, chips = odds[-1] / odds[1], np.arange(goal + 1)
    found = bj.solve(rules).assess("stick-on-17").goal_probabilities
    np.testing.assert_allclose(found, (1 - ratio**chips) / (1 - ratio**goal), rtol=1e-8)


def test_best_play_stays_sensible_where_success_is_all_but_certain():
    best = bj.solve(bj.Rules(chips=500, goal=1000))
    assert best.expected_return == pytest.approx(1, abs=1e-12)
    moves = best.policy(best.observations).reshape(999, -1)
    assert (moves[500] == moves[0]).all()
    assert best.assess("always-stick").best_share < 0.7


@pytest.mark.parametrize("seed", range(12))
def test_the_engine_agrees_on_random_rules_chips_and_goals(seed, random_rules, random_policy):
    rules, policy = random_rules(seed, *GOALS), random_policy(seed)
    if rules.decks:  # which keeps the solver quick
        rules = rules.replace(max_twists=2, dealer_shows="first")
    best, met = bj.solve(rules), {}

    def watched(observations, masks):
        met.update(zip(map(tuple, observations.tolist()), masks.tolist(), strict=True))
        return policy(observations, masks)

    assessment = best.assess(policy)
    for player, exact in ((watched, assessment), (best.policy, best.assess(best.policy))):
        played = bj.simulate(rules, player, 400_000, seed)
        error = np.sqrt(exact.variance / played.episodes)
        assert abs(played.mean - exact.expected_return) < 4.5 * error + 1 / played.episodes
        assert played.decisions / played.episodes == pytest.approx(exact.visits.sum(), rel=0.05)
    listed = dict(zip(map(tuple, best.observations.tolist()), best.masks.tolist(), strict=True))
    assert met.items() <= listed.items()
    assert assessment.costs.sum() == pytest.approx(assessment.regret, abs=1e-12)
    assert assessment.expected_return < best.expected_return <= best.composition_return + 1e-12


@pytest.mark.parametrize("rules", [SHORT, SHORT.replace(declare_aces=True), DOUBLING])
@pytest.mark.parametrize("discount", [1, 0.9, 0])
def test_values_satisfy_bellmans_equations_on_the_transition_table(rules, discount, random_policy):
    env, best = BlackjackEnv(rules), bj.solve(rules, discount=discount)
    states = list(map(tuple, best.observations.tolist()))
    assert list(env.P) == states
    chosen = np.random.default_rng(0).choice(len(states), 60)
    for values in (best, best.assess(random_policy(0))):
        v = dict(zip(states, values.state_values(states, discount), strict=True))
        for row in chosen:
            q = values.action_values(states[row], discount)
            backed_up = [
                sum(
                    p * (reward + discount * (not over) * v[to]) for p, to, reward, over in outcomes
                )
                for outcomes in env.P[states[row]].values()
            ]
            assert backed_up == pytest.approx(np.where(best.masks[row], q, q[0]), abs=1e-9)
    starts = env.initial_state_distrib
    start_value = best.state_values(list(starts)) @ list(starts.values())
    assert best.expected_return == pytest.approx(start_value, abs=1e-12)
    greedy = best.assess(best.policy).action_values(states, discount)
    np.testing.assert_allclose(greedy.max(axis=1), best.state_values(states), atol=1e-9)


@pytest.mark.parametrize("rules", [bj.Rules.preset("gambler"), DOUBLING.replace(decks=1)])
def test_discounted_values_are_the_mean_returns_of_the_engines_episodes(rules):
    assessment, errors = bj.solve(rules).assess("optimal"), []
    for seed in range(5):
        data = bj.collect_episodes(rules, "optimal", EPISODES, seed)
        lengths = np.diff(data.starts, append=len(data.actions))
        exact = assessment.state_values(data.observations[data.starts], 0.9)
        errors += list(data.returns * 0.9 ** (lengths - 1) - exact)
    assert abs(np.mean(errors)) < 4.5 * np.std(errors) / np.sqrt(len(errors))


@pytest.mark.parametrize(
    "start", [(16, 0, 10, 0, 17, 3, 0), (13, 1, 2, 1, 24, 0, 0), (0, 0, 0, 0, 3, 0, BET)]
)
def test_episodes_from_a_chosen_start_return_its_value(start):
    data = bj.collect_episodes(
        "gambler-bets", "optimal", EPISODES, 0, options={"observation": start}
    )
    assert (data.observations[data.starts] == start).all()
    value = bj.solve("gambler-bets").state_values(start)
    assert abs(data.returns.mean() - value) < 4.5 * np.sqrt(value * (1 - value) / EPISODES)


def test_chips_past_a_byte_reach_the_policy_whole():
    rules, seen = bj.Rules(chips=299, goal=300), []

    def twists(observations, masks):
        seen.extend(observations[:, 4])
        return masks[:, 1]

    bj.simulate(rules, twists, 1, seed=1)
    assert 299 in seen
    assert bj.collect_episodes(rules, twists, 1, seed=0).observations[0, 4] == 299


@pytest.mark.parametrize(
    "env",
    [
        gymnasium.make("blackjack_env/Gambler-v0", max_episode_steps=20),
        gymnasium.make("blackjack_env/GamblerOneHot-v0", max_episode_steps=20),
        gymnasium.wrappers.TimeLimit(BlackjackEnv("gambler"), 20),
        BlackjackVectorEnv(2, "gambler", max_episode_steps=20),
    ],
)
def test_a_time_limit_is_accepted_and_the_results_say_that_they_ignore_it(env):
    best = bj.solve(env)
    value = bj.expected_return(env, best.policy)
    assert best.expected_return == value == bj.solve("gambler").expected_return
    sampled = bj.simulate(env, "random", 10), bj.collect_episodes(env, "random", 10)
    for result in (best, best.assess("random"), value, *sampled):
        assert "without its time limit of 20 steps" in str(result)
        assert result.time_limit == 20
    assert pickle.loads(pickle.dumps(value)) == value
    assert "limit" not in repr(bj.solve("gambler"))


def test_policies_of_every_shape_are_scored_alike():
    best, layout = bj.solve("gambler"), layout_of(bj.Rules.preset("gambler"))
    q = np.zeros((*layout.sizes, 2))
    q[tuple(best.observations.T)] = best.action_values(best.observations).clip(-1)
    actions = best.policy(best.observations)
    table = dict(zip(map(tuple, best.observations.tolist()), actions, strict=True))
    for policy in (q, table, pickle.loads(pickle.dumps(best.policy.source))):
        assert best.assess(policy).regret == pytest.approx(0, abs=1e-12)
    one_round = best.assess(bj.solve("twist").policy)  # it is not shown the chips
    assert 0 < one_round.regret < 0.001


@pytest.mark.parametrize("observation", [(0, 0, 0, 0, 25, 0, 3), (12, 0, 2, 0, 3, 2, 0)])
def test_an_observation_that_is_no_decision_is_refused(observation):
    with pytest.raises(bj.InputError, match="No decision"):
        bj.solve("gambler-bets").action_values(observation)
    assert observation not in BlackjackEnv("gambler-bets").P
    with pytest.raises(bj.InputError, match="No decision"):
        BlackjackEnv("gambler-bets").reset(options={"observation": observation})


def test_a_policy_is_asked_about_a_large_game_in_batches_that_fit_in_memory():
    sizes = []

    def sticks(observations, masks):
        sizes.append(len(masks))
        return np.zeros(len(masks), int)

    value = bj.expected_return("blackjack_env/GamblerBetsOneHot-v0", sticks)
    assert value == bj.expected_return("gambler-bets", "always-stick")
    assert max(sizes) < 20_000 < 190_000 < sum(sizes)


def test_a_game_that_is_too_large_is_refused_with_the_fix():
    rules = bj.Rules.preset("gambler-bets", goal=1000, bets=tuple(range(1, 17)))
    with pytest.raises(bj.InputError, match=r"too large.*Use simulate"):
        bj.solve(rules)


def test_episodes_that_all_end_alike_still_have_a_standard_error():
    rules = bj.Rules(chips=1, goal=50)
    played, other = (bj.simulate(rules, name, 200, seed=0) for name in ("random", "always-stick"))
    assert played.mean == other.mean == 0 < played.standard_error
    assert played.difference(other)[1] > played.standard_error
    assert played.difference(played) == (0, 0)
    assert np.isnan(bj.simulate("gambler", "random", 1, seed=0).standard_error)  # of one episode


def test_the_transition_table_takes_keys_as_a_dict_does():
    table, state = BlackjackEnv(SHORT).P, (16, 0, 10, 0, 1)
    for kind in (np.uint8, np.float32):
        assert GoalTransitions(SHORT)[tuple(np.array(state, kind))] == table[state]
    assert not any(key in table for key in (None, 5, (16.5, *state[1:]), tuple("abcde")))
    numbered = gymnasium.make("blackjack_env/IntegerStates-v0", rules=SHORT).unwrapped.P
    assert numbered[3.0] == numbered[3]
    assert not any(key in numbered for key in (None, "3", 2.5, -1, len(numbered)))


def test_the_leaderboard_ranks_by_the_probability_of_the_goal():
    rng = np.random.default_rng(0)
    policies = {"best": "optimal", "coin": lambda _, masks: rng.integers(2, size=len(masks))}
    env = gymnasium.make("blackjack_env/Gambler-v0", max_episode_steps=50)
    board = leaderboard(policies, env, rounds=10_000)
    assert board["best"].expected_return == pytest.approx(0.6446703245)
    regret = bj.solve("gambler").assess(lambda _, masks: np.full(masks.shape, 0.5)).regret
    assert abs(board["coin"].regret - regret) < 4.5 * board["coin"].regret_standard_error
    text = " ".join(str(board).split())
    assert "probability of reaching 10 chips from 5 [for the game without its time limit" in text
    assert "for each round" not in text


def test_a_recorded_run_has_an_exact_curve_and_stores_its_policy_whole(tmp_path):
    rules = bj.Rules(max_twists=1, chips=257, goal=260)  # more chips than fit in a byte

    def policy(observations, masks):
        return masks[:, 1] & (observations[:, 0] < np.where(observations[:, 4] > 255, 15, 12))

    with bj.Recorder("mine", BlackjackEnv(rules), out=tmp_path) as recorder:
        point = recorder.record(1000, policy).curve[-1]
    exact = bj.expected_return(rules, policy)
    assert point["exact/expected_return"] == exact
    assert abs(point["simulated/mean"] - exact) < 4.5 * point["simulated/standard_error"]
    assert bj.expected_return(rules, load_policy(str(tmp_path))) == pytest.approx(exact, abs=1e-12)
