"""A run folder: what was trained, on which game, and how it went."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from blackjack_env import InputError, Rules
from blackjack_env.rules.layout import Seat

RUNS = Path("runs")
FORMAT = 1
CONFIG_FILE = "config.json"
MAX_CONFIG_BYTES = 1_000_000


class RunConfig(BaseModel, frozen=True):
    format: int = FORMAT
    algorithm: Literal["ppo", "a2c", "dqn", "tabular"]
    rules: Rules
    seat: Seat = "player"
    rival: str | None = None  # the policy in the other seat; None is the scripted dealer
    seed: int
    steps: int  # the length of the whole run
    settings: dict[str, Any]
    versions: dict[str, str]
    command: list[str]


@dataclass(frozen=True)
class Run:
    folder: Path
    config: RunConfig

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        folder = Path(folder)
        path = folder / CONFIG_FILE
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}.")
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes: too big for a config.")
        try:
            saved = json.loads(path.read_bytes())
            if (version := saved["format"]) > FORMAT:
                raise InputError(f"it has format {version}, from a newer blackjack-env. Upgrade.")
            return cls(folder, RunConfig.model_validate(saved))
        except InputError as error:
            raise InputError(f"Cannot open {path}: {error}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged ({_fault(error)}). Restore it, or train again."
            ) from None


def run_folders(root: Path = RUNS) -> list[Path]:
    """The runs under a folder, at any depth, the last one written to coming last."""
    folders = (config.parent for config in root.rglob(CONFIG_FILE))
    return sorted(folders, key=lambda folder: (folder.stat().st_mtime, folder))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _fault(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"it has no {error}" if isinstance(error, KeyError) else str(error)
