"""Policies as users bring them, on the leaderboard and in charts."""

from collections import defaultdict

import gymnasium
import numpy as np
import pytest

from blackjack_env import InputError, strategy_chart
from blackjack_env.solver import solve
from evaluate.leaderboard import leaderboard

BEST, STICK_ON_17, RANDOM = 0.0553204665, -0.0233895603, -0.218417
V1_BEST, V1_STICK_ON_17 = -0.0431131054, -0.0758516600
V1_STATES = [(total, up, ace) for total in range(4, 22) for up in range(1, 11) for ace in (0, 1)]


def q_values(states=V1_STATES):
    """As Gymnasium's tutorial keeps them. This one sticks on 17."""
    table = defaultdict(lambda: np.zeros(2))
    for state in states:
        table[state][int(state[0] < 17)] = 0.5
    return table


def doubles_any_11(observations, masks):
    return np.where(observations[:, 0] == 11, 2, (observations[:, 0] < 17) & masks[:, 1])


class TwistsOnce:
    def step(self, observations, masks, memory, starts):
        return (starts & masks[:, 1]).astype(int), memory


def cells_of(chart):
    return {panel.describe(at): cell for panel in chart.hands for at, cell in panel.cells.items()}


@pytest.mark.filterwarnings("error")
def test_the_tutorials_table_gets_its_regret_and_chart_in_one_call():
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Blackjack-v1"))
    table = q_values()
    chart = strategy_chart(table, env, "mine.png")
    assert chart.regret == pytest.approx(V1_BEST - V1_STICK_ON_17, abs=1e-9)
    assert "regret 0.032739" in str(chart)
    assert "stand, not hit" in str(chart)
    assert len(table) == len(V1_STATES)
    with pytest.raises(InputError, match="Blackjack-v1"):
        strategy_chart(table, "sutton-barto")


def test_every_form_is_ranked_in_the_envs_own_observations(scores, own_policy):
    actions = np.zeros((32, 11, 2), int)
    actions[:17] = 1
    forms = {"dict": q_values(), "array": actions, "one at a time": lambda seen: seen[0] < 17}
    board = leaderboard(forms | {"named": "stick-on-17"}, "Blackjack-v1", rounds=1000)
    assert [row.expected_return for row in board] == pytest.approx([V1_STICK_ON_17] * 4)
    assert len({row.mean for row in board}) == 1
    for alone in (q_values(), actions):
        (row,) = leaderboard(alone, "Blackjack-v1", rounds=10)
        assert row.expected_return == pytest.approx(V1_STICK_ON_17)
    own_policy("return (observations[:, 0] < 17) & (observations[:, 1] > 0)")
    rows = scores("mine.py:play", "optimal", "--rules", "Blackjack-v1")
    assert rows["mine.py:play"]["expected_return"] == pytest.approx(V1_STICK_ON_17)
    assert rows["optimal"]["expected_return"] == pytest.approx(V1_BEST)


def test_an_env_brings_its_seats():
    env = gymnasium.make("blackjack_env/Twist-v0", seat="dealer", opponent=solve().policy)
    (row,) = leaderboard("mimic-dealer", env, rounds=10)
    assert (row.seat, row.expected_return) == ("dealer", pytest.approx(-BEST))
    with pytest.raises(InputError, match="seats filled"):
        leaderboard("optimal", env, dealer="random")


def test_samplers_and_policies_with_memory_are_simulated_and_said_to_be():
    rng = np.random.default_rng(0)
    policies = {
        "coin": lambda observations, masks: rng.integers(0, masks.sum(axis=1)),
        "once": TwistsOnce(),
        "twin": lambda observations, masks: (observations[:, 3] == 0) & masks[:, 1],
    }
    board = leaderboard(policies, rounds=50_000)
    coin, once, twin = (board[name] for name in policies)
    assert [(row.exact, row.note) for row in (coin, once, twin)] == [
        (False, "samples"),
        (False, "memory"),
        (True, None),
    ]
    assert coin.expected_return is once.expected_return is None
    assert abs(coin.regret - (BEST - RANDOM)) < 4 * coin.regret_standard_error < 0.02
    assert once.mean == twin.mean  # the same deals
    assert "its rank and regret are simulated" in " ".join(str(board).split())
    with pytest.raises(InputError, match="probability"):
        strategy_chart(policies["coin"])
    with pytest.raises(InputError, match="memory has no chart"):
        strategy_chart(TwistsOnce())


@pytest.mark.filterwarnings("error")
def test_illegal_moves_are_counted_and_not_blamed_on_sticking():
    board = leaderboard([doubles_any_11, "basic"], "vegas", rounds=20_000)
    row = board["doubles_any_11"]
    assert row.illegal_share == pytest.approx(row.simulation.illegal_share, abs=0.003)
    assert row.illegal_share > 0.005
    assert board["basic"].illegal_share == 0
    assert str(board).splitlines()[-1].split() == ["doubles_any_11", f"{row.illegal_share:.2%}"]
    chart = strategy_chart(doubles_any_11, "vegas")
    cells = cells_of(chart)
    assert [cells[f"hard 11 v 5, {it} hits"].letter for it in ("no", "1+")] == ["D", "X"]
    of_11 = {it.hand.correction for it in chart.mistakes if it.where.startswith("hard 11 v 5")}
    assert of_11 == {"hit, not an illegal move"}
    assert f"{row.illegal_share:.2%} of its decisions are illegal" in str(chart)


def test_a_shoes_chart_shows_illegal_moves_too():
    def on_a_shoe(observations, masks):
        return doubles_any_11(observations, masks) * (observations[:, -1] == 0)

    chart = strategy_chart(on_a_shoe, "blackjack_env/VegasShoe-v0")
    assert cells_of(chart)["hard 11 v 5, 1+ hits"].letter == "X"


@pytest.mark.filterwarnings("error")
def test_states_that_a_table_lacks_are_shown():
    table = q_values([state for state in V1_STATES if state[:2] != (13, 10)])
    (row,) = board = leaderboard(table, "Blackjack-v1", rounds=20_000)
    assert row.missing_share == pytest.approx(row.simulation.missing_share, abs=0.005)
    assert str(board).splitlines()[-2].split() == ["policy", "missing"]
    chart = strategy_chart(table, "Blackjack-v1")
    assert [name for name, cell in cells_of(chart).items() if cell.letter == "?"] == [
        "hard 13 v 10",
        "soft 13 v 10",
    ]
    assert "hit; it has no entry" in str(chart)


def test_exploitability_is_what_the_worst_dealer_takes_beyond_the_games_value(scores):
    rows = scores("optimal", "equilibrium")
    assert rows["optimal"]["exploitability"] == pytest.approx(0.0641299668 - 0.0025290691)
    assert rows["equilibrium"]["exploitability"] == pytest.approx(0, abs=1e-8)
    dealer = scores("stick-on-17", "--seat", "dealer")["stick-on-17"]
    assert dealer["exploitability"] == pytest.approx(0.0087219890 + 0.0025290691)
    assert scores("optimal", "--rules", "sutton-barto")["optimal"]["exploitability"] is None


@pytest.mark.parametrize("rival", ["dealer", "opponent"])
def test_the_equilibrium_shows_its_mixed_moves_and_no_mistake_against_itself(rival):
    chart = strategy_chart("equilibrium", **{rival: "equilibrium"})
    mixed = [cell for cell in chart.cells if cell.percent]
    assert mixed
    assert all(f"{cell.letter}{cell.percent}" in str(chart) for cell in mixed)
    assert not any(cell.wrong or cell.partly_wrong for cell in chart.cells)
    assert "No mistakes." in str(chart)
