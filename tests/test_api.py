"""Every public name has a docstring that serves as a tooltip, and its example runs."""

import ast
import doctest
import json
from importlib.util import find_spec

import gymnasium
import numpy as np
import pytest

import blackjack_env as bj
from docs import make_api
from docs.make_api import PUBLIC, RESULTS, ROOT, definition, names_in, parameters_of, sections_of
from tests.released.pages import code_of

USED = [name for modules in PUBLIC.values() for name in names_in(modules)]
EVERY_NAME = USED + names_in(RESULTS)
IMPORTABLE = {*EVERY_NAME, "blackjack_env.layout:BET", "blackjack_env.layout:MAX_TRUE_COUNT"}
EXTRAS = {"blackjack_env.openenv": "openenv", "blackjack_env.jax": "gymnax"}
PACKAGES = ("blackjack_env", "agents", "evaluate", "train")


@pytest.mark.parametrize("name", EVERY_NAME)
def test_a_docstring_explains_each_argument_and_the_result(name):
    thing = definition(name)
    sections = {section.kind.value: section.value for section in sections_of(thing)}
    assert "text" in sections
    if name in USED:
        explained = [it.name.lstrip("*") for it in sections.get("parameters", [])]
        assert explained == [it.name for it in parameters_of(thing)] or thing.name == "Rules"
        assert "returns" in sections or not thing.is_function or str(thing.returns) == "None"
        assert ">>>" in thing.docstring.value or thing.is_attribute


@pytest.mark.parametrize("name", EVERY_NAME)
def test_an_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    if not find_spec(EXTRAS.get(name.partition(":")[0], "numpy")):
        pytest.skip("Its extra is not installed.")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    imported = {"bj": bj, "gymnasium": gymnasium, "np": np}
    thing, failures = definition(name), []
    methods = [it for it in thing.members.values() if f"{name}.{it.name}" not in USED]
    for documented in [thing, *methods]:
        text = documented.docstring.value if documented.docstring else ""
        example = doctest.DocTestParser().get_doctest(text, imported.copy(), name, None, None)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        doctest.DocTestRunner(verbose=False, optionflags=flags).run(example, out=failures.append)
    assert not failures, "".join(failures)


def test_the_page_is_up_to_date():
    assert make_api.PAGE.read_text("utf-8") == make_api.page(), "Run python docs/make_api.py."


def test_the_one_import_has_exactly_the_names_on_the_page():
    listed = {name.partition(":")[2] for name in EVERY_NAME if name.startswith("blackjack_env:")}
    assert {*bj.__all__} == {name for name in listed if "." not in name} | {"__version__"}
    assert [name for name in bj.__all__ if not hasattr(bj, name)] == []


def programs():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        yield page.name, code_of(page.read_text("utf-8"))
    for example in ROOT.glob("examples/*.py"):
        yield example.name, example.read_text("utf-8")
    for notebook in ROOT.glob("examples/*.ipynb"):
        cells = json.loads(notebook.read_text("utf-8"))["cells"]
        sources = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        yield notebook.name, "\n".join(sources)


@pytest.mark.parametrize("code", [pytest.param(code, id=name) for name, code in sorted(programs())])
def test_the_docs_and_examples_import_only_public_names(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in PACKAGES:
            assert {f"{node.module}:{alias.name}" for alias in node.names} <= IMPORTABLE
        elif isinstance(node, ast.Import):
            ours = {it.name for it in node.names if it.name.partition(".")[0] in PACKAGES}
            assert ours <= {"blackjack_env"}
