"""Bad input ends a training command with a short error, and changes no file."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rules vegaz", "The presets are twist, twist-classic"),
        ("--rules missing.toml", "missing.toml"),
        ("--decks 9", "decks"),
        ("--num-envs 0", "--num-envs cannot be 0"),
        ("--num-envs 1e9", "1048576"),
        (
            "--num-envs 1e6 --n-steps 1e3",
            "the limit is 4,000,000,000. Lower --num-envs or --n-steps",
        ),
        ("--rules memory-hard --width 1024 --batch-size 1e6 --n-steps 500", "Lower --width"),
        (
            "--ent-coef 0 --final-ent-coef 0.03",
            "--final-ent-coef has an effect only with an --ent-coef above 0",
        ),
        ("--defaults sb3 --final-ent-coef 0.1", "--ent-coef-schedule that falls"),
        ("--defaults sb3 --batch-size 1", "two samples or more"),
        ("--normalize-advantage maybe", "--normalize-advantage cannot be maybe"),
        ("--target-kl -1", "--target-kl cannot be -1"),
        ("--points 0", "points must be"),
        ("--loop sb3 --rules vegas-shoe", "Only the fast loop can train with --objective score"),
        ("--loop sb3 --shuffle false", "Give --shuffle true"),
        ("--rules vegas-shoe --credit episode", "needs --credit round"),
        ("--steps 0", "--steps cannot be 0"),
        ("--steps 1e30", "--steps cannot be"),
        ("--seed -1", "seed must be a whole number from 0"),
        ("--learning-rate nan", "--learning-rate cannot be nan"),
        ("--width 1e6", "--width cannot be"),
        ("--seat player --opponent random", "An opponent goes with the dealer's seat"),
        ("--seat dealer --dealer random", "Drop one"),
        ("--seat dealer --rules vegas", "the dealer follows a script"),
        ("--seat dealer --opponent optimall", "Did you mean 'optimal'"),
        ("--dealer model.zip", "name its run folder"),
        ("--resume nowhere", "no run folder nowhere"),
        ("--resume latest", "no latest run"),
    ],
)
def test_bad_flags(refusal, flags, message):
    assert message in refusal(*flags.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--buffer-size 10", "at least --num-envs"),
        ("--rules vegas-shoe --counting unseen --buffer-size 16777216", "Lower --buffer-size"),
        ("--loop sb3 --targets multi-step", "Only the fast loop can train with --targets"),
    ],
)
def test_bad_flags_of_dqn(refusal, flags, message):
    assert message in refusal(*flags.split(), algorithm="dqn")


def test_nothing_is_overwritten(train, refusal):
    assert "already holds a run" in refusal("--out", train())
    Path("notes.txt").write_text("mine")
    assert "is not empty" in refusal("--out", ".")
    assert "notes.txt" in refusal("--out", "notes.txt")


def test_resume_refuses_any_change_but_the_length(train, refusal):
    folder = train()
    for flags, message in {
        "--rules vegas": "--rules twist, not vegas",
        "--max-twists 2": "not twist (max_twists=2)",
        "--seed 3": "--seed 0, not 3",
        "--seat dealer": "--seat player, not dealer",
        "--dealer random": "--dealer",
        "--learning-rate 0.5": "--learning-rate 0.01, not 0.5",
        "--target-kl 0.5": "--target-kl None, not 0.5",
        "--defaults sb3": "--num-envs 256, not 1",
        "--out elsewhere": "stays in its folder",
        "--rules twist --seed 0": "already made 4,096 steps",
        "--steps 100": "already made 4,096 steps",
    }.items():
        assert message in refusal("--resume", folder, *flags.split())
    assert "python -m train.ppo" in refusal("--resume", folder, algorithm="dqn")


@pytest.mark.parametrize("name", ["model.zip", "config.json", "curve.jsonl"])
def test_resume_names_a_truncated_file(train, refusal, name):
    path = train() / name
    path.write_bytes(path.read_bytes()[:-200])
    assert f"{path} is damaged" in refusal("--resume", path.parent, "--steps", "1e4")
