"""Imports an object from a user's own code, named as `package.module:name` or `file.py:name`."""

import importlib
import os
import re
import runpy
import sys
import traceback
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from blackjack_env import InputError
from blackjack_env.policies.protocols import quoted
from blackjack_env.runs.user_files import OUR_PACKAGES, is_users

MAIN_IS_NOT_RUN = "Code under `if __name__ == '__main__'` is not run."

_MODULE = re.compile(r"([^\W\d][\w.]*):([\w.]+)")
_FILE = re.compile(r"(.+\.py)(?::([\w.]+))?", re.IGNORECASE)


def names_code(name: str) -> bool:
    """Return True if loading this name would run a user's code."""
    return bool(_FILE.fullmatch(name) or _MODULE.fullmatch(name))


def import_object(name: str, default: str = "policy") -> tuple[Any, AbstractContextManager[Any]]:
    """Import the object named as `file.py:name` or `package.module:name`.

    Return it with a context manager to call it in, which switches to the file's own folder.
    `file.py` alone means the object named by `default`. A file is run anew each time, so that no
    edit to it or to the modules beside it is missed.
    """
    found = _FILE.fullmatch(name) or _MODULE.fullmatch(name)
    if found is None:
        raise InputError(f"Expected package.module:name or file.py:name, found {name!r}.")
    source, attribute = found[1], found[2] or default
    # A package may have a module named `py`, as in `tools.py:name`.
    is_file = found.re is _FILE and (Path(source).is_file() or not Path(source[:-3]).is_dir())
    if is_file and not Path(source).is_file():
        raise InputError(f"There is no file {source}.")
    path = Path(source).resolve()
    home = Home(path.parent) if is_file else nullcontext()
    try:
        with home:
            module = _run_file(path) if is_file else _import_module(source)
            if hasattr(module, first := attribute.partition(".")[0]):
                return reduce(getattr, attribute.split("."), module), home
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {name}: {_why_it_failed(error)}") from error
    raise InputError(f"{source} defines nothing named {first}. {MAIN_IS_NOT_RUN}")


def _why_it_failed(error: BaseException) -> str:
    """Describe an error that an import raised, quoting the line of the user's code at fault."""
    why = "it exits." if isinstance(error, SystemExit) else quoted(error)
    if isinstance(error, SyntaxError):  # its message already has the file and the line's number
        return f"{why} That line is: {error.text.strip()}" if error.text else why
    frames = traceback.extract_tb(error.__traceback__)
    if own := [frame for frame in frames if frame.line and is_users(frame.filename)]:
        why += f" That is at line {own[-1].lineno} of {Path(own[-1].filename).name}: {own[-1].line}"
    return why


class Home:
    """A context manager that runs a user's code as if it had been started in its own folder.

    Inside a `with` block that folder is the working folder, and `import` finds the modules in it.
    Those modules are forgotten when the block ends, so that two users' files can each have a helper
    of the same name.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._modules: dict[str, ModuleType] = {}
        # Libraries come first, so that a user's random.py breaks nothing. The caller's own folders
        # come last.
        callers = {str(Path.cwd()), str(Path(sys.path[0]).resolve())} - {self._folder}
        libraries = [it for it in sys.path if str(Path(it).resolve()) not in callers]
        self._path = [*libraries, self._folder, *sorted(callers)]
        neighbours = {path.stem for path in folder.iterdir()}
        self._namesakes = [name for name in _found_in(*callers) if _top(name) in neighbours]
        # Many projects have a train.py or an agents/ of their own, and then mean that one.
        self._namesakes += [name for name in OUR_PACKAGES if _has_own(folder, name)]

    def __enter__(self) -> None:
        hidden = {name: sys.modules.pop(name) for name in self._namesakes if name in sys.modules}
        sys.modules.update(self._modules)
        self._outside = os.getcwd(), sys.path, hidden, len(sys.modules)  # noqa: PTH109
        sys.path = self._path
        os.chdir(self._folder)

    def __exit__(self, *_: object) -> None:
        folder, sys.path, hidden, count = self._outside
        os.chdir(folder)
        if len(sys.modules) != count:
            new = set(list(sys.modules)[count:]) & set(_found_in(self._folder))
            self._modules |= {name: sys.modules[name] for name in new}
        for name in self._modules:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a context manager that does nothing, as another machine lacks this folder."""
        return nullcontext, ()


def _has_own(folder: Path, name: str) -> bool:
    """Return True if the folder holds a module or a package of this name, written by the user."""
    files = folder / f"{name}.py", folder / name / "__init__.py"
    return any(file.is_file() and is_users(file) for file in files)


def _found_in(*folders: str) -> list[str]:
    """Return the names of the user's imported modules that were found in these folders."""
    names = list(sys.modules)
    tops = {top for top in set(map(_top, names)) if _is_in(top, folders)}
    return [name for name in names if _top(name) in tops]


def _is_in(name: str, folders: tuple[str, ...]) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    paths = list(filter(None, spec.submodule_search_locations or [spec.origin])) if spec else []
    return any(str(Path(path).parent) in folders for path in paths) and all(map(is_users, paths))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _run_file(path: Path) -> SimpleNamespace:
    name, script = f"{path.stem}_file", vars(sys.modules["__main__"])
    importlib.invalidate_caches()
    # A pickle that the file saved when it was run as a script looks for its classes in __main__.
    script["__getattr__"] = lambda attribute: getattr(sys.modules.get(name), attribute)
    try:
        return SimpleNamespace(**runpy.run_path(str(path), run_name=name))
    finally:
        script.pop("__getattr__", None)


def _import_module(name: str) -> ModuleType:
    if "" not in sys.path:  # an installed command, unlike python -m, leaves the working folder out
        sys.path.append("")
    return importlib.import_module(name)
