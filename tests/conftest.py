"""Settings for every test, and random rule sets and policies."""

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
