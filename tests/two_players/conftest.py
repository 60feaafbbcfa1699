import pytest
from matplotlib.figure import Figure


@pytest.fixture(autouse=True)
def _own_folder_and_short_curve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr("train.runner.loop.POINTS", 2)
    monkeypatch.setattr("blackjack_env.charts.picture.strategy_figure", lambda *_: Figure((1, 1)))
