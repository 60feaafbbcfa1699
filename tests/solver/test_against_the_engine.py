"""The solver against simulated play, which also checks the shuffle and the dealer's gambles.

`test_every_deal` compares the two without any luck.
"""

import gymnasium
import numpy as np
import pytest

from blackjack_env import Rules, simulate
from blackjack_env.layout import layout_of
from blackjack_env.policies import TablePolicy
from blackjack_env.rules import PRESETS
from blackjack_env.solver import expected_return, solve
from tests.rule_sets import ONE_ROUND

pytestmark = pytest.mark.filterwarnings("ignore:.*illegal moves")

SOLVABLE = [name for name in PRESETS if Rules.preset(name).solvable]


def assert_agrees(played, exact):
    # Wide enough that all 57 comparisons here pass by chance 1,999 times in 2,000.
    assert abs(played.mean - exact) < 4.5 * played.standard_error


@pytest.mark.parametrize("preset", SOLVABLE)
def test_best_play_wins_what_the_solver_says(preset):
    best = solve(preset)
    assert_agrees(simulate(preset, best.policy, 4_000_000, seed=1), best.expected_return)


@pytest.mark.parametrize("seed", range(16))
def test_random_rules_and_policies(seed, random_rules, random_policy):
    rules, policy = random_rules(seed, *ONE_ROUND), random_policy(seed)
    best, met = solve(rules), {}

    def watched(observations, masks):
        met.update(zip(map(tuple, observations.tolist()), masks.tolist(), strict=True))
        return policy(observations, masks)

    assessment = best.assess(policy)
    assert_agrees(simulate(rules, watched, 1_000_000, seed), assessment.expected_return)
    assert_agrees(simulate(rules, best.policy, 1_000_000, seed), best.expected_return)
    listed = dict(zip(map(tuple, best.observations.tolist()), best.masks.tolist(), strict=True))
    assert met.items() <= listed.items()
    assert assessment.costs.sum() == pytest.approx(assessment.regret, abs=1e-12)
    assert assessment.expected_return < best.expected_return <= best.composition_return + 1e-12


@pytest.mark.parametrize("seed", range(8))
def test_random_duels(seed, random_rules, random_policy):
    rules = random_rules(seed, "turns").replace(decks=None, max_twists=1 + seed % 4)
    player, dealer = random_policy(seed), random_policy(seed + 100)
    exact = expected_return(rules, player, dealer=dealer)
    assert_agrees(simulate(rules, player, 1_000_000, seed, dealer=dealer), exact)
    assert_agrees(simulate(rules, dealer, 1_000_000, seed, seat="dealer", opponent=player), -exact)


@pytest.mark.parametrize("preset", ["twist", "console", "single-deck"])
def test_no_change_of_one_move_beats_best_play(preset):
    best = solve(preset)
    rows, actions = np.nonzero(best.masks)
    for change in np.random.default_rng(0).choice(len(rows), 200):
        moves = best.policy(best.observations)
        moves[rows[change]] = actions[change]
        changed = TablePolicy(layout_of(Rules.preset(preset)), best.observations, moves)
        assert best.assess(changed).regret >= -1e-15


def test_one_wrong_move_costs_its_chance_times_its_loss():
    best = solve("twist")

    def twists_on_20(observations, masks):
        wrong = (observations == (20, 0, 6, 0)).all(axis=1)
        return np.where(wrong, 1, best.policy(observations, masks))

    stick, twist = best.action_values((20, 0, 6, 0))
    two_tens_against_a_six = (4 / 13) ** 2 / 13
    assessment = best.assess(twists_on_20)
    assert assessment.regret == pytest.approx(two_tens_against_a_six * (stick - twist))
    assert 0.99 < assessment.best_share < 1 - two_tens_against_a_six / 2


ENDLESS_CASINO = Rules.preset("vegas", decks=None, max_hands=1, insurance=True)


@pytest.mark.parametrize("rules", ["twist", "twist-classic", "sutton-barto", ENDLESS_CASINO])
def test_value_iteration_on_the_transition_table(rules):
    table = gymnasium.make("blackjack_env/Twist-v0", rules=rules).unwrapped.P
    values, earlier = dict.fromkeys(table, 0.0), None
    while values != earlier:
        earlier = values.copy()
        for state, actions in table.items():
            values[state] = max(
                sum(
                    p * (reward + (not over) * values[after]) for p, after, reward, over in outcomes
                )
                for outcomes in actions.values()
            )
    best = solve(rules)
    found = [values[tuple(seen)] for seen in best.observations.tolist()]
    assert found == pytest.approx(best.action_values(best.observations).max(axis=1), abs=1e-9)
    sums = [sum(p for p, *_ in outcomes) for row in table.values() for outcomes in row.values()]
    assert sums == pytest.approx([1] * len(sums))


def test_no_transition_table_where_the_observation_is_not_the_state():
    with pytest.raises(AttributeError, match="endless shoe"):
        _ = gymnasium.make("blackjack_env/Vegas-v0").unwrapped.P
