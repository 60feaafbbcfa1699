"""What a run writes down as it goes."""

from collections.abc import Callable
from math import isfinite
from pathlib import Path
from time import perf_counter

from blackjack_env.runs.curve import Point, read_curve, write_curve
from blackjack_env.runs.run import Run
from blackjack_env.runs.snapshot import RIVAL_FILE, Snapshot

SECONDS_BETWEEN_CHARTS = 60  # at least; drawing one takes longer than scoring


class Stopwatch:
    def __init__(self) -> None:
        self._start = perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._start


class RunLog:
    """Writes each point of the curve beside the checkpoint that it is about."""

    def __init__(self, run: Run, rival: Snapshot | None, first_step: int = 0) -> None:
        from blackjack_env.runs.events import EventFile  # late, as --help does not need TensorBoard

        self.run = run
        self.curve = [point for point in read_curve(run.folder) if point["step"] <= first_step]
        self.since_point, self._since_chart = Stopwatch(), Stopwatch()
        self._rival, self._events = rival, EventFile(run)
        self._step, self._config_is_written = first_step, False

    @property
    def chart_is_due(self) -> bool:
        return self._since_chart.seconds > SECONDS_BETWEEN_CHARTS

    def add_point(
        self, step: int, metrics: Point, score: Callable[[], Point], save: Callable[[Path], None]
    ) -> None:
        """Nothing is written unless scoring succeeds, and the checkpoint is written first.

        So a curve is never ahead of its checkpoint, and a resume that fails changes no file.
        """
        if learned := step - self._step:
            metrics = metrics | {"time/fps": learned / self.since_point.seconds}
        scoring = Stopwatch()
        point = {"step": step} | score() | metrics | {"time/scoring_seconds": scoring.seconds}
        save(self.run.folder)
        self.write_config()
        self.curve = [earlier for earlier in self.curve if earlier["step"] < step]
        self.curve.append({tag: value for tag, value in point.items() if isfinite(value)})
        write_curve(self.run.folder, self.curve)
        self._events.add_point(point)
        self._step, self.since_point = step, Stopwatch()

    def add_chart(self, png: bytes | None) -> None:
        if png:
            self._events.add_chart(png, self._step)
        self.since_point, self._since_chart = Stopwatch(), Stopwatch()

    def finish(self, steps: int) -> None:
        """Note the length of a run that was not known beforehand."""
        Run(self.run.folder, self.run.config.model_copy(update={"steps": steps})).write_config()

    def write_config(self) -> None:
        if not self._config_is_written:
            if self._rival:
                self._rival.save(self.run.folder / RIVAL_FILE)
            self.run.write_config()
            self._config_is_written = True
