"""The one script behind every training command."""

from collections.abc import Callable, Sequence
from pathlib import Path

from blackjack_env import InputError
from blackjack_env.runs import folders
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run
from blackjack_env.runs.spec import RunSpec
from evaluate.cli import short_errors
from train.learner import Algorithm
from train.runner import display
from train.runner.flags import RunFlags, new_spec, read_training_flags
from train.runner.loop import Training
from train.runner.resuming import resumed_spec, run_to_resume


def command(algorithm: Algorithm) -> Callable[..., None]:
    """The `main` of a learner's module."""

    @short_errors()
    def main(arguments: Sequence[str] | None = None) -> None:
        flags = read_training_flags(algorithm, arguments)
        if flags.resume is None:
            start(algorithm, new_spec(algorithm, flags), flags.out)
        else:
            _resume(algorithm, flags)

    return main


def start(algorithm: Algorithm, spec: RunSpec, out: Path | None) -> None:
    """Train a new run, in `out` or else under runs/."""
    if out:
        folders.require_empty(out)
    training = Training(algorithm, spec)
    with folders.new_run(spec.config, out) as run:
        _train(training, run)


def _resume(algorithm: Algorithm, flags: RunFlags) -> None:
    run = run_to_resume(algorithm, flags)
    spec = resumed_spec(algorithm, run, flags)
    with folders.locked(run.folder):
        training = Training(algorithm, spec)
        training.learner.restore(run.folder)
        made, wanted = training.learner.steps, spec.config.steps
        scored = any(point["step"] == made for point in read_curve(run.folder))
        if made >= wanted and (scored or wanted < run.config.steps):
            raise InputError(
                f"{run.folder} has already made {made:,} steps. "
                "To train it further, give --steps a larger total."
            )
        _train(training, Run(run.folder, spec.config))


def _train(training: Training, run: Run) -> None:
    display.announce(run, training.learner.steps)
    result = training.run(run.folder)
    display.summarise(run, result.curve[-1])
    if result.steps < run.config.steps:
        raise KeyboardInterrupt
