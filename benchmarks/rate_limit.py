"""How long `openai:` takes to score `twist` under a rate limit: `python -m benchmarks.rate_limit`.

The server is a mock on this machine, which answers at once. Its limit is a token bucket: it holds
`burst` requests, and fills at `per_minute`. The least possible time is that of one request for
each question, with none refused.
"""

import os
from tempfile import TemporaryDirectory
from threading import Lock
from time import monotonic

import tyro

import blackjack_env as bj
from agents.loading import load_policy
from tests.mock_server import serving


class TokenBucket:
    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second, self._burst = per_second, burst
        self._tokens, self._filled_at, self._lock = float(burst), monotonic(), Lock()
        self.refused = 0

    def refuse(self, _request: object) -> tuple[int, object] | None:
        with self._lock:
            now = monotonic()
            gained = (now - self._filled_at) * self._per_second
            self._tokens, self._filled_at = min(self._burst, self._tokens + gained), now
            if self._tokens < 1:
                self.refused += 1
                return 429, {"error": {"message": "Rate limit reached"}}
            self._tokens -= 1
            return None


def main(per_minute: int = 500, burst: int = 50) -> None:
    best, bucket = bj.solve("twist"), TokenBucket(per_minute / 60, burst)
    with serving() as server, TemporaryDirectory() as folder:
        server.refuse = bucket.refuse
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none", XDG_DATA_HOME=folder)
        start = monotonic()
        policy = load_policy("openai:mock", "twist")
        regret = best.assess(policy).regret
        seconds = monotonic() - start
    questions = len(policy.model.replies)
    least = (questions - burst) * 60 / per_minute
    print(f"{questions} questions in {seconds:.1f} s, with a regret of {regret:.4f}.")
    print(f"That is {seconds / least:.2f} times the least possible, {least:.1f} s.")
    print(f"{bucket.refused} of {len(server.requests)} requests were refused.")


if __name__ == "__main__":
    tyro.cli(main)
