"""A small OpenAI-compatible server on 127.0.0.1."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def total_in(prompt):
    return int(re.search(r"You have (?:\w+ (\d+))?", prompt)[1] or 20)


def stand_on(total):
    def reply(prompt):
        move = "hit" if total_in(prompt) < total else "stand"
        return {"content": f"Hit or stand?\n<answer>{move}</answer>"}

    return reply


class Handler(BaseHTTPRequestHandler):
    """`server.reply(text)` gives a message, or else a status, a body and any headers."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        conversation = "\n".join(message["content"] for message in request["messages"])
        reply = self.server.refuse(request) or self.server.reply(conversation)
        if isinstance(reply, dict):
            choice = {"finish_reason": reply.pop("finish_reason", "stop"), "message": reply}
            reply = 200, {"choices": [choice]}
        status, body, *headers = reply
        self.send_response(status)
        for header in [("Content-Type", "application/json"), *headers]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that has given up is no error."""


@contextmanager
def serving():
    """Run a server that stands on 17. Set its `reply` or its `refuse` to change that."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply, server.refuse = [], stand_on(17), lambda _: None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
