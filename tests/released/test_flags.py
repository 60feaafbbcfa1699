"""The flags that the released docs show, read by each command as `python -m` would start it."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:.*found in sys.modules:RuntimeWarning")

RULES = """--decks 2 --max-twists 3 --twist-on-21 never --declare-aces false --naturals both
    --natural-pays 6:5 --ties draw --dealer-shows first --dealer-sticks-on 17
    --dealer-hits-soft-17 true --dealer-gambles 0 --dealer-fixes-aces false
    --dealer-takes-turns false --dealer-announces false --double-on any --double-after-split true
    --max-hands 4 --resplit-aces true --hit-split-aces false --surrender late --peek true
    --insurance true --penetration 0.75 --bets 1,2,4 --counting unseen --charlie 6"""
TRAINING = "--steps 1e6 --seed 1 --out new --seat dealer --opponent optimal"
TRAINERS = {
    "ppo": "--learning-rate 0.01 --num-envs 8 --gae-lambda 1 --objective mean --network lines",
    "a2c": "--learning-rate 0.01 --num-envs 8 --objective score --network lines",
    "dqn": "--learning-rate 0.01 --num-envs 8",
    "tabular": "--method monte-carlo --exploration 10 --forgetting 0.25",
}
LINES = [
    *(f"train.{name} {own} {TRAINING} {RULES}" for name, own in TRAINERS.items()),
    *(f"train {name} --dealer optimal" for name in TRAINERS),
    """train.ppo --defaults sb3 --loop sb3 --n-steps 8 --batch-size 64 --n-epochs 2 --gamma 1
        --ent-coef 0.2 --final-ent-coef 0.05 --depth 1 --lr-schedule constant --points 5
        --ent-coef-schedule constant --normalize-advantage true --activation tanh
        --adam-beta2 0.999 --adam-eps 1e-5 --averaged-share 0""",
    "train.ppo --shuffle true --credit episode --objective rewards --edge-of sampling",
    "train.dqn --targets one-step --reward-scale 1",
    "train.recurrent --slope-coef 0 --learning-rate 0.01",
    "train.tabular --method sarsa --epsilon 0.1 --step-size 0.001",
    "train.tabular --method expected-sarsa",
    "train.recurrent --memory none --steps 1e6 --seed 1 --out new",
    "train.selfplay --steps 1e6 --seed 1 --out new",
    "train recurrent",
    "train selfplay",
    "train.ppo --resume latest --steps 1e8",
    "train.sweep tabular --seeds 0 1 --method q-learning monte-carlo --steps 5e6 --out new",
    "train sweep ppo --workers 1 --rounds 1e3 --json",
    "train.sweep mine.py:learn --alpha 0.1 0.01 --seeds 0 1 2",
    f"evaluate basic hi-lo --rounds 2e7 --seed 1 --json --bankroll 500 --workers 1 {RULES}",
    "evaluate optimal --worst-dealer --run-code-from-zip --scores scores.sqlite",
    "evaluate hi-lo --regret-rounds 4e5 --time-limit 30 --csv",
    "evaluate optimal --markdown --rows groups",
    "evaluate.round_robin latest --players optimal --dealers optimal --out results.csv",
    "evaluate round-robin",
    "evaluate.memory hi-lo --baseline optimal",
    "evaluate memory hi-lo",
    "evaluate.serve --reward exact --port 8000",
    "evaluate optimal --dealer optimal",
    "evaluate optimal --seat dealer --opponent stick-on-17",
    f"evaluate.chart basic --out chart.svg {RULES}",
    "evaluate chart latest --dealer optimal --run-code-from-zip",
    "evaluate chart optimal --seat dealer --opponent optimal",
    f"evaluate.play --against optimal --coach --bankroll 200 --rounds 10 --seed 0 {RULES}",
    "evaluate.play --watch latest --dealer optimal --pause 0 --scores scores.sqlite",
    "evaluate.play --seat dealer --opponent equilibrium",
    "evaluate.play --players 2 --with basic hi-lo --bankroll none",
    "evaluate.play --drill hands",
    "evaluate.play --drill count",
]


@pytest.fixture
def command(samples, monkeypatch, capsys):
    """Runs a command line in this process, and returns its exit status and all that it said."""
    shutil.copytree(samples / "ppo-twist", "runs/ppo-twist-0")
    Path("mine.py").write_text("def learn(run, alpha=0.1): ...")

    def run(line):
        module, *arguments = line.split()
        monkeypatch.setattr(sys, "argv", [module, *arguments])
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as leaving:
            return leaving.code, "".join(capsys.readouterr()) + str(leaving.code)
        return None, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("line", LINES, ids=lambda line: " ".join(line.split()[:3]))
def test_the_flags_are_accepted(line, command):
    """The rules are looked up once every flag is read, so a missing file ends the command there."""
    status, said = command(f"{line} --rules absent.toml")
    assert status not in (None, 0, 2), said
    assert "absent.toml" in said


def test_a_flag_that_does_not_exist_is_refused_before_the_rules(command):
    assert command("evaluate --no-such-flag --rules absent.toml")[0] == 2


@pytest.mark.parametrize(
    ("module", "flag"),
    [
        ("evaluate", "--scheduler"),
        ("train.sweep", "--scheduler"),
        ("evaluate.play", "--web"),
        ("evaluate.play", "--port"),
        ("evaluate.pairs", "--help"),
    ],
)
def test_a_flag_that_needs_a_server_is_offered(module, flag, command):
    assert flag in command(f"{module} --help")[1]


def test_curves(command):
    assert command("evaluate.chart --curves")[0] in (None, 0)
    assert Path("learning-curves.png").is_file()
    line = "evaluate.chart --curves --each-seed --x-scale log --y-scale linear --out curves.csv"
    assert command(line)[0] in (None, 0)
    assert Path("curves.csv").is_file()


def test_the_memory_command_wants_a_run_with_bets(command):
    assert "no bets on a lasting shoe" in command("train.memory latest")[1]
