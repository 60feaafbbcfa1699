"""Safe files: a crash never leaves one half written, and damage is noticed on reading."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.errors import InputError

MAX_ARRAY_BYTES = 500_000_000  # in one file, unpacked
SECONDS_FOR_READERS = 10

_DRAFT = re.compile(r"\.\d+\.\w+\.(jsonl?|npz|zip)")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary file to write. It replaces `path` once it is complete and on the disk."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        with naming(path):
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file)
            rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def rename(source: Path, target: Path) -> None:
    """Move `source` over `target`, retrying for a while if permission is refused.

    Windows refuses to replace a file while another process is reading it.
    """
    deadline = time.monotonic() + SECONDS_FOR_READERS
    while True:
        try:
            source.replace(target)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def is_draft(path: Path) -> bool:
    """Return True for a temporary file of `replacing`, which a killed process may leave behind."""
    return bool(_DRAFT.fullmatch(path.name))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add `path` to any `OSError` raised in the block, as a full disk's error names no file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def write_arrays(path: Path, **arrays: ArrayLike) -> None:
    named: dict[str, Any] = arrays
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **named)


@contextmanager
def reading_arrays(path: Path) -> Iterator[dict[str, NDArray[Any]]]:
    """Yield the arrays of a .npz file, with their checksums verified and nothing unpickled.

    Whatever the block raises, such as a KeyError or a ValueError, is reported as damage.
    """
    if not path.is_file():
        raise InputError(f"{path} is missing. Restore it, or train again.")
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
                raise ValueError(f"it unpacks to over {MAX_ARRAY_BYTES:,} bytes")
            if member := archive.testzip():  # NumPy stops reading before the checksum is compared
                raise ValueError(f"{member} fails its checksum")
        with np.load(path, allow_pickle=False) as saved:
            arrays = dict(saved)
        yield arrays
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each raise several types
        raise damaged(path, error) from None


def damaged(path: Path, cause: Exception | str) -> InputError:
    """Return the error to raise when a file saved by a training run is damaged."""
    reason = f"it has no {cause}" if isinstance(cause, KeyError) else str(cause).partition("\n")[0]
    return InputError(f"{path} is damaged ({reason}). Restore it, or train again.")
