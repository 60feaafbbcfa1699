"""`RunSpec`: all that is needed to train a run, on any machine."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from platform import python_version
from typing import Any, Self

import numpy as np

from agents.loading import find_run, is_scripted, named_matchup
from agents.runs.run import MAX_SEED, RunConfig
from agents.runs.snapshot import Snapshot
from agents.runs.trainers import TRAINERS
from blackjack_env import InputError, Rules
from blackjack_env.errors import whole_number
from blackjack_env.layout import Seat
from blackjack_env.matchup import Matchup
from blackjack_env.rules import RulesLike, as_rules
from evaluate.scoring.matchup_flags import MatchupFlags
from evaluate.scoring.sources import Source, errors_named, is_name
from train.learner import Algorithm

MAX_POINTS = 10_000
_LIBRARIES = (
    *("blackjack-env", "gymnasium", "numpy", "numba"),
    *("torch", "stable-baselines3", "sb3-contrib"),
)


@dataclass(frozen=True)
class RunSpec:
    config: RunConfig
    rival: Snapshot | None = None
    """None where the name says who he is: the scripted dealer, or a policy of the package's."""

    @classmethod
    def of(cls, matchup: Matchup, seed: int, **config: Any) -> Self:
        """A new run in this matchup. The keywords are the other fields of its config."""
        rival = snapshot_of_rival(matchup)
        whole = RunConfig(
            rules=matchup.rules,
            seat=matchup.seat,
            encoding=matchup.encoding,
            wrappers=tuple(type(wrapper).__name__ for wrapper in matchup.wrappers),
            rival=matchup.rival_name,
            rival_digest=rival.digest if rival else None,
            seed=whole_number("--seed", seed, 0, MAX_SEED),
            versions=_versions(),
            **config,
        )
        return cls(whole, rival)

    @property
    def matchup(self) -> Matchup:
        config = self.config
        rival = self.rival or named_matchup(config.rules, config.seat, config.rival).rival
        return Matchup(config.rules, config.seat, rival, config.encoding)

    def with_config(self, **changes: Any) -> Self:
        return replace(self, config=self.config.model_copy(update=changes))

    def with_points(self, points: int | None) -> Self:
        if points is None:
            return self
        return self.with_config(points=whole_number("--points", points, 1, MAX_POINTS))


def trainer_spec(
    algorithm: Algorithm, matchup: Matchup, seed: int, chosen: dict[str, Any]
) -> RunSpec:
    """A new run of one of the trainers. Settings that are not chosen get the game's defaults."""
    if TRAINERS[algorithm.name].both_seats and matchup.rival is not None:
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


def snapshot_of_rival(matchup: Matchup) -> Snapshot | None:
    """His answers as they are now, since a folder, a file or a module may change."""
    if (name := matchup.rival_name) is None:
        return None
    with errors_named(name):
        observations, probabilities = matchup.rival_table
    if is_scripted(matchup.rival):
        return None
    nowhere = np.zeros(len(observations), bool)
    return Snapshot(name, matchup.rivals_interface, observations, probabilities, nowhere)


def _versions() -> dict[str, str]:
    versions = {"python": python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):  # as in a checkout that is not installed
            versions[library] = version(library)
    return versions
