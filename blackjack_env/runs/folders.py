"""Making a run folder, keeping a second writer out of it, and sending it to another machine."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from blackjack_env.errors import InputError
from blackjack_env.files import is_draft, rename, replacing
from blackjack_env.runs.run import PARTIAL, RUNS, Run, RunConfig, is_run

LOCK_FILE = ".lock"
_LONGEST_PART = 40  # of a folder's name

Files = dict[str, bytes]  # by relative path


@contextmanager
def new_run(config: RunConfig, out: Path | None) -> Iterator[Run]:
    """A locked, empty folder: `out`, or else the first free name under runs/.

    A folder that was made here is removed again if nothing gets written to it.
    """
    if out:
        require_empty(out)
    made_here = not (out and out.exists())
    folder = out or _claim_default(config)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        require_empty(folder)
        try:
            yield Run(folder, config)
        finally:
            with suppress(OSError):
                if made_here and _is_empty(folder):
                    shutil.rmtree(folder)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when its process dies, so a killed run is free to resume."""
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is training in {folder}. Wait, or stop it.") from None
    with lock:
        for draft in filter(is_draft, folder.iterdir()):
            draft.unlink()
        yield


def require_empty(folder: Path) -> None:
    if is_run(folder):
        raise InputError(f"{folder} already holds a run. Go on with --resume, or change --out.")
    if folder.exists() and not _is_empty(folder):
        raise InputError(f"{folder} is not empty. Give --out a new or empty folder.")


def path_safe(text: str) -> str:
    """Text as part of a folder's name, on any system."""
    return re.sub(r"[^\w.+-]+", "_", text)[-_LONGEST_PART:]


def pack(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def unpack(files: Files, folder: Path) -> None:
    """The folder appears whole or not at all."""
    partial = folder.with_name(f".{folder.name}{PARTIAL}")
    shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
    try:
        for name, content in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(partial / name) as draft:
                draft.write_bytes(content)
        if folder.exists():
            require_empty(folder)
            shutil.rmtree(folder)
        rename(partial, folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_empty(folder: Path) -> bool:
    return all(entry.name == LOCK_FILE or is_draft(entry) for entry in folder.iterdir())


def _claim_default(config: RunConfig) -> Path:
    seat = "-dealer" if config.seat == "dealer" else ""
    name = f"{path_safe(config.algorithm)}-{config.rules.name}{seat}-{config.seed}"
    RUNS.mkdir(exist_ok=True)
    copies = count(2)
    folder = RUNS / name
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = RUNS / f"{name}_{next(copies)}"
