"""The one script behind every training command."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from agents.loading import matchup_of
from agents.runs import folders
from agents.runs.curve import Point, read_curve
from agents.runs.run import Run, RunConfig
from blackjack_env import InputError
from evaluate.console.flags import short_errors
from evaluate.metrics import Scorer
from train.learner import Algorithm, Learner
from train.runner import display
from train.runner.flags import new_config, read_training_flags, resumed_run, settings_of


@short_errors()
def run_command(algorithm: Algorithm, arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    flags = read_training_flags(algorithm, arguments)
    if flags.resume is None:
        start(algorithm, new_config(algorithm, flags, arguments), flags.out)
    else:
        _resume(algorithm, resumed_run(algorithm, flags))


def start(algorithm: Algorithm, config: RunConfig, out: Path | None) -> None:
    """Train a new run, in `out` or else under runs/."""
    if out:
        folders.require_empty(out)
    # Whatever can be refused is built before the folder is.
    learner, scorer = _prepare(algorithm, config)
    with folders.new_run(config, out) as run:
        learner.save(run.folder)
        _train(run, learner, scorer)


def _resume(algorithm: Algorithm, run: Run) -> None:
    with folders.locked(run.folder):
        learner, scorer = _prepare(algorithm, run.config)
        learner.restore(run.folder)
        scored = any(point["step"] == learner.steps for point in read_curve(run.folder))
        shortened = run.config.steps < Run.open(run.folder).config.steps
        if learner.steps >= run.config.steps and (scored or shortened):
            raise InputError(
                f"{run.folder} has already made {learner.steps:,} steps. "
                "To train it further, give --steps a larger total."
            )
        _train(run, learner, scorer)


def _prepare(algorithm: Algorithm, config: RunConfig) -> tuple[Learner, Callable[[], Point]]:
    matchup = matchup_of(config)
    settings = settings_of(algorithm, config)
    # Without exact values the curve rests on simulation, which should not outlast the training.
    rounds = None if matchup.exact else min(max(config.steps // 100, 10_000), 1_000_000)
    learner = algorithm.learner(matchup, settings, config.seed)
    if algorithm.score:
        return learner, partial(algorithm.score, matchup, learner)
    scorer = Scorer(matchup, rounds)
    return learner, lambda: scorer.measure(learner.policy())


def _train(run: Run, learner: Learner, scorer: Callable[[], Point]) -> None:
    from train.runner.loop import train  # late, as --help needs neither TensorBoard nor matplotlib

    run.write_config()
    display.announce(run, learner.steps)
    point = train(run, learner, scorer)
    display.summarise(run, point)
    if learner.steps < run.config.steps:
        raise KeyboardInterrupt
