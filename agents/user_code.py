"""Imports an object from a user's own code, named as `package.module:name` or `file.py:name`."""

import importlib
import re
import sys
from functools import reduce
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from blackjack_env import InputError

_MODULE = re.compile(r"([^\W\d][\w.]*):([\w.]+)")
_FILE = re.compile(r"(.+\.py)(?::([\w.]+))?", re.IGNORECASE)


def names_code(name: str) -> bool:
    """Whether loading this name would run a user's code."""
    return bool(_FILE.fullmatch(name) or _MODULE.fullmatch(name))


def import_object(name: str, default: str = "policy") -> Any:
    """What the name points to. A bare `file.py` means its attribute `default`."""
    found = _FILE.fullmatch(name) or _MODULE.fullmatch(name)
    if found is None:
        raise InputError(f"Expected package.module:name or file.py:name, found {name!r}.")
    source, attribute = found[1], found[2] or default
    # A package may have a module named `py`, as in `tools.py:name`.
    is_file = found.re is _FILE and (Path(source).is_file() or not Path(source[:-3]).is_dir())
    if is_file and not Path(source).is_file():
        raise InputError(f"There is no file {source}.")
    try:
        module = _run_file(Path(source).resolve()) if is_file else _import_module(source)
        return reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {name}: {type(error).__name__}: {error}") from error


def _import_module(name: str) -> ModuleType:
    if "" not in sys.path:  # an installed command, unlike python -m, leaves the working folder out
        sys.path.append("")
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    """Run the file once, as a module that can import its neighbours. An edited file runs anew."""
    name = f"{path.stem}_{sha256(bytes(path) + path.read_bytes()).hexdigest()[:8]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        sys.path.append(str(path.parent))
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
