"""A class's folder: each submission gets a row, and its own mark."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest

from agents.loading import load_policy
from blackjack_env import InputError
from evaluate.leaderboard import leaderboard
from evaluate.leaderboard.submissions import Submission

STICK_ON_17, ALWAYS_STICK = -0.0758516600, -0.1829243  # in Blackjack-v1
GOOD = "def policy(observation): return int(observation[0] < 17)\n"
TABLE = json.dumps({str(it): int(it[0] < 17) for it in np.ndindex(22, 11, 2)})
CACHING = """
import os, numpy as np
if not os.path.exists("q.npy"):
    np.save("q.npy", (np.indices((32, 11, 2))[0] < {}).astype(int))
policy = np.load("q.npy")
"""
PATCHING = """
import blackjack_env.solver as solver, evaluate.leaderboard.contests as entries
entries.Contest.entry = solver.Solution.assess = lambda *_: 1 / 0
"""
HANGING = """
import subprocess, sys, pathlib
code = "import time; time.sleep(200)"
child = subprocess.Popen([sys.executable, "-c", code], start_new_session=True)
pathlib.Path({!r}).write_text(str(child.pid))
policy = child.wait()
"""
CHART = "hand,2,3,4,5,6,7,8,9,10,A\n" + "".join(
    f"{kind} {total},{','.join('HS'[total >= 17] * 10)}\n"
    for kind, lowest in (("hard", 4), ("soft", 12))
    for total in range(lowest, 22)
)


def hand_in(files):
    for name, text in files.items():
        Path("class", name).parent.mkdir(parents=True, exist_ok=True)
        Path("class", name).write_text(text)


def marks(rules="Blackjack-v1", *others, **options):
    board = leaderboard(["class", *others], rules, **{"rounds": 1000} | options)
    return {Path(row.policy).as_posix().removeprefix("class/"): row for row in board}


def test_a_submission_meets_neither_a_classmates_files_nor_the_teachers(monkeypatch):
    for variable in ("TEACHERS_KEY", "PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "HOME"):
        monkeypatch.setenv(variable, f"{os.getenv(variable)}{os.pathsep}sk-123")
    monkeypatch.syspath_prepend("class")
    monkeypatch.syspath_prepend(Path.cwd())
    Path("answers.py").write_text(GOOD)
    Path("results.csv").write_text("the teacher's")
    hand_in(
        {
            "ann.py": CACHING.format(17) + "open('results.csv', 'w').close()",
            "bo.py": CACHING.format(0) + PATCHING,
            "copies.py": "try: from ann import policy\n"
            "except ImportError: from answers import policy",
            "tells.py": "import os\ndef policy(_): raise ValueError('sk-123' in str(os.environ))",
        }
    )
    rows = marks()
    assert rows["ann.py"].expected_return == pytest.approx(STICK_ON_17)
    assert rows["bo.py"].expected_return == pytest.approx(ALWAYS_STICK, abs=1e-6)
    assert (rows["ann.py"].note, rows["bo.py"].note) == (None, "imports the solver")
    assert "No module named 'answers'" in rows["copies.py"].error
    assert rows["tells.py"].error.startswith("The policy raised ValueError: False")
    assert Path("results.csv").read_text() == "the teacher's"
    assert {path.name for path in Path("class").iterdir()} == rows.keys()


def test_a_submission_that_fails_gets_an_error_row(command):
    hand_in(
        {
            "raises.py": "def policy(observation): raise ValueError('no\\n\\x1b[31mway')",
            "exits.py": "import os; print(input); policy = os._exit(0)",
            "hangs.py": HANGING.format(str(Path("child").absolute())),
            "slow.py": "import time\ndef policy(seen, masks): time.sleep(0.5); return masks[:, 0]",
            "misnamed.py": f"def agent(seen): ...\nopen({str(Path('ran').absolute())!r}, 'w')",
            "essay.pdf": "",
        }
    )
    out, err = command("class", "--rules", "Blackjack-v1", "--json", "--time-limit", "2")
    rows = {Path(row["policy"]).name: row for row in json.loads(out)}
    assert {name: row["error"].partition(". It is given")[0] for name, row in rows.items()} == {
        "exits.py": "It ended its process, with status 0.",
        "hangs.py": "It took over the time limit of 2 s.",
        "slow.py": "It took over the time limit of 2 s.",
        "raises.py": "The policy raised ValueError: no ?[31mway",
        "misnamed.py": "It defines nothing named policy, and so was not run.",
        "essay.pdf": "It is not a .py file, a chart, a saved table or a model.",
    }
    assert all(row["rank"] is row["regret"] is row["mean"] is None for row in rows.values())
    assert "no sandbox" in err and not Path("ran").exists()
    left = [it for it in psutil.process_iter() if it.pid == int(Path("child").read_text())]
    assert [it.status() for it in left] in ([], ["zombie"])


def test_subfolders_tables_and_charts_are_submissions():
    hand_in(
        {
            "ann/agent.py": "from train import TOTAL\ndef policy(seen): return seen[0] < TOTAL",
            "ann/train.py": "TOTAL = int(open('data/total.txt').read())",
            "ann/data/total.txt": "17",
            "ann/check.py": "from blackjack_env.solver import solve\nfrom agent import policy",
            "bo/hw1/mine.py": "from agents import stick as policy",
            "bo/hw1/agents.py": "from train.runner import train\ndef stick(seen): return 0",
            "cy/README.md": "My chart.",
            "cy/chart.csv": CHART,
            "__late.md": "".join(
                f"|{line.replace(',', '|')}|\n" for line in CHART.split("\n")[:-1]
            ),
            "di.json": TABLE,
            "ed/one.py": GOOD,
            "ed/two.py": GOOD,
            "flo/notes.txt": "Sorry.",
            "__pycache__/junk.py": GOOD,
            ".DS_Store": "",
        }
    )
    np.save("class/gil.npy", (np.indices((32, 11, 2))[0] < 17).astype(int))
    rows = marks()
    assert rows["ann"].note == "agent.py, check.py imports the solver"
    assert rows.pop("bo").expected_return == pytest.approx(ALWAYS_STICK, abs=1e-6)
    assert rows.pop("ed").error.startswith("Its policy could be in one.py, two.py. Name one")
    assert "It holds no policy." in rows.pop("flo").error
    assert {name: row.expected_return for name, row in rows.items()} == dict.fromkeys(
        ["ann", "cy", "__late.md", "di.json", "gil.npy"], pytest.approx(STICK_ON_17)
    )


def test_a_file_that_cannot_be_read_gets_a_row_that_names_the_cause():
    hand_in({"good.json": TABLE, "text.npy": "0 1 1 0", "huge.json": '{"(1e999, 1, 0)": 0}'})
    hand_in({"photo.png": "", "work.ipynb": "{}", "nested.json": "[" * 10**5, "torn.zip": "PK"})
    hand_in({"fenced.json": f"```json\n{TABLE}\n```"})
    hand_in({"../folder/policy.py": GOOD})
    shutil.make_archive("class/zipped", "zip", "folder")
    np.savez_compressed("class/torn.npz", np.random.default_rng(0).integers(2, size=(32, 11, 2)))
    whole = Path("class/torn.npz").read_bytes()
    Path("class/torn.npz").write_bytes(whole[:60] + b"\xff" * 40 + whole[100:])
    Path("class/link.py").symlink_to("nowhere")
    rows = marks(allow_code=True)
    assert rows.pop("good.json").expected_return == pytest.approx(STICK_ON_17)
    causes = {
        "text.npy": "not in NumPy's format",
        "huge.json": "'(1e999, 1, 0)' is not an observation",
        "fenced.json": "not valid JSON at line 1, where it has '```json'",
        "photo.png": "is a picture",
        "work.ipynb": "is a notebook",
        "nested.json": "recursion",
        "torn.zip": "is damaged",
        "zipped.zip": "Unpack it into a subfolder",
        "torn.npz": "it is damaged",
        "link.py": "No such file",
    }
    assert rows.keys() == causes.keys()
    assert [name for name, cause in causes.items() if cause not in rows[name].error] == []


@pytest.mark.parametrize(
    "stage",
    [
        "evaluate.leaderboard.submissions._files_of",
        "evaluate.leaderboard.contests.caveat",
        "evaluate.leaderboard.simulations.simulate",
    ],
    ids=["listing", "loading", "simulating"],
)
def test_an_error_of_any_type_at_any_stage_ends_in_a_row(stage, monkeypatch, add_run):
    def failing(*_, **__):
        raise MemoryError("out of it")

    hand_in({"chart.csv": CHART})
    shutil.copytree(add_run(), "class/run")
    monkeypatch.setattr(stage, failing)
    errors = {name: row.error for name, row in marks(None).items()}
    assert errors == dict.fromkeys(["chart.csv", "run"], "MemoryError: out of it")


def test_the_file_named_policy_is_marked_and_an_empty_policy_is_not(add_run):
    trainer = "policy = {}\nif __name__ == '__main__':\n    policy[16, 10, 0] = 1\n"
    hand_in({f"{name}/train.py": trainer for name in ("ann", "bo")})
    hand_in({f"{name}/policy.json": TABLE for name in ("ann", "cy", "di")})
    hand_in({"cy/agent.py": GOOD})
    shutil.copytree(add_run(), "class/di/runs/mine")
    rows = marks()
    assert (rows["ann"].regret, rows["di"].regret) == pytest.approx([0.0327386] * 2, abs=1e-7)
    assert rows["ann"].note == "policy.json"
    assert "Code under `if __name__ == '__main__'` is not run" in rows["bo"].error
    assert "could be in agent.py, policy.json" in rows["cy"].error


ZEROS = """
import numpy as np
Q = np.zeros((32, 11, 2, 2))
def policy(seen): return Q[seen[0], seen[1], int(seen[2])].argmax()
if __name__ == "__main__":
    Q[:17, ..., 1] = 1
"""
PICKLING = """
import pickle
class Agent:
    def act(self, seen): return seen[0] < self.total
if __name__ == "__main__":
    agent = Agent()
    agent.total = 17
    with open("agent.pkl", "wb") as file:
        pickle.dump(agent, file)
policy = pickle.load(open("agent.pkl", "rb")).act
"""


def test_code_that_was_written_as_a_script_gets_its_mark_or_the_cause():
    hand_in({"zeros.py": ZEROS, "pickles/policy.py": PICKLING, "saved.py.txt": GOOD})
    hand_in({"named.py": "policy = 'stick-on-17'"})
    subprocess.run([sys.executable, "policy.py"], cwd="class/pickles", check=True)
    rows = marks()
    assert [rows[it].expected_return for it in ("pickles", "named.py")] == [
        pytest.approx(STICK_ON_17)
    ] * 2
    assert rows["pickles"].note == "policy.py, __main__ block not run"
    assert "always sticks, as if it had learned nothing. Code under" in rows["zeros.py"].error
    assert "must be named saved.py" in rows["saved.py.txt"].error


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import sys\nsys.exit()", "it exits. That is at line 2 of ann.py: sys.exit()"),
        ("!pip install gym", "That line is: !pip install gym"),
        ("if __name__ == '__main__': policy = {}", "nothing named policy. Code under"),
    ],
)
def test_a_file_that_cannot_be_imported_says_where_it_failed(code, cause):
    hand_in({"ann.py": code})
    with pytest.raises(InputError, match=re.escape(cause)):
        load_policy("class/ann.py")


@pytest.mark.parametrize(
    ("code", "notes"),
    [
        ("import blackjack_env as bj\npolicy = bj.solve().policy", ["imports the solver"]),
        ("from blackjack_env import solve as s\npolicy = s().policy", ["imports the solver"]),
        ("from blackjack_env import *\npolicy = solve().policy", ["imports the solver"]),
        ("policy = __import__('blackjack_env.solver')", ["imports the solver"]),
        ("policy = 'optimal'", ["imports the solver"]),
        (
            "from agents import loading\npolicy = loading.load_policy('Optimal')",
            ["imports the solver"],
        ),
        ("policy = 'basic'", ["uses the built-in basic"]),
        ("import blackjack_env as bj, numpy as np\npolicy = np.linalg.solve  # bj.solve", []),
        ("label = 'optimal'\npolicy = {}", []),
    ],
)
def test_code_that_reaches_the_solver_is_noted(code, notes):
    hand_in({"ann.py": code})
    assert Submission.at(Path("class/ann.py")).notes == notes


STUCK = """
import os, subprocess, sys, pathlib
orphan = "import subprocess as s; print(s.Popen(['sleep', '200'], stdout=s.DEVNULL).pid)"
pid = int(subprocess.check_output([sys.executable, "-c", orphan], start_new_session=True))
pathlib.Path({!r}).write_text(f"{{os.getpid()}} {{pid}} {{os.getcwd()}}")
policy = sum(range(10**11))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a process adopt orphans")
@pytest.mark.parametrize("ending", ["SIGHUP", pytest.param("SIGKILL", marks=pytest.mark.slow)])
def test_no_process_or_folder_outlives_the_marking(ending):
    report = Path("report").absolute()
    hand_in({"stuck.py": STUCK.format(str(report))})
    with subprocess.Popen(
        [sys.executable, "-m", "evaluate", "class"],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as marker:
        while marker.poll() is None and not (report.exists() and report.read_text()):
            time.sleep(0.05)
        marker.send_signal(getattr(signal, ending))
    *pids, folder = report.read_text().split(" ", 2)
    while Path(folder).parent.exists():
        time.sleep(0.05)
    assert not any(psutil.pid_exists(int(pid)) for pid in pids)


def test_a_row_says_how_logits_were_read_and_one_keyword_samples_them():
    logits = "policy = np.stack([0 * (total := np.indices((32, 11, 2))[0]), 16.5 - total], -1)"
    hand_in({"ann.py": f"import numpy as np\n{logits}"})
    np.save("class/bo.npy", runpy.run_path("class/ann.py")["policy"])
    for row in marks(stochastic=True).values():
        assert (row.regret, row.read_as) == (pytest.approx(0.0752249, abs=1e-7), "logits, sampled")
    text = str(leaderboard("class/bo.npy", "Blackjack-v1", rounds=10))
    assert "played greedily: class/bo.npy" in text and "0.032739" in text


def test_a_named_file_imports_its_own_agents_and_train():
    hand_in({"agents.py": "from train import TOTAL", "train.py": "TOTAL = 17"})
    hand_in({"mine.py": "from agents import TOTAL\npolicy = lambda seen: seen[0] < TOTAL"})
    (row,) = leaderboard("class/mine.py", "Blackjack-v1", rounds=10)
    assert row.expected_return == pytest.approx(STICK_ON_17)
    assert hasattr(sys.modules["agents"], "loading")


def test_runs_in_a_class_get_rows_and_do_not_choose_its_game(add_run):
    hand_in({"ann.csv": CHART, "__late.py": GOOD})
    for name, which in {"bo": "classic", "cy/runs/mine": "first", "torn": "first"}.items():
        shutil.copytree(add_run(which, name), f"class/{name}")
    Path("class/torn/config.json").write_text("{")
    assert {name: (row.rules, bool(row.error)) for name, row in marks(None).items()} == {
        "ann.csv": ("twist", False),
        "__late.py": ("twist", False),
        "bo": ("twist-classic", False),
        "cy/runs/mine": ("twist", False),
        "torn": ("twist", True),
    }
    Path("class/__late.py").unlink()
    assert "does not fit" in marks("vegas")["bo"].error


def test_a_picture_beside_runs_gets_a_row_and_adds_no_game(add_run):
    add_run("classic")
    Path("runs/curves.png").touch()
    board = leaderboard(["runs", "optimal"], rounds=10)
    assert [(row.rules, bool(row.error)) for row in board] == [
        ("twist-classic", failed) for failed in (False, False, True)
    ]


def test_a_submission_over_the_limit_is_not_copied():
    hand_in({"ann/agent.py": GOOD, "ann/weights.bin": ""})
    os.truncate("class/ann/weights.bin", 10**9)
    assert "may have 1,000,000,000" in marks()["ann"].error
    assert "Not scored: 1 of 1." in str(leaderboard("class"))


@pytest.mark.parametrize(
    ("rules", "programs"),
    [
        (
            "classroom",
            [
                "import numpy as np\npolicy = lambda seen, masks: np.ones(len(seen), int)",
                "import random; random.seed(0)\ndef policy(seen): return random.randrange(2)",
                "from blackjack_env.policies import with_memory\n"
                "def step(seen, masks, last, starts):\n"
                "    return (starts | (last is not None and last < 9)), seen[:, 0]\n"
                "policy = with_memory(step)",
                "from agents.loading import load_policy\n"
                "policy = load_policy('stick-on-15', 'sutton-barto')",
            ],
        ),
        ("vegas-shoe", ["from agents.hi_lo import HiLo\npolicy = HiLo('vegas-shoe')"]),
    ],
    ids=["one round", "shoe"],
)
def test_a_submission_gets_the_row_that_it_would_if_named(rules, programs):
    hand_in({f"{number}.py": program for number, program in enumerate(programs)})
    shutil.copytree("class", "named")
    rows = marks(rules, *Path("named").iterdir(), regret_rounds=0)
    for number in range(len(programs)):
        submitted, named = rows[f"{number}.py"], rows[f"named/{number}.py"]
        assert submitted.as_json() | {"policy": named.policy} == named.as_json()


def test_a_submission_that_is_asked_move_by_move_plays_fewer_rounds(monkeypatch):
    monkeypatch.setattr("evaluate.leaderboard.contests.ROUNDS_ONE_BY_ONE", 2000)
    hand_in({"coin.py": "import random; random.seed(0)\npolicy = lambda _: random.randrange(2)"})
    rows = marks("Blackjack-v1", "random", rounds=None)
    coin, exact = rows["coin.py"], rows["random"]
    assert (coin.rounds, exact.rounds) == (2000, 10**6)
    assert abs(coin.regret - exact.regret) < 4 * coin.regret_standard_error


class TotalOnly(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = env.observation_space[0]

    def observation(self, observation):
        return observation[0]


def test_a_class_is_marked_in_the_teachers_own_wrapper():
    hand_in({"ann.py": "def policy(total): return total < 17"})
    row = marks(TotalOnly(gymnasium.make("Blackjack-v1")))["ann.py"]
    assert (row.error, row.expected_return) == (None, pytest.approx(STICK_ON_17))
