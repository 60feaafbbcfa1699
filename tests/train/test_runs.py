"""Run folders: what they hold, and that training can stop and go on."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from agents.learned.sb3.models import read_tensors
from blackjack_env import Rules
from blackjack_env.charts.picture import strategy_figure
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from train import a2c, dqn, ppo
from train.__main__ import main as blackjack_train
from train.networks.learner import NetworkLearner


def weights(folder):
    with ZipFile(folder / "model.zip") as archive:
        return torch.cat([layer.flatten() for layer in read_tensors(archive, "policy").values()])


def column(folder, tag):
    return [point[tag] for point in read_curve(folder) if tag in point]


def board(folder):
    return EventAccumulator(str(folder)).Reload()


def test_a_run_records_how_it_was_made_and_says_what_to_try(train, capsys):
    folder = train("--rules", "twist", "--max-twists", "2", "--seed", "7", "--ent-coef", "0.2")
    config = Run.open(folder).config
    assert folder == Path("runs/ppo-house-7")
    assert (config.rules, config.seed, config.steps) == (Rules(max_twists=2), 7, 4096)
    assert config.settings["ent_coef"] == 0.2
    assert config.versions["torch"] == metadata.version("torch")
    printed = capsys.readouterr()
    regret = f"{column(folder, 'exact/regret')[-1]:.6f}"
    assert regret in printed.out
    assert f"python -m evaluate.chart {folder}" in printed.out


def test_tensorboard_gets_the_curves_the_settings_and_the_chart(train, monkeypatch):
    monkeypatch.setattr("blackjack_env.charts.picture.strategy_figure", strategy_figure)
    folder = train()
    events = board(folder)
    assert {
        *(
            f"exact/{name}"
            for name in ("expected_return", "optimal_return", "regret", "best_share")
        ),
        *(f"simulated/{name}_rate" for name in ("win", "draw", "loss")),
        *(f"train/{name}_loss" for name in ("policy_gradient", "value", "entropy")),
    } <= set(events.Tags()["scalars"])
    regrets = [event.value for event in events.Scalars("exact/regret")]
    assert regrets == pytest.approx(column(folder, "exact/regret"))
    assert events.Images("strategy/chart")[-1].encoded_image_string.startswith(b"\x89PNG")
    assert b"ent_coef" in b"".join(events.PluginTagToContent("hparams").values())
    (layout,) = events.Tensors("custom_scalars__config__")
    assert b"exact/(expected|optimal)_return" in layout.tensor_proto.string_val[0]


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "dqn"])
def test_the_same_seed_gives_the_same_weights_in_a_new_folder(train, algorithm):
    first, again, other = (train("--seed", seed, algorithm=algorithm) for seed in (1, 1, 2))
    assert again.name == f"{first.name}_2"
    assert torch.equal(weights(first), weights(again))
    assert not torch.equal(weights(first), weights(other))


def test_a_run_ends_within_one_step_of_the_tables(train):
    assert column(train("--steps", "1.5e3"), "step")[-1] == 6 * 256


def test_ctrl_c_saves_and_resume_goes_on_with_fresh_cards(train, monkeypatch, capsys):
    learn, deal, dealt = NetworkLearner.learn, NetworkLearner.reset, []

    def learn_and_be_interrupted(self, until):
        if self.steps == 2048:
            signal.raise_signal(signal.SIGINT)
        return learn(self, until)

    def deal_and_note(self, seed):
        deal(self, seed)
        dealt.append((self._observations.tolist(), len(self.model.policy.optimizer.state)))

    monkeypatch.setattr(NetworkLearner, "learn", learn_and_be_interrupted)
    monkeypatch.setattr(NetworkLearner, "reset", deal_and_note)
    with pytest.raises(SystemExit) as stop:
        train("--steps", "8192", "--out", "my run")
    assert stop.value.code == 130
    assert "python -m train.ppo --resume 'my run'" in capsys.readouterr().out
    ppo.main(["--resume", "my run"])

    steps = column("my run", "step")
    assert steps == [0, 1024, 2048, 3072, 4096, 6144, 8192]
    rates = [0.01 * (1 - (step - 1024) / 8192) ** 2 for step in steps[1:]]
    assert column("my run", "train/learning_rate") == pytest.approx(rates)
    (first_cards, first_moments), (later_cards, later_moments) = dealt
    assert first_cards != later_cards
    assert first_moments == 0 < later_moments


@pytest.mark.parametrize("command", [a2c, dqn])
def test_steps_lengthens_a_finished_run(train, command):
    folder = train(algorithm=command.ALGORITHM.name)
    command.main(["--resume", "latest", "--steps", "8192"])
    assert column(folder, "step")[-5:] == [2048, 3072, 4096, 6144, 8192]
    assert Run.open(folder).config.steps == 8192


def test_a_run_killed_before_its_last_score_is_finished_by_resume(train):
    folder = train()
    whole, lines = column(folder, "exact/regret"), (folder / "curve.jsonl").read_text().splitlines()
    (folder / "curve.jsonl").write_text("\r\n\r\n".join(lines[:-1]), "utf-8-sig")
    ppo.main(["--resume", str(folder)])
    assert column(folder, "exact/regret") == whole


def test_the_real_command_is_locked_and_survives_kill_9(refusal):
    flags = ["--steps", "5e5", "--num-envs", "256", "--n-steps", "8", "--out", "run"]
    with subprocess.Popen([sys.executable, "-m", "train.ppo", *flags]) as process:
        try:
            while process.poll() is None and len(read_curve("run")) < 3:
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            assert "Another process is training in run" in refusal("--resume", "run")
        finally:
            process.kill()
    before = read_curve("run")
    ppo.main(["--resume", "run"])
    steps, rates = column("run", "step"), column("run", "train/learning_rate")
    assert read_curve("run")[: len(before)] == before
    assert steps == sorted(set(steps)) and before[-1]["step"] < 500_000 <= steps[-1]
    assert rates == sorted(rates, reverse=True)
    assert sorted({event.step for event in board("run").Scalars("exact/regret")}) == steps


def test_a_rival_is_stored_by_a_name_that_works_from_any_folder(train):
    player = train("--rules", "twist-classic")
    dealer = train("--seat", "dealer", "--opponent", "latest")
    config = json.loads((dealer / "config.json").read_text())
    assert config["rival"] == str(player.resolve())
    assert dealer.name == "ppo-twist-classic-dealer-0"
    assert Run.open(train("--dealer", dealer)).config.rival == str(dealer.resolve())


def test_training_works_off_the_main_thread(train):
    with ThreadPoolExecutor(1) as pool:
        assert column(pool.submit(train).result(), "step")[-1] == 4096


def test_blackjack_train_passes_its_flags_on(capsys):
    blackjack_train(["a2c", "--steps", "100", "--num-envs", "50"])
    assert column("runs/a2c-twist-0", "step") == [0, 100]
    blackjack_train([])
    assert "ppo,a2c,dqn,tabular,recurrent,selfplay,sweep" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="Did you mean 'ppo'"):
        blackjack_train(["pppo"])


def test_help_does_not_import_torch():
    script = (
        "import sys, contextlib, train.__main__ as command\n"
        "for name in ('ppo', 'a2c', 'tabular', 'selfplay'):\n"
        "    with contextlib.suppress(SystemExit): command.main([name, '--help'])\n"
        "assert 'torch' not in sys.modules"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"--ent-coef" in shown and b"--step-size" in shown and b"--decks" in shown
