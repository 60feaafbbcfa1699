"""The names that the released README, docs and examples show, where they showed them."""

import inspect
import json
import re
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import gymnasium
import numpy as np
import pytest

from agents.hi_lo import HiLo
from agents.loading import load_policy
from agents.scripted.counter import CardCounter
from blackjack_env import InputError, Recorder, Rules, collect_episodes, simulate, value_error
from blackjack_env.layout import BET, MAX_TRUE_COUNT, layout_of
from blackjack_env.solver import expected_return, solve
from blackjack_env.spaces import one_hot
from evaluate.leaderboard import leaderboard
from tests.released.pages import MOVED

NAMES = Path(__file__).with_name("names.txt").read_text().splitlines()
SCRIPTS = {
    "blackjack": "evaluate.play:main",
    "blackjack-evaluate": "evaluate.__main__:main",
    "blackjack-train": "train.__main__:main",
}
IDS = {
    "Twist": "twist",
    "TwistClassic": "twist-classic",
    "Classroom": "classroom",
    "Console": "console",
    "OpenHand": "open-hand",
    "SuttonBarto": "sutton-barto",
    "Vegas": "vegas",
    "SingleDeck": "single-deck",
    "European": "european",
    "VegasShoe": "vegas-shoe",
    "MemoryEasy": "memory-easy",
    "MemoryMedium": "memory-medium",
    "MemoryHard": "memory-hard",
}
JSON_KEYS = """policy note rank rules seat rival expected_return regret best_share mean
    standard_error rounds difference difference_standard_error win_rate draw_rate loss_rate
    bust_rate seed_group estimate regret_standard_error score mean_bet mean_per_unit_bet deviation
    risk_of_ruin worst_dealer_return exact exploitability illegal_share missing_share n0 bet_regret
    play_regret unvalued_share mean_from_values error unreadable_share move_share"""


def below_17(observations, masks):
    return observations[:, 0] < 17


@pytest.mark.parametrize("line", NAMES)
def test_a_name_is_still_there_with_its_parameters(line):
    """A line is `module:name`, or `module:Class.member`, with any parameters in brackets."""
    module, name, parameters = re.fullmatch(r"(.*):([\w.]+)(?:\((.*)\))?", line).groups()
    if module == "blackjack_env.openenv":
        pytest.importorskip("openenv")  # which `make test-all` installs
    module = MOVED.get((module, name.partition(".")[0]), module)
    owner, _, member = name.rpartition(".")
    if owner and not hasattr(kind := resolve_name(f"{module}:{owner}"), member):
        source = "".join(map(inspect.getsource, kind.__mro__[:-1]))
        assert re.search(rf"^    {member}:|self\.{member}\b.* = ", source, re.MULTILINE)
        return
    thing = resolve_name(f"{module}:{name}")
    if parameters:
        today = inspect.signature(thing).parameters
        pinned = [it.partition("=") for it in parameters.split(", ") if not it.startswith("**")]
        names = [name for name, _, _ in pinned]
        assert [name for name in today if name in names] == names
        for name, _, default in pinned:
            assert not default or repr(today[name].default) == default, name


def test_console_scripts_and_extras():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert SCRIPTS.items() <= project["scripts"].items()
    assert all(callable(resolve_name(target)) for target in SCRIPTS.values())
    extras = {"pettingzoo", "dask", "pandas", "examples", "peers", "dev", "slow-tests"}
    extras |= {"hf", "openai", "trl", "openenv"}
    assert extras <= {*project["optional-dependencies"]}


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize(("suffix", "space"), [("", "MultiDiscrete"), ("OneHot", "Box")])
def test_gymnasium_ids(name, suffix, space):
    env = gymnasium.make(f"blackjack_env:blackjack_env/{name}{suffix}-v0")
    assert env.unwrapped.rules == Rules.preset(IDS[name])
    assert type(env.observation_space).__name__ == space


def test_the_stand_in_has_the_spaces_of_blackjack_v1():
    ours = gymnasium.make("blackjack_env:blackjack_env/Blackjack-v1", sab=True, natural=False)
    theirs = gymnasium.make("Blackjack-v1")
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space


def test_every_rule_is_a_keyword_and_a_line_of_a_toml_file():
    turns = {"max_twists": 2, "twist_on_21": "always", "declare_aces": True, "naturals": "none"}
    turns |= {"ties": "dealer", "dealer_shows": "both", "dealer_gambles": 0.5}
    turns |= {"dealer_fixes_aces": False, "dealer_takes_turns": True, "dealer_announces": True}
    casino = {"decks": 2, "natural_pays": 1.2, "dealer_sticks_on": 16, "dealer_hits_soft_17": True}
    casino |= {"double_on": "10-11", "double_after_split": False, "max_hands": 3, "peek": False}
    casino |= {"resplit_aces": True, "hit_split_aces": True, "surrender": "early"}
    casino |= {"insurance": True, "penetration": 0.5, "bets": (1, 5), "counting": "revealed"}
    casino |= {"charlie": 6}
    for preset, changes in [("twist", turns), ("vegas", casino)]:
        rules = Rules.preset(preset, **changes)
        assert {name: getattr(rules, name) for name in changes} == changes
        lines = [f"{name} = {json.dumps(v)}" for name, v in {"preset": preset, **changes}.items()]
        file = Path(f"{preset}-house.toml")
        file.write_text("\n".join(lines))
        assert gymnasium.make("blackjack_env/Twist-v0", rules=str(file)).unwrapped.rules == rules


def test_the_single_env():
    env = gymnasium.make("blackjack_env/Twist-v0", render_mode="rgb_array").unwrapped
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    observation, _ = env.reset(options={"cards": [10, 6, 5, 13]})
    with pytest.raises(InputError):
        env.step(2)
    fields = dict(zip(env.observation_fields, observation, strict=True))
    assert fields == {"hand_value": 15, "usable_ace": 0, "dealer_upcard": 6, "twist_count": 0}
    assert env.action_masks().tolist() == [True, True]
    assert env.render().shape[2] == 3
    assert gymnasium.make("blackjack_env/Twist-v0", render_mode="human").render_mode == "human"
    encoded, _ = gymnasium.make("blackjack_env/TwistOneHot-v0").reset(
        options={"cards": [10, 6, 5, 13]}
    )
    assert one_hot(observation[None], layout_of(Rules())).tolist() == [encoded.tolist()]


def test_the_vector_env():
    envs = gymnasium.make_vec("blackjack_env/VegasShoe-v0", 2, autoreset_mode="Disabled")
    observations, info = envs.reset(seed=0)
    assert (envs.rules.bets, BET, MAX_TRUE_COUNT) == ((1, 2, 4, 8, 12), 3, 10)
    assert observations[:, -2:].tolist() == [[MAX_TRUE_COUNT, BET]] * 2
    assert HiLo(envs.rules, ramp={})(observations, info["action_mask"]).tolist() == [0, 0]
    envs = gymnasium.make_vec("blackjack_env/Twist-v0", num_envs=2, autoreset_mode="SameStep")
    envs.reset(options={"cards": [10, 6, 5, 13]})
    info = envs.step(np.zeros(2, int))[4]
    assert info["final_obs"][info["_final_obs"], 0].tolist() == [15, 15]


def test_the_solver():
    best = solve("twist")
    mine = best.assess(below_17)
    assert (best.expected_return, best.composition_return) == pytest.approx([0.0553204665] * 2)
    assert best.action_values((16, 0, 10, 0)) == pytest.approx([-0.4220, -0.5669], abs=1e-4)
    assert best.policy(np.array([[16, 0, 10, 0], [16, 0, 10, 1]])).tolist() == [0, 1]
    assert (mine.expected_return, mine.regret) == pytest.approx((-0.0233895603, 0.0787100268))
    assert mine.best_share == pytest.approx(0.7075, abs=1e-4)
    assert mine.costs.sum() == pytest.approx(mine.regret)
    assert len(mine.visits) == len(mine.costs) == len(best.observations)
    assert mine.chances.shape == best.masks.shape
    reply = solve("twist", seat="dealer", opponent=best.policy)
    against = expected_return("twist", best.policy, dealer=reply.policy)
    as_dealer = expected_return("twist", reply.policy, seat="dealer", opponent=best.policy)
    assert (against, as_dealer) == pytest.approx((-0.0641299668, 0.0641299668))
    assert solve("twist", dealer=reply.policy).expected_return > against


def test_a_policys_values_and_episodes():
    mine = solve("Blackjack-v1").assess(below_17)
    assert (mine.illegal_share, mine.missing_share, mine.distribution.estimated_share) == (0, 0, 0)
    assert mine.state_values((20, 10, 0), discount=0.9) == pytest.approx(0.4350, abs=1e-4)
    assert mine.action_values((20, 10, 0), discount=0.9)[0] == pytest.approx(0.4350, abs=1e-4)
    found = value_error({(20, 10, 0): 0.5}, "Blackjack-v1", below_17, discount=0.9)
    assert (found.rms, found.weighted_rms) == pytest.approx([0.0650] * 2, abs=1e-4)
    assert 0 < found.missing_share < 1
    arrays = found.observations, found.estimates, found.exact, found.errors, found.visits
    assert len({len(array) for array in arrays}) == 1
    data = collect_episodes("twist", below_17, 3, 0, options={"observation": (20, 0, 10, 0)})
    assert data.observations.tolist() == [[20, 0, 10, 0]] * 3
    assert data.masks.all() and data.terminated.all() and (data.rewards == data.returns).all()


def test_a_recorder_and_its_result():
    with Recorder("mine", "twist", seed=3, settings={"alpha": 0.1}, out="mine") as run:
        result = run.record(steps=10, policy=below_17, figures={"train/epsilon": 0.1})
    assert (run.folder, run.seed, run.rules) == (Path("mine"), 3, Rules.preset("twist"))
    assert gymnasium.make("blackjack_env/Twist-v0", rules=run.matchup).unwrapped.rules == run.rules
    assert (result.steps, result.folder, result.curve[0]["train/epsilon"]) == (10, run.folder, 0.1)
    assert solve("twist").assess(result.policy).regret == pytest.approx(result.regret)


def test_counters():
    knock_out = [-1, 1, 1, 1, 1, 1, 1, 0, 0, -1]
    plays = {"double soft 19 v 6": 1, "split 10 v 5": 5, "surrender 15 v A": 1}
    counter = CardCounter("vegas-shoe", knock_out, {20: 12}, plays, running=True)
    assert simulate("vegas-shoe", counter, 2000, 0).mean == pytest.approx(-0.032783127)


def test_simulations_are_paired():
    mine = simulate(rules="twist", policy=below_17, rounds=1000, seed=0, threads=1)
    assert mine.difference(simulate("twist", below_17, 1000, 0)) == (0, 0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("optimal", 0.055320),
        ("stick-on-17", -0.023390),
        ("always-stick", -0.043317),
        ("random", -0.218417),
    ],
)
def test_policy_names(name, value):
    assert expected_return("twist", load_policy(name, "twist")) == pytest.approx(value, abs=1e-6)


def test_the_leaderboard_and_its_keywords(samples, monkeypatch):
    Path("released_mine.py").write_text("def cautious(seen, masks): return seen[:, 0] < 15")
    monkeypatch.syspath_prepend(Path.cwd())
    names = ["optimal", "mimic-dealer", "released_mine:cautious", "samples/ppo-twist/model.zip"]
    board = leaderboard(names, "twist", rounds=100, seed=1, allow_code=True, worst_dealer=True)
    assert board["optimal"].worst_dealer_return == pytest.approx(-0.0641299668)
    assert all(board[name].regret > 0 for name in names[1:])
    assert [key for key in JSON_KEYS.split() if not hasattr(board["optimal"], key)] == []
    assert json.loads(board.to_json()) and board.to_csv() and board.to_markdown()
    assert board.to_dataframe().shape[0] == len(names)
    board = leaderboard(["optimal"], seat="dealer", opponent="stick-on-17", rounds=100, workers=1)
    assert (board["optimal"].seat, board["optimal"].rival) == ("dealer", "stick-on-17")
    board = leaderboard(["optimal"], dealer="optimal", rounds=100, bankroll=10, scheduler=None)
    assert board["optimal"].expected_return == pytest.approx(-0.0641299668)
