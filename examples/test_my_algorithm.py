"""A test to copy: train your algorithm on a watched env, and require the verdict "sound"."""

import gymnasium
from one_file_ppo import train  # import your own here

import blackjack_env as bj


def test_my_algorithm_is_sound():
    envs = gymnasium.make_vec("blackjack_env/GamblerOneHot-v0", 1024, max_episode_steps=20)
    envs = bj.watch(envs)
    actor, critic, (values, returns) = train(envs)
    report = bj.diagnose(envs, policy=actor, critic=critic, discount=1, rollout=(values, returns))
    assert report.verdict == "sound", report
