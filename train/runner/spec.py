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
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, seat_and_rival
from blackjack_env.rules import as_rules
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


def chosen_seats(seat: Seat | None, opponent: Source, dealer: Source) -> tuple[Seat, Source]:
    """The learner's seat, and his rival or None. A run is named by a path that works anywhere."""
    seat, rival = seat_and_rival(seat, opponent, dealer)
    seat = seat or "player"
    if not is_name(rival):
        return seat, rival
    if (name := os.fspath(rival)).lower().endswith(".zip"):
        raise InputError(f"To train against {name}, name its run folder or a package.module:name.")
    run = find_run(rival, other_seat(seat))
    return seat, str(run.folder.resolve()) if run else name


def rules_of_rival(rival: Source | None) -> Rules | None:
    """A run that is named as the rival supplies the rules, unless others are asked for."""
    run = find_run(rival) if isinstance(rival, str) else None
    return run.config.rules if run else None


def matchup_against(rules: Rules, seat: Seat, rival: Source | None) -> Matchup:
    if rival is None and seat == "dealer":
        return named_matchup(rules, seat, "optimal")
    if isinstance(rival, str):
        return named_matchup(rules, seat, rival)
    return Matchup(rules, seat, rival)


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
