"""A policy knows its env, and is carried to another by meaning or refused."""

import json
import pickle
import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FlattenObservation

from agents.loading import load_policy
from blackjack_env import InputError, Recorder, Rules, simulate, strategy_chart, text_agent
from blackjack_env.policies import PolicyWarning
from blackjack_env.solver import expected_return, solve
from evaluate.leaderboard import leaderboard

# From a separate enumeration of Blackjack-v1.
MINE, STICK_ON_17 = -0.043949, -0.0758516600
CODE = """
def policy(obs):
    total, up, ace = obs[0], obs[1], obs[2]
    return int(total < (18 if ace else 13 if 2 <= up <= 6 else 17))
"""
STATES = [(total, up, ace) for total in range(4, 22) for up in range(1, 11) for ace in (0, 1)]


@pytest.fixture(autouse=True)
def _mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(CODE)


def test_a_name_with_no_rules_takes_the_env_in_which_it_is_used():
    mine = load_policy("mine.py")
    assert solve("Blackjack-v1").assess(mine).expected_return == pytest.approx(MINE, abs=1e-6)
    assert expected_return("vegas", load_policy("basic")) == pytest.approx(-0.003332, abs=1e-6)
    played = [
        simulate("vegas-shoe", load_policy("hi-lo", *it), 500, 0) for it in ([], ["vegas-shoe"])
    ]
    assert played[0].mean == played[1].mean


def test_a_loaded_policy_is_called_on_its_own_envs_observations():
    hands, masks = np.array([[17, 10, 0], [17, 10, 1], [13, 2, 0]]), np.ones((3, 2), bool)
    assert load_policy("mine.py", "Blackjack-v1")(hands, masks).tolist() == [0, 1, 0]
    for policy in (load_policy("mine.py"), load_policy("basic", "Blackjack-v1")):
        with pytest.raises(InputError, match="hand_value, usable_ace"):
            policy(hands, masks)


def test_a_run_shows_its_envs_observations_to_the_policies_beside_it():
    with Recorder("mine", gymnasium.make("Blackjack-v1")) as run:
        run.record(0, load_policy("mine.py"))
    board = leaderboard(["latest", "mine.py"], rounds=100)
    assert [row.expected_return for row in board] == pytest.approx([MINE, MINE], abs=1e-6)
    assert [row.rank for row in board] == [1, 1]

    config = run.folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match=r"may or may not .* as the rules"):
        leaderboard(["latest", "mine.py"], rounds=100)
    assert leaderboard(["latest", "optimal"], rounds=100)["latest"].rank == 2


def test_a_runs_wrappers_are_not_guessed():
    with Recorder("flat", FlattenObservation(gymnasium.make("Blackjack-v1"))) as run:
        run.record(0, lambda obs: obs[:17].any())
    assert strategy_chart(load_policy("latest")).assessment.expected_return == pytest.approx(
        STICK_ON_17
    )
    with pytest.raises(InputError, match="recorded in FlattenObservation"):
        leaderboard(["latest", "mine.py"], rounds=100)


def test_a_bet_keeps_its_amount():
    wider = Rules.preset("vegas-shoe", bets=(0, 1, 2, 4, 8, 12))
    hi_lo = load_policy("hi-lo", "vegas-shoe")
    there, here = (simulate(rules, hi_lo, 2000, 0) for rules in (wider, "vegas-shoe"))
    assert (there.mean, there.mean_bet) == (here.mean, here.mean_bet)


def test_a_move_that_its_own_game_lacks_is_hidden_from_it():
    rules = Rules.preset("vegas", surrender="none")
    assert expected_return("vegas", solve(rules).policy) == pytest.approx(
        solve(rules).expected_return
    )


@pytest.mark.parametrize(
    "name, own, table, difference",
    [
        ("basic", "vegas", "vegas-shoe", "asked for a bet"),
        ("basic", "vegas", "twist", "observes pair"),
        ("basic", "sutton-barto", "console", "observes dealer_upcard"),
        ("stick-on-17", "twist", Rules(declare_aces=True), "an ace's value"),
        ("hi-lo", "vegas-shoe", Rules.preset("vegas-shoe", bets=(1, 2, 4, 8, 16)), "may bet 12"),
        ("hi-lo", "vegas-shoe", Rules.preset("vegas-shoe", counting="unseen"), "true_count"),
    ],
)
def test_a_policy_that_cannot_be_carried_is_refused_with_the_difference(
    name, own, table, difference
):
    with pytest.raises(InputError, match=difference):
        simulate(table, load_policy(name, own), 10, 0)


def test_an_observation_past_a_tables_sizes_is_missing():
    policy, beyond = load_policy("optimal", "twist-classic"), np.array([[6, 0, 0, 4, 3, 1, 0]])
    assert policy.lacks(beyond).all() and policy(beyond).tolist() == [0]


def test_each_file_gets_its_own_neighbours_and_data():
    agent = "import helper\ndef policy(obs):\n    import late\n    return obs[0] < late.limit()"
    for student, limit in {"ann": 17, "bo": 0}.items():
        Path(student).mkdir()
        Path(student, "agent.py").write_text(agent)
        Path(student, "helper.py").write_text("limit = int(open('limit.txt').read())")
        Path(student, "late.py").write_text("import helper\nlimit = lambda: helper.limit")
        Path(student, "limit.txt").write_text(str(limit))
    ann, bo = (load_policy(f"{student}/agent.py") for student in ("ann", "bo"))
    values = [expected_return("Blackjack-v1", policy) for policy in (ann, bo, ann)]
    assert values == pytest.approx([STICK_ON_17, -0.1829247946, STICK_ON_17])


def soft(best, epsilon=0.1):
    greedy = np.eye(best.masks.shape[1])[best.policy(best.observations, best.masks)]
    return (1 - epsilon) * greedy + epsilon * best.masks / best.masks.sum(axis=1, keepdims=True)


def test_probabilities_are_known_by_the_rows_that_can_be_reached():
    best, array = solve("Blackjack-v1"), np.ones((32, 11, 2, 2))
    array[tuple(best.observations.T)] = soft(best)
    assert best.assess(array).regret == pytest.approx(0.036852, abs=1e-6)
    array[16, 10, 0] = 1
    with pytest.raises(InputError, match=r"probabilities or Q-values.*\[1.0, 1.0\]"):
        best.assess(array)


def test_probabilities_may_be_rounded():
    best = solve("vegas")
    rounded = dict(zip(map(tuple, best.observations), soft(best).round(2), strict=True))
    whole = soft(best).round(2) / soft(best).round(2).sum(axis=1, keepdims=True)
    assert best.assess(soft(best)).regret == pytest.approx(0.044, abs=5e-4)
    assert best.assess(rounded).regret == pytest.approx(best.assess(whole).regret)


def test_rows_that_were_never_learned_are_missing_and_infinite_ones_refused():
    array = np.zeros((32, 11, 2, 2))
    array[12:] = [-0.2, -0.5]
    with pytest.warns(PolicyWarning, match="lacks"):
        assert solve("Blackjack-v1").assess(array).missing_share > 0.2
    for infinity in (np.inf, -np.inf):
        with pytest.raises(InputError, match="diverged"):
            solve("Blackjack-v1").assess(np.full_like(array, infinity))


def test_a_text_agent_that_samples_is_refused():
    rng = random.Random(0)

    def model(text):
        return rng.choice(["hit", "stand"]) if rng.random() < 0.2 else "stand"

    with pytest.raises(InputError, match="temperature"):
        solve("sutton-barto").assess(text_agent(model, "sutton-barto"))


def test_a_second_parameter_that_could_be_either_is_refused():
    with pytest.raises(InputError, match="epsilon=None"):
        solve().assess(lambda obs, epsilon=None: 0)
    assert (
        solve().assess(lambda obs, mask_busts=True: mask_busts is True and obs[0] < 12).regret < 0.1
    )


def test_luck_lifts_no_policy_above_optimal():
    best, rng = solve("Blackjack-v1").policy, np.random.default_rng(0)

    def strays(observations, masks):
        return best(observations, masks) ^ (rng.random(len(masks)) < 0.002)

    rows = [
        leaderboard({"it": strays, "best": "optimal"}, "Blackjack-v1", rounds=3000, seed=seed)["it"]
        for seed in range(8)
    ]
    assert min(row.regret for row in rows) < 0 and {row.rank for row in rows} == {2}
    assert max(row.regret_standard_error for row in rows) < 0.003


def test_losers_on_a_shoe_rank_by_their_mean():
    flat = load_policy("stick-on-17", "vegas-shoe")

    def reckless(observations, masks):
        bad_count = (observations[:, -1] == 3) & (observations[:, -2] < 9)
        return np.where(bad_count, 4, flat(observations, masks))

    first, second = leaderboard([reckless, flat], "vegas-shoe", rounds=50_000, regret_rounds=0)
    assert second.policy == "reckless" and second.mean < first.mean and second.score > first.score


@pytest.mark.parametrize(
    "key",
    [
        "({}, {}, {})",
        "(np.int64({}), np.int64({}), np.int64({}))",
        "[{} {} {}]",
        "{},{},{}",
        "array([{}., {}., {}.], dtype=float32)",
    ],
)
def test_a_saved_dict_is_keyed_by_the_printed_observation(key):
    table = {key.format(*state): [-0.2, 0.1 - 0.4 * (state[0] > 16)] for state in STATES}
    Path("q.json").write_text(json.dumps(table), "utf-16")
    assert expected_return("Blackjack-v1", load_policy("q.json")) == pytest.approx(STICK_ON_17)


def test_other_saved_tables():
    actions = np.zeros((32, 11, 2), int)
    actions[:17] = 1
    np.savez("one.npz", policy=actions)
    pairs = {
        str(((t, up, bool(ace)), a)): -float(a == (t > 16)) - 1
        for t, up, ace in STATES
        for a in (0, 1)
    }
    Path("pairs.json").write_text(json.dumps(pairs))
    Path("lists.json").write_text(json.dumps(actions.tolist()))
    for name in ("one.npz", "pairs.json", "lists.json"):
        assert expected_return("Blackjack-v1", load_policy(name)) == pytest.approx(STICK_ON_17)


@pytest.mark.parametrize(
    "name, write, message",
    [
        ("q.pkl", lambda path: path.write_bytes(pickle.dumps({})), r"json\.dump"),
        ("q.npy", lambda path: np.save(path, {(4, 1, 0): 1}), r"json\.dump"),
        ("q.npy", lambda path: np.save(path, np.zeros((10, 10, 2, 2))), r"t \+ 12"),
        ("q.npy", lambda path: path.write_bytes(b""), "Cannot read"),
        ("q.npz", lambda path: np.savez(path, q=[1], n=[1]), r"\['q', 'n'\]"),
        ("q.json", lambda path: path.write_text('{\n"(4, 1, 0)": 1,,}'), "line 2"),
        ("q.json", lambda path: path.write_text('{"hard 16": 1}'), "not an observation"),
        ("q.json", lambda path: path.write_text('{"4,1,0": 1, "(4, 1, 0)": 0}'), "the same"),
        ("q.json", lambda path: path.write_text('{"4,1,0": [1, [2]]}'), "q.json"),
        ("q.json", lambda path: path.write_text("{}"), "no entries"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(name, write, message):
    write(Path(name))
    with pytest.raises(InputError, match=message):
        load_policy(name, "Blackjack-v1")


def test_a_rival_whose_table_has_holes_is_announced():
    with pytest.warns(PolicyWarning, match="The rival's table lacks"):
        solve("twist", seat="dealer", opponent={(12, 0, 10, 0): 1})


def test_a_table_is_refused_where_it_would_lack_ordinary_hands():
    with pytest.raises(InputError, match=r"no entry for .*'can_double': 0"):
        solve("european").assess(solve("vegas").policy)
    assert solve(Rules.preset("vegas", natural_pays=1)).assess(solve("vegas").policy).regret == 0


@pytest.mark.filterwarnings("ignore::blackjack_env.policies.PolicyWarning")
def test_the_missing_share_is_the_same_in_an_env_that_hides_a_field():
    policy = solve("twist").policy
    shares = [solve(env).assess(policy).missing_share for env in ("sutton-barto", "Blackjack-v1")]
    assert 0 < shares[0] == pytest.approx(shares[1])
