"""V, Q and the distribution of winnings of a given policy, and the model for planners."""

from collections import Counter
from functools import cache

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from agents.loading import load_policy
from blackjack_env import InputError, Rules, collect_episodes
from blackjack_env.policies import NoExactValue, PolicyWarning
from blackjack_env.solver import solve

EVERYTHING = Rules.preset("vegas", decks=None, insurance=True, resplit_aces=True, natural_pays=1.2)


def at_random(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


def test_soft_13_against_a_2():
    """Sutton and Barto, example 5.4, who estimate -0.27726."""
    mine = solve("Blackjack-v1").assess(lambda obs: obs[0] < 20)
    assert mine.state_values((13, 2, 1)) == pytest.approx(-0.2772042, abs=1e-7)
    assert mine.action_values([(13, 2, 1), (20, 2, 0)]).shape == (2, 2)
    with pytest.raises(InputError, match="No decision"):
        mine.state_values((25, 2, 0))


@pytest.mark.parametrize("rules", ["twist", "twist-classic"])
@pytest.mark.parametrize("discount", [1, 0.9, 0])
def test_values_solve_bellmans_equation(rules, discount):
    model = gymnasium.make("blackjack_env/Twist-v0", rules=rules).unwrapped.P
    best = solve(rules)
    states = list(map(tuple, best.observations.tolist()))
    chances = dict(zip(states, at_random(None, best.masks), strict=True))

    @cache
    def q(state):
        return np.array(
            [
                sum(p * (r + (0 if over else discount * v(to))) for p, to, r, over in row)
                for row in model[state].values()
            ]
        )

    def v(state):
        return q(state) @ chances[state]

    mine = best.assess(at_random)
    right = np.where(best.masks, [q(state) for state in states], -np.inf)
    assert mine.action_values(best.observations, discount) == pytest.approx(right, abs=1e-9)
    assert mine.state_values(best.observations, discount) == pytest.approx(list(map(v, states)))


def test_a_discount_with_splits_is_explained():
    with pytest.warns(PolicyWarning, match="split hand"):
        solve(EVERYTHING).assess(at_random).state_values(solve(EVERYTHING).observations[0], 0.9)


@pytest.mark.parametrize(
    "rules, seats",
    [
        (EVERYTHING, {}),
        (EVERYTHING.replace(peek=False, surrender="early", hit_split_aces=True), {}),
        (Rules.preset("single-deck", max_hands=1, insurance=True), {}),
        ("twist", {"seat": "dealer", "opponent": at_random}),
    ],
    ids=["peek", "no peek", "one deck", "dealer"],
)
def test_the_distribution_is_what_the_engine_pays(rules, seats):
    def eager(observations, masks):
        weights = masks * np.array([1, 1, 1, 20, 1])[: masks.shape[1]]
        return weights / weights.sum(axis=1, keepdims=True)

    rounds, env = 300_000, gymnasium.make("blackjack_env/Twist-v0", rules=rules, **seats)
    mine = solve(env).assess(eager)
    exact, paid = (
        mine.distribution,
        Counter(collect_episodes(env, eager, rounds, 0).returns.round(9)),
    )
    assert exact.estimated_share == 0
    assert sum(exact.values()) == pytest.approx(1, abs=1e-12)
    assert sum(won * p for won, p in exact.items()) == pytest.approx(mine.expected_return, abs=1e-9)
    assert paid.keys() <= exact.keys()
    for won, chance in exact.items():
        assert abs(paid[won] - rounds * chance) < 4.5 * (rounds * chance + 1) ** 0.5, won


def test_the_variance_of_a_casino_game():
    """Six decks, S17, DAS, late surrender and resplit aces: 1.303 at wizardofodds.com."""
    rules = Rules.preset("vegas", resplit_aces=True)
    mine = solve(rules).assess(load_policy("basic", rules))
    assert mine.variance == pytest.approx(1.303, abs=0.001)
    assert "estimated for the 2.4" in repr(mine.distribution)


@pytest.mark.parametrize(
    "id, options, best",
    [
        ("Blackjack-v1", {}, -0.0431131054),
        ("IntegerStates-v0", {"rules": "twist"}, 0.0553204665),
        ("TwistClassic-v0", {}, 0.0417282490),
    ],
)
def test_planning_on_the_model_finds_best_play(id, options, best):
    env = gymnasium.make(f"blackjack_env/{id}", **options).unwrapped
    model, starts = env.P, env.initial_state_distrib

    @cache
    def value(state):
        return max(
            sum(p * (r + (0 if over else value(to))) for p, to, r, over in row)
            for row in model[state].values()
        )

    pairs = starts.items() if isinstance(starts, dict) else enumerate(starts)
    assert sum(p * value(state) for state, p in pairs) == pytest.approx(best, abs=1e-9)


def test_integer_states_are_played_and_scored():
    env = gymnasium.make("blackjack_env/IntegerStates-v0")
    check_env(env.unwrapped, skip_render_check=True)
    state, _ = env.reset(options={"cards": [10, 9, 6, 10]})
    assert env.unwrapped.observations[state] == (16, 0, 9, 0)
    assert env.step(0)[:3] == (env.observation_space.n - 1, -1, True)
    twists = [seen[0] < 17 for seen in env.unwrapped.observations]
    value = solve(env).assess(np.array([*twists, False])).expected_return
    assert value == pytest.approx(-0.0233895603, abs=1e-9)


def test_importance_sampling_finds_another_policys_return():
    def mostly_twists(observations, masks):
        return np.tile([0.4, 0.6], (len(masks), 1))

    data = collect_episodes("Blackjack-v1", mostly_twists, 200_001, seed=0)
    assert len(data.starts) == 200_001
    assert data.observations.shape[1] == 3
    assert set(data.probabilities[data.actions == 1]) == {0.6}
    agrees = data.actions == (data.observations[:, 0] < 17)
    weighted = np.multiply.reduceat(agrees / data.probabilities, data.starts) * data.returns
    assert abs(weighted.mean() + 0.0758516600) < 4 * weighted.std() / len(weighted) ** 0.5


def test_a_samplers_probabilities_are_not_made_up():
    rng = np.random.default_rng(0)
    with pytest.raises(NoExactValue, match="probability"):
        collect_episodes("sutton-barto", lambda o, m: rng.integers(2, size=len(o)), 1000, 0)


def test_figure_5_3():
    from examples.sutton_barto_figure_5_3 import mean_squared_errors

    errors = mean_squared_errors(runs=100, episodes=1000)
    assert errors["Weighted"][:10].mean() < errors["Ordinary"][:10].mean() / 3
    # One episode's estimate has a variance of about 10, so 1,000 leave about 0.01.
    assert errors["Ordinary"][-1] < 0.02


@pytest.mark.parametrize("discount", [0, 0.5, 1])
def test_best_play_under_a_discount_is_that_of_value_iteration(discount):
    env = gymnasium.make("blackjack_env/IntegerStates-v0").unwrapped
    q = np.zeros((env.observation_space.n, 2))
    for _ in range(4):
        values = discount * q.max(axis=1)
        for state, action in np.ndindex(q.shape):
            q[state, action] = sum(p * (r + values[to]) for p, to, r, _ in env.P[state][action])
    best, exact = solve("twist", discount=discount), q[:-1].max(axis=1)
    assert best.state_values(env.observations) == pytest.approx(exact)
    assert solve(env).state_values(np.arange(len(exact)), discount) == pytest.approx(exact)
    assert best.expected_return == pytest.approx(env.initial_state_distrib[:-1] @ exact)
    played = best.assess(best.policy)
    assert played.state_values(env.observations, discount) == pytest.approx(exact)
    assert played.regret == pytest.approx(solve("twist").assess(best.policy).regret)


def test_a_solution_prints_what_it_solves():
    assert "twist: best play returns +0.055320 a round" in repr(solve("twist"))
