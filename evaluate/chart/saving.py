"""Writes a picture or a table to the file that the user named."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from agents.runs.files import replacing
from blackjack_env import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = (".png", ".svg", ".pdf")

FilePath = str | os.PathLike[str]


def file_format(path: FilePath, formats: Sequence[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in formats:
        raise InputError(f"--out must end in one of {', '.join(formats)}, unlike {path}.")
    return suffix


def save_figure(figure: "Figure", path: FilePath) -> None:
    file_format(path, PICTURES)
    with _writing(Path(path)) as draft:
        figure.savefig(draft)


def save_text(text: str, path: FilePath) -> None:
    with _writing(Path(path)) as draft:
        draft.write_text(text, "utf-8", "backslashreplace", newline="")


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
