"""`openai:NAME`, against servers on 127.0.0.1."""

import json
import pickle
import socket
import subprocess
import sys
import threading
import time
from urllib.request import urlopen

import numpy as np
import pytest

from agents.llm.bounds import regret_bounds
from agents.loading import load_policy
from blackjack_env import InputError, Rules, simulate
from blackjack_env.policies import PolicyWarning
from blackjack_env.solver import solve
from evaluate.__main__ import main
from evaluate.game.flags import PlayFlags
from evaluate.game.machine import Sentence
from evaluate.game.setup import open_game

SMALL = Rules.preset("console", max_twists=2)
SMALL_FLAGS = ["--rules", "console", "--max-twists", "2"]
KEY = "sk-not-a-real-key"


def assess(name="openai:test", rules=SMALL):
    return solve(rules).assess(load_policy(name, rules))


def choices(rules=SMALL):
    return int((solve(rules).masks.sum(axis=1) > 1).sum())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_each_question_is_announced_and_paid_for_once(server, capsys):
    policy = load_policy("openai:test", SMALL)
    assert f"{choices()} questions to ask" in capsys.readouterr().err and not server.requests
    assert solve(SMALL).assess(policy).regret == assess("stick-on-17").regret == assess().regret
    simulate(SMALL, pickle.loads(pickle.dumps(policy)), 200, seed=0)
    assert len(server.requests) == choices()
    assert f"0 questions to ask, and {choices()} already answered" in capsys.readouterr().err


def test_other_settings_are_sent_and_asked_afresh(server):
    assess()
    assess("openai:test,parallel=2,timeout=5")
    assess("openai:test, max_tokens=9,temperature=1")
    del server.requests[0]["messages"], server.requests[-1]["messages"]
    assert len(server.requests) == 2 * choices()
    assert server.requests[0] == {"model": "test", "temperature": 0}
    assert server.requests[-1] == {"model": "test", "temperature": 1, "max_tokens": 9}


def test_several_questions_are_asked_at_a_time(server):
    together, reply = threading.Barrier(3, timeout=60), server.reply

    def wait_for_company(prompt):
        if len(server.requests) <= 3:
            together.wait()
        return reply(prompt)

    server.reply = wait_for_company
    assess("openai:test,parallel=3")
    assert not together.broken


@pytest.mark.parametrize(
    "unreadable", [{"content": "Hit or stand."}, {"content": "hit", "finish_reason": "length"}]
)
def test_unreadable_replies_are_played_as_sticks_and_counted(server, capsys, unreadable):
    reply = server.reply
    server.reply = lambda prompt: dict(unreadable) if " 16," in prompt else reply(prompt)
    main(["openai:test", "stick-on-16", *SMALL_FLAGS, "--rounds", "100", "--json"])
    rows = {row["policy"]: row for row in json.loads(capsys.readouterr().out)}
    sixteens = solve(SMALL).observations[:, 0] == 16
    assert rows["openai:test"]["regret"] == rows["stick-on-16"]["regret"]
    assert rows["openai:test"]["unreadable_share"] == pytest.approx(sixteens.sum() / choices())
    assert rows["stick-on-16"]["unreadable_share"] is None
    with pytest.warns(PolicyWarning):
        assert np.array_equal(assess().missing, sixteens)
    main(["openai:test", *SMALL_FLAGS, "--rounds", "100"])
    assert f"{sixteens.sum() / choices():.2%}" in capsys.readouterr().out


def test_the_game_says_when_a_reply_names_no_move(server, tmp_path):
    def watch():
        flags = PlayFlags(watch="openai:maker/test,parallel=1", seed=0, scores=tmp_path / "scores")
        events = open_game(flags).start()
        return " ".join(event.text for event in events if isinstance(event, Sentence))

    assert "watching test." in watch() and "no legal move" not in watch()
    for file in tmp_path.rglob("*.jsonl"):
        file.unlink()
    server.reply = lambda _: {"content": "Hmm."}
    assert "test names no legal move, so it gets the default. test sticks" in watch()


def test_a_refusal_is_short_keeps_the_replies_and_never_the_key(
    server, replies_folder, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    reply, refusal = server.reply, (401, {"error": {"message": f"Wrong key: {KEY}"}})
    server.reply = lambda prompt: refusal if len(server.requests) > 10 else reply(prompt)
    with pytest.raises(SystemExit, match=r"401.*Check OPENAI_API_KEY.*10 replies so far") as ended:
        main(["openai:test,parallel=1", *SMALL_FLAGS])
    [file] = replies_folder.iterdir()
    assert KEY not in f"{ended.value} {file} {file.read_text()}"

    file.write_bytes(file.read_bytes()[:-9])  # as if the power had failed
    server.reply = reply
    assert len(load_policy("openai:test", SMALL).model.replies) == 9
    assert assess().regret == assess("stick-on-17").regret
    assert len(load_policy("openai:test", SMALL).model.replies) == choices()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda _: time.sleep(1), "gave no reply in 0.1 s"),
        (lambda _: (429, {"error": {"message": "Slow down"}}), "429: 'Slow down'.*parallel=1"),
        (lambda _: (404, {"detail": "Not Found"}), "404.*ends in /v1"),
        (lambda _: (200, {"hello": 1}), "sent no chat completion"),
    ],
)
def test_a_server_that_fails(server, reply, cause):
    server.reply = reply
    with pytest.raises(InputError, match=cause):
        assess("openai:test,timeout=0.1" if "no reply" in cause else "openai:test")


def test_a_server_that_is_down(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=f"127.0.0.1:{server.server_port} cannot be reached"):
        assess()


@pytest.mark.parametrize(
    ("name", "rules", "cause"),
    [
        ("openai:", "twist", "Name a model"),
        ("openai:test,temprature=1", "twist", "'temprature' is wrong.*temperature"),
        ("openai:test,parallel=0", "twist", "'parallel' is wrong"),
        ("openai:test", "memory-easy", "--counting hi-lo"),
    ],
)
def test_what_cannot_be_asked_is_refused_at_once(server, name, rules, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(name, rules)


@pytest.mark.parametrize(("package", "extra"), [("openai", "openai"), ("transformers", "hf")])
def test_a_missing_extra_names_its_install_command(server, monkeypatch, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=rf"pip install 'blackjack-env\[{extra}\]'"):
        load_policy(f"{extra}:test")


def test_a_shoe_asks_no_more_than_was_announced(server, capsys, monkeypatch):
    announced = []
    monkeypatch.setattr(
        "agents.llm.model.LanguageModel.announce", lambda _, asked, **__: announced.extend(asked)
    )
    rules = SMALL.replace(penetration=0.5, bets=(1, 2))
    server.reply = lambda prompt: {"content": "bet 2" if "must bet" in prompt else "hit"}
    assert simulate(rules, load_policy("openai:test", rules), 30, seed=0).mean_bet == 2
    asked = {request["messages"][0]["content"] for request in server.requests}
    assert asked < {question.prompt for question in announced}


def test_the_commonest_decisions_bound_the_regret(server):
    low, high = regret_bounds("openai:test", SMALL, coverage=0.8)
    assert len(server.requests) < 0.6 * choices()
    inner_low, inner_high = regret_bounds("openai:test", SMALL, coverage=0.95)
    assert 0 < low <= inner_low <= assess().regret <= inner_high < high


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_smollm_behind_transformers_serve(monkeypatch, tmp_path):
    pytest.importorskip("uvicorn")
    model, port = "HuggingFaceTB/SmolLM2-135M-Instruct", free_port()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
    monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            while not is_healthy(port):
                assert process.poll() is None
                time.sleep(1)
            policy = load_policy(f"openai:{model},max_tokens=24,timeout=600", "twist")
            observations = np.array([[total, 0, 10, 0] for total in (8, 12, 16, 20)])
            played = policy(observations, np.ones((4, 2), bool))
        finally:
            process.terminate()
    again = load_policy(f"openai:{model},max_tokens=24", "twist")  # with the server gone
    assert np.array_equal(again(observations, np.ones((4, 2), bool)), played)
    assert [bool(reply["content"]) for reply in again.model.replies.values()] == [True] * 4


def is_healthy(port):
    try:
        with urlopen(f"http://127.0.0.1:{port}/health", timeout=10):
            return True
    except OSError:
        return False
