"""`openai:NAME`, against servers on 127.0.0.1."""

import json
import pickle
import random
import socket
import subprocess
import sys
import threading
import time
from copy import copy
from itertools import count
from urllib.request import urlopen

import numpy as np
import pytest

from agents.llm.bounds import regret_bounds
from agents.loading import load_policy
from blackjack_env import InputError, Rules, simulate, strategy_chart
from blackjack_env.policies import PolicyWarning
from blackjack_env.solver import solve
from evaluate.__main__ import main
from evaluate.game.flags import PlayFlags
from evaluate.game.setup import open_game
from evaluate.game.view_protocol import Sentence
from tests.mock_server import stand_on, total_in

SMALL = Rules.preset("console", max_twists=2)
SMALL_FLAGS = ["--rules", "console", "--max-twists", "2"]
KEY = "sk-not-a-real-key"


def assess(name="openai:test", rules=SMALL):
    return solve(rules).assess(load_policy(name, rules))


def choices(rules=SMALL):
    return int((solve(rules).masks.sum(axis=1) > 1).sum())


def prompts(server):
    return {request["messages"][0]["content"] for request in server.requests}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_each_question_is_announced_and_only_a_few_are_asked_again(server, capsys):
    policy = load_policy("openai:test", SMALL)
    assert f"{choices()} questions to ask" in capsys.readouterr().err and not server.requests
    assert solve(SMALL).assess(policy).regret == assess("stick-on-17").regret
    simulate(SMALL, pickle.loads(pickle.dumps(policy)), 200, seed=0)
    assert len(prompts(server)) == choices() and len(server.requests) < 1.3 * choices()
    server.requests.clear()
    assert assess("openai:test,parallel=2,timeout=50").regret == assess("stick-on-17").regret
    assert len(server.requests) == 16
    assert f"0 questions to ask, and {choices()} already answered" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*not exact")
@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ("", {"temperature": 0}),
        (", max_tokens=9,temperature=1", {"temperature": 1, "max_tokens": 9}),
        (",temperature=null,reasoning_effort=none", {"reasoning_effort": "none"}),
        (
            ',seed=3,chat_template_kwargs={"enable_thinking":false,"a":[1,2]},stop=",",store=False',
            {"temperature": 0, "seed": 3, "stop": ",", "store": False}
            | {"chat_template_kwargs": {"enable_thinking": False, "a": [1, 2]}},
        ),
    ],
)
def test_any_setting_is_passed_on_or_left_out(server, settings, sent):
    load_policy(f"openai:test{settings}", SMALL)([[16, 0, 0, 0]])
    del server.requests[0]["messages"]
    assert server.requests[0] == {"model": "test"} | sent


@pytest.mark.parametrize("status", [400, 500])
def test_a_model_that_refuses_temperature_is_scored_but_not_exactly(server, status):
    refusal = status, {"error": {"message": "Unsupported value: 'temperature' does not support 0."}}
    server.refuse = lambda request: refusal if "temperature" in request else None
    with pytest.warns(PolicyWarning, match="not exact, as it samples at its own temperature"):
        assert assess().regret == assess("stick-on-17").regret
    with pytest.raises(InputError, match=r"does not support 0.*temperature=null"):
        assess("openai:test,temperature=0.5")


@pytest.mark.parametrize("total", [16, 18])
def test_the_replies_of_other_weights_are_set_aside(server, replies_folder, capsys, total):
    assess()
    [file] = replies_folder.iterdir()
    old, server.reply = file.read_bytes(), stand_on(total)
    policy = load_policy("openai:test", SMALL)
    assert solve(SMALL).assess(policy).regret == assess(f"stick-on-{total}").regret
    [aside] = set(replies_folder.iterdir()) - {file}
    assert aside.read_bytes() == old and str(aside) in capsys.readouterr().err
    assert policy.why_not_exact is None


def test_a_model_that_samples_at_temperature_0_is_not_exact_and_keeps_its_replies(server):
    rng = random.Random(0)
    server.reply = lambda _: {"content": rng.choice(["hit", "stand"])}
    with pytest.warns(PolicyWarning, match="not exact, as its replies vary"):
        first = assess("openai:test,parallel=1").regret
    with pytest.warns(PolicyWarning, match="not exact, as its replies vary"):
        assert assess("openai:test,parallel=1").regret == first


def test_kept_replies_serve_without_their_server_but_not_exactly(server):
    regret = assess().regret
    server.shutdown()
    server.server_close()
    with pytest.warns(PolicyWarning, match="could not be checked"):
        assert assess().regret == regret


def test_an_unreadable_reply_is_followed_by_one_request_for_the_move_alone(server):
    server.reply = lambda text: stand_on(17)(text) if "alone" in text else {"content": "Tricky."}
    assert assess().regret == assess("stick-on-17").regret
    _, reply, request = server.requests[choices()]["messages"]
    assert reply == {"role": "assistant", "content": "Tricky."}
    assert request["content"].endswith("one of: stick, twist.")
    server.reply = lambda text: stand_on(15)(text) if "alone" in text else {"content": "Tricky."}
    assert assess().regret == assess("stick-on-15").regret


@pytest.mark.parametrize(
    "failure",
    [
        *({"content": "hit", "finish_reason": it} for it in ("abort", "content_filter", "length")),
        (200, {"choices": [{"message": {"content": "hit"}, "error": {"message": "Lost"}}]}),
        (200, {"error": {"code": 429, "message": "Upstream is busy"}}),
        (429, {"error": {"message": "Slow down"}}, ("Retry-After", "0.01")),
        (502, "Bad gateway"),
        None,  # the connection is dropped
        (200, ""),  # an overloaded server keeps the connection open, and then sends nothing
        (400, {"error": {"code": "content_filter", "message": "The response was filtered"}}),
        {"content": "hit", "finish_reason": None},  # from a server that otherwise gives reasons
    ],
    ids=range(11),
)
def test_a_passing_failure_is_asked_again_and_never_kept(server, replies_folder, failure):
    calls, reply = count(), server.reply
    server.reply = lambda text: copy(failure) if next(calls) % 10 in (3, 4) else reply(text)
    assert assess("openai:test,parallel=1").regret == assess("stick-on-17").regret
    [file] = replies_folder.iterdir()
    assert file.read_text().count('"finish_reason": "stop"') == file.read_text().count("\n")


def test_the_very_first_connection_may_be_dropped(server):
    server.reply = lambda text: stand_on(17)(text) if len(server.requests) > 1 else None
    assert assess("openai:test,parallel=1").regret == assess("stick-on-17").regret


def test_a_single_slot_may_refuse_the_other_requests_for_as_long_as_a_reply_takes(
    server, monkeypatch
):
    monkeypatch.setattr("agents.llm.openai_requests.PATIENCE", 0.5)
    calls, is_free = count(), threading.Event()

    def one_slow_reply(text):
        if next(calls) == 0:
            time.sleep(1)
            is_free.set()
        elif not is_free.is_set():
            return 503, {"error": {"message": "slot unavailable"}}
        return stand_on(17)(text)

    server.reply = one_slow_reply
    assert assess("openai:test,parallel=2").regret == assess("stick-on-17").regret


@pytest.mark.filterwarnings("ignore:.*not exact")
def test_one_rare_move_of_a_model_that_samples_is_not_taken_for_other_weights(
    server, replies_folder
):
    observation = [[16, 0, 0, 0]]
    load_policy("openai:test,temperature=1", SMALL)(observation)
    server.reply = stand_on(16)
    load_policy("openai:test,temperature=1", SMALL)(observation)
    assert not list(replies_folder.glob("*set-aside*"))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OPENAI_BASE_URL", "127.0.0.1:8000/v1"),
        ("OPENAI_BASE_URL", "http://127.0.0.1:PORT/v1"),
        ("OPENAI_API_KEY", f"\u201c{KEY}\u201d"),
    ],
)
def test_a_mistyped_variable_is_named(server, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=f"^{variable} (must be|has a stray)"):
        assess()


def test_a_key_with_a_line_ending_and_a_reply_with_half_an_emoji_are_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\r")
    server.reply = lambda text: {"content": "hit" if "alone" in text else "Hmm \ud83d"}
    assert load_policy("openai:test", SMALL)([[16, 0, 0, 0]]).tolist() == [[0, 1]]


@pytest.mark.parametrize("reason", [None, ""])
def test_a_server_that_gives_no_finish_reason_is_believed_the_second_time(server, reason):
    server.reply = lambda text: stand_on(17)(text) | {"finish_reason": reason}
    assert assess().regret == assess("stick-on-17").regret


def test_the_time_limit_allows_for_the_queue_at_a_single_slot(server, monkeypatch):
    from openai.resources.chat import Completions

    together, limits, create = threading.Barrier(4, timeout=60), [], Completions.create

    def recorded(self, **request):
        limits.append(request["timeout"])
        if len(limits) <= 4:
            together.wait()
        return create(self, **request)

    monkeypatch.setattr(Completions, "create", recorded)
    assess("openai:test,parallel=4,timeout=100")
    assert max(limits) == 400


def test_a_file_of_replies_that_cannot_be_written_is_found_before_asking(server, replies_folder):
    replies_folder.parent.mkdir(parents=True)
    replies_folder.touch()
    with pytest.raises(InputError, match="Cannot keep the model's replies in"):
        assess()
    assert not server.requests


def test_several_questions_are_asked_at_a_time(server):
    together, reply = threading.Barrier(3, timeout=60), server.reply

    def wait_for_company(prompt):
        if len(server.requests) <= 3:
            together.wait()
        return reply(prompt)

    server.reply = wait_for_company
    assess("openai:test,parallel=3")
    assert not together.broken


def test_unreadable_replies_are_played_as_sticks_and_counted(server, capsys):
    reply = server.reply
    server.reply = lambda prompt: {"content": "Hmm."} if " 16," in prompt else reply(prompt)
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


@pytest.mark.filterwarnings("error::blackjack_env.policies.PolicyWarning")
def test_the_games_verdict_carries_the_caveat(server, tmp_path):
    flags = PlayFlags(
        watch="openai:a/test,temperature=1", rounds=1, seed=0, scores=tmp_path / "file"
    )
    said = [event.text for event in open_game(flags).start() if isinstance(event, Sentence)]
    assert "A warning about test: not exact, as it samples at temperature 1." in said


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
        (lambda _: (429, {"message": "Daily cap"}, ("Retry-After", "9000")), "'Daily cap'.*later"),
        (lambda _: (429, {"error": {"code": "insufficient_quota"}}), "out of credit"),
        (lambda _: (200, {"error": {"message": "Out of memory"}}), "an error: 'Out of memory'"),
        (lambda _: {"content": "hit", "finish_reason": "length"}, "cut off.*max_tokens"),
        (lambda _: {"finish_reason": "content_filter"}, "unfinished.*content_filter"),
        (lambda _: (404, {"detail": "Not Found"}), "404.*ends in /v1"),
        (lambda _: (200, {"hello": 1}), "sent no chat completion"),
        (lambda _: (400, [{"error": {"message": "Bad key"}}]), "400: 'Bad key'"),
        (lambda _: (400, {"error": {"message": "Error", "metadata": {"raw": "top_k"}}}), "top_k"),
    ],
)
def test_a_server_that_fails(server, reply, cause):
    server.reply = reply
    with pytest.raises(InputError, match=cause):
        assess("openai:test,timeout=0.1" if "no reply" in cause else "openai:test")


def test_a_reply_that_fills_max_tokens_without_a_finish_reason_is_cut_off(server):
    body = {"choices": [{"message": {"content": "hit"}}], "usage": {"completion_tokens": 9}}
    server.reply = lambda _: (200, body)
    with pytest.raises(InputError, match="cut off"):
        assess("openai:test,max_tokens=9")


def test_an_error_that_quotes_the_request_does_not_blame_its_temperature(server):
    server.refuse = lambda request: (422, {"detail": [{"msg": "Extra: top_q", "input": request}]})
    with pytest.raises(InputError, match=r"top_q.*the settings after it"):
        assess("openai:test,top_q=1,temperature=0")


def test_a_server_that_is_down(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=f"127.0.0.1:{server.server_port} cannot be reached"):
        assess()


@pytest.mark.parametrize(
    ("name", "rules", "cause"),
    [
        ("openai:", "twist", "Name a model"),
        ("openai:test,seed", "twist", "SETTING=VALUE"),
        ("openai:test,stream=true", "twist", "'stream' is not a setting"),
        ("openai:test,chat_template_kwargs={thinking:false}", "twist", "single quotes"),
        ("openai:test,parallel=0", "twist", "'parallel' is wrong"),
        ("openai:test", "memory-easy", "Hi-Lo counting"),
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
    assert prompts(server) < {question.prompt for question in announced}


def test_a_game_with_a_goal_is_scored(server):
    rules = SMALL.replace(chips=1, goal=3, bets=(1, 2))
    server.reply = lambda text: {"content": "I bet 1." if "must bet" in text else "I stand."}
    assert assess(rules=rules).regret == pytest.approx(assess("always-stick", rules).regret)


def test_the_row_of_a_model_that_samples_is_not_exact_and_says_why(server, capsys):
    main(["openai:test,temperature=1", "stick-on-17", *SMALL_FLAGS, "--rounds", "100", "--json"])
    model, script = sorted(json.loads(capsys.readouterr().out), key=lambda row: row["policy"])
    assert script["exact"] and not model["exact"] and model["regret"] == script["regret"]
    assert model["note"] == "not exact, as it samples at temperature 1"


def test_the_chart_of_a_model_that_samples_is_not_called_exact(server):
    summary = strategy_chart(load_policy("openai:test,temperature=1", SMALL), SMALL).summary
    assert "Exact" not in summary[0] and "samples at temperature 1" in summary[1]


def test_the_commonest_decisions_bound_the_regret(server):
    low, high = regret_bounds("openai:test", SMALL, coverage=0.8)
    assert len(prompts(server)) < 0.6 * choices()
    inner_low, inner_high = regret_bounds("openai:test", SMALL, coverage=0.95)
    assert 0 < low <= inner_low <= assess().regret <= inner_high < high


def test_unreadable_replies_widen_the_bounds_and_alone_are_refused(server):
    server.reply = lambda text: {"content": "Hmm."} if total_in(text) == 8 else stand_on(17)(text)
    low, high = regret_bounds("openai:some", SMALL, coverage=1)
    assert low == pytest.approx(assess("stick-on-17").regret) and high > low
    server.reply = lambda _: {"content": "Hmm."}
    with pytest.raises(InputError, match=r"None of the .* names a move"):
        regret_bounds("openai:none", SMALL)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_smollm_behind_transformers_serve(monkeypatch, tmp_path):
    pytest.importorskip("uvicorn")
    model, port = "HuggingFaceTB/SmolLM2-135M-Instruct", free_port()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
    monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")
    name = f'openai:{model},max_tokens=100,stop=[".",":"]'  # left alone, it writes on and on
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            while not is_healthy(port):
                assert process.poll() is None
                time.sleep(1)
            policy = load_policy(name, "twist")
            observations = np.array([[total, 0, 10, 0] for total in (8, 12, 16, 20)])
            played = policy(observations, np.ones((4, 2), bool))
        finally:
            process.terminate()
    again = load_policy(name, "twist")  # with the server gone
    assert np.array_equal(again(observations, np.ones((4, 2), bool)), played)
    assert all(reply["content"] for reply in again.model.replies.values())


def is_healthy(port):
    try:
        with urlopen(f"http://127.0.0.1:{port}/health", timeout=10):
            return True
    except OSError:
        return False
