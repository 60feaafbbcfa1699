"""How long a move takes in the browser's game: `python -m benchmarks.web`.

A move is its POST and the GET of the next page, over a real socket, with the round saved to disk.
Beside it stands the same server sending one static file.
"""

import re
import threading
from collections.abc import Iterator
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from urllib.parse import urlencode

import numpy as np
import tyro

from evaluate.cli import read_flags
from evaluate.game.flags import PlayFlags
from evaluate.web.pages import Pages
from evaluate.web.server import HOST, listen, server

GAMES = (
    "--rules twist --against optimal --coach",
    "--rules vegas --against basic --coach",
    "--rules vegas-shoe --against hi-lo --coach",
    "--rules vegas --drill hands",
    "--rules gambler-bets --against optimal --coach",
)
_WARM_UP = 30


def main(moves: int = 300) -> None:
    print(
        "| game | median, ms | 99th percentile, ms | median, in static files |\n|---|---|---|---|"
    )
    for game in GAMES:
        with TemporaryDirectory() as folder:
            timed = islice(_times(game, Path(folder, "scores.sqlite")), _WARM_UP, _WARM_UP + moves)
            move, static = 1000 * np.array(list(timed)).T
        median, worst = np.percentile(move, [50, 99])
        print(f"| `{game}` | {median:.0f} | {worst:.0f} | {median / np.median(static):.1f} |")


def _times(game: str, scores: Path) -> Iterator[tuple[float, float]]:
    """Yield the seconds that each random move takes, and those of a static file after it."""
    arguments = ["--web", "--seed", "0", "--scores", str(scores), *game.split()]
    site, listener = server(Pages(read_flags(PlayFlags, "blackjack", arguments))), listen(0)
    threading.Thread(target=site.run, args=[[listener]], daemon=True).start()
    connection, generator = (
        HTTPConnection(HOST, listener.getsockname()[1]),
        np.random.default_rng(0),
    )

    def request(method: str, path: str, body: str | None = None) -> str:
        connection.request(method, path, body)
        return connection.getresponse().read().decode()

    view = "/drill" if "--drill" in game else "/play"
    page = request("GET", view)
    while True:
        choices = re.findall(r'name="action" value="(\w+)" class="(?:main|bet)"', page)
        turn = re.findall(r'name="turn" value="(\w+)"', page)[0]
        if not choices:  # the game has reached its verdict
            request("POST", view, urlencode({"turn": turn, "again": ""}))
            page = request("GET", view)
            continue
        form = urlencode({"turn": turn, "action": generator.choice(choices)})
        started = perf_counter()
        request("POST", view, form)
        page, answered = request("GET", view), perf_counter()
        request("GET", "/static/page.css")
        yield answered - started, perf_counter() - answered


if __name__ == "__main__":
    tyro.cli(main)
