import pytest

from agents.loading import named_matchup
from blackjack_env.rules import as_rules
from train.tabular import TabularSettings, make_learner


@pytest.fixture(scope="session")
def trained():
    """Makes a learner and trains it, with no run folder and no scoring."""

    def train(rules, steps, seat="player", rival=None, **settings):
        matchup = named_matchup(as_rules(rules), seat, rival)
        learner = make_learner(matchup, TabularSettings(steps=steps, **settings), 0)
        learner.reset(0)
        while learner.steps < steps:
            learner.learn(steps)
        return learner

    return train
