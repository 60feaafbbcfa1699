"""Reads a saved Q-table, or a table of actions or probabilities, without running any code."""

import json
import pickle
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np

from blackjack_env import InputError
from blackjack_env.policies.tables import parse_key

PICKLE_SUFFIXES = (".pkl", ".pickle")  # refused; the error shows how to convert them
TABLE_SUFFIXES = (".npy", ".npz", ".json", *PICKLE_SUFFIXES)
MAX_TABLE_BYTES = 200_000_000
_SAVE_A_DICT = (
    'json.dump({str(k): np.asarray(v).tolist() for k, v in q.items()}, open("q.json", "w"))'
)
_CONVERT = (
    "it is a pickle, which can run any code. If you trust it, load it as q and convert it: "
    f'{_SAVE_A_DICT}, or for an array np.save("q.npy", q).'
)
_LOAD_A_DICT = "To load a dict from a .npy file: q = np.load(FILE, allow_pickle=True).item()"


def read_table(path: Path) -> Any:
    """Return the table in this file, as an array or as a dict keyed by observation."""
    if not path.is_file():
        raise InputError(f"There is no table file {path}.")
    try:
        return _read(path)
    except json.JSONDecodeError as error:
        found = error.doc[error.pos :].partition("\n")[0][:20]
        raise InputError(
            f"Cannot read {path}: it is not valid JSON at line {error.lineno}, where it has "
            f"{found!r}. JSON has no comments, no tuples as keys, and no comma after a last item. "
            f"To save a dict q: {_SAVE_A_DICT}"
        ) from None
    except (BadZipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: it is damaged ({error}). Save it again.") from None
    except Exception as error:  # json, zipfile and NumPy each raise several types
        is_pickle = "allow_pickle" in str(error)
        reason = f"{_CONVERT} {_LOAD_A_DICT}" if is_pickle else f"{str(error).rstrip('.')}."
        raise InputError(f"Cannot read {path}: {reason}") from None


def _read(path: Path) -> Any:
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix in (".npy", ".npz"):
        _require_numpy_file(path)
    if suffix in (".npy", ".npz") and is_zipfile(path):
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_TABLE_BYTES:
        raise InputError(f"it is over {MAX_TABLE_BYTES:,} bytes, too big for a table")
    if suffix == ".json":
        saved = json.loads(path.read_bytes(), object_pairs_hook=_keyed)
        if not saved:
            raise InputError("it has no entries")
        return saved if isinstance(saved, dict) else np.array(saved, float)
    if suffix not in (".npy", ".npz"):
        raise InputError(_CONVERT)
    if isinstance(saved := np.load(path), np.ndarray):
        return saved
    with saved:
        if len(saved.files) != 1:
            raise InputError(f"it holds the arrays {saved.files}. Save only the table, by np.save")
        return saved[saved.files[0]]


def _require_numpy_file(path: Path) -> None:
    """Refuse a file that NumPy did not save. `np.load` would call any such file a pickle."""
    with path.open("rb") as file:
        start = file.read(len(np.lib.format.MAGIC_PREFIX))
    if start.startswith(pickle.PROTO):
        raise InputError(_CONVERT)
    if not start.startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
        raise InputError(
            'it is not in NumPy\'s format, and may be text. Save it by np.save("q.npy", q)'
        )


def _keyed(pairs: list[tuple[str, Any]]) -> dict[Any, Any]:
    """Return the pairs of a JSON object as a dict, with each key read as an observation."""
    table = {parse_key(printed): value for printed, value in pairs}
    for entry in table.values():
        np.array(entry)  # refuses a ragged list
    if len(table) < len(pairs):
        raise InputError("two of its keys are the same observation. Keep one")
    return table
