"""The training loop that every algorithm shares: learn, score, save, and again."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import ceil
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from agents.loading import load_policy, named_matchup
from blackjack_env.output.progress import progress_bar
from blackjack_env.runs.curve import Point
from blackjack_env.runs.result import RunResult, chart_png
from blackjack_env.runs.run import Run
from blackjack_env.runs.scorer import Scorer
from blackjack_env.runs.writing import RunLog, RunSpec
from train.learner import Algorithm, HasCritic, HasSamplingPolicy, Learner
from train.runner.display import headline

POINTS = 25  # evenly spaced on the curve of a whole run, unless it asks for another number
SECONDS_BETWEEN_CHECKPOINTS = 60  # at most


class Result(RunResult):
    """A run of one of the trainers, as far as it has come."""

    @property
    def exploitability(self) -> float | None:
        """The exploitability of a self-play run's two policies; None for any other run."""
        return self.curve[-1].get("exact/exploitability")

    @property
    def policy(self) -> Any:
        """The latest policy, loaded from the run's folder."""
        return load_policy(self.folder)


OnScore = Callable[[Result], object]


class Training:
    """A learner and its scorer. It is made before the run's folder, in case it is refused."""

    def __init__(self, algorithm: Algorithm, spec: RunSpec) -> None:
        self._algorithm, self._spec, self._last_step = algorithm, spec, spec.config.steps
        self._matchup = spec.matchup.native
        settings = algorithm.settings.checked(spec.config.settings | {"steps": self._last_step})
        settings.check(self._matchup)
        make_learner = resolve_name(algorithm.learner)
        with one_torch_thread():
            self.learner: Learner = make_learner(self._matchup, settings, spec.config.seed)
        self._scorer = Scorer(self._matchup, steps=self._last_step)

    def run(self, folder: Path, on_score: OnScore | None = None) -> Result:
        """Learn until the run's last step or Ctrl+C."""
        learner, run = self.learner, Run(folder, self._spec.config)
        log = RunLog(run, self._spec.rival, learner.steps)
        seeds = np.random.SeedSequence([self._spec.config.seed, learner.steps])
        learner.reset(int(seeds.generate_state(1)[0]))
        metrics: Point = {}
        shown = log.curve[-1] if log.curve else {}  # regret on a shoe is not at every point
        with (
            one_torch_thread(),
            _interruption() as interrupted,
            progress_bar("Training", self._last_step, learner.steps) as show,
        ):
            while True:
                stopping = learner.steps >= self._last_step or interrupted.is_set()
                if self._point_is_due(log, stopping):
                    log.add_point(learner.steps, metrics, self._score, learner.save)
                    metrics, shown = {}, shown | log.curve[-1]
                    if on_score:
                        on_score(Result(folder, log.curve.copy()))
                    if log.chart_is_due and not stopping:
                        log.add_chart(self._chart(run))
                show(learner.steps, headline(shown))
                if stopping:
                    break
                # Not the run's own points: their number must not change what is learned.
                metrics |= learner.learn(self._next_mark(learner.steps, POINTS))
            log.write_config()
            log.add_chart(self._chart(run))
        return Result(folder, log.curve)

    def _score(self) -> Point:
        learner = self.learner
        if self._algorithm.score:
            return self._algorithm.score(self._matchup, learner)
        scores = self._scorer.measure(learner.policy(), final=learner.steps >= self._last_step)
        if isinstance(learner, HasCritic) and self._matchup.exact:
            scores |= self._scorer.critic_error(*learner.critic())
        if isinstance(learner, HasSamplingPolicy):
            scores |= self._scorer.sampling_regret(learner.sampling_policy())
        return scores

    def _point_is_due(self, log: RunLog, stopping: bool) -> bool:
        if not log.curve:
            return True
        last, steps = int(log.curve[-1]["step"]), self.learner.steps
        points = self._spec.config.points or POINTS
        # Most of the learning is over by the first mark, so a few points come before it.
        doubled = max(2 * last, self._next_mark(0, points) // 16)
        reached = steps >= min(doubled, self._next_mark(last, points))
        overdue = log.since_point.seconds > SECONDS_BETWEEN_CHECKPOINTS
        return steps > last and (reached or overdue or stopping)

    def _next_mark(self, step: int, points: int) -> int:
        spacing = ceil(self._last_step / points)
        return min((step // spacing + 1) * spacing, self._last_step)

    def _chart(self, run: Run) -> bytes | None:
        matchup = self._matchup
        if len(run.config.seats) > 1:  # self-play's player is judged against its own dealer
            matchup = named_matchup(matchup.rules, "player", str(run.folder))
        return chart_png(matchup, self.learner.policy())


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """More are no faster at this size, and would change the sums. Not every learner has torch."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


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
