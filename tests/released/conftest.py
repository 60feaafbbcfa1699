import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def samples(tmp_path):
    """A copy of the stored samples, which a test may change."""
    return shutil.copytree(Path(__file__).with_name("samples"), tmp_path / "samples")
