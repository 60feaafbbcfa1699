"""Finds the files of a user's own code, so that runs of byte-identical code can be recognised."""

import ast
import inspect
import re
import sys
import sysconfig
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from types import CodeType, FrameType
from uuid import uuid4

from blackjack_env.runs.settings import without_secrets

OUR_PACKAGES = {"agents", "blackjack_env", "evaluate", "train"}
NO_FILE = "-no-file"  # ends the digest of code that is in no file, such as a notebook's

_OUR_FOLDERS = [Path(__file__).resolve().parents[2] / package for package in OUR_PACKAGES]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_DOTTED_NAME = re.compile(r"[^\W\d]\w{0,99}(\.\w{1,99})*")

# For each statement of a notebook that has opened a recorder: its code, and a random label. The
# key is the code's id, as running a cell again makes an equal code object but not the same one.
_cell_labels: dict[int, tuple[CodeType, bytes]] = {}


def is_users(file: str | Path) -> bool:
    """Return True unless the file belongs to Python, to an installed package or to this project.

    Only its place is tested. A user may well have a train.py or an agents/ of their own.
    """
    path = Path(file)
    installed = {"site-packages", "dist-packages"} & set(path.parts) or "<frozen " in path.name
    others = [_STANDARD_LIBRARY, *_OUR_FOLDERS]
    return not (installed or any(map(path.resolve().is_relative_to, others)))


def read_sources(files: Iterable[Path]) -> list[bytes]:
    """Return the contents of these files, and of all the user's modules that they import."""
    sources, waiting = {}, list(files)
    while waiting:
        if (file := waiting.pop().resolve()) not in sources:
            sources[file] = file.read_bytes()
            waiting += filter(is_users, set(_imported_files(sources[file], file)))
    return list(sources.values())


def code_digest(sources: Iterable[bytes], secrets: Collection[str]) -> str:
    """Return a digest that changes if any byte of the sources does.

    Secrets that are written in the code are left out. Otherwise someone who has the rest of the
    code could test guesses against the digest.
    """
    texts = (
        without_secrets(source.decode(errors="backslashreplace"), secrets) for source in sources
    )
    return sha256(repr(sorted(texts)).encode()).hexdigest()


def calling_code_digest(secrets: Collection[str]) -> str:
    """Return a digest of the user's code that led to this call, and of the line that made it.

    A notebook's code cannot be compared, since any cell may have changed anything. So it gets a
    random label, which is shared only by the calls that one execution of one statement makes.
    """
    # A worker process is started by a line of multiprocessing's own, which is in no file.
    stack = takewhile(_is_outside_multiprocessing, (call.frame for call in inspect.stack(0)))
    frames = [frame for frame in stack if is_users(frame.f_code.co_filename)]
    if not frames:  # the caller is itself an installed package
        return uuid4().hex + NO_FILE
    line = b"line %d" % frames[0].f_lineno
    if cells := [frame.f_code for frame in frames if not _is_in_a_file(frame)]:
        return code_digest([_label_of(cells[-1]), line], ()) + NO_FILE
    sources = _sources_when_first_called(tuple(frame.f_code for frame in frames))
    return code_digest([*sources, line], secrets)


def _is_outside_multiprocessing(frame: FrameType) -> bool:
    return not str(frame.f_globals.get("__name__")).startswith("multiprocessing.")


def _is_in_a_file(frame: FrameType) -> bool:
    """Jupyter's debugger writes cells to files too, but a notebook has no `__file__`."""
    return "__file__" in frame.f_globals and Path(frame.f_code.co_filename).is_file()


def _label_of(code: CodeType) -> bytes:
    if code.co_name != "<module>":  # a function outlives the statement that called it
        return uuid4().bytes
    return _cell_labels.setdefault(id(code), (code, uuid4().bytes))[1]


@cache  # a script that is edited while it runs goes on with its old code
def _sources_when_first_called(stack: tuple[CodeType, ...]) -> list[bytes]:
    # In a thread or a worker process, the script itself may not be on the stack.
    script = getattr(sys.modules["__main__"], "__file__", None)
    scripts = [Path(script)] if script and is_users(script) and Path(script).is_file() else []
    return read_sources([*scripts, *(Path(code.co_filename) for code in stack)])


def _imported_files(source: bytes, file: Path) -> Iterator[Path]:
    """Yield the files that this code may import, even inside a function or by `import_module`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError):  # such a file cannot run, so it imports nothing
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                for alias in names:
                    yield from _files_of(alias.name, file.parent)
            case ast.ImportFrom(module=module, names=names, level=level):
                for alias in names:
                    name = f"{module}.{alias.name}" if module else alias.name
                    yield from _files_of(name, file.parents[: max(level, 1)][-1])
            case ast.Constant(value=str(name)) if _DOTTED_NAME.fullmatch(name):
                yield from _files_of(name, file.parent)


def _files_of(module: str, folder: Path) -> Iterator[Path]:
    """Yield a module's file and those of the packages above it, without importing any of them."""
    parts, roots = module.split("."), [folder]
    with suppress(ValueError):
        if spec := find_spec(parts[0]):
            places = spec.submodule_search_locations or [spec.origin or "."]
            roots += [Path(place).parent for place in places]
    for root in roots:
        for depth in range(1, len(parts) + 1):
            path = root.joinpath(*parts[:depth])
            yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))
