"""A policy as the user gave it, and how reports and errors name it."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from agents.runs.run import Run
from agents.runs.snapshot import earlier_step
from blackjack_env import InputError, Rules
from blackjack_env.matchup import Matchup
from blackjack_env.policies import PolicyError, PolicyWarning, name_of

Source = Any
"""A policy's name, a path, or a policy in any form."""


def is_name(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def source_name(source: Source) -> str:
    if is_name(source):
        return os.fspath(source)
    return "table" if isinstance(source, Mapping | np.ndarray) else name_of(source)


@contextmanager
def errors_named(name: str) -> Iterator[None]:
    """Puts the policy's name in front of an error that does not have it."""
    try:
        yield
    except InputError as error:
        named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(error))
        if named and not isinstance(error, PolicyError):
            raise
        raise InputError(f"{name}: {error}") from error


@contextmanager
def without_policy_warnings() -> Iterator[None]:
    """For reports that show the shares of illegal moves and missing entries, and `caveat`."""
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", ".* (of the policy's decisions|its policy of step)", PolicyWarning
        )
        yield


def percent(share: float) -> str:
    """A share that is not 0 never reads as 0."""
    return f"{share:.2%}" if share >= 1e-4 else "<0.01%"


def caveat(source: object, run: Run | None, matchup: Matchup) -> str | None:
    """What a reader must be told where a policy's name alone would mislead."""
    word = source.strip().lower() if isinstance(source, str) else None
    if run and (step := earlier_step(run)) is not None:
        return f"{run.folder} at step {step:,}" if word == "latest" else f"at step {step:,}"
    if word == "latest" and run:
        return str(run.folder)
    if word == "basic" and matchup.rules != Rules.preset("vegas"):
        return "vegas chart"
    if word != "optimal":
        return None
    if matchup.seat == "dealer":
        return None if matchup.rival_name == "optimal" else "v optimal"
    if matchup.rival is not None:
        return "v scripted"
    return None if matchup.exact else "fresh shoe"


def game_name(matchup: Matchup) -> str:
    return (
        f"Blackjack-v1, which is {matchup}" if matchup.encoding == "blackjack-v1" else str(matchup)
    )


def with_note(name: str, note: str | None) -> str:
    return f"{name} ({note})" if note else name
