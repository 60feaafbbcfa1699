"""What a student hands in: a file, or a subfolder with its helpers and data."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from symtable import symtable
from typing import Any, Self

from agents.table_file import TABLE_SUFFIXES
from blackjack_env import InputError
from blackjack_env.charts.chart_file import CHART_SUFFIXES

MAX_SUBMISSION_BYTES = 1_000_000_000
_CODE, _DATA = (".py", ".zip"), (*CHART_SUFFIXES, *TABLE_SUFFIXES)
_FIRST_CHOICES = ("policy", "agent")  # as the name of the file, where several could be meant
_CLUTTER = re.compile(r"\..*|~\$.*|__pycache__|__MACOSX|Thumbs\.db|desktop\.ini")
_PROSE = re.compile(r"(readme|requirements|licen[cs]e|report|notes)\b.*\.(md|txt)", re.IGNORECASE)
_IMPORTS_POLICY = re.compile(rb"import [\w, ]*\bpolicy\b")
_SOLVER = re.compile(
    rb"^[^#\n]*(blackjack_env\.solver|blackjack_env +import +(\([^)]*|[\w, ]*)\bsolver\b"
    rb"|load_policy\(\s*['\"](optimal|perfect|equilibrium))",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Submission:
    folder: Path
    """The subfolder, or for a lone file the class's folder."""
    files: list[Path]
    main: Path
    """The file that holds the policy."""

    @classmethod
    def at(cls, path: Path) -> Self:
        files = list(files_of(path))
        if (size := sum(file.stat().st_size for file in files)) > MAX_SUBMISSION_BYTES:
            raise InputError(f"It has {size:,} bytes, and may have {MAX_SUBMISSION_BYTES:,}.")
        if path.is_dir():
            return cls(path, files, _main_file(files))
        if not files or path.suffix.lower() not in (*_CODE, *_DATA):
            raise InputError("It is not a .py file, a chart, a saved table or a model.")
        if path.suffix.lower() == ".py" and not defines_policy(path):
            raise InputError("It defines nothing named policy, and so was not run.")
        return cls(path.parent, files, path)

    @property
    def runs_code(self) -> bool:
        return self.main.suffix.lower() in _CODE

    @property
    def notes(self) -> list[str]:
        """Which of several files was scored, and which of them import the solver."""
        code = [file for file in self.files if file.suffix.lower() == ".py"]
        using_solver = [file.name for file in code if _SOLVER.search(file.read_bytes())]
        if len(self.files) == 1:
            return ["imports the solver" for _ in using_solver]
        return [self.main.name, *(f"{name} imports the solver" for name in using_solver)]

    def copy_to(self, folder: Path) -> Path:
        """Returns the copy of the main file. Copies can be written to, whatever the originals."""
        for file in self.files:
            copy = folder / file.relative_to(self.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        return folder / self.main.relative_to(self.folder)


def is_visible(path: Path) -> bool:
    return not (_CLUTTER.fullmatch(path.name) or os.path.exists(path / "pyvenv.cfg"))  # noqa: PTH110


def files_of(path: Path) -> Iterator[Path]:
    """The file itself, or those in the folder at any depth."""
    if path.is_file():
        yield path
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if is_visible(Path(folder, name)))
        paths = (Path(folder, name) for name in sorted(names))
        yield from (file for file in paths if is_visible(file) and file.is_file())


def defines_policy(file: Path) -> bool:
    """Whether it is code that may, as far as can be told without running it."""
    if file.suffix.lower() != ".py":
        return False
    try:
        source: Any = file.read_bytes()
        return "policy" in symtable(source, file.name, "exec").get_identifiers()
    except OSError:
        return False
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return b"policy" in source  # so that its row says what is wrong with it


def _main_file(files: list[Path]) -> Path:
    """Code that defines `policy`, or else a chart, a table or a model."""
    found = list(filter(defines_policy, files)) or [
        file
        for file in files
        if file.suffix.lower() in (*_DATA, ".zip") and not _PROSE.fullmatch(file.name)
    ]
    if not found:
        raise InputError("It holds no .py file that defines policy, and no chart or table.")
    for stem in _FIRST_CHOICES:
        found = [file for file in found if file.stem.lower() == stem] or found
    found = [file for file in found if not _IMPORTS_POLICY.search(file.read_bytes())] or found
    if len(found) > 1:
        names = ", ".join(file.name for file in found)
        raise InputError(f"Its policy could be in {names}. Name one policy{found[0].suffix}.")
    return found[0]
