"""The edge of a shoe, which is its perfect return: what each rank adds, and a quick estimate."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Floats, Integers
from blackjack_env.errors import InputError
from blackjack_env.layout import TEN, cards_by_value
from blackjack_env.rules import Rules, RulesLike, as_rules
from blackjack_env.solver.shoe.unseen import drift, full_shoe, nearly_lasts
from blackjack_env.solver.shoe.values import exact_edges, perfect_return

_SHOES_FITTED = {1: 24, 2: 200}  # by the degree of the polynomial


def effects_of_removal(rules: RulesLike) -> Floats:
    """How much the perfect return rises when one ace, two, ... ten leaves the full shoe."""
    rules = as_rules(rules)
    returns = np.asarray(perfect_return(rules, full_shoe(rules) - np.eye(TEN + 1, TEN, dtype=int)))
    return returns[:TEN] - returns[TEN]


def betting_correlation(rules: RulesLike, tags: ArrayLike) -> float:
    """How well a count follows the edge: its tags, ace to ten, against the effects of removal."""
    pairs = np.array([checked_tags(tags), effects_of_removal(rules)])
    return float(np.corrcoef(pairs.repeat(cards_by_value(1), axis=1))[0, 1])


def checked_tags(tags: ArrayLike) -> Floats:
    """What a count adds for each ace, two, ... ten that is seen."""
    try:
        read = np.asarray(tags, float)
    except (TypeError, ValueError):
        read = np.empty(0)
    if read.shape != (TEN,) or not np.isfinite(read).all() or not np.ptp(read):
        raise InputError(
            f"tags must be ten numbers, from ace to ten, not all alike; found {tags!r}."
        )
    return read


def random_shoes(rules: Rules, count: int, rng: np.random.Generator) -> Integers:
    """The unseen cards at depths spread evenly from the shuffle to the cut card."""
    full = full_shoe(rules)
    cards = np.repeat(np.arange(TEN), full)
    orders = rng.permuted(np.tile(cards, (count, 1)), axis=1)
    depths = (np.arange(count) / count * (rules.penetration or 0) * len(cards)).astype(int)
    dealt = np.arange(len(cards)) < depths[:, None]
    return full - np.stack([((orders == rank) & dealt).sum(axis=1) for rank in range(TEN)], 1)


class EdgeEstimate:
    """A polynomial in the ranks' shares, fitted to the exact edges of some random shoes."""

    def __init__(self, rules: Rules, degree: int) -> None:
        self._full, self._degree = full_shoe(rules), degree
        shoes = random_shoes(rules, _SHOES_FITTED[degree], np.random.default_rng(0))
        shoes = shoes[nearly_lasts(rules, shoes)]
        edges, weights = exact_edges(rules, shoes), 1 / self.error_scale(shoes)
        self._coefficients, *_ = np.linalg.lstsq(
            self._terms(shoes) * weights[:, None], edges * weights, rcond=None
        )

    def __call__(self, unseen: Integers) -> Floats:
        return self._terms(unseen) @ self._coefficients

    def error_scale(self, unseen: Integers) -> Floats:
        """Roughly in proportion to the estimate's error, which grows as the shares drift."""
        return 1e-3 + (drift(self._full, unseen) ** 2).sum(axis=1)

    def _terms(self, unseen: Integers) -> Floats:
        shares, cards = drift(self._full, unseen)[:, :-1], unseen.sum(axis=1)
        linear = np.column_stack([np.ones(len(unseen)), shares, 1 / cards])
        if self._degree == 1:
            return np.column_stack([linear, self.error_scale(unseen)])
        first, second = np.triu_indices(linear.shape[1])
        return linear[:, first] * linear[:, second]


@lru_cache(maxsize=16)
def _edge_estimate(rules: Rules, degree: int) -> EdgeEstimate:
    return EdgeEstimate(rules, degree)


def edge_estimate(rules: Rules, degree: int = 2) -> EdgeEstimate:
    """Fitted once for each game, whatever is bet in it and observed of it."""
    return _edge_estimate(rules.replace(counting="unseen", bets=(1,)), degree)
