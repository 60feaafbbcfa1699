"""Writes a picture or text to the file that the user named."""

import os
import sys
import warnings
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from blackjack_env.errors import InputError
from blackjack_env.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = (".png", ".svg", ".pdf")
_NO_GLYPH = (
    "The picture's font lacks some characters of a name, which show as boxes. "
    "To draw them, set font.family in matplotlibrc."
)

FilePath = str | os.PathLike[str]


def file_format(path: FilePath, formats: Sequence[str]) -> str:
    """Return the file's suffix in lower case, which must be one of `formats`."""
    if (suffix := Path(path).suffix.lower()) not in formats:
        raise InputError(f"Cannot save {path}: the name must end in one of {', '.join(formats)}.")
    return suffix


def picture_bytes(figure: "Figure", suffix: str = ".png") -> bytes:
    """Return a matplotlib figure as the bytes of a PNG, SVG or PDF file.

    matplotlib warns about every character that its font lacks. One line is printed in their place.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph ")
        figure.savefig(picture := BytesIO(), format=suffix[1:])
    if notes := [str(warning.message) for warning in caught]:
        print(_NO_GLYPH if "Glyph " in "".join(notes) else notes[0], file=sys.stderr)
    return picture.getvalue()


def save_figure(figure: "Figure", path: FilePath) -> None:
    _write(picture_bytes(figure, file_format(path, PICTURES)), Path(path))


def save_text(text: str, path: FilePath) -> None:
    _write(text.encode("utf-8", "backslashreplace"), Path(path))


def _write(content: bytes, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
