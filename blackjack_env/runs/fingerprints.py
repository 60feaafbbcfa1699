"""Tells a user's methods apart by their code and settings, so that only true seeds are pooled."""

import ast
import inspect
import json
import re
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache, partial
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

OUR_PACKAGES = {"agents", "blackjack_env", "evaluate", "train"}  # a checkout may be the folder
_NOT_THE_USERS = [Path(__file__).resolve().parents[2] / package for package in OUR_PACKAGES]
_NOT_THE_USERS.append(Path(sysconfig.get_path("stdlib")).resolve())
_SEED = re.compile(r"seeds?", re.IGNORECASE)
_SECRET = re.compile(r"key$|token$|secret|password", re.IGNORECASE)
_DOTTED_NAME = re.compile(r"[^\W\d]\w{0,99}(\.\w{1,99})*")


def code_digest(files: Iterable[Path]) -> str:
    """Of the files and the user's modules that they import. Comments and seeds do not count."""
    sources, waiting = {}, list(files)
    while waiting:
        if (file := waiting.pop().resolve()) not in sources:
            try:
                with warnings.catch_warnings(action="ignore"):
                    tree = ast.parse(file.read_bytes())
            except (SyntaxError, ValueError):  # so it is not imported
                tree = ast.parse("")
            waiting += filter(_is_users, set(_imported_files(tree, file)))
            sources[file] = file.name, ast.unparse(_WithoutSeeds().visit(tree))
    return _digest(sorted(sources.values()))


def calling_code_digest() -> str:
    """Of the user's code that led to this call."""
    return _running_code_digest(tuple(call.frame.f_code for call in inspect.stack(0)))


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON holds them. Secrets and code are kept as digests, which differ if they do."""
    return _plain(settings, ())


@cache  # a script that is edited while it runs goes on with its old code
def _running_code_digest(stack: tuple[CodeType, ...]) -> str:
    own = [code for code in stack if _is_users(Path(code.co_filename))]
    files = [Path(code.co_filename) for code in own if Path(code.co_filename).is_file()]
    in_notebook = [
        code for code in own if Path(code.co_filename) not in files and code.co_name != "<module>"
    ]
    caller = [code.co_name for code in own[:1]]
    return _digest([caller, code_digest(files), _plain(in_notebook, ())])


def _is_users(file: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(file.parts) or "<frozen " in file.name
    return not (installed or any(map(file.resolve().is_relative_to, _NOT_THE_USERS)))


def _imported_files(tree: ast.AST, file: Path) -> Iterator[Path]:
    """Imports inside functions too, and any module that a string names, as for `import_module`."""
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


def _files_of(module: str, neighbourhood: Path) -> Iterator[Path]:
    """Its file and those of the packages above it, found without importing any."""
    parts, roots = module.split("."), [neighbourhood]
    with suppress(ValueError):
        if spec := find_spec(parts[0]):
            places = spec.submodule_search_locations or [spec.origin or "."]
            roots += [Path(place).parent for place in places]
    for root in roots:
        for depth in range(1, len(parts) + 1):
            path = root.joinpath(*parts[:depth])
            yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


class _WithoutSeeds(ast.NodeTransformer):
    """Drops the numbers in `seed = 3` and `f(seed=3)`, as people edit them between runs."""

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return self._dropping(ast.unparse(node.targets[0]), node)

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        return self._dropping(node.arg or "", node)

    def _dropping(self, name: str, node: ast.Assign | ast.keyword) -> ast.AST:
        if _SEED.fullmatch(name):
            with suppress(ValueError):
                ast.literal_eval(node.value)
                node.value = ast.Constant(None)
        return self.generic_visit(node)


def _plain(value: Any, outer: tuple[int, ...]) -> Any:
    """`outer` has the ids of what holds this value, which may hold them in turn."""
    inner = partial(_plain, outer=(*outer, id(value)))
    if id(value) in outer:
        return "..."
    if value is None or isinstance(value, str | int | float):
        return json.loads(json.dumps(value), parse_constant=str)
    if isinstance(value, Mapping):
        return {
            str(name): f"hidden #{_digest(item)[:8]}"
            if isinstance(item, str) and _SECRET.search(str(name))
            else inner(item)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(inner, value))
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=str)
    if hasattr(value, "tolist") and not isinstance(value, type):
        return inner(value.tolist())
    if (parts := _parts(value)) is None:
        return getattr(value, "__name__", str(value))
    return f"{getattr(value, '__name__', type(value).__name__)} #{_digest(inner(parts))[:8]}"


def _parts(value: Any) -> Any:
    """What sets it apart from others of its name. None if its name or its text does that."""
    match value:
        case FunctionType(__code__=code):
            known = inspect.getclosurevars(value)
            shared = known.globals if _is_users(Path(code.co_filename)) else {}
            defaults = value.__defaults__, value.__kwdefaults__
            return code, defaults, sorted({**shared, **known.nonlocals}.items())
        case CodeType():
            return value.co_code.hex(), value.co_consts, value.co_names
        case MethodType():
            return value.__func__, value.__self__
        case partial():
            return value.func, value.args, value.keywords
    if not hasattr(value, "__name__") and (is_dataclass(value) or " at 0x" in str(value)):
        return [value.__getstate__()]
    return None


def _digest(plain: Any) -> str:
    return sha256(json.dumps(plain).encode()).hexdigest()
