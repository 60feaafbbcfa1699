"""The JAX env, held to the engine and the solver. `make test-jax` runs these tests."""

import copy
import importlib
import pickle
import sys
from functools import partial

import numpy as np
import pytest

import blackjack_env as bj
from blackjack_env.env import BlackjackEnv
from blackjack_env.layout import layout_of
from blackjack_env.rules import PRESETS
from blackjack_env.spaces import one_hot
from blackjack_env.vector import BlackjackVectorEnv
from tests.rule_sets import seeded_rules

pytest.importorskip("gymnax")

import gymnax.wrappers
import jax
import jax.numpy as jnp

from blackjack_env.jax import BlackjackJaxEnv, BlackjackState, make

GAMES = {name: bj.Rules.preset(name) for name in ("twist-classic", "sutton-barto")}
GAMES |= {name: bj.Rules.preset(name) for name in ("gambler", "gambler-bets")}
CASINO = bj.Rules.preset("vegas", decks=None, max_hands=1, max_twists=3, surrender="late")
GAMES["insurance"] = CASINO.replace(insurance=True)
GAMES["doubles to a goal"] = CASINO.replace(bets=(2, 4), chips=6, goal=12)
RANDOM_GAMES = [
    seeded_rules(seed).replace(decks=None, max_hands=1, penetration=None, bets=None)
    for seed in range(14)
]


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def states_showing(env, observations):
    """The state behind each observation, found through the env's own `get_obs`."""
    sizes = [env.state_space(env.default_params).spaces[name].n for name in ("stake", "hand")]
    stakes, hands = np.indices(sizes).reshape(2, -1)
    shown = np.asarray(jax.jit(env.get_obs)(BlackjackState(0, stakes, hands)))
    strides = layout_of(env.rules).strides
    listed, first = np.unique(shown @ strides, return_index=True)
    rows = first[listed.searchsorted(observations @ strides)]
    assert np.array_equal(shown[rows], observations)
    return BlackjackState(np.zeros(len(rows), np.int32), stakes[rows], hands[rows])


def engine_steps(rules, envs=200, steps=500):
    """Random actions, some of them illegal, with what came before and after each."""
    engine, rng = (
        BlackjackVectorEnv(envs, rules, autoreset_mode="SameStep"),
        np.random.default_rng(0),
    )
    (seen, info), played = engine.reset(seed=0), []
    for actions in rng.integers(engine.single_action_space.n, size=(steps, envs)):
        before = seen, info["action_mask"], actions
        seen, rewards, over, _, info = engine.step(actions)
        illegal = ~before[1].astype(bool)[np.arange(envs), actions]
        played.append((*before, illegal, seen, rewards, over))
    return map(np.concatenate, zip(*played, strict=True))


def largest_z(groups, first, second):
    """Compare how often two paired samples take each value, within each group.

    If both come from one distribution, each disagreement is as likely either way round.
    """
    differ = first != second
    pairs = np.column_stack([np.tile(groups[differ], 2), np.r_[first[differ], second[differ]]])
    cells = np.unique(pairs[:, 0] * 10_000 + pairs[:, 1], return_inverse=True)[1]
    excess = np.bincount(cells, np.repeat([1, -1], differ.sum()))
    return np.max(abs(excess) / np.sqrt(np.bincount(cells)), initial=0)


@pytest.mark.parametrize(
    "rules",
    [
        *(pytest.param(rules, id=name) for name, rules in GAMES.items()),
        *(pytest.param(rules, marks=pytest.mark.slow) for rules in RANDOM_GAMES),
    ],
)
def test_it_steps_as_the_engine_does(rules):
    """The JAX env repeats each of 100,000 steps of the engine, from the same observation."""
    env, params = make(rules)
    seen, masks, actions, illegal, *theirs = engine_steps(rules)
    states = states_showing(env, seen)
    step = jax.jit(jax.vmap(env.step, (0, 0, 0, None)))
    after, state, reward, over, truncated, info = jax.device_get(
        step(keys(len(seen)), states, actions, params)
    )
    assert np.array_equal(jax.jit(env.action_masks)(states), masks)
    assert np.array_equal(info["action_mask"], jax.jit(env.action_masks)(state))
    assert np.array_equal(info["illegal_action"], illegal)
    assert np.array_equal(info["final_observation"], np.where(over[:, None], seen, after))
    assert not truncated.any()

    columns = [np.column_stack(it).round(3).T for it in (theirs, (after, reward, over))]
    if rules.insurance:  # it is paid at another step, so only the mean reward is the same
        gaps = theirs[1].reshape(500, -1).sum(axis=0) - reward.reshape(500, -1).sum(axis=0)
        assert abs(gaps.mean()) < 4 * gaps.std() / np.sqrt(len(gaps))
        columns = [np.delete(it, -2, axis=0) for it in columns]
    for groups in (actions, *(seen.T * 16 + actions)):
        assert max(map(partial(largest_z, groups), *columns)) < 5

    P = BlackjackEnv(rules).P
    for at in range(0, len(seen), 500):
        outcomes = {(to, round(r, 3), end) for _, to, r, end in P[tuple(seen[at])][actions[at]]}
        assert (
            tuple(info["final_observation"][at]),
            round(float(reward[at]), 3),
            over[at],
        ) in outcomes


def first_episodes(env, params, choose, episodes, steps, step=None):
    """The total reward of each env's first episode, and whether that episode ended."""

    def move(carried, key):
        obs, state, won, ended = carried
        obs, state, reward, over, _, _ = (step or env.step)(key, state, choose(obs), params)
        return (obs, state, won + reward * ~ended, ended | over), None

    def play(key):
        start = *env.reset(key, params), 0.0, False
        return jax.lax.scan(move, start, jax.random.split(key, steps))[0][2:]

    return jax.jit(jax.vmap(play))(episodes)


@pytest.mark.parametrize("name", ["gambler", "gambler-bets"])
def test_best_play_reaches_the_goal_as_often_as_the_solver_says(name):
    env, params = make(name)
    solution, strides = bj.solve(env), layout_of(env.rules).strides
    best = np.zeros(np.prod(layout_of(env.rules).sizes), np.int8)
    best[solution.observations @ strides] = solution.action_values(solution.observations).argmax(1)
    # The second game goes through gymnax's own `step`, which calls `step_env` and `reset_env`.
    step = (
        partial(gymnax.environments.environment.Environment.step, env) if "bets" in name else None
    )
    won, ended = first_episodes(
        env, params, lambda obs: jnp.asarray(best)[obs @ strides], keys(20_000), 500, step
    )
    assert ended.all()
    assert abs(won.mean() - solution.expected_return) < 4 * won.std() / np.sqrt(len(won))


@pytest.mark.parametrize("kind", ["threefry2x32", "rbg", "raw"])
def test_keys_made_from_consecutive_seeds_deal_fairly(kind):
    env, _ = make("twist")
    new_key = jax.random.PRNGKey if kind == "raw" else partial(jax.random.key, impl=kind)
    seen = np.asarray(jax.jit(jax.vmap(lambda seed: env.reset(new_key(seed))[0]))(np.arange(10**5)))
    starts = BlackjackEnv("twist").initial_state_distrib
    hands, counts = np.unique(seen, axis=0, return_counts=True)
    expected = len(seen) * np.array([starts[tuple(hand)] for hand in hands])
    assert len(hands) == len(starts)
    assert (
        abs(((counts - expected) ** 2 / expected).sum() - len(hands)) < 4 * (2 * len(hands)) ** 0.5
    )


def test_a_time_limit_is_told_apart_from_an_ending():
    env, params = make("gambler")
    _, states = jax.vmap(env.reset)(keys(100))
    step = partial(jax.vmap(env.step, (0, 0, None, None)), keys(100, 1), states, 0)
    free, limited = step(params), step(params.replace(max_steps_in_episode=1))
    obs, state, _, terminated, truncated, info = limited
    assert truncated.all() and not terminated.any() and not free[4].any()
    assert np.array_equal(info["final_observation"], free[0])
    assert set(free[0][:, -1].tolist()) == {4, 5, 6}
    assert (obs[:, -1] == 5).all() and (state.time == 0).all() and (free[1].time == 1).all()


def test_both_encodings_show_the_same_game_and_lie_in_their_spaces():
    (plain, params), (hot, _) = make("gambler-bets"), make("gambler-bets", "one-hot")
    _, states = jax.vmap(plain.reset)(keys(50))
    shown = [jax.vmap(env.step, (0, 0, None))(keys(50), states, 1)[0] for env in (plain, hot)]
    assert np.array_equal(one_hot(np.array(shown[0]), layout_of(plain.rules)), shown[1])
    for env, obs in zip((plain, hot), shown, strict=True):
        space = env.observation_space(params)
        assert space.contains(obs) and (space.shape, space.dtype) == (obs.shape[1:], obs.dtype)


def test_an_action_outside_the_space_is_played_as_0_and_one_of_the_wrong_type_is_refused():
    env, _ = make("twist")
    key = jax.random.key(0)
    _, state = env.reset(key)
    obs, *_, info = jax.vmap(env.step, (None, None, 0))(key, state, np.array([0, -1, 2, 10**6]))
    assert (obs == obs[0]).all() and info["illegal_action"].tolist() == [False, True, True, True]
    for action in (0.7, np.zeros(2, int)):
        with pytest.raises(bj.InputError, match="An action is one integer"):
            env.step(key, state, action)


@pytest.mark.parametrize(
    "rules", [*map(bj.Rules.preset, PRESETS), CASINO.replace(bets=(1, 2))], ids=str
)
def test_it_plays_exactly_the_games_that_have_a_transition_table(rules):
    if hasattr(BlackjackEnv(rules), "P"):
        assert make(rules)[0].rules == rules
        return
    with pytest.raises(bj.InputError, match=r"cannot play .*, which has (decks|bets)=") as refusal:
        make(rules)
    fix = str(refusal.value).partition("Set ")[2].partition(", or use")[0]
    assert hasattr(BlackjackEnv(eval(f"rules.replace({fix}, max_twists=1)")), "P")


def test_another_encoding_is_refused():
    with pytest.raises(
        bj.InputError, match=r"no encoding 'text'\. Choose from multi-discrete, one-h"
    ):
        make("twist", "text")


@pytest.mark.parametrize("batch", [keys(4), jax.random.split(jax.random.PRNGKey(0), 2)])
def test_a_batch_of_keys_needs_vmap(batch):
    with pytest.raises(bj.InputError, match=r"takes one key.*jax\.vmap"):
        make("twist")[0].reset(batch)


def test_the_masks_can_be_read_from_a_wrappers_state():
    env = gymnax.wrappers.LogWrapper(gymnax.wrappers.StickyActionWrapper(make("gambler-bets")[0]))
    key = jax.random.key(0)
    _, state, *_, info = env.step(key, env.reset(key)[1], 0)
    assert np.array_equal(env.action_masks(state), info["action_mask"])


def test_copies_play_alike():
    env, _ = make("twist")
    for other in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert np.array_equal(other.reset(jax.random.key(1))[0], env.reset(jax.random.key(1))[0])


def stick_on_17_logits(obs):
    """Of one observation or of a batch. The logits are so far apart that sampling is greedy."""
    return jnp.stack([100.0 * (obs[..., 0] - 16.5), jnp.zeros(obs.shape[:-1])], axis=-1)


@pytest.mark.parametrize(
    "policy",
    [
        lambda obs: jnp.array([obs[0] - 16.5, 0]) * 100,
        lambda batch: stick_on_17_logits(batch[:, :]),
        lambda obs: jax.nn.softmax(stick_on_17_logits(obs)),
        lambda obs: (stick_on_17_logits(obs), obs[..., 0] / 21),
        lambda obs: obs[0] < 17,
        lambda batch: stick_on_17_logits(batch).argmax(axis=1),
        lambda *arguments: stick_on_17_logits(*arguments),
        lambda batch, masks: jnp.where(masks, stick_on_17_logits(batch), -jnp.inf),
    ],
    ids=[
        "one",
        "batch",
        "probabilities",
        "with a value",
        "action",
        "actions",
        "any arguments",
        "masked",
    ],
)
@pytest.mark.parametrize("stochastic", [False, True])
def test_the_solver_scores_a_jitted_function(policy, stochastic):
    scored = bj.solve(make("gambler")[0]).assess(jax.jit(policy), stochastic=stochastic)
    assert scored.expected_return == pytest.approx(0.4364366691, abs=1e-9)


@pytest.mark.parametrize("key", [jax.random.key(0), jax.random.PRNGKey(1)], ids=["typed", "raw"])
def test_a_function_that_samples_with_a_fixed_key_is_refused(key):
    def act(key, obs):
        return jax.random.categorical(key, stick_on_17_logits(obs) / 1000)

    def noisy_logits(obs):  # of one observation only
        return stick_on_17_logits(obs.reshape(4)) / 100 + jax.random.normal(key, (2,))

    solution = bj.solve(make("twist")[0])
    with pytest.raises(bj.InputError, match=r"takes key first.*lambda obs: f\(key, obs\)"):
        solution.assess(act)
    for policy in (partial(act, key), noisy_logits):
        with pytest.raises(bj.InputError, match="the same random key every time"):
            solution.assess(jax.jit(policy))


def test_the_solver_sees_through_the_wrappers_that_only_watch_and_refuses_the_rest():
    env, wrappers = make("gambler", "one-hot")[0], gymnax.wrappers
    watched = wrappers.LegacyStepAPIWrapper(
        wrappers.LogWrapper(wrappers.FlattenObservationWrapper(env))
    )
    scored = bj.solve(watched).assess(jax.jit(lambda obs: obs[:32].argmax() < 17))
    assert scored.expected_return == pytest.approx(0.4364366691, abs=1e-9)

    class Generous(BlackjackJaxEnv):
        def step_env(self, *arguments):
            raise NotImplementedError

    sticky = wrappers.StickyActionWrapper(env, 0.5)
    for unknown in (sticky, Generous(env.rules, "one-hot"), gymnax.make("CartPole-v1")[0]):
        with pytest.raises(bj.InputError, match=type(unknown).__name__):
            bj.solve(unknown)
    assert sticky.unwrapped is env


@pytest.mark.parametrize("feeding", ["one", "batch"])
def test_diagnose_checks_a_jitted_actor_and_critic(feeding):
    env, _ = make("gambler")
    best, layout = bj.solve(env), layout_of(env.rules)
    exact = np.zeros((np.prod(layout.sizes), 2), np.float32)
    exact[best.observations @ layout.strides] = best.action_values(best.observations).clip(0)

    def q(obs):
        key = (obs * layout.strides).sum() if feeding == "one" else obs[:, :] @ layout.strides
        return jnp.asarray(exact)[key]

    actor, critic = jax.jit(lambda obs: 1e6 * q(obs)), jax.jit(lambda obs: q(obs).max(axis=-1))
    sound = bj.diagnose(env, policy=actor, critic=critic, discount=1)
    assert sound.verdict == "sound" and sound.regret < 1e-4
    biased = bj.diagnose(env, policy=actor, critic=lambda obs: critic(obs) - 0.3, discount=1)
    assert biased.verdict != "sound" and biased.checks["values"].outcome != "passed"


@pytest.mark.parametrize("game", [("gambler",), ("sutton-barto", "one-hot")], ids=str)
def test_diagnose_accepts_the_steps_of_a_rollout_and_not_a_done_flag_that_is_late(game):
    env, _ = make(*game)

    def move(position, key):
        obs, state = position
        action = jax.random.randint(key[0], (64,), 0, 2)
        after, state, reward, over, _, info = jax.vmap(env.step)(key, state, action)
        return (after, state), (obs, action, reward, info["final_observation"], over)

    _, stored = jax.lax.scan(move, jax.vmap(env.reset)(keys(64)), keys((200, 64), seed=1))
    report = bj.diagnose(env, transitions=stored)
    assert (report.checks["steps"].outcome, report.impossible) == ("passed", [])
    late = *stored[:4], jnp.roll(stored[4], 1, axis=0)
    report = bj.diagnose(env, transitions=late)
    assert report.impossible and report.checks["steps"].outcome != "passed"


def test_rejax_learns_to_play():
    """rejax 0.1.3 expects the five results that `step` had before gymnax 1."""
    import rejax

    class OneDoneFlag(gymnax.wrappers.LegacyStepAPIWrapper):
        def __deepcopy__(self, memo):
            return self

    env, params = make("twist", "one-hot")
    settings = {"total_timesteps": 2**16, "eval_freq": 2**16, "num_envs": 64, "num_steps": 16}
    settings |= {"num_epochs": 2, "num_minibatches": 2, "learning_rate": 0.003, "gamma": 1.0}
    ppo = rejax.PPO.create(env=OneDoneFlag(env), env_params=params, **settings)
    state, _ = jax.jit(ppo.train)(jax.random.key(0))
    actor = jax.jit(
        lambda batch: ppo.actor.apply(state.actor_ts.params, batch, method="_action_dist").logits
    )
    solution = bj.solve(env)
    simple = min(solution.assess(f"stick-on-{total}").regret for total in range(12, 19))
    assert 0 <= solution.assess(actor).regret < simple


def test_the_example_beats_the_best_simple_rule_on_every_seed():
    from examples.jax_ppo import main

    solution = bj.solve("gambler")
    simple = min(solution.assess(f"stick-on-{total}").regret for total in range(12, 19))
    first, second = main(steps=400_000, seeds=2)
    assert first != second and 0 <= min(first, second) <= max(first, second) < simple


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnax", None)
    monkeypatch.delitem(sys.modules, "blackjack_env.jax")
    with pytest.raises(bj.InputError, match=r"pip install .*\[jax\]"):
        importlib.import_module("blackjack_env.jax")
