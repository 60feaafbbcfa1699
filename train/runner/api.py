"""Training from Python."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from blackjack_env import InputError, Rules
from blackjack_env.errors import suggestion
from blackjack_env.layout import Seat
from blackjack_env.matchup import Matchup, MatchupLike
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.runs.run import SELF_PLAY, TRAINERS, find_run
from blackjack_env.runs.writing import RunSpec, new_run
from evaluate.scoring import MatchupRequest, Source, is_name
from train.learner import Algorithm
from train.runner.loop import OnScore, Result, Training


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
    asked = MatchupRequest(rules=rules, seat=seat, opponent=opponent, dealer=dealer)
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


def trainer_spec(
    algorithm: Algorithm, matchup: Matchup, seed: int, chosen: dict[str, Any]
) -> RunSpec:
    """A new run of one of the trainers. Settings that are not chosen get the game's defaults."""
    if algorithm.name == SELF_PLAY and matchup.rival is not None:
        raise InputError(f"{algorithm.name} learns both seats, and so takes no seat or rival.")
    settings = algorithm.settings.for_run(matchup, chosen)
    return RunSpec.of(
        matchup,
        seed,
        algorithm=algorithm.name,
        steps=settings.steps,
        settings=settings.model_dump(mode="json", exclude={"steps"}),
    )


def with_usual_counting(algorithm: Algorithm, matchup: Matchup) -> Matchup:
    """A trainer keeps its own way of observing a shoe, under rules that do not choose one."""
    if not matchup.rules.penetration or matchup.rules.counting != Rules().counting:
        return matchup
    usual = as_rules(algorithm.rules).counting
    return replace(matchup, rules=matchup.rules.replace(counting=usual))


def training_matchup(asked: MatchupRequest, usual_rules: RulesLike) -> Matchup:
    """As for scoring. A rival's run supplies the rules, if none are asked for, but not its env."""
    opponent, dealer = lasting_name(asked.opponent, "player"), lasting_name(asked.dealer, "dealer")
    matchup = replace(asked, opponent=opponent, dealer=dealer).matchup(None, as_rules(usual_rules))
    return matchup if asked.names_rules else matchup.native


def lasting_name(rival: Source, seat: Seat) -> Source:
    """A run is named by a path that works from any folder."""
    if not is_name(rival):
        return rival
    if (name := os.fspath(rival)).lower().endswith(".zip"):
        raise InputError(f"To train against {name}, name its run folder or a package.module:name.")
    run = find_run(rival, seat)
    return str(run.folder.resolve()) if run else name or None
