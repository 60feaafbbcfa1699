"""Against a real scheduler and two workers, each in a folder of its own and on loopback only."""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from blackjack_env import InputError
from blackjack_env.runs.curve import read_curve
from evaluate.leaderboard import leaderboard
from train import sweep, tabular

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

# Left to itself, Dask serves HTTP on every interface, and looks up a route to find its own IP.
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
LAUNCHER = """
import sys

def stay_on_loopback(event, details):
    if event in ("socket.bind", "socket.connect") and details[1][0] != "127.0.0.1":
        raise SystemExit(f"{event} {details[1]}")

sys.addaudithook(stay_on_loopback)
import distributed.worker
distributed.worker.get_ip = lambda host: "127.0.0.1"
from dask.__main__ import main
main()
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class LoopbackCluster:
    def __init__(self, root, stack):
        self._root, self._stack, self._started = root, stack, []
        note = root / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(note))
        wait_for(lambda: note.exists() and note.read_text().rstrip().endswith("}"))
        self.address = json.loads(note.read_text())["address"]

    @property
    def workers(self):
        return [process for process in self._started[1:] if process.poll() is None]

    def top_up(self):
        for _ in range(2 - len(self.workers)):
            self._start("worker", self.address, "--no-nanny", "--nthreads", "1")
        with distributed.Client(self.address, set_as_default=False) as client:
            wait_for(lambda: len(client.nthreads()) == 2)

    def _start(self, *arguments):
        (folder := self._root / str(len(self._started))).mkdir()
        process = subprocess.Popen(
            ["env", f"TMPDIR={folder}", sys.executable, "-c", LAUNCHER, *arguments, *LOOPBACK],
            cwd=folder,
            stderr=self._stack.enter_context((folder / "log").open("w")),
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        self._started.append(process)
        return process


@pytest.fixture(scope="module")
def _cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield LoopbackCluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def cluster(_cluster):
    _cluster.top_up()
    return _cluster


def test_the_cluster_is_on_loopback_only(cluster):
    processes = {each.pid for each in (cluster.scheduler, *cluster.workers)}
    sockets = [found for found in psutil.net_connections() if found.pid in processes]
    assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}


def test_a_worker_dies_midway_and_the_leaderboard_is_the_same(cluster, scores, own_policy, add_run):
    fatal = own_policy(f"""
        import contextlib, os
        with contextlib.suppress(FileExistsError):
            if os.getpid() != {psutil.Process().pid}:
                os.mkdir({str(Path("first-worker-here").absolute())!r})
                os.kill(os.getpid(), 9)
        return observations[:, 0] < 16
    """)
    flags = [fatal, add_run(), "--dealer", add_run("croupier"), "--rounds", "3e6"]
    assert scores(*flags, "--scheduler", cluster.address) == scores(*flags)
    assert len(cluster.workers) == 1


def test_a_shoe_comes_out_the_same(cluster, scores):
    flags = ["hi-lo", "--rules", "vegas-shoe", "--rounds", "1000001"]
    flags += ["--max-hands", "1", "--regret-rounds", "100"]
    assert scores(*flags, "--scheduler", cluster.address) == scores(*flags)


def test_memory_sampling_and_tables_go_to_the_workers(cluster):
    class TwistsOnce:
        def step(self, observations, masks, memory, starts):
            return starts.astype(int), memory

    policies = {"once": TwistsOnce(), "table": {(13, 2, 0): 1}}
    policies["coin"] = lambda observations, masks: np.random.randint(0, 2, len(masks))
    here, there = (
        leaderboard(policies, "Blackjack-v1", rounds=20_000, scheduler=address)
        for address in (None, cluster.address)
    )
    for name in ("once", "table"):
        assert (there[name].mean, there[name].note) == (here[name].mean, here[name].note)
    assert there["coin"].note == "samples"
    assert abs(there["coin"].mean - here["coin"].mean) < 6 * here["coin"].standard_error


def test_faults_on_a_worker_name_the_policy(cluster, refusal, own_policy):
    name = own_policy(f"""
        import os
        assert os.getpid() == {psutil.Process().pid}, "far from home"
        return masks[:, 1]
    """)
    message = refusal(name, "--scheduler", cluster.address)
    assert message.startswith(f"error: {name}: The policy raised AssertionError: far from home")
    lock = threading.Lock()
    locked = {"locked": lambda observations, masks: masks[:, int(lock.locked())]}
    with pytest.raises(InputError, match="locked: It cannot be sent"):
        leaderboard(locked, scheduler=cluster.address)


def test_a_worker_dies_midway_and_the_sweep_loses_nothing(cluster, capsys):
    victim, orphans = psutil.Process(cluster.workers[0].pid), []

    def kill_while_training():
        orphans.extend(wait_for(victim.children))
        victim.kill()

    (killer := threading.Thread(target=kill_while_training)).start()
    flags = ["--rules", "twist-classic", "--steps", "2"]
    sweep.main(["tabular", *flags, "--seeds", "0", "1", "--scheduler", cluster.address])
    killer.join()
    assert len(cluster.workers) == 1
    assert "differ only by seed" in capsys.readouterr().out
    for seed in ("0", "1"):
        tabular.main([*flags, "--seed", seed, "--out", seed])
        brought_back = Path("runs/sweep-tabular-twist-classic", f"seed={seed}")
        assert (brought_back / "table.npz").read_bytes() == Path(seed, "table.npz").read_bytes()
        assert read_curve(brought_back)[-1]["step"] == 2
    assert not any(each.is_running() and each.status() != "zombie" for each in orphans)


def test_a_swept_function_takes_its_code_along(cluster, capsys):
    Path("neighbour.py").write_text("def sticking_on(n): return lambda seen: seen[0] < n")
    Path("swept.py").write_text(
        "from neighbour import sticking_on\n"
        "def learn(run, total=12): run.record(1, sticking_on(total))"
    )
    flags = ["--rules", "twist", "--total", "17", "--seeds", "0", "--rounds", "9", "--json"]
    sweep.main(["swept.py", *flags, "--scheduler", cluster.address])
    (row,) = json.loads(capsys.readouterr().out)
    assert row["expected_return"] == pytest.approx(-0.0233895603)


def test_a_lost_scheduler_is_an_error(tmp_path, refusal, monkeypatch):
    with ExitStack() as stack:
        idle = LoopbackCluster(tmp_path, stack)
        waiting = distributed.as_completed

        def lose_the_scheduler(futures, **how):
            idle.scheduler.kill()
            return waiting(futures, **how)

        monkeypatch.setattr(distributed, "as_completed", lose_the_scheduler)
        assert "was lost" in refusal("optimal", "--scheduler", idle.address)


def test_an_unreachable_scheduler_is_an_error(refusal, monkeypatch):
    monkeypatch.setattr("evaluate.workers.cluster.SECONDS_TO_CONNECT", 0.2)
    with closing(socket.socket()) as closed:
        closed.bind(("127.0.0.1", 0))  # held, so that nobody else can listen there
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        message = refusal("--scheduler", address)
        assert f"No Dask scheduler answers at {address}" in message
        assert "dask scheduler --host 127.0.0.1 --dashboard-address 127.0.0.1:0" in message
        with pytest.raises(SystemExit, match="No Dask scheduler answers"):
            sweep.main(["tabular", "--scheduler", address])
    assert not Path("runs").exists()


@pytest.mark.parametrize("address", ["", "8786", "127.0.0.1"])
def test_what_is_no_address_never_reaches_dask(refusal, monkeypatch, address):
    monkeypatch.setattr(distributed, "Client", pytest.fail)
    assert "has an address like" in refusal("--scheduler", address)


def test_without_dask_the_extra_is_named(refusal, monkeypatch):
    monkeypatch.setattr("blackjack_env.errors.find_spec", lambda name: None)
    monkeypatch.setattr(distributed, "Client", pytest.fail)
    assert "blackjack-env[dask]" in refusal("--scheduler", "127.0.0.1:8786")
