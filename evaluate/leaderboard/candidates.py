"""The policies that the user named, with folders opened up."""

import sys
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from blackjack_env import InputError
from blackjack_env.baselines.names import BASELINES
from blackjack_env.runs.curve import CURVE_FILE
from blackjack_env.runs.run import is_run, run_folders
from evaluate.leaderboard.submissions import defines_policy, files_of, is_visible
from evaluate.scoring import Source, is_name

MAX_POLICIES = 10_000
_PICTURES = (".png", ".svg")  # charts and curves, saved beside what they show


class Origin(Enum):
    NAMED = auto()  # an error in it stops the command
    FOUND = auto()  # a run in runs/, where nothing was named: it is left out if it fails
    RUN_IN_FOLDER = auto()  # it gets a row even if it fails
    SUBMITTED = auto()  # any other file or subfolder of a folder: so does this


@dataclass(frozen=True, eq=False)  # a table can be neither hashed nor compared
class Candidate:
    name: str
    source: Source
    origin: Origin = Origin.NAMED

    @property
    def is_human(self) -> bool:
        return isinstance(self.source, str) and self.source.strip().lower() == "human"


def candidates_from(named: list[tuple[str, Source]]) -> list[Candidate]:
    """A folder stands for the runs under it, and for its other files and subfolders."""
    found = []
    for name, source in named:
        found += _contents(Path(source)) if _is_folder(source) else [Candidate(name, source)]
    if len(found) > MAX_POLICIES:
        raise InputError(f"That is over {MAX_POLICIES:,} policies. Score them in batches.")
    return found


def runs_under(folder: Path, origin: Origin = Origin.FOUND) -> list[Candidate]:
    return [Candidate(str(run), run, origin) for run in sorted(run_folders(folder))]


def leave_out(candidate: Candidate, error: InputError) -> None:
    """Only what the user did not name can be left out."""
    if candidate.origin is Origin.NAMED:
        raise error
    print(f"Left out: {error}", file=sys.stderr)


def _is_folder(source: Source) -> bool:
    if not is_name(source) or source in ("", "human", "latest", *BASELINES):
        return False
    return Path(source).is_dir() and not (is_run(source) or Path(source, CURVE_FILE).exists())


def _contents(folder: Path) -> list[Candidate]:
    runs = runs_under(folder, Origin.RUN_IN_FOLDER)
    with_runs = {folder / run.source.relative_to(folder).parts[0] for run in runs}
    found = runs + [
        Candidate(str(path), path, Origin.SUBMITTED)
        for path in sorted(filter(is_visible, folder.iterdir()))
        if path.suffix.lower() not in _PICTURES
        and (path not in with_runs or any(map(defines_policy, files_of(path))))
    ]
    if not found:
        raise InputError(f"{folder} is not a run folder, and holds no runs or submissions.")
    return found
