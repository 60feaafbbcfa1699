"""The Python blocks of the released README and docs, with the figures in their comments."""

from pathlib import Path

import pytest

from tests.released.pages import run_page

PAGES = sorted(Path(__file__).with_name("snippets").glob("*.md"))
PRINTED = {"readme": "0.07871002", "architecture": "-5.532%", "evaluation": "+0.055320"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_released_page_still_runs(page, monkeypatch, capsys):
    run_page(page, monkeypatch)
    if page.stem in PRINTED:
        assert PRINTED[page.stem] in capsys.readouterr().out
