"""Saved models, and any Stable-Baselines3 model as a policy."""

import pickle
import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from sb3_contrib import QRDQN, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO

from agents.loading import load_policy
from blackjack_env import InputError, Rules
from blackjack_env.layout import layout_of
from blackjack_env.runs.curve import read_curve
from blackjack_env.sb3.scoring import as_policy
from blackjack_env.sb3.vec_env import BlackjackVecEnv
from blackjack_env.solver import expected_return, solve
from blackjack_env.spaces import encode
from train import ppo

FORMAT_1 = Path(__file__).parents[1] / "released" / "samples" / "ppo-twist"


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def replace_member(path, name, content):
    with ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for member, kept in (members | {name: content}).items():
            archive.writestr(member, kept)


def test_plain_load_opens_each_model_without_this_package(train):
    models = {
        "stable_baselines3.PPO": train(),
        "sb3_contrib.MaskablePPO": train("--rules", "european"),
        "stable_baselines3.A2C": train(algorithm="a2c"),
        "stable_baselines3.DQN": train(algorithm="dqn"),
    }
    loads = (f"{kind}.load('{folder}/model.zip')" for kind, folder in models.items())
    script = (
        "import sys, sb3_contrib, stable_baselines3\n"
        "sys.modules.update(dict.fromkeys(['blackjack_env', 'agents', 'evaluate', 'train']))\n"
        f"print(*(model.num_timesteps for model in [{', '.join(loads)}]))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("4096 4096 4096 4096\n", "")


@pytest.mark.parametrize("depth", [0, 3])
@pytest.mark.parametrize(("algorithm", "kind"), [("ppo", PPO), ("dqn", DQN)])
def test_a_run_plays_as_its_plainly_loaded_model(train, algorithm, kind, depth):
    folder, best = train("--depth", depth, "--width", 10, algorithm=algorithm), solve("twist")
    plain, _ = kind.load(folder / "model.zip").predict(best.observations, deterministic=True)
    plain *= best.masks[:, 1]
    for policy in (load_policy(folder), load_policy(folder / "model.zip", allow_code=True)):
        copy = pickle.loads(pickle.dumps(policy))
        np.testing.assert_array_equal(copy(best.observations, best.masks), plain)


@pytest.mark.parametrize(
    ("algorithm", "kind", "rules"),
    [("ppo", MaskablePPO, "european"), ("a2c", A2C, "european"), ("dqn", DQN, "sutton-barto")],
)
def test_a_run_loads_as_the_policy_that_it_explores_with(train, algorithm, kind, rules):
    folder, best = train("--rules", rules, algorithm=algorithm), solve(rules)
    row = np.flatnonzero((best.observations[:, :4] == [11, 0, 6, 0]).all(axis=1))[:1]
    seen, masks, count = best.observations[row], best.masks[row], 1500
    (chances,) = load_policy(folder, stochastic=True)(seen, masks)
    model = kind.load(folder / "model.zip")
    model.set_random_seed(0)
    masking = {"action_masks": masks} if kind is MaskablePPO else {}
    drawn = np.concatenate([model.predict(seen, **masking)[0] for _ in range(count)])
    shares = np.bincount(drawn * masks[0, drawn], minlength=len(chances)) / count
    assert (abs(shares - chances) <= 4 * np.sqrt(chances * (1 - chances) / count)).all()
    assert chances.max() < 0.95


def test_a_format_1_run_still_loads_and_resumes():
    folder = Path(shutil.copytree(FORMAT_1, "old"))
    recorded = read_curve(folder)[-1]["exact/expected_return"]
    assert expected_return("twist", load_policy(folder)) == pytest.approx(recorded, abs=1e-9)
    ppo.main(["--resume", "old", "--steps", "1010000"])
    assert read_curve(folder)[-1]["exact/expected_return"] == pytest.approx(recorded, abs=0.01)


def test_loading_a_run_never_runs_its_code():
    path = Path(shutil.copytree(FORMAT_1, "run")) / "model.zip"
    replace_member(path, "data", b"not even read")
    random_state = torch.get_rng_state()
    load_policy("run")
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.save(Trap(), trap := BytesIO())
    replace_member(path, "policy.pth", trap.getvalue())
    with pytest.raises(InputError, match=r"model\.zip is damaged"):
        load_policy("run")
    assert not Path("sprung").exists()


def test_a_truncated_or_missing_model_is_named():
    path = Path(shutil.copytree(FORMAT_1, "run")) / "model.zip"
    path.write_bytes(path.read_bytes()[:5000])
    for name in ("run", path):
        with pytest.raises(InputError, match=r"model\.zip is damaged"):
            load_policy(name, allow_code=True)
    path.unlink()
    with pytest.raises(InputError, match=r"model\.zip is missing"):
        load_policy("run")


def test_a_bare_model_must_fit_the_rules():
    with pytest.raises(InputError, match="Give the rules that it was trained on"):
        load_policy(FORMAT_1 / "model.zip", "vegas", allow_code=True)


@pytest.mark.parametrize("encoding", ["multi-discrete", "one-hot"])
@pytest.mark.parametrize("kind", [PPO, MaskablePPO, A2C, DQN, QRDQN])
def test_any_model_plays_its_own_choice_and_never_an_illegal_one(kind, encoding):
    rules = Rules.preset("european")
    best = solve(rules)
    model = kind("MlpPolicy", BlackjackVecEnv(1, rules, encoding=encoding), seed=0)
    ours = as_policy(model)(best.observations, best.masks)
    own, _ = model.predict(
        encode(best.observations, layout_of(rules), encoding), deterministic=True
    )
    rows = np.arange(len(ours))
    was_legal = best.masks[rows, own]
    assert best.masks[rows, ours].all() and not was_legal.all()
    np.testing.assert_array_equal(ours[was_legal], own[was_legal])
    if kind is not MaskablePPO:
        assert not ours[~was_legal].any()  # as the table would play them


def test_a_saved_one_hot_model_of_house_rules_needs_them_named():
    rules = Rules(max_twists=2)
    model = A2C("MlpPolicy", BlackjackVecEnv(1, rules, encoding="one-hot"))
    model.save("house.zip")
    model = A2C.load("house.zip")
    with pytest.raises(InputError, match="rules that it was trained on"):
        as_policy(model, "twist")
    assert expected_return(rules, as_policy(model)) == expected_return(
        rules, as_policy(model, rules)
    )
