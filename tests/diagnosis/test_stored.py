import gymnasium
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from stable_baselines3 import DQN

from blackjack_env import InputError, collect_episodes, diagnose, watch
from blackjack_env.sb3.vec_env import BlackjackVecEnv

TWIST, VEGAS = "blackjack_env/Twist-v0", "blackjack_env/Vegas-v0"
GAMBLER = "blackjack_env/Gambler-v0"


def stored(game, bug=None, **options):
    """Random play at four sub-envs."""
    env, rng, rows = gymnasium.make_vec(game, 4, **options), np.random.default_rng(0), []
    states, resetting, earlier = env.reset(seed=0)[0], np.zeros(4, bool), np.zeros(4)
    for _ in range(300):
        actions = rng.integers(env.single_action_space.n, size=4)
        afters, rewards, dones, _, _ = env.step(actions)
        row = [
            afters if bug == "aliased_observation" else states,
            np.where(actions < 2, 1 - actions, actions) if bug == "swapped_actions" else actions,
            rng.permutation(earlier) if bug == "reward_lag" else rewards,
            afters,
            dones & (bug != "terminal_bootstrap"),
        ]
        row[0], row[3] = (np.transpose(it) if isinstance(it, tuple) else it for it in row[::3])
        rows.append([column[~resetting | (bug == "reset_step")] for column in row])
        states, resetting, earlier = afters, dones, rewards
    return env, list(map(np.concatenate, zip(*rows, strict=True)))


@pytest.mark.parametrize(
    "game", [TWIST, "Blackjack-v1", VEGAS, "blackjack_env/TwistOneHot-v0", GAMBLER]
)
@pytest.mark.parametrize(
    "bug",
    ["aliased_observation", "swapped_actions", "reward_lag", "terminal_bootstrap", "reset_step"],
)
def test_impossible_transitions_name_their_bug(game, bug):
    env, transitions = stored(game, bug)
    assert diagnose(env, {}, transitions=transitions).bugs == (bug,)


@pytest.mark.parametrize(
    "rules",
    [
        "twist-classic",
        "console",
        "european",
        "gambler",
        "vegas-shoe",
        pytest.param("open-hand", marks=pytest.mark.slow),
    ],
)
def test_what_the_env_returns_is_possible(rules):
    env, transitions = stored(TWIST, rules=rules)
    report = diagnose(env, {}, transitions=transitions)
    assert (report.bugs, report.impossible) == ((), [])


def test_each_impossible_transition_is_listed_with_its_reason():
    env, (states, actions, rewards, afters, dones) = stored(TWIST)
    first, second = np.flatnonzero(~dones)[:2]
    afters[first, 2] = afters[first, 2] % 10 + 1
    afters[second, 0] = states[second, 0]
    afters[dones] = 0  # which a sound learner may store
    report = diagnose(env, {}, transitions=(states, actions, rewards, afters, dones))
    assert [(it.reason, it.places.tolist()) for it in report.impossible] == [
        ("the upcard stays the same all round", [first]),
        ("no cards give that outcome", [second]),
    ]
    assert report.bugs == ()


def test_scaled_rewards_and_features_of_ones_own_are_no_bugs():
    env, (states, actions, rewards, afters, dones) = stored(TWIST)
    for factor in 0.1, 0.5, 10:
        scaled = states, actions, factor * rewards, afters, dones
        assert diagnose(env, {}, transitions=scaled).bugs == ()
    for features in (lambda it: it / 32), (lambda it: it[:, :2]):
        own = features(states), actions, rewards, features(afters), dones
        assert "were not checked" in str(diagnose(env, {}, transitions=own))
    with pytest.raises(InputError, match="next_states, dones"):
        diagnose(env, {}, transitions=(states, actions, rewards))


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.wrappers.FlattenObservation(watch(gymnasium.make("Blackjack-v1"))),
        lambda: watch(BlackjackVecEnv(4)),
    ],
)
def test_a_dqn_and_its_full_buffer_are_read(make):
    env = make()
    model = DQN("MlpPolicy", env, buffer_size=400, train_freq=50, seed=0).learn(700)
    report = diagnose(env, model)
    assert (report.verdict, report.checks["steps"].outcome) == ("unproven", "passed")
    model.replay_buffer.dones[:] = 0
    assert diagnose(model.get_env(), model, transitions=model.replay_buffer).bugs == (
        "terminal_bootstrap",
    )


def test_a_time_limit_stored_as_an_ending_is_named():
    env, rows = gymnasium.make(GAMBLER, max_episode_steps=5), []
    state = env.reset(seed=0)[0]
    for _ in range(200):
        after, reward, terminated, truncated, _ = env.step(0)
        rows.append((state, 0, reward, after, terminated or truncated))
        state = env.reset()[0] if terminated or truncated else after
    assert diagnose(env, transitions=zip(*rows, strict=True)).bugs == ("time_limit",)


@pytest.mark.parametrize(
    ("mode", "steps_ahead", "bugs"),
    [("SameStep", 1, ("time_limit",)), ("NextStep", 1, ("reset_step",)), ("SameStep", 3, ())],
)
def test_a_next_state_from_the_next_episode_is_named(mode, steps_ahead, bugs):
    """The last case stores n-step transitions, which skip states and are no bug."""
    limit = 20 if bugs else None
    mode = gymnasium.vector.AutoresetMode(mode)
    envs = gymnasium.make_vec(GAMBLER, 8, autoreset_mode=mode, max_episode_steps=limit)
    first = envs.reset(seed=0)[0]
    afters, rewards, dones = map(
        np.stack, zip(*(envs.step([0] * 8)[:3] for _ in range(200)), strict=True)
    )
    states = np.concatenate([[first], afters[:-1]])
    rewards, dones = (sliding_window_view(it, steps_ahead, 0).max(-1) for it in (rewards, dones))
    rows = states[: len(dones)], 0 * rewards, rewards, afters[steps_ahead - 1 :], dones
    assert diagnose(envs, transitions=rows).bugs == bugs


def test_collected_episodes_are_possible_and_their_returns_are_no_bug():
    episodes = collect_episodes(TWIST, "random", 500, seed=0)
    assert diagnose(TWIST, transitions=episodes).checks["steps"].outcome == "passed"
    returns = episodes.returns.repeat(np.diff(episodes.starts, append=len(episodes.actions)))
    seen = episodes.observations
    n_step = seen, episodes.actions, returns, seen, np.ones(len(seen))
    assert diagnose(TWIST, transitions=n_step).verdict == "unproven"
