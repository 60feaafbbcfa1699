"""The policies that the user named, with folders opened up."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from agents.chart_file import CHART_SUFFIXES
from agents.loading import SCRIPTED
from agents.runs.run import is_run, run_folders
from blackjack_env import InputError
from evaluate.sources import Source, errors_named, is_name

MAX_POLICIES = 10_000
SUBMISSION_SUFFIXES = (".py", ".zip", *CHART_SUFFIXES)


class Origin(Enum):
    NAMED = auto()  # a fault in it stops the command
    FOUND = auto()  # a run in a folder: it is left out if it fails
    SUBMITTED = auto()  # a file in a folder: it gets a process of its own, and a row if it fails


class Candidate(NamedTuple):
    name: str
    source: Source
    origin: Origin = Origin.NAMED

    @property
    def is_human(self) -> bool:
        return isinstance(self.source, str) and self.source.strip().lower() == "human"


def candidates_from(named: list[tuple[str, Source]]) -> list[Candidate]:
    """A folder stands for the runs under it or, if it has none, for the files in it."""
    found = [
        candidate
        for name, source in named
        for candidate in (_is_folder(source) and _contents(Path(source)))
        or [Candidate(name, source)]
    ]
    if len(found) > MAX_POLICIES:
        raise InputError(f"That is over {MAX_POLICIES:,} policies. Score them in batches.")
    return found


def runs_under(folder: Path) -> list[Candidate]:
    return [Candidate(str(run), run, Origin.FOUND) for run in sorted(run_folders(folder))]


@contextmanager
def skipping_if_found(candidate: Candidate) -> Iterator[None]:
    """Reports the fault of a run that was only found in a folder, and goes on."""
    try:
        with errors_named(candidate.name):
            yield
    except InputError as error:
        if candidate.origin is not Origin.FOUND:
            raise
        print(f"Left out: {error}", file=sys.stderr)


def _is_folder(source: Source) -> bool:
    reserved = ("", "human", "latest", *SCRIPTED)
    return (
        is_name(source) and source not in reserved and Path(source).is_dir() and not is_run(source)
    )


def _contents(folder: Path) -> list[Candidate]:
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))
    if runs := runs_under(folder):
        if any(path.suffix.lower() == ".py" for path in visible):
            print(f"Left out: the .py files in {folder}, as it holds runs.", file=sys.stderr)
        return runs
    files = [it for it in visible if it.suffix.lower() in SUBMISSION_SUFFIXES and it.is_file()]
    for path in visible:
        if files and path not in files:
            print(f"Left out: {path} is not a .py file, a chart or a model.", file=sys.stderr)
    return [Candidate(str(path), path, Origin.SUBMITTED) for path in files]
