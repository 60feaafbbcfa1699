"""A single env plays in plain Python while a child process compiles its kernel."""

import copy
import os
import pickle
import subprocess
import sys
import time

import gymnasium
import numpy as np
import psutil
import pytest

from blackjack_env.compiled import jit
from blackjack_env.compiled.interpreter import interpreted_on
from blackjack_env.compiled.jit import record

# A tiny kernel. A child that imports it waits for the file "go", so a test can hold it up.
COUNTER = """
import os, sys, time
while sys.flags.safe_path and not os.path.exists("go"):
    open("compiling", "w").close()
    time.sleep(0.01)

def add(total, compiled_rules, number):
    total[0] += number
    return total[0]
"""
PLAYER = """
import os, sys, time, numpy as np, psutil
from blackjack_env.compiled import background, jit
from counter import add

background.available_cores = lambda: 2
kernel, steps = jit.BoundKernel(add, np.zeros(1, int), np.zeros(1)), 0
children = lambda: len(psutil.Process().children())
is_compiled = lambda: kernel.step != kernel._step_until_compiled

def play(more=jit.STEPS_BETWEEN_CACHE_CHECKS):
    global steps
    for steps in range(steps + 1, steps + more + 1):
        assert kernel.step(1) == steps

def play_until_compiled():
    open("go", "w").close()
    jit.STEPS_WORTH_WAITING = 10**12
    while not is_compiled():
        time.sleep(0.05)
        play()
"""


@pytest.fixture
def start(tmp_path):
    """Starts a process that runs these lines after PLAYER, with an empty cache at first."""
    (tmp_path / "counter.py").write_text(COUNTER)

    def started(lines):
        return subprocess.Popen(
            [sys.executable, "-B", "-W", "error", "-c", PLAYER + lines],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    yield started
    (tmp_path / "go").touch()  # so that no child waits for ever after a test has failed


def output(process):
    return process.communicate()[0].strip()


def test_it_plays_on_while_a_child_compiles_and_the_next_run_needs_no_child(start):
    first = "play(); print(children(), is_compiled()); play_until_compiled(); play()\n"
    assert output(start(first + "print(children())")) == "1 False\n0"
    assert output(start("play(); print(children(), is_compiled())")) == "0 True"


@pytest.mark.parametrize(("cores", "killed"), [(2, False), (1, False), (1, True)])
def test_a_run_that_ends_before_the_compile_still_fills_the_cache(start, tmp_path, cores, killed):
    lines = "play(); print(children(), flush=True); sys.stdin.read()"
    with start(f"background.available_cores = lambda: {cores}; {lines}") as parent:
        assert parent.stdout.readline() == "1\n"
        (child,) = psutil.Process(parent.pid).children()
        if killed:
            parent.kill()
        assert output(parent) == ""
    (tmp_path / "go").touch()
    while not has_ended(child):  # the test's time limit ends this if the child lives on
        time.sleep(0.05)
    assert output(start("play(); print(children(), is_compiled())")) == "0 True"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_one_compile_serves_every_process(start, tmp_path):
    assert output(start("play()")) == ""
    while not (tmp_path / "compiling").exists():
        time.sleep(0.05)
    # Without the lock, the second child would wait for the file "go" too, and never end.
    lines = "play(); psutil.Process().children()[0].wait(); play_until_compiled(); print('done')"
    assert output(start(lines)) == "done"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_plays_on_and_its_exit_spares_the_child(start):
    lines = """
import warnings; warnings.filterwarnings("ignore", ".*multi-threaded")  # NumPy's own threads
play()
if not (quitter := os.fork()):
    sys.exit()
os.waitpid(quitter, 0)
stayer = os.fork()
play_until_compiled()
if stayer:
    print(os.waitpid(stayer, 0)[1])
"""
    assert output(start(lines)) == "0"


@pytest.mark.parametrize(
    ("obstacle", "waiting", "advice"),
    [
        ("background.available_cores = lambda: 1", 1, "later runs use the cache"),
        ("sys.executable = 'no such program'", 0, "later runs use the cache"),
        (
            "from blackjack_env.compiled import compiler; compiler._usable_cache = lambda _: None",
            0,
            "set NUMBA_CACHE_DIR to a free folder",
        ),
    ],
)
def test_without_help_it_compiles_by_itself_after_a_long_while(start, obstacle, waiting, advice):
    lines = """
jit.STEPS_WORTH_WAITING = 5000
play(5000); print(children(), is_compiled(), flush=True)
play(1); print(children(), is_compiled())
"""
    notice = f"Compiling the blackjack engine; {advice}."
    assert output(start(obstacle + lines)) == f"{waiting} False\n{notice}\n0 True"


@pytest.mark.parametrize("name", ["Blackjack-v1", "Vegas-v0", "GamblerBets-v0"])
def test_copies_and_the_change_to_compiled_code_deal_the_same_cards(name, monkeypatch):
    def play_on(env):
        return [[env.step(1), env.reset()] for _ in range(50)]

    monkeypatch.setattr(jit, "_JIT_IS_OFF", True)
    env = gymnasium.make(f"blackjack_env/{name}")
    env.reset(seed=0)
    play_on(env)
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = [play_on(env), play_on(env)]
    monkeypatch.setattr(jit, "_JIT_IS_OFF", False)
    monkeypatch.setattr(jit, "STEPS_WORTH_WAITING", 0)
    for copied in copies:
        np.testing.assert_equal([play_on(copied), play_on(copy.deepcopy(copied))], expected)


HAND = record(total="i1", cards=("i1", (2,)))
SEAT = record(best=HAND, hands=(HAND, (2,)), grid=("i2", (2, 2)))


def _shuffle_records(seats, compiled_rules, number):
    seat = seats[0]
    seat.hands[0].total, seat.hands[0].cards[1] = number, compiled_rules[0].cards[1]
    seat.hands[1] = seat.hands[0]
    seat.best = seat.hands[1]
    seat.hands[0].total += 1
    seat.grid[1][0] = seat.best.total


def test_the_interpreter_copies_a_record_that_is_assigned():
    seats, rules = np.zeros(1, SEAT), np.array([(0, (3, 4))], HAND)
    interpreted_on(_shuffle_records, seats, rules)(7)
    expected = [((7, (0, 4)), [(8, (0, 4)), (7, (0, 4))], [(0, 0), (7, 0)])]
    assert seats.tobytes() == np.array(expected, SEAT).tobytes()
