"""The examples that plug the environment into other libraries."""

from importlib import import_module

import numpy as np
import pytest

from agents.loading import load_policy
from blackjack_env.solver import expected_return, solve


def example(name, needs="gymnasium"):
    pytest.importorskip(needs)
    return import_module(f"examples.{name}").main


def regret_of(name):
    return solve("twist").assess(load_policy(name)).regret


@pytest.mark.parametrize(
    ("name", "needs", "length"),
    [
        ("q_table", "gymnasium", 50_000),
        ("pytorch_loop", "torch", 300),
        ("torchrl_ppo", "torchrl", 200_000),
        ("tianshou_dqn", "tianshou", 30_000),
    ],
)
def test_a_short_run_beats_the_best_simple_rule(name, needs, length):
    simple = min(regret_of(f"stick-on-{total}") for total in range(12, 19))
    assert 0 <= example(name, needs)(length) < simple


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_stable_baselines_learns_alike_in_process_and_in_subprocesses():
    regrets = example("sb3_ppo")(steps=1024)
    assert max(regrets.values()) < regret_of("random")
    assert regrets["make_vec_env"] == regrets["spawn"] == regrets.get("fork", regrets["spawn"])


def test_maskable_ppo_learns():
    curve = example("maskable_ppo")(steps=40_000)
    assert curve[-1]["exact/regret"] < curve[0]["exact/regret"] / 2


def test_wrapped_vector_envs_return_what_random_play_is_worth():
    exact = expected_return("twist", lambda _, masks: np.full(masks.shape, 0.5))
    for won in example("gymnasium_wrappers")(steps=1000).values():
        assert abs(np.mean(won) - exact) < 4 * np.std(won) / np.sqrt(len(won))


def test_the_best_ramp_starts_where_the_edge_does():
    # The edge grows by about 0.5% a point, and is known here to about 0.3% at each count.
    assert 0 <= example("best_ramp")(steps=3_000_000)[0] <= 2


def test_record_video(tmp_path):
    example("record_video", "moviepy")(str(tmp_path / "videos"), rounds=2)
    films = sorted(tmp_path.glob("videos/*.mp4"))
    with import_module("moviepy").VideoFileClip(films[0]) as film:
        assert (len(films), film.size) == (2, [640, 400])


def test_minari_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    pytest.importorskip("d3rlpy")
    dataset, buffer = example("minari_dataset", "minari")(rounds=20)
    assert dataset.total_episodes == 20
    episode, env = dataset[3], dataset.recover_environment()
    assert env.reset(seed=3)[0].tolist() == episode.observations[0].tolist()
    assert episode.infos["action_mask"].shape == (len(episode) + 1, 5)

    best = solve("vegas")
    returns = best.expected_return - np.array([best.assess(load_policy("random")).regret, 0])
    assert import_module("minari").get_normalized_score(dataset, returns) == pytest.approx([0, 1])

    assert (buffer.transition_count, buffer.dataset_info.action_size) == (dataset.total_steps, 5)
    batch = buffer.sample_transition_batch(100)
    assert np.array_equal(best.policy(batch.observations.astype(int)), batch.actions[:, 0])
    cloner = import_module("d3rlpy").algos.DiscreteBCConfig().create()
    cloner.build_with_dataset(buffer)
    assert np.isfinite(cloner.update(batch)["loss"])
