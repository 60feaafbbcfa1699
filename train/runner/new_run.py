"""What a new run of one of the trainers is asked to do: its game, its rival and its settings."""

import os
from dataclasses import replace
from typing import Any

from blackjack_env import InputError, Rules
from blackjack_env.layout import Seat
from blackjack_env.matchup import Matchup
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.runs.run import SELF_PLAY, find_run
from blackjack_env.runs.spec import RunSpec
from evaluate.scoring import MatchupFlags, Source, is_name
from train.learner import Algorithm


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


def training_matchup(asked: MatchupFlags, usual_rules: RulesLike) -> Matchup:
    """As for scoring. A rival's run supplies the rules, if none are asked for, but not its env."""
    opponent, dealer = lasting_name(asked.opponent, "player"), lasting_name(asked.dealer, "dealer")
    matchup = replace(asked, opponent=opponent, dealer=dealer).matchup(None, as_rules(usual_rules))
    return matchup if asked.rules.rules else matchup.native


def lasting_name(rival: Source, seat: Seat) -> Source:
    """A run is named by a path that works from any folder."""
    if not is_name(rival):
        return rival
    if (name := os.fspath(rival)).lower().endswith(".zip"):
        raise InputError(f"To train against {name}, name its run folder or a package.module:name.")
    run = find_run(rival, seat)
    return str(run.folder.resolve()) if run else name or None
