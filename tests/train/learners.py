"""A learner by itself, with no run around it."""

from pkgutil import resolve_name

from blackjack_env.matchup import Matchup
from train.runner.api import algorithm_named


def learner(name, rules, **chosen):
    algorithm, matchup = algorithm_named(name), Matchup(rules)
    made = resolve_name(algorithm.learner)(matchup, algorithm.settings.for_run(matchup, chosen), 0)
    made.reset(0)
    return made
