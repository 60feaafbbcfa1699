"""One game, and what its events have left to show."""

import secrets
from typing import NamedTuple

import numpy as np

from evaluate.game.flags import PlayFlags
from evaluate.game.game import Game
from evaluate.game.machine import Advice, Event, Heading, Scene, Sentence, Settled, Sheet, Welcome

_MOST_POINTS = 200  # of a line in the plot


class LuckPlot(NamedTuple):
    """Winnings and their expected part, as SVG points in a box of 100 by 100."""

    won: str
    skill: str
    luck: str
    """The outline of the gap between those two."""
    rival: str
    ticks: dict[str, float]


class Sitting:
    def __init__(self, game: Game, flags: PlayFlags) -> None:
        self.game, self.flags = game, flags
        self.welcome, self.heading = Welcome("", ""), ""
        self.scoreboard: Sheet | None = None
        self.farewell: list[Event] = []
        self.deals_itself = False
        self._totals = [np.zeros((2, len(game.tallies)))]  # won and expected, after each round
        self._clear_round()
        self._take(game.start())

    def apply(self, action: str) -> None:
        self._take(self.game.apply(action))

    @property
    def standings(self) -> list[tuple[str, float, float]]:
        """Each name, what it has won, and what its decisions win on average."""
        return list(zip((one.name for one in self.game.tallies), *self._totals[-1], strict=True))

    @property
    def rounds(self) -> int:
        return len(self._totals) - 1

    @property
    def plot(self) -> LuckPlot:
        shown = np.unique(np.linspace(0, self.rounds, _MOST_POINTS).round().astype(int))
        totals = np.array([self._totals[number] for number in shown])
        won, skill, rival = totals[:, 0, 0], totals[:, 1, 0], totals[:, 0, -1]
        lines = [won, skill, rival] if self.game.rival else [won, skill]
        room = max(np.ptp(lines) / 6, 1)  # between the labels of 0 and of either end
        low, high = np.floor(min(np.min(lines), -room)), np.ceil(max(np.max(lines), room))
        across = 100 * shown / max(self.rounds, 1)

        def points(line: np.ndarray, step: int = 1) -> str:
            pairs = zip(across[::step], 100 * (high - line[::step]) / (high - low), strict=True)
            return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)

        ticks = {
            f"{high:+,.0f}": 0,
            "0": 100 * high / (high - low),
            f"\N{MINUS SIGN}{-low:,.0f}": 100,
        }
        gap = f"{points(won)} {points(skill, -1)}"
        return LuckPlot(
            points(won), points(skill), gap, points(rival) * bool(self.game.rival), ticks
        )

    def _clear_round(self) -> None:
        self.sentences: list[Sentence] = []
        self.results: dict[bool, list[Sentence]] = {False: [], True: []}
        self.scenes: dict[bool, Scene] = {}  # like the results, by whether they are the rival's
        self.advice: list[Advice] = []

    def _take(self, events: list[Event]) -> None:
        self.turn = secrets.token_hex(8)  # a form from an earlier turn plays nothing
        headings = [place for place, event in enumerate(events) if isinstance(event, Heading)]
        if self.game.question is None:
            *headings, end = headings
            events, self.farewell = events[:end], events[end + 1 :]
        if headings and self.heading:
            self._clear_round()
        for event in events:
            match event:
                case Welcome():
                    self.welcome = event
                case Heading(text):
                    self.heading = text
                case Sentence():
                    self.sentences.append(event)
                    if event.tone in ("win", "loss", "draw"):
                        self.results[True in self.scenes].append(event)
                case Scene():
                    self.scenes[event.of_rival] = event
                case Advice():
                    self.advice = [event, *(one for one in self.advice if one != event)]
                case Sheet():
                    self.scoreboard = event
                case Settled(rewards, expected):
                    self._totals.append(self._totals[-1] + [rewards, expected])
