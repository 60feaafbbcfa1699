"""What a run writes down as it goes, and the result so far."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from time import perf_counter
from typing import Any

from agents.curve import Point, read_curve, write_curve
from agents.loading import load_policy, named_matchup
from agents.runs.run import Run
from agents.runs.snapshot import RIVAL_FILE
from blackjack_env import InputError
from train.runner.spec import RunSpec

SECONDS_BETWEEN_CHARTS = 60  # at least; drawing one takes longer than scoring


@dataclass(frozen=True, repr=False)
class Result:
    """A run, as far as it has come."""

    folder: Path
    curve: list[Point]
    """Each point's `step`, and its metrics by TensorBoard tag."""

    @property
    def steps(self) -> int:
        return int(self.curve[-1]["step"])

    @property
    def regret(self) -> float | None:
        """Exact; on a lasting shoe, an estimate; None where there is neither."""
        return self.curve[-1].get("exact/regret", self.curve[-1].get("shoe/regret"))

    @property
    def exploitability(self) -> float | None:
        """Of the pair that a self-play run has learned; None for any other run."""
        return self.curve[-1].get("exact/exploitability")

    @property
    def policy(self) -> Any:
        """The one in the folder, which is the latest."""
        return load_policy(self.folder)

    def __repr__(self) -> str:
        return f"Result(folder={str(self.folder)!r}, steps={self.steps}, regret={self.regret})"


class Stopwatch:
    def __init__(self) -> None:
        self._start = perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._start


class RunLog:
    """Writes each point of the curve beside the checkpoint that it is about."""

    def __init__(self, spec: RunSpec, folder: Path, first_step: int = 0) -> None:
        from agents.runs.events import EventFile  # late, as --help does not need TensorBoard

        self.run = Run(folder, spec.config)
        self.curve = [point for point in read_curve(folder) if point["step"] <= first_step]
        self.since_point, self._since_chart = Stopwatch(), Stopwatch()
        self._spec, self._events = spec, EventFile(self.run)
        self._step, self._config_is_written = first_step, False

    @property
    def result(self) -> Result:
        return Result(self.run.folder, self.curve.copy())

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

    def add_chart(self, policy: Any) -> None:
        from evaluate.chart.strategy import picture  # late, as matplotlib is slow to import

        matchup = self._spec.matchup.native
        if len(self.run.config.seats) > 1:  # self-play's player is judged against his own dealer
            matchup = named_matchup(matchup.rules, "player", str(self.run.folder))
        with suppress(InputError):  # a policy with memory has no chart
            figure = picture.strategy_figure(matchup, policy)
            self._events.add_chart(figure, self.result.steps)
        self.since_point, self._since_chart = Stopwatch(), Stopwatch()

    def finish(self, steps: int) -> None:
        """Note the length of a run that was not known beforehand."""
        Run(self.run.folder, self._spec.with_config(steps=steps).config).write_config()

    def write_config(self) -> None:
        if not self._config_is_written:
            if self._spec.rival:
                self._spec.rival.save(self.run.folder / RIVAL_FILE)
            self.run.write_config()
            self._config_is_written = True
