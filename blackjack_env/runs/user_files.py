"""Makes digests (hashes) of a user's code and inputs, to tell if two runs differ only by seed.

The same code can run different experiments. So there are also digests of its command line, of the
environment variables that it names, and of the arguments that its functions were given.
"""

import ast
import inspect
import os
import re
import sys
import sysconfig
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from itertools import takewhile
from numbers import Number
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from uuid import uuid4

from blackjack_env.runs.settings import plain_settings, without_secrets

OUR_PACKAGES = {"agents", "blackjack_env", "evaluate", "train"}
NO_FILE = "-no-file"  # ends the digest of code that is in no file, such as a notebook's

_OUR_FOLDERS = [Path(__file__).resolve().parents[2] / package for package in OUR_PACKAGES]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_DOTTED_NAME = re.compile(r"[^\W\d]\w{0,99}(\.\w{1,99})*")
# The arguments that are compared. Any other, such as a Q-table or a list, may change as it learns.
_COMPARED = str | Number | Enum | FunctionType | type | None

# For each statement of a notebook that has opened a recorder: its code, and a random label. The
# key is the code's id, as running a cell again makes an equal code object but not the same one.
_cell_labels: dict[int, tuple[CodeType, bytes]] = {}
# For each list of inputs, the seed of the first recorder that was opened with it.
_first_seeds: dict[str, int] = {}


def is_users(file: str | Path) -> bool:
    """Return True unless the file belongs to Python, to an installed package or to this project.

    The file's location decides, and not its name: a user may well have a train.py of their own.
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
    """Return a hash of these source files, to tell whether two runs used the same code.

    Secrets that are written in the code are left out. Otherwise someone who has the rest of the
    code could test guesses against the hash.
    """
    texts = (
        without_secrets(source.decode(errors="backslashreplace"), secrets) for source in sources
    )
    return sha256(repr(sorted(texts)).encode()).hexdigest()


def calling_code_digest(secrets: Collection[str]) -> str:
    """Return a hash of the user's code that is calling us, and of the calling line's number.

    A notebook's code cannot be compared, since any cell may have changed anything. So a random
    label is hashed in its place. Only calls from one execution of one statement share a label.
    """
    if not (frames := _users_frames()):  # the caller is itself an installed package
        return uuid4().hex + NO_FILE
    cells = [frame.f_code for frame in frames if not _is_in_a_file(frame)]
    statements = [code for code in cells if code.co_name == "<module>"] or cells
    parts = [*_sources_of(frames), *map(_label_of, statements), b"line %d" % frames[0].f_lineno]
    return code_digest(parts, secrets) + (NO_FILE if cells else "")


def calling_input_digests(seed: int, out: object, secrets: Collection[str]) -> dict[str, str]:
    """Return hashes of the user's command line, environment variables and function arguments.

    They show whether two runs of the same code had the same inputs. The run's seed, its folder
    `out` and any secrets are left out, as they do not change the method.
    """

    def digest(*inputs: Sequence[tuple[str, str]]) -> str:
        kept = [_without_seed([it for it in each if it[1] != folder], seed) for each in inputs]
        return sha256(without_secrets(repr(kept), secrets).encode()).hexdigest()

    frames, folder = _users_frames(), out and str(out)
    source = b"".join(_sources_of(frames))
    variables = [
        (name, _as_text(name, value))
        for name, value in sorted(os.environ.items())
        if re.search(b"[\"']%s[\"']" % re.escape(os.fsencode(name)), source)
    ]
    functions = takewhile(lambda frame: frame.f_code.co_name != "<module>", frames)
    return {
        "command line": digest(_command_line()),
        "environment variables": digest(variables),
        "function arguments": digest(*map(_arguments, functions)),
    }


def _command_line() -> list[tuple[str, str]]:
    """Return the command line as `(flag, word)` pairs, with any secrets hidden.

    A whole number is paired with the word before it, as in `("--seed", "3")`, so that a seed can be
    recognised. Any other word is paired with itself.
    """
    words = [part for word in sys.argv[1:] for part in word.split("=", 1)]
    pairs, flag = [], ""
    for word in plain_settings(words):
        flag = flag if word.isdigit() else word
        pairs.append((flag, word))
    return pairs


def _arguments(frame: FrameType) -> list[tuple[str, str]]:
    """Return `(name, text)` pairs for a running function: its own name, then its arguments.

    Arguments that may change during training, such as a Q-table or a list, are left out.
    """
    names, _, more, values = inspect.getargvalues(frame)
    arguments = {name: values.get(name) for name in names} | values.get(more or "", {})
    compared = ((name, it) for name, it in arguments.items() if isinstance(it, _COMPARED))
    return [("", frame.f_code.co_qualname), *((name, _as_text(name, it)) for name, it in compared)]


def _as_text(name: str, value: object) -> str:
    return str(*plain_settings({name: value}).values())


def _without_seed(inputs: Sequence[tuple[str, str]], seed: int) -> list[str]:
    """Return the values of these `(name, value)` pairs, leaving out any that is the run's seed."""
    values = [value for name, value in inputs if not ("seed" in name.lower() and value.isdigit())]
    # An input that is 1 must not be taken for the seed just because a loop over seeds reaches 1.
    first_seed = str(_first_seeds.setdefault(repr(inputs), seed))
    if len(values) == len(inputs) and first_seed in values:  # as in: python learn.py 3
        values.remove(first_seed)
    return values


def _users_frames() -> list[FrameType]:
    """Return the frames of the call stack that run the user's own code, the innermost first."""
    frames: list[FrameType] = []
    for frame in takewhile(_is_outside_multiprocessing, (it.frame for it in inspect.stack(0))):
        # Libraries start a worker process with `python -c`, and then call the user's code from
        # their own. That one line is in no file, but it is not the user's.
        if frames and frame.f_code.co_filename == "<string>" and frames[-1].f_back is not frame:
            break
        if is_users(frame.f_code.co_filename):
            frames.append(frame)
    return frames


def _sources_of(frames: Iterable[FrameType]) -> list[bytes]:
    return _sources_when_first_called(tuple(it.f_code for it in frames if _is_in_a_file(it)))


def _is_outside_multiprocessing(frame: FrameType) -> bool:
    return not str(frame.f_globals.get("__name__")).startswith("multiprocessing.")


def _is_in_a_file(frame: FrameType) -> bool:
    """Return True if the frame's code comes from a script or a module, and not from a notebook.

    Jupyter's debugger writes cells to files too, but a notebook has no `__file__`.
    """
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
