"""Settings for every test, random rule sets and policies, and the package as pip installs it."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tests.rule_sets import seeded_rules

# Seeded, and with no deadline, as the first example may have to compile the engine.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def random_rules():
    """Makes a rule set from a seed, of one of the kinds named or of any."""
    return seeded_rules


@pytest.fixture(scope="session")
def random_policy():
    """Makes a stochastic policy that reads every field, and sometimes tries illegal moves."""

    def make(seed):
        weights = np.random.default_rng(seed).normal(size=(30, 16)) * 10

        def policy(observations, masks):
            liking = np.exp(2 * np.sin(observations @ weights[: observations.shape[1]]))
            liking = liking[:, : masks.shape[1]] * (masks + 0.1)
            return liking / liking.sum(axis=1, keepdims=True)

        return policy

    return make


@pytest.fixture(scope="session")
def installed_wheel(tmp_path_factory):
    """The folder into which pip has built and installed a copy of this checkout."""
    root, source = Path(__file__).parents[1], tmp_path_factory.mktemp("source")
    for package in ("blackjack_env", "agents", "evaluate", "train"):
        shutil.copytree(root / package, source / package, ignore=lambda *_: ["__pycache__"])
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(root / file, source)
    site = tmp_path_factory.mktemp("site")
    install = "install --quiet --no-deps --no-build-isolation --no-index --no-compile --target"
    subprocess.run([sys.executable, "-m", "pip", *install.split(), site, source], check=True)
    return site
