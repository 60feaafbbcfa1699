"""The function `train`, and the helpers that turn its arguments into a new run's description."""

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
from blackjack_env.runs.run import TRAINERS, find_run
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
    """Train one of the built-in algorithms, and save the run in a folder.

    This makes the same run as the command `python -m train.ALGORITHM`. Ctrl+C saves the run and
    then raises `KeyboardInterrupt`.

    Args:
        algorithm: `"ppo"`, `"a2c"`, `"dqn"`, `"tabular"`, `"recurrent"` or `"selfplay"`.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id. The default is
            `"twist"`, or `"memory-hard"` for the recurrent learner.
        seed: Seeds the cards, the exploration and the first weights.
        out: A new or empty folder for the run. The default is `runs/ALGORITHM-RULES-SEED`.
        points: The number of evenly spaced points on the learning curve. The default is 25.
        seat: `"dealer"` to learn the dealer's side of a twist game.
        opponent: The player that a learning dealer faces: a policy, or the name of one.
        dealer: A policy, or the name of one, to play against in place of the scripted dealer.
        on_score: A function that is called with the `Result` so far at each point of the curve. If
            it raises an exception, training stops with the run saved, and the exception passes on.
        **settings: The algorithm's hyperparameters, such as `steps=1e6` or `learning_rate=0.003`.
            The command's `--help` lists them.

    Returns:
        The finished run, with its regret, its learning curve and its policy.

    Example:
        >>> from train.runner import train
        >>> result = train("tabular", "twist", steps=10_000, points=1)
        >>> result.steps, result.regret < result.curve[0]["exact/regret"]
        (10000, True)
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
    """Import train/NAME.py, and return its algorithm."""
    if (word := str(name).strip().lower()) not in TRAINERS:
        raise InputError(f"Unknown algorithm {name!r}. {suggestion(word, TRAINERS)}")
    return import_module(f"train.{word}").ALGORITHM


def trainer_spec(
    algorithm: Algorithm, matchup: Matchup, seed: int, chosen: dict[str, Any]
) -> RunSpec:
    """Describe a new run. The settings that were not chosen get the game's defaults."""
    settings = algorithm.settings.for_run(matchup, chosen)
    return RunSpec.of(
        matchup,
        seed,
        algorithm=algorithm.name,
        steps=settings.steps,
        settings=settings.model_dump(mode="json", exclude={"steps"}),
    )


def with_usual_counting(algorithm: Algorithm, matchup: Matchup) -> Matchup:
    """Return the game with `counting` set to what the algorithm expects, unless the rules set it.

    `counting` says what an observation shows about the cards already dealt, and matters only if the
    shoe lasts several rounds. This is how the recurrent learner gets revealed cards on
    `vegas-shoe`.
    """
    if not matchup.rules.penetration or matchup.rules.counting != Rules().counting:
        return matchup
    usual = as_rules(algorithm.rules).counting
    return matchup.with_rules(matchup.rules.replace(counting=usual))


def training_matchup(asked: MatchupRequest, usual_rules: RulesLike) -> Matchup:
    """Return the game to train in, with any opponent or dealer loaded.

    If no rules were named and the other seat is played by a saved run, that run's rules are used,
    but with our usual observation format. Otherwise the default is `usual_rules`.
    """
    opponent, dealer = (
        absolute_name(asked.opponent, "player"),
        absolute_name(asked.dealer, "dealer"),
    )
    matchup = replace(asked, opponent=opponent, dealer=dealer).matchup(None, as_rules(usual_rules))
    return matchup if asked.names_rules else matchup.native


def absolute_name(rival: Source, seat: Seat) -> Source:
    """If `rival` names a saved run, return the run's absolute path. Otherwise return `rival`.

    The path is stored with the new run, and so must work from any folder.
    """
    if not is_name(rival):
        return rival
    if (name := os.fspath(rival)).lower().endswith(".zip"):
        raise InputError(f"To train against {name}, name its run folder or a package.module:name.")
    run = find_run(rival, seat)
    return str(run.folder.resolve()) if run else name or None
