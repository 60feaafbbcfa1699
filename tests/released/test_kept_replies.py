"""A file of kept replies, as 5e0a329 wrote it for a mock server that stands on 17.

That release also kept a cut-off reply at hard 20, an aborted one at hard 19, and an unreadable one
at hard 12. It read every "Answer: stand" as a hit, from the line "Alternative: hit" after it.
"""

import json
from hashlib import sha256

import pytest

from agents.loading import load_policy
from blackjack_env import Rules, solve
from tests.mock_server import serving, total_in

RULES = Rules.preset("console", max_twists=2)
NAME = "openai:sample,max_tokens=200,parallel=1"


def file_name(url):
    identity = [url, {"model": "sample", "temperature": 0.0, "max_tokens": 200}]
    return f"openai-sample-{sha256(json.dumps(identity).encode()).hexdigest()[:16]}.jsonl"


def same_model(text):
    if "hard 12" in text and "move alone" not in text:
        return {"content": "It depends."}
    stand = "Answer: stand\nReason: it is enough.\nAlternative: hit"
    return {"content": stand if total_in(text) >= 17 else "Answer: hit"}


def test_finished_replies_are_read_anew_and_the_others_are_asked(samples, tmp_path, monkeypatch):
    pytest.importorskip("openai")
    written = (samples / "replies-1" / file_name("http://127.0.0.1:42507/v1")).read_bytes()
    records = [json.loads(line) for line in written.split(b"\n")[1:]]
    finished = {
        it["prompt"]: it["reply"] for it in records if it["reply"]["finish_reason"] == "stop"
    }
    with serving() as server:
        server.reply = same_model
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        kept = tmp_path / "data" / "blackjack-env" / "replies-1" / file_name(server.url)
        kept.parent.mkdir(parents=True)
        kept.write_bytes(written)

        policy = load_policy(NAME, RULES)
        assert policy.model.replies == finished and len(records) - len(finished) == 4
        server.requests.clear()
        assert solve(RULES).assess(policy).regret == solve(RULES).assess("stick-on-17").regret
    assert {total_in(it["messages"][0]["content"]) for it in server.requests} == {12, 19, 20}
    assert kept.read_bytes().startswith(written) and policy.why_not_exact is None
