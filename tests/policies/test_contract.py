"""Every form of policy, in every kind of env, scored in every way, against a plain Gymnasium loop.

A new form is a line of FORMS, a new env one of ENVS, and a new way to score one of WAYS.
"""

import json
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from stable_baselines3 import DQN

from agents.loading import load_policy
from blackjack_env import (
    InputError,
    Recorder,
    Rules,
    collect_episodes,
    per_observation,
    simulate,
    strategy_chart,
    text_agent,
    with_memory,
)
from blackjack_env.env import BlackjackEnv
from blackjack_env.matchup import as_matchup
from blackjack_env.policies.interface import keys_of
from blackjack_env.regret import shoe_regret
from blackjack_env.solver import solve
from evaluate.game.game import Game
from evaluate.game.seats import Agent
from evaluate.game.view_protocol import Settled
from evaluate.leaderboard import leaderboard

pytestmark = pytest.mark.filterwarnings("ignore::blackjack_env.policies.PolicyWarning")

ROUNDS, SEED = 24, 3
SHOE = Rules.preset("open-hand", decks=1, dealer_shows="first", penetration=0.3, bets=(1, 2))


def by_hand(total, upcard, soft):
    """It tells the fields apart, so that any mix-up of them shows."""
    return int(total < (18 if soft else 13 if 2 <= upcard <= 6 else 17))


def of_integers(obs):
    return by_hand(obs[0], obs[2], obs[1])


def of_text(text):
    table = text.partition("Table: You have ")[2].split()
    upcard = {"Ace.": 1, "Two.": 2, "Three.": 3, "Four.": 4, "Five.": 5, "Six.": 6}.get(
        table[9], 10
    )
    return by_hand(int(table[1].strip(",")), upcard, table[0] == "soft")


def ours(rules, encoding="multi-discrete"):
    return partial(BlackjackEnv, rules, encoding=encoding)


def blackjack_v1():
    return gymnasium.make("blackjack_env/Blackjack-v1")


# Each env, and the one policy as its author would write it for that env.
ENVS = {
    "integers": (ours("twist"), of_integers),
    "tuples": (ours("sutton-barto", "tuple"), of_integers),
    "one-hot": (
        ours("sutton-barto", "one-hot"),
        lambda obs: by_hand(obs[:32].argmax(), obs[34:45].argmax(), obs[33]),
    ),
    "text": (ours(Rules.preset("sutton-barto", max_twists=3), "text"), of_text),
    "Blackjack-v1": (blackjack_v1, lambda obs: by_hand(*obs)),
    "flattened": (
        lambda: wrappers.FlattenObservation(blackjack_v1()),
        lambda obs: by_hand(obs[:32].argmax(), obs[32:43].argmax(), obs[44]),
    ),
    "shoe": (ours(SHOE), lambda obs: int(obs[4] > 10) if obs[-1] else of_integers(obs)),
}


@cache
def table_of(env_name):
    make, act = ENVS[env_name]
    interface = as_matchup(make()).interface
    shown = interface.encode(interface.every_observation()[0])
    return dict(zip(keys_of(shown), map(act, interface.unbatch(shown)), strict=True))


def as_array(case):
    if not (sizes := as_matchup(case.env).interface.sizes):
        return np.zeros((32, 11, 2))
    array = np.zeros((*sizes, 2))
    for key, action in case.table.items():
        array[key] = np.eye(2)[action] - 2
    return array


class Network(torch.nn.Module):
    def __init__(self, act):
        super().__init__()
        self.act = act

    def forward(self, batch):
        return torch.eye(2)[[self.act(row) for row in batch.numpy()]] * 3


def as_model(case):
    """A DQN whose network is replaced by one that plays the policy."""
    model = DQN("MlpPolicy", case.env, buffer_size=1)
    model.policy.q_net = Network(case.act)
    model.policy.q_net.set_training_mode = bool
    return model


def batched(case):
    return lambda observations, masks: [case.act(one) for one in observations]


def saved(name, write):
    write(path := Path(name))
    return load_policy(path)


def from_a_file(case):
    code = f"import sys\npolicy = sys.modules[{__name__!r}].ENVS[{case.name!r}][1]"
    return saved("mine.py", lambda path: path.write_text(code))


def as_json(case):
    text = json.dumps({str(key): action for key, action in case.table.items()})
    return saved("q.json", lambda path: path.write_text(text))


FORMS = {
    "one observation": lambda case: case.act,
    "with its mask": lambda case: per_observation(lambda obs, mask: case.act(obs)),
    "batch": batched,
    "probabilities": lambda case: lambda o, m: np.eye(2)[batched(case)(o, m)],
    "memory": lambda case: with_memory(lambda o, m, kept, new: (batched(case)(o, m), kept)),
    "dict": lambda case: case.table,
    "array": as_array,
    "torch": lambda case: Network(case.act),
    "Stable-Baselines3": as_model,
    "file": from_a_file,
    "saved array": lambda case: saved("q.npy", lambda path: np.save(path, as_array(case))),
    "saved dict": as_json,
    "text agent": lambda case: text_agent(of_text, case.env),
}
# The forms that an env cannot have, and the fix that the refusal names.
NO_ARRAY = dict.fromkeys(["array", "saved array"], "Use a dict or a function")
REFUSED = {
    "one-hot": NO_ARRAY,
    "flattened": NO_ARRAY,
    "text": NO_ARRAY | {"torch": "Pass the env", "saved dict": "is not an observation"},
}
CANNOT_BE_MADE = {
    *(("Stable-Baselines3", env) for env in ("tuples", "text", "Blackjack-v1")),
    ("text agent", "shoe"),
}


def loop_over(case, tables, seed=SEED, rounds=ROUNDS, whole_shoes=False):
    """Each round's winnings in a plain loop, at tables that take the seed's streams in turn.

    Gymnasium's envs deal other cards, so ours deals, and shows them as the case's env would.
    """
    bits, matchup, won = np.random.PCG64(seed), as_matchup(case.env), []
    env, interface = BlackjackEnv(matchup.native), matchup.interface
    for _ in range(tables):
        env.np_random, over, enough = np.random.Generator(bits), True, len(won) + rounds // tables
        while len(won) < enough or (whole_shoes and not over):
            if over:
                observation, _ = env.reset()
            [shown] = interface.unbatch(interface.encode(observation[None]))
            observation, reward, over, _, info = env.step(case.act(shown))
            won += [reward] * bool(info["dealer_total"])
    return won


def mean_of_the_loop(case):
    return np.mean(loop_over(case, 1 if case.name == "shoe" else ROUNDS, whole_shoes=True))


def by_simulation(case, policy):
    return simulate(case.env, policy, ROUNDS, SEED).mean, mean_of_the_loop(case)


def by_episodes(case, policy):
    seed = int(np.random.default_rng(SEED).integers(2**63))
    played = collect_episodes(case.env, policy, 16, SEED)
    rounds = len(played.returns) if case.name != "shoe" else (played.observations[:, -1] > 0).sum()
    return played.rewards.sum(), sum(loop_over(case, 1, seed, rounds))


def exact(case):
    """By the solver, of the policy as it is written for the engine's own observations."""
    native = solve(as_matchup(case.env).native)
    return native.assess(np.array([*map(of_integers, native.observations)])).regret


def by_leaderboard(case, policy):
    (row,) = leaderboard({"it": policy}, case.env, rounds=ROUNDS, seed=SEED, regret_rounds=0)
    return row.mean, mean_of_the_loop(case)


def by_game(case, policy):
    matchup = as_matchup(case.env)
    agent = Agent("it", matchup.adapt(policy), np.random.default_rng(0))
    game = Game(matchup, [agent], seed=SEED, rounds=ROUNDS)
    events = game.start()
    while game.question:
        events += game.apply("")
    rewards = [event.rewards[0] for event in events if isinstance(event, Settled)]
    return rewards, loop_over(case, 1)


def by_recorder(case, policy):
    with Recorder("mine", case.env, out="run") as run:
        run.record(0, policy)
    return by_simulation(case, load_policy("run"))


def by_rival(case, policy):
    """A rival is shown plain integers, unless it was loaded for an env."""
    made_for_env = as_matchup(case.env).adapt(policy)
    against = [solve(seat="dealer", opponent=it) for it in (made_for_env, of_integers)]
    return [it.expected_return for it in against]


@cache
def regret_on_the_shoe():
    """Of the function that the other ways hold to the loop, as no loop gives a regret."""
    return shoe_regret(SHOE, lambda o, m: [*map(ENVS["shoe"][1], o)], 1, SEED)


WAYS = {
    "simulate": by_simulation,
    "episodes": by_episodes,
    "assess": lambda case, policy: (solve(case.env).assess(policy).regret, exact(case)),
    "leaderboard": by_leaderboard,
    "chart": lambda case, policy: (strategy_chart(policy, case.env).regret, exact(case)),
    "recorder": by_recorder,
    "game": by_game,
    "rival": by_rival,
    "shoe regret": lambda case, policy: (
        shoe_regret(case.env, policy, 1, SEED).regret,
        regret_on_the_shoe().regret,
    ),
}
QUICK = {"simulate", "assess"}


def cells():
    for way in WAYS:
        for env in ENVS:
            if (env == "shoe") != (way == "shoe regret") and way in (
                "shoe regret",
                "chart",
                "rival",
            ):
                continue
            for form in FORMS:
                if (form, env) not in CANNOT_BE_MADE:
                    quick = way in QUICK or (form, env) in QUICK_CELLS
                    yield pytest.param(form, env, way, marks=[] if quick else pytest.mark.slow)


QUICK_CELLS = {
    ("file", "Blackjack-v1"),
    ("dict", "integers"),
    ("array", "shoe"),
    ("memory", "flattened"),
}


def refusal(form, env, way):
    if way == "assess" and env == "shoe":
        return "Use simulate"
    if reason := REFUSED.get(env, {}).get(form):
        return reason
    if form == "memory":
        return {
            "assess": "Use simulate",
            "chart": "leaderboard",
            "recorder": "file.py:name",
            "rival": "returns each action's probability",
        }.get(way)
    return None


@pytest.mark.parametrize("form, env, way", list(cells()))
def test_a_policy_scores_the_same_in_every_way(form, env, way, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("blackjack_env.policies.playing._REPEATS", 2**12)
    make, act = ENVS[env]
    case = SimpleNamespace(name=env, env=make(), act=act, table=table_of(env))
    if fix := refusal(form, env, way):
        with pytest.raises(InputError, match=fix):
            WAYS[way](case, FORMS[form](case))
    else:
        found, right = WAYS[way](case, FORMS[form](case))
        assert found == pytest.approx(right, abs=1e-9)
