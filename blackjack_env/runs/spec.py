"""`RunSpec`: all that is needed to train a run, on any machine."""

from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from platform import python_version
from typing import Any, Self

import numpy as np

from blackjack_env import __version__
from blackjack_env.baselines.names import is_baseline
from blackjack_env.errors import whole_number
from blackjack_env.matchup import Matchup
from blackjack_env.policies.protocols import errors_named
from blackjack_env.runs.run import MAX_SEED, RunConfig
from blackjack_env.runs.snapshot import Snapshot

MAX_POINTS = 10_000
_LIBRARIES = (
    *("gymnasium", "numpy", "numba"),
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
        return Matchup(config.rules, config.seat, self.rival or config.rival, config.encoding)

    def with_config(self, **changes: Any) -> Self:
        return replace(self, config=self.config.model_copy(update=changes))

    def with_points(self, points: int | None) -> Self:
        if points is None:
            return self
        return self.with_config(points=whole_number("--points", points, 1, MAX_POINTS))


def snapshot_of_rival(matchup: Matchup) -> Snapshot | None:
    """His answers as they are now, since a folder, a file or a module may change."""
    if (name := matchup.rival_name) is None:
        return None
    with errors_named(name):
        observations, probabilities = matchup.rival_table
    if is_baseline(matchup.rival):
        return None
    nowhere = np.zeros(len(observations), bool)
    return Snapshot(name, matchup.rivals_interface, observations, probabilities, nowhere)


def _versions() -> dict[str, str]:
    versions = {"python": python_version(), "blackjack-env": __version__}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
