"""Training from Python."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from blackjack_env import InputError
from blackjack_env.errors import suggestion
from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike
from blackjack_env.runs.folders import new_run
from blackjack_env.runs.run import TRAINERS
from evaluate.cli import RuleFlags
from evaluate.scoring import MatchupFlags, Source
from train.learner import Algorithm
from train.runner.loop import OnScore, Result, Training
from train.runner.new_run import trainer_spec, training_matchup, with_usual_counting


def train(
    algorithm: str,
    rules: MatchupLike | None = None,
    *,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    points: int | None = None,
    seat: Seat | None = None,
    opponent: Source | None = None,
    dealer: Source | None = None,
    on_score: OnScore | None = None,
    **settings: Any,
) -> Result:
    """Train the run that `python -m train.ALGORITHM` would. The keywords are its flags.

    `on_score` is given the result so far at each point of the curve. If it raises, training stops
    there with the run saved, and the exception is passed on. So is Ctrl+C.
    """
    trainer = algorithm_named(algorithm)
    game = RuleFlags(rules=rules or "")  # type: ignore[call-arg]
    asked = MatchupFlags(seat=seat, opponent=opponent, dealer=dealer, rules=game)
    matchup = training_matchup(asked, trainer.rules)
    if isinstance(rules, str):
        matchup = with_usual_counting(trainer, matchup)
    spec = trainer_spec(trainer, matchup, seed, settings).with_points(points)
    training = Training(trainer, spec)
    with new_run(spec.config, None if out is None else Path(out)) as run:
        result = training.run(run.folder, on_score)
    if result.steps < spec.config.steps:
        raise KeyboardInterrupt
    return result


def algorithm_named(name: str) -> Algorithm:
    if (word := str(name).strip().lower()) not in TRAINERS:
        raise InputError(f"Unknown algorithm {name!r}. {suggestion(word, TRAINERS)}")
    return import_module(f"train.{word}").ALGORITHM
