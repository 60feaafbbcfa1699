"""One game in the browser. It turns the game's events into what the page shows."""

import secrets

import numpy as np

from evaluate.game.flags import PlayFlags
from evaluate.game.game import Game
from evaluate.game.view_protocol import (
    Advice,
    Event,
    Heading,
    Replay,
    Scene,
    Sentence,
    Settled,
    Sheet,
    Standing,
    Welcome,
)
from evaluate.web.plot import Plot, count_axis, linear_axis, points

_MOST_POINTS = 200  # on a line of the plot, so that a long game is drawn as quickly as a short one


class Sitting:
    def __init__(self, game: Game, flags: PlayFlags) -> None:
        self.game, self.flags = game, flags
        self.welcome, self.heading = Welcome("", ""), ""
        self.scoreboard: Sheet | None = None
        self.verdict: list[Sentence] = []
        self.mistakes: list[Sheet] = []
        self.replay: Replay | None = None
        self.deals_itself = bool(flags.rounds and not game.people)
        # For the start and for each round since: a standing for everyone on the scoreboard.
        self._history = [[tally.standing for tally in game.tallies.values() if tally.judge]]
        self._clear_round()
        self._take(game.start())

    def apply(self, action: str) -> None:
        self._take(self.game.apply(action))

    @property
    def standings(self) -> list[tuple[str, Standing]]:
        names = (one.name for one in self.game.tallies)
        return list(zip(names, self._history[-1], strict=True))

    @property
    def rounds(self) -> int:
        """The number of rounds that the plot covers so far."""
        return len(self._history) - 1

    @property
    def plot(self) -> Plot:
        """A plot of each participant's actual and expected result, round by round.

        The gap between the first participant's two lines is luck, and is shaded.
        """
        rounds = np.unique(np.linspace(0, self.rounds, _MOST_POINTS).round().astype(int))
        history = np.array([self._history[number] for number in rounds])
        x = count_axis("Round", self.rounds)
        if self.game.rules.goal:
            y = linear_axis("Goal probability", min(history.min(), 0), 100, "%")
        else:
            label = f"{self.game.judge.unit.name.capitalize()} won"
            y = linear_axis(label, history.min(), history.max(), least_step=1)
        lines = {
            f"player-{player} {measure}": points(x, y, rounds, history[:, player, column])
            for player in reversed(range(history.shape[1]))  # so that the first is drawn on top
            for column, measure in enumerate(Standing._fields)
        }
        skill_backwards = points(x, y, rounds[::-1], history[::-1, 0, 1])
        return Plot(x, y, lines, band=f"{lines['player-0 result']} {skill_backwards}")

    def _clear_round(self) -> None:
        self.sentences: list[Sentence] = []
        self.advice: list[Advice] = []
        # The keys of these two are False for your table, and True for the rival's copy.
        self.results: dict[bool, list[Sentence]] = {False: [], True: []}
        self.scenes: dict[bool, Scene] = {}

    def _take(self, events: list[Event]) -> None:
        self.turn = secrets.token_hex(8)  # a form from an earlier turn plays nothing
        headings = [place for place, event in enumerate(events) if isinstance(event, Heading)]
        if self.game.question is None:  # the last heading opens the verdict
            *headings, end = headings
            events, ending = events[:end], events[end + 1 :]
            self.verdict = [event for event in ending if isinstance(event, Sentence)]
            self.mistakes = [event for event in ending if isinstance(event, Sheet)]
            self.replay = next((event for event in ending if isinstance(event, Replay)), None)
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
                case Settled(_, standings) if standings:
                    self._history.append(standings)
