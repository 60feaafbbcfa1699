"""A seed deals the games that it dealt in the release. `seeds.json` holds what was recorded."""

import json
from hashlib import sha256
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from blackjack_env import BlackjackVecEnv, Rules, collect_episodes, simulate
from blackjack_env.aec import BlackjackAECEnv

PRESETS = (
    *("twist", "twist-classic", "classroom", "console", "open-hand", "sutton-barto"),
    *("vegas", "single-deck", "european", "vegas-shoe"),
)
INFO = ("action_mask", "illegal_action", "dealer_total")


def digest(steps):
    numbers = np.concatenate([np.ravel(part) for step in steps for part in step])
    return sha256((numbers.astype("<f8") + 0.0).tobytes()).hexdigest()[:16]


def below_17(observations, masks):
    return observations[:, 0] < 17


def any_legal(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


def some_move(masks, step):
    """A legal move that varies with the step and the table, and needs no random numbers."""
    sums = np.atleast_2d(masks).cumsum(axis=1)
    turn = (step * step // 7 + np.arange(len(sums))) % sums[:, -1]
    return (sums > turn[:, None]).argmax(axis=1)


def single(rules, **keywords):
    env = gymnasium.make("blackjack_env/Twist-v0", rules=rules, **keywords)
    observation, info = env.reset(seed=21)
    for step in range(400):
        yield (observation,)
        observation, reward, over, _, info = env.step(some_move(info["action_mask"], step)[0])
        yield observation, reward, over, *(info[key] for key in INFO)
        if over:
            observation, info = env.reset()


def pictured(rules):
    """The cards as they are shown, suits and all."""
    env = gymnasium.make("blackjack_env/Twist-v0", rules=rules, render_mode="ansi")
    for seed in range(10):
        env.reset(seed=seed)
        env.step(0)
        yield ([ord(sign) for sign in env.render() if sign in "♣♦♥♠"],)


def vector(rules, tables=8, steps=200, seed=21, **keywords):
    envs = gymnasium.make_vec("blackjack_env/Twist-v0", tables, rules=rules, **keywords)
    observations, info = envs.reset(seed=seed)
    yield (observations,)
    for step in range(steps):
        *outcome, info = envs.step(some_move(info["action_mask"], step))
        yield *outcome, *(info[key] for key in INFO)


def stable_baselines(rules):
    envs = BlackjackVecEnv(8, rules)
    envs.seed(21)
    yield (envs.reset(),)
    for step in range(50):
        yield envs.step(some_move(np.stack(envs.env_method("action_masks")), step))[:3]


def pettingzoo(rules, players):
    table = BlackjackAECEnv(rules, players=players)
    table.reset(seed=21)
    for step in range(300):
        if not table.agents:
            table.reset()
        seen, reward, over, _, _ = table.last()
        yield seen["observation"], seen["action_mask"], reward, over
        table.step(None if over else some_move(seen["action_mask"], step)[0])


def texts(rules):
    env = gymnasium.make("blackjack_env/Twist-v0", rules=rules, encoding="text")
    for seed in range(20):
        (text, info), over = env.reset(seed=seed), False
        while not over:
            yield (list(text.encode()),)
            text, _, over, _, info = env.step(some_move(info["action_mask"], seed)[0])


def exploring_starts(rules, observation):
    env = gymnasium.make("blackjack_env/Twist-v0", rules=rules)
    for seed in range(50):
        env.reset(seed=seed, options={"observation": observation})
        *outcome, info = env.step(seed % 2)
        yield *outcome, info["dealer_total"]


def integer_states(rules):
    env = gymnasium.make("blackjack_env/IntegerStates-v0", rules=rules)
    for seed in range(50):
        yield (env.reset(seed=seed)[0],)
        yield env.step(seed % 2)[:3]


def episodes(rules):
    data = collect_episodes(rules, any_legal, 200, seed=21)
    yield data.observations, data.masks, data.actions, data.probabilities, data.rewards, data.starts


def stand_in(**keywords):
    env = gymnasium.make("blackjack_env/Blackjack-v1", **keywords)
    observation, _ = env.reset(seed=21)
    for _ in range(400):
        observation, reward, over, _, _ = env.step(int(observation[0] < 17))
        yield observation, reward, over
        if over:
            observation, _ = env.reset()


GAMES = {
    **{f"single {rules}": single(rules) for rules in PRESETS},
    **{f"vector {rules}": vector(rules) for rules in PRESETS},
    "single one-hot": single("vegas", encoding="one-hot"),
    "single tuple": single("vegas", encoding="tuple"),
    "single dealer's seat": single("twist", seat="dealer", opponent=any_legal),
    "single against a dealer": single("twist", dealer=any_legal),
    "single memory-easy": single("memory-easy"),
    "single memory-medium": single("memory-medium"),
    "single unseen": single(Rules.preset("vegas-shoe", counting="unseen")),
    "single sitting out": single(Rules.preset("vegas-shoe", bets=(0, 1, 5))),
    **{f"text {rules}": texts(rules) for rules in ("twist", "twist-classic", "vegas")},
    "single charlie": single(Rules.preset("vegas", charlie=5)),
    "single memory-hard": single("memory-hard"),
    "integer states": integer_states("twist"),
    "exploring starts": exploring_starts("twist", (13, 1, 2, 0)),
    "exploring starts in vegas": exploring_starts("vegas", (16, 0, 10, 0, 0, 1, 1, 1)),
    "episodes": episodes("vegas"),
    "suits": pictured("vegas"),
    "vector of 2,048": vector("vegas", 2048, steps=10, threads=2),
    "vector same step": vector("vegas", autoreset_mode="SameStep"),
    "vector truncated": vector("vegas-shoe", max_episode_steps=30),
    "vector list of seeds": vector("vegas", 3, seed=[5, 0, 21]),
    "vector dealer's seat": vector("twist", seat="dealer", opponent=any_legal),
    "stable-baselines": stable_baselines("vegas"),
    "pettingzoo twist": pettingzoo("twist", 1),
    "pettingzoo vegas": pettingzoo("vegas", 7),
    "pettingzoo vegas-shoe": pettingzoo("vegas-shoe", 3),
    "stand-in": stand_in(),
    "stand-in natural": stand_in(sab=False, natural=True),
}
SIMULATIONS = {
    **{f"{rules} below 17": (rules, below_17, {}) for rules in PRESETS},
    **{f"{rules} at random": (rules, any_legal, {"threads": 2}) for rules in PRESETS},
    "dealer's seat": ("twist", below_17, {"seat": "dealer", "opponent": any_legal}),
    "against a dealer": ("twist", any_legal, {"dealer": any_legal}),
}


def figures(rules, policy, keywords):
    played = simulate(rules, policy, rounds=5000, seed=21, **keywords)
    names = "rounds mean standard_error deviation win_rate draw_rate loss_rate bust_rate mean_bet"
    return [getattr(played, name) for name in [*names.split(), "score"]]


@pytest.fixture(scope="module")
def recorded():
    return json.loads(Path(__file__).with_name("seeds.json").read_text())


@pytest.mark.parametrize("name", GAMES)
def test_a_seed_deals_the_same_game(name, recorded):
    assert digest(GAMES[name]) == recorded["games"][name]


@pytest.mark.parametrize("name", SIMULATIONS)
def test_a_seed_gives_the_same_simulation(name, recorded):
    assert figures(*SIMULATIONS[name]) == pytest.approx(recorded["simulations"][name], rel=1e-9)
