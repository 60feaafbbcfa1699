"""Finds the policies to rank: those that were named, and those in a folder of submissions."""

import ast
import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from pathlib import Path
from symtable import symtable
from typing import Any, NamedTuple, Self, TypeVar
from zipfile import ZipFile, is_zipfile

from agents.table_file import PICKLE_SUFFIXES, TABLE_SUFFIXES
from blackjack_env import InputError
from blackjack_env.baselines.names import BASELINES
from blackjack_env.charts.chart_file import CHART_SUFFIXES
from blackjack_env.policies.protocols import errors_named
from blackjack_env.runs.curve import CURVE_FILE
from blackjack_env.runs.run import is_run, run_folders
from evaluate.scoring import Source, is_name
from evaluate.workers.process import described

MAX_POLICIES = 10_000
MAX_SUBMISSION_BYTES = 1_000_000_000

_DATA = (*CHART_SUFFIXES, *TABLE_SUFFIXES)
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".heic", ".svg", ".webp")
_ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".gz", ".tgz")
_MAIN_NAMES = ("policy", "agent")  # of the file that is meant, where a folder has several
_CLUTTER = re.compile(r"\..*|~\$.*|__pycache__|__MACOSX|Thumbs\.db|desktop\.ini")
_PROSE = re.compile(r"(readme|requirements|licen[cs]e|report|notes)\b.*\.(md|txt)", re.IGNORECASE)
_IMPORTS_POLICY = re.compile(rb"import [\w, ]*\bpolicy\b")
_MAIN_BLOCK = re.compile(rb"^if\W+__name__\W+__main__", re.MULTILINE)
_SOLVER = re.compile(r"blackjack_env\.(solver?|baselines)\b")
_SOLVERS_POLICIES = {"optimal", "perfect", "equilibrium"}
_STRONG_POLICIES = {"basic", "hi-lo"}

Result = TypeVar("Result")


class Origin(Enum):
    """How a policy came to be on the leaderboard, which decides what happens if it fails."""

    NAMED = auto()  # named by the user. An error stops the command
    FOUND = auto()  # found in runs/, when nothing was named. An error leaves it out
    RUN_IN_FOLDER = auto()  # a run in a folder that was named. An error is shown in its row
    SUBMITTED = auto()  # any other file or subfolder there. An error is shown in its row


class Failure(NamedTuple):
    name: str
    origin: Origin
    reason: str


@dataclass(frozen=True, eq=False)  # a Q-table can be neither hashed nor compared
class Candidate:
    """A policy that is to be ranked, and that may not have been loaded yet."""

    name: str
    source: Source
    origin: Origin = Origin.NAMED

    @property
    def is_human(self) -> bool:
        return isinstance(self.source, str) and self.source.strip().lower() == "human"

    def attempt(self, work: Callable[[], Result]) -> Result | Failure:
        """Call `work` and return its result, or a `Failure` for this policy if it raises.

        All reading, running and simulating goes through here, so that one broken submission cannot
        stop the others from being scored. If the user named this policy directly, the error is
        raised instead.
        """
        try:
            with errors_named(self.name):
                return work()
        except Exception as error:
            if self.origin is Origin.NAMED:
                raise
            reason = re.sub(f"^({re.escape(self.name)}: )+", "", described(error))
            return Failure(self.name, self.origin, reason)


def candidates_from(named: list[tuple[str, Source]]) -> list[Candidate]:
    """Return the named policies, with each folder replaced by the runs and submissions in it."""
    found = []
    for name, source in named:
        found += _contents(Path(source)) if _is_folder(source) else [Candidate(name, source)]
    if len(found) > MAX_POLICIES:
        raise InputError(f"That is over {MAX_POLICIES:,} policies. Score them in batches.")
    return found


def runs_under(folder: Path, origin: Origin = Origin.FOUND) -> list[Candidate]:
    return [Candidate(str(run), run, origin) for run in sorted(run_folders(folder))]


def _is_folder(source: Source) -> bool:
    if not is_name(source) or source in ("", "human", "latest", *BASELINES):
        return False
    return Path(source).is_dir() and not (is_run(source) or Path(source, CURVE_FILE).exists())


def _contents(folder: Path) -> list[Candidate]:
    found = []
    for path in sorted(filter(_is_visible, folder.iterdir())):
        submitted = Candidate(str(path), path, Origin.SUBMITTED)
        inside = submitted.attempt(partial(_runs_and_submission, submitted))
        # One that cannot be listed fails again when it is read, and that gives it its row.
        found += [submitted] if isinstance(inside, Failure) else inside
    if not found:
        raise InputError(f"{folder} is not a run folder, and holds no runs or submissions.")
    return found


def _runs_and_submission(submitted: Candidate) -> list[Candidate]:
    """Return what there is to rank in one item of a class's folder.

    That is each training run inside the item, and the item itself if it holds another policy or has
    no runs.
    """
    runs = runs_under(submitted.source, Origin.RUN_IN_FOLDER)
    others = _outside_runs(list(_files_of(submitted.source)))
    has_policy = any(_defines_policy(file) or _is_named_data(file) for file in others)
    return [*runs, submitted] if has_policy or not runs else runs


@dataclass(frozen=True)
class Submission:
    """What one student handed in: a file, or a subfolder with helpers and data."""

    folder: Path
    """The student's subfolder or, if the submission is a single file, the folder that holds it."""
    files: list[Path]
    main: Path
    """The file that holds the policy."""

    @classmethod
    def at(cls, path: Path) -> Self:
        """Find the file that holds the policy, without running anything."""
        path.stat()  # raises if it is a link to nothing
        files = list(_files_of(path))
        if (size := sum(file.stat().st_size for file in files)) > MAX_SUBMISSION_BYTES:
            raise InputError(f"It has {size:,} bytes, and may have {MAX_SUBMISSION_BYTES:,}.")
        if path.is_dir():
            return cls(path, files, _main_file(_outside_runs(files)))
        if not files or not (_defines_policy(path) or _is_data(path) or _is_model(path)):
            raise InputError(f"It {_why_no_policy(path)}.")
        return cls(path.parent, files, path)

    @property
    def runs_code(self) -> bool:
        return not _is_data(self.main)

    @property
    def has_main_block(self) -> bool:
        """Whether the policy's file has code under `if __name__ == "__main__"`."""
        return _is_code(self.main) and bool(_MAIN_BLOCK.search(self.main.read_bytes()))

    @property
    def notes(self) -> list[str]:
        """Notes for the teacher: the file scored, any code not run, and any use of the solver."""
        uses = [(file, use) for file in self.files if (use := _use_of_answers(file))]
        skipped = ["__main__ block not run"] if self.has_main_block else []
        if len(self.files) == 1:
            return [*skipped, *(use for _, use in uses)]
        return [self.main.name, *skipped, *(f"{file.name} {use}" for file, use in uses)]

    def copy_to(self, folder: Path) -> Path:
        """Make writable copies of the files in `folder`. Return the path of the policy's copy."""
        for file in self.files:
            copy = folder / file.relative_to(self.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        return folder / self.main.relative_to(self.folder)


def _is_visible(path: Path) -> bool:
    """Return False for paths to ignore, such as hidden files, `__pycache__` and virtual envs."""
    return not (_CLUTTER.fullmatch(path.name) or os.path.exists(path / "pyvenv.cfg"))  # noqa: PTH110


def _files_of(path: Path) -> Iterator[Path]:
    """Yield the file itself, or the files in the folder at any depth."""

    def give_up(error: OSError) -> None:
        raise error

    if not path.is_dir():
        yield from filter(Path.is_file, [path])
        return
    for folder, subfolders, names in os.walk(path, onerror=give_up):
        subfolders[:] = sorted(name for name in subfolders if _is_visible(Path(folder, name)))
        paths = (Path(folder, name) for name in sorted(names))
        yield from (file for file in paths if _is_visible(file) and file.is_file())


def _outside_runs(files: list[Path]) -> list[Path]:
    runs = set(filter(is_run, {file.parent for file in files}))
    return [file for file in files if file.parent not in runs or _is_code(file)]


def _main_file(files: list[Path]) -> Path:
    """Return the one file that holds a folder's policy, or refuse if that is in doubt."""
    code = list(filter(_defines_policy, files))
    data = [file for file in files if _is_data(file) and not _PROSE.fullmatch(file.name)]
    named_code = [file for file in code if file.stem.lower() in _MAIN_NAMES]
    named = named_code + list(filter(_is_named_data, data))
    found = named or code or data + list(filter(_is_model, files))
    if not found:
        causes = [f" {file.name} {_why_no_policy(file)}." for file in files[:3]]
        raise InputError(f"It holds no policy.{''.join(causes)}")
    # A script's data is often named after the script, as with agent.py and agent.npy.
    loaded = {file.stem.lower() for file in named_code}
    found = [file for file in found if file in code or file.stem.lower() not in loaded]
    # But agent.py may either load policy.npy or only write it, so neither is preferred.
    if "policy" in loaded or not loaded:
        found = [file for file in found if file.stem.lower() == "policy"] or found
    found = [file for file in found if not _IMPORTS_POLICY.search(file.read_bytes())] or found
    if len(found) > 1:
        names = ", ".join(file.name for file in found)
        advice = f"Name one policy{found[0].suffix}, and no other file policy or agent."
        raise InputError(f"Its policy could be in {names}. {advice}")
    return found[0]


def _why_no_policy(file: Path) -> str:
    """Return why a file holds no policy, in words that follow the file's name."""
    if _is_code(file):
        return "defines nothing named policy, and so was not run"
    if (suffix := file.suffix.lower()) in _ARCHIVES:
        return "is an archive, and not a saved model. Unpack it into a subfolder"
    if _is_code(Path(file.stem)):
        return f"must be named {file.stem} to be run as code"
    if suffix == ".ipynb":
        return "is a notebook. Hand in a .py file that defines policy"
    if suffix in _PICTURES:
        return "is a picture. A chart must be text, such as a .csv file"
    return "is not a .py file, a chart, a saved table or a model"


def _is_code(file: Path) -> bool:
    return file.suffix.lower() == ".py"


def _is_data(file: Path) -> bool:
    return file.suffix.lower() in _DATA and not _is_code(Path(file.stem))  # not policy.py.txt


def _is_named_data(file: Path) -> bool:
    """Return True for a chart or a table file named `policy` or `agent`, unless it is a pickle."""
    is_readable = _is_data(file) and file.suffix.lower() not in PICKLE_SUFFIXES
    return is_readable and file.stem.lower() in _MAIN_NAMES


def _is_model(file: Path) -> bool:
    """Return True for a .zip that was saved by Stable-Baselines3."""
    if file.suffix.lower() != ".zip":
        return False
    if not is_zipfile(file):
        raise InputError(f"{file.name} is damaged, or is not a .zip file.")
    with ZipFile(file) as archive:
        return {"data", "policy.pth"} <= set(archive.namelist())


def _defines_policy(file: Path) -> bool:
    """Return True for code that may define `policy`, as far as can be told without running it."""
    if not _is_code(file):
        return False
    source: Any = file.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            return "policy" in symtable(source, file.name, "exec").get_identifiers()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return b"policy" in source.replace(b"\0", b"")  # so that its row says what is wrong


def _use_of_answers(file: Path) -> str | None:
    """Return a note for the teacher if this file uses the solver or a strong built-in policy.

    The code is only parsed, and never run.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(file.read_bytes() if _is_code(file) else "")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # so it cannot run
        return None
    names = set(_full_names(nodes))
    strings = {
        node.value.strip().lower()
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    # Without one of our packages, a string can name a policy only by being `policy` itself.
    if not any(name.partition(".")[0] in ("blackjack_env", "agents") for name in names | strings):
        strings &= {text.strip().lower() for text in _strings_assigned_to_policy(nodes)}
    if any(map(_SOLVER.match, names | strings)) or strings & _SOLVERS_POLICIES:
        return "imports the solver"
    return next((f"uses the built-in {name}" for name in sorted(strings & _STRONG_POLICIES)), None)


def _full_names(nodes: list[ast.AST]) -> Iterator[str]:
    """Yield the dotted name of everything that the code imports, or uses from an imported module.

    After `import blackjack_env as bj`, for example, `bj.solve` gives "blackjack_env.solve".
    """
    modules, starred = {}, []
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
            for alias in node.names:
                top = alias.name.partition(".")[0]
                modules[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
            starred += [node.module for alias in node.names if alias.name == "*"]
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=name), attr=attribute) if name in modules:
                yield f"{modules[name]}.{attribute}"
            case ast.Name(id=name):
                yield from (f"{module}.{name}" for module in starred)


def _strings_assigned_to_policy(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id="policy")], value=ast.Constant(value=str(text))):
                yield text
