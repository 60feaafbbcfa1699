"""The Python blocks of the released README and docs, with the figures in their comments."""

from pathlib import Path

import pytest

from tests.released.pages import run_page, upgraded

PAGES = sorted(Path(__file__).with_name("snippets").glob("*.md"))
PRINTED = {"readme": "0.07871002", "contributing": "-5.532%"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_released_page_runs_after_the_upgrade_steps(page, monkeypatch, capsys):
    run_page(upgraded(page.read_text(encoding="utf-8")), monkeypatch)
    if page.stem in PRINTED:
        assert PRINTED[page.stem] in capsys.readouterr().out
