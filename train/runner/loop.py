"""The training loop that every algorithm shares: learn, score the policy, save, and repeat.

All scoring is done here, so that no learner needs the solver.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from agents.loading import load_policy, named_matchup
from blackjack_env import InputError, Rules
from blackjack_env.output.progress import progress_bar
from blackjack_env.runs.curve import Point
from blackjack_env.runs.result import RunResult, chart_png
from blackjack_env.runs.run import Run
from blackjack_env.runs.scorer import Scorer
from blackjack_env.runs.writing import RunLog, RunSpec
from blackjack_env.solver import equilibrium, expected_return, exploitability
from blackjack_env.solver.two_players import why_no_equilibrium
from train.learner import Algorithm, HasCritic, HasSamplingPolicy, one_torch_thread
from train.runner.display import headline

POINTS = 25  # the default number of evenly spaced points on a run's curve
SECONDS_BETWEEN_CHECKPOINTS = 60  # at most


class Result(RunResult):
    """A training run so far: `train` returns one, and passes one to `on_score` at each point.

    Attributes:
        folder: The run's folder, which holds its checkpoint, its curve and its settings.
        curve: A dict for each point of the learning curve, with its `step` and its metrics.
    """

    @property
    def exploitability(self) -> float | None:
        """What a best response gains against a self-play run, averaged over both seats, or None."""
        return self.curve[-1].get("exact/exploitability")

    @property
    def policy(self) -> Any:
        """The latest policy, loaded from the run's folder."""
        return load_policy(self.folder)


OnScore = Callable[[Result], object]


class Training:
    """Trains a learner, and scores and saves it as it goes.

    Create this before the run's folder, so that bad settings raise an error and leave no folder.
    """

    def __init__(self, algorithm: Algorithm, spec: RunSpec) -> None:
        self._spec, self._last_step = spec, spec.config.steps
        self._matchup = spec.matchup.native
        settings = algorithm.settings.parse(spec.config.settings | {"steps": self._last_step})
        settings.check(self._matchup)
        self._self_play = len(spec.config.seats) > 1
        if self._self_play and (reason := why_no_equilibrium(self._matchup.rules)):
            raise InputError(f"Self-play is scored against the equilibrium. {reason}")
        self.learner = algorithm.make_learner(self._matchup, settings, spec.config.seed)
        self._scorer = Scorer(self._matchup, steps=self._last_step)

    def run(self, folder: Path, on_score: OnScore | None = None) -> Result:
        """Learn until the run's last step or Ctrl+C."""
        learner, run = self.learner, Run(folder, self._spec.config)
        log = RunLog(run, self._spec.rival, learner.steps)
        seeds = np.random.SeedSequence([self._spec.config.seed, learner.steps])
        learner.reset(int(seeds.generate_state(1)[0]))
        metrics: Point = {}
        shown = log.curve[-1] if log.curve else {}  # some points lack the regret on a shoe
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
                # Always POINTS, so that asking for more points does not change what is learned.
                metrics |= learner.learn(self._next_mark(learner.steps, POINTS))
            log.write_config()
            log.add_chart(self._chart(run))
        return Result(folder, log.curve)

    def _score(self) -> Point:
        learner = self.learner
        if self._self_play:
            return _self_play_scores(self._matchup.rules, learner)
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
        # Most of the learning happens early, so the curve gets a few extra points there.
        doubled = max(2 * last, self._next_mark(0, points) // 16)
        reached = steps >= min(doubled, self._next_mark(last, points))
        overdue = log.since_point.seconds > SECONDS_BETWEEN_CHECKPOINTS
        return steps > last and (reached or overdue or stopping)

    def _next_mark(self, step: int, points: int) -> int:
        """Split the run into `points` equal parts, and return the first boundary after `step`."""
        spacing = ceil(self._last_step / points)
        return min((step // spacing + 1) * spacing, self._last_step)

    def _chart(self, run: Run) -> bytes | None:
        matchup = self._matchup
        if self._self_play:  # the player is charted against the dealer that it was trained with
            matchup = named_matchup(matchup.rules, "player", str(run.folder))
        return chart_png(matchup, self.learner.policy())


def _self_play_scores(rules: Rules, learner: Any) -> Point:
    """Return the exact scores of a `SelfPlayLearner`, which has a policy for each seat."""
    player, dealer = learner.player.average_policy(), learner.dealer.average_policy()
    of_player, of_dealer = (
        exploitability(rules, player=player),
        exploitability(rules, dealer=dealer),
    )
    current = learner.player.current_policy(), learner.dealer.current_policy()
    return {
        "exact/exploitability": (of_player + of_dealer) / 2,
        "exact/player_exploitability": of_player,
        "exact/dealer_exploitability": of_dealer,
        "exact/current_exploitability": exploitability(rules, *current),
        "exact/expected_return": expected_return(rules, player, dealer=dealer),
        "exact/optimal_return": equilibrium(rules).value,
    }


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Turn Ctrl+C and SIGTERM into an event, so that training never stops inside an update."""
    interrupted = threading.Event()

    def on_signal(*_: object) -> None:
        if interrupted.is_set():  # a second signal stops at once, and the last checkpoint stays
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
