"""A small OpenAI-compatible server on 127.0.0.1, and a fresh folder for replies."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def replies_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    return tmp_path / "data" / "blackjack-env" / "replies-1"


def stand_on_17(prompt):
    total = int(re.search(r"You have (?:\w+ (\d+))?", prompt)[1] or 20)
    return {"content": f"Hit or stand?\n<answer>{'hit' if total < 17 else 'stand'}</answer>"}


class Handler(BaseHTTPRequestHandler):
    """`server.reply(prompt)` gives a message, or else a status and a body."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.reply(request["messages"][0]["content"])
        if isinstance(reply, dict):
            choice = {"finish_reason": reply.pop("finish_reason", "stop"), "message": reply}
            reply = 200, {"choices": [choice]}
        self.send_response(reply[0])
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(reply[1]).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that has given up is no error."""


@pytest.fixture
def server(monkeypatch):
    pytest.importorskip("openai")
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], stand_on_17
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
