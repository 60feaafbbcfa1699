"""Every Python block of the README and the docs runs, in order within its page, and the figures
in its comments are checked. `tests/released/pages.py` says how.
"""

import re
from pathlib import Path

import pytest

from blackjack_env.solver import solve
from tests.released.pages import run_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return lambda text: run_page(text, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs(page, run):
    run(page.read_text(encoding="utf-8"))


def test_the_readme_scores_the_agent_of_gymnasiums_tutorial(run, capsys):
    tutorial = """
from collections import defaultdict
from types import SimpleNamespace
import gymnasium, numpy
env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Blackjack-v1", sab=False))
agent = SimpleNamespace(q_values=defaultdict(lambda: numpy.zeros(2)))
for total in range(4, 22):
    for state in ((total, up, ace) for up in range(1, 11) for ace in (0, 1)):
        agent.q_values[state][int(total < 17)] = 1
"""
    [lines] = re.findall(r"# Needs agent.*?\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    env = run(f"```python{tutorial}{lines}```")["env"]
    regret = solve(env).assess(lambda observations, masks: observations[:, 0] < 17).regret
    assert f"{regret:.6f}" in capsys.readouterr().out
    assert Path("chart.png").stat().st_size


def test_a_failing_block_is_reported_at_its_line_of_the_page(run):
    with pytest.raises(ZeroDivisionError) as failure:
        run("```python\nn = 0\n```\n```sh\nls -l\n```\n1.\n   ```python\n   1 / n\n   ```")
    assert failure.traceback[-1].lineno + 1 == 9


@pytest.mark.parametrize(
    "line",
    ["2 / 3  # 0.665", "print(1, 2 / 3)  # 1.0 and -0.667", "0.01  # 0, to rounding", "[\n2]  # 3"],
)
def test_a_wrong_figure_in_a_comment_fails(line, run):
    with pytest.raises(AssertionError, match="The comment says"):
        run(f"```python\n2 / 3, 2e6  # 0.667 of 2.0 million\n{line}\n```")


def test_marked_blocks_are_held_back(run):
    blocks = [
        "# Needs numpy.\nfirst = 1",
        "# Needs no_such_package.\nimport no_such_package",
        "# Takes minutes.\nfrom math import pi\nsecond = 2",
    ]
    names = run("".join(f"```python\n{block}\n```\n" for block in blocks))
    assert names.keys() & {"first", "second", "pi"} == {"first", "pi"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in titles]
