"""The API page and the code agree, and the README, docs and examples import only what it lists."""

import ast
import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.released.pages import code_of

ROOT = Path(__file__).parents[1]
PACKAGES = ("blackjack_env", "agents", "evaluate", "train")
CODE = re.compile(r"`([\w.]+)(\([^`]*\))?`")


def entries():
    """The module, name and parameters of each entry, and of each member of a returned type."""
    listing, returned = (ROOT / "docs/api.md").read_text("utf-8").split("## What they return")
    for part in (listing, returned):
        for module_cell, names, rest in re.findall(r"^\|(.*?)\| (`.*?) \|(.*)", part, re.MULTILINE):
            if module_cell.strip():
                module = module_cell.strip("` ")
            yield from ((module, *entry) for entry in CODE.findall(names))
            for member, parameters in CODE.findall(rest) if part is returned else ():
                yield module, f"{names.strip('`')}.{member}", parameters


ENTRIES = list(entries())
LISTED = {(module, name) for module, name, _ in ENTRIES}


def imported(module):
    if module == "blackjack_env.openenv":
        pytest.importorskip("openenv")  # which `make test-all` installs
    return import_module(module)


@pytest.mark.parametrize("module, name, parameters", ENTRIES)
def test_an_entry_is_in_the_code(module, name, parameters):
    imported(module)
    owner, _, member = name.rpartition(".")
    if owner and not hasattr(kind := resolve_name(f"{module}:{owner}"), member):
        source = "".join(map(inspect.getsource, kind.__mro__[:-1]))
        assert re.search(rf"^    {member}:|self\.{member}\b.* = ", source, re.MULTILINE)
        return
    thing = resolve_name(f"{module}:{name}")
    if parameters:
        real = [
            f"**{it.name}"
            if it.kind is it.VAR_KEYWORD
            else it.name + ("" if it.default is it.empty else f"={it.default!r}")
            for it in inspect.signature(thing).parameters.values()
            if it.name != "self"
        ]
        shown = [it for it in parameters[1:-1].replace('"', "'").split(", ") if it]
        if shown[-1:] == ["..."]:
            shown.pop()
            real = [it for it in real if it in shown]
        assert shown == real


@pytest.mark.parametrize("module", sorted({module for module, _ in LISTED}))
def test_a_listed_module_exports_nothing_else(module):
    assert {(module, name) for name in getattr(imported(module), "__all__", ())} <= LISTED


def programs():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        yield page.name, code_of(page)
    for example in ROOT.glob("examples/*.py"):
        yield example.name, example.read_text("utf-8")
    for notebook in ROOT.glob("examples/*.ipynb"):
        cells = json.loads(notebook.read_text("utf-8"))["cells"]
        sources = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        yield notebook.name, "\n".join(sources)


@pytest.mark.parametrize("code", [pytest.param(code, id=name) for name, code in sorted(programs())])
def test_only_listed_names_are_imported(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in PACKAGES:
            assert {(node.module, alias.name) for alias in node.names} <= LISTED
        elif isinstance(node, ast.Import):
            ours = {it.name for it in node.names if it.name.partition(".")[0] in PACKAGES}
            assert ours <= {"blackjack_env"}
