"""A learner by itself, with no run around it."""

from blackjack_env.matchup import as_matchup
from train.runner.api import algorithm_named


def learner(name, rules, **chosen):
    algorithm, matchup = algorithm_named(name), as_matchup(rules)
    made = algorithm.make_learner(matchup, algorithm.settings.for_run(matchup, chosen), 0)
    made.reset(0)
    return made
