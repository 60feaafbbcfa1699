"""A working folder for each test, and one run that has learned to count."""

import pytest

from train.runner import train


@pytest.fixture(autouse=True)
def _own_folder_and_short_curve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("train.runner.loop.POINTS", 1)


@pytest.fixture(scope="session")
def counter(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("train.runner.loop.POINTS", 1)
        out = tmp_path_factory.mktemp("counter") / "run"
        return train("recurrent", "memory-easy", out=out, steps=1_500_000, num_envs=4096)
