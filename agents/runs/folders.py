"""Making a run folder, and keeping a second writer out of it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from agents.runs.run import CONFIG_FILE, RUNS, Run, RunConfig
from blackjack_env import InputError

LOCK_FILE = ".lock"


@contextmanager
def new_run(config: RunConfig, out: Path | None) -> Iterator[Run]:
    """A locked, empty folder: `out`, or else the first free name under runs/."""
    folder = out or _claim_default(config)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        require_empty(folder)
        yield Run(folder, config)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when its process dies, so a killed run is free to resume."""
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is training in {folder}. Wait, or stop it.") from None
    with lock:
        yield


def require_empty(folder: Path) -> None:
    if (folder / CONFIG_FILE).exists():
        raise InputError(f"{folder} already holds a run. Go on with --resume, or change --out.")
    if folder.exists() and any(entry.name != LOCK_FILE for entry in folder.iterdir()):
        raise InputError(f"{folder} is not empty. Give --out a new or empty folder.")


def _claim_default(config: RunConfig) -> Path:
    seat = "-dealer" if config.seat == "dealer" else ""
    name = f"{config.algorithm}-{config.rules.name}{seat}-{config.seed}"
    RUNS.mkdir(exist_ok=True)
    copies = count(2)
    folder = RUNS / name
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = RUNS / f"{name}_{next(copies)}"
