"""The training loop that every algorithm shares: learn, save, score, and again."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from math import ceil
from time import perf_counter

import numpy as np

from agents.loading import matchup_of
from agents.runs.curve import Point, read_curve, write_curve
from agents.runs.run import Run
from evaluate.chart.picture import strategy_figure
from train.learner import Learner
from train.runner.display import progress_bar
from train.runner.tensorboard_log import Board

POINTS = 25  # evenly spaced on the curve of a whole run
SECONDS_BETWEEN_CHECKPOINTS = 60  # at most
SECONDS_BETWEEN_PICTURES = 60  # at least; drawing one takes longer than scoring


def train(run: Run, learner: Learner, scorer: Callable[[], Point]) -> Point:
    """Learn until the run's last step or Ctrl+C. Returns the last point of the curve."""
    learner.deal(int(np.random.SeedSequence([run.config.seed, learner.steps]).generate_state(1)[0]))
    with (
        _interruption() as interrupted,
        closing(Board(run)) as board,
        progress_bar(run.config.steps, learner.steps) as show,
    ):
        log = _Log(run, learner, scorer, board)
        show(learner.steps, log.curve[-1])
        while learner.steps < run.config.steps and not interrupted.is_set():
            figures = learner.learn(_next_mark(learner.steps, run))
            if log.point_is_due:
                log.checkpoint(figures)
            show(learner.steps, log.curve[-1])
        if learner.steps > log.curve[-1]["step"]:  # interrupted between two points
            log.checkpoint(figures)
        log.add_picture()
    return log.curve[-1]


class _Stopwatch:
    def __init__(self) -> None:
        self._start = perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._start


class _Log:
    """Saves and scores the learner, for the curve file and for TensorBoard alike."""

    def __init__(
        self, run: Run, learner: Learner, scorer: Callable[[], Point], board: Board
    ) -> None:
        self._run, self._learner, self._scorer, self._board = run, learner, scorer, board
        self._last_point, self._last_picture = _Stopwatch(), _Stopwatch()
        self.curve = [point for point in read_curve(run.folder) if point["step"] <= learner.steps]
        if not self.curve or self.curve[-1]["step"] < learner.steps:
            self._add_point({})

    @property
    def point_is_due(self) -> bool:
        last = int(self.curve[-1]["step"])
        # Most of the learning is over by the first mark, so a few points come before it.
        doubled = max(2 * last, _next_mark(0, self._run) // 16)
        reached = self._learner.steps >= min(doubled, _next_mark(last, self._run))
        return reached or self._last_point.seconds > SECONDS_BETWEEN_CHECKPOINTS

    def checkpoint(self, figures: dict[str, float]) -> None:
        speed = (self._learner.steps - self.curve[-1]["step"]) / self._last_point.seconds
        # Saving comes first, so that a killed run's curve is never ahead of its checkpoint.
        self._learner.save(self._run.folder)
        self._add_point(figures | {"time/steps_per_second": speed})

    def add_picture(self) -> None:
        figure = strategy_figure(matchup_of(self._run.config), self._learner.policy())
        self._board.add_strategy(figure, self._learner.steps)
        self._last_picture = _Stopwatch()

    def _add_point(self, figures: dict[str, float]) -> None:
        scoring = _Stopwatch()
        point = {"step": self._learner.steps} | self._scorer()
        self.curve.append(point | figures | {"time/scoring_seconds": scoring.seconds})
        self._board.add_point(self.curve[-1])
        write_curve(self._run.folder, self.curve)
        if self._last_picture.seconds > SECONDS_BETWEEN_PICTURES:
            self.add_picture()
        self._last_point = _Stopwatch()


def _next_mark(step: int, run: Run) -> int:
    spacing = ceil(run.config.steps / POINTS)
    return min((step // spacing + 1) * spacing, run.config.steps)


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Turns Ctrl+C or a polite kill into an event, so that it never lands inside an update."""
    interrupted = threading.Event()

    def on_signal(*_: object) -> None:
        if interrupted.is_set():  # asked twice: leave now, with the last checkpoint
            raise KeyboardInterrupt
        interrupted.set()

    hears_signals = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if hears_signals else ()
    before = {number: signal.signal(number, on_signal) for number in signals}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
