"""Card counting: what each card is worth, and the perfect counter that others are measured by.

A shoe's *edge* is the expected return of the next round under best play, at a bet of 1.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Floats, Integers, Masks, Observations
from blackjack_env.errors import InputError
from blackjack_env.game_graph.observations import scripted_graph
from blackjack_env.layout import BET, PLAY, TEN, cards_by_value, layout_of, least_stake
from blackjack_env.rules import Rules, RulesLike, as_rules
from blackjack_env.solver.shoe_values import (
    Decisions,
    drift,
    exact_edges,
    full_shoe,
    nearly_lasts,
    perfect_return,
    ranks_in,
    shoe_solver,
)
from blackjack_env.solver.solution import Solution, against_the_script

_SHOES_FITTED = {1: 24, 2: 200}  # by the degree of the polynomial


def effects_of_removal(rules: RulesLike) -> Floats:
    """Return how much the player's edge rises when one card of each value leaves the full shoe.

    Args:
        rules: A preset's name, a TOML file or a `Rules`, with a finite number of decks.

    Returns:
        Ten changes in `perfect_return`, from ace to ten.

    Example:
        >>> from blackjack_env.solver import effects_of_removal
        >>> effects = effects_of_removal("single-deck")
        >>> print(effects[4].round(4))  # a five
        0.0074
    """
    rules = as_rules(rules)
    returns = np.asarray(perfect_return(rules, full_shoe(rules) - np.eye(TEN + 1, TEN, dtype=int)))
    return returns[:TEN] - returns[TEN]


def betting_correlation(rules: RulesLike, tags: ArrayLike) -> float:
    """Return how well a counting system follows the player's edge.

    Args:
        rules: A preset's name, a TOML file or a `Rules`, with a finite number of decks.
        tags: What the system adds to its count for each card seen, from ace to ten.

    Returns:
        The correlation, over a deck, between the tags and `effects_of_removal`.

    Example:
        >>> from blackjack_env.solver import betting_correlation
        >>> hi_lo = [-1, 1, 1, 1, 1, 1, 0, 0, 0, -1]
        >>> round(betting_correlation("single-deck", hi_lo), 2)
        0.97
    """
    pairs = np.array([checked_tags(tags), effects_of_removal(rules)])
    return float(np.corrcoef(pairs.repeat(cards_by_value(1), axis=1))[0, 1])


def checked_tags(tags: ArrayLike) -> Floats:
    """Check and return a counting system's tags: what each card, ace to ten, adds to the count."""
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
    """Return the cards left in `count` partly dealt random shoes, as ten counts for each.

    The numbers of cards dealt are spread evenly, from none up to the point of reshuffling.
    """
    full = full_shoe(rules)
    cards = np.repeat(np.arange(TEN), full)
    orders = rng.permuted(np.tile(cards, (count, 1)), axis=1)
    depths = (np.arange(count) / count * (rules.penetration or 0) * len(cards)).astype(int)
    dealt = np.arange(len(cards)) < depths[:, None]
    return full - np.stack([((orders == rank) & dealt).sum(axis=1) for rank in range(TEN)], 1)


class EdgeEstimate:
    """Quickly estimates the *edge*, the next round's expected return, from the unseen cards.

    It is a polynomial in each card value's share of the unseen cards, fitted to the exact edges of
    some random shoes.
    """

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
        """Return a number in rough proportion to the estimate's error, for each shoe."""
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
    """Return a cached function that estimates a round's expected return from the unseen cards.

    Rules that differ only in `bets` or `counting` share the same one.
    """
    return _edge_estimate(rules.replace(counting="unseen", bets=(1,)), degree)


_SHOES_FOR_THE_BETS = 20_000
_RISK_PRICES = np.geomspace(1e-7, 1, 281)  # the edge asked for each unit of squared bet


class PerfectCounter:
    """The policy `"perfect"`: a card counter that knows exactly which cards are still unseen.

    It plays the best move for those cards, solving each close decision exactly. Its bets aim for
    the best SCORE, a measure of winnings against risk. They rely on an estimate of the round's
    expected return, as the exact value is slow to find. Where the shoe is about to run out, it
    plays as for a fresh one.
    """

    __name__ = "perfect"
    counting = "unseen"
    repeatable = True

    def __init__(self, rules: RulesLike) -> None:
        rules = as_rules(rules)
        if rules.penetration is None:
            raise InputError(
                f"perfect counts cards, and {rules} shuffles every round. Use optimal, or set "
                "decks and penetration."
            )
        self._rules = rules.replace(counting=self.counting)
        self.layout = layout_of(self._rules)

    def __call__(self, observations: Observations, masks: Masks) -> Integers:
        # A vector env also shows a shoe's last observation, which is no decision.
        choosing = np.count_nonzero(masks, axis=1) > 1
        actions = np.zeros(len(choosing), int)
        actions[choosing] = self._best_actions(np.asarray(observations)[choosing])
        return actions

    def _best_actions(self, observations: Observations) -> Integers:
        unseen = ranks_in(self.layout, observations)
        decisions = Decisions.unsplit(self._rules, observations, unseen)
        betting = decisions.question == BET
        lasting = nearly_lasts(self._rules, unseen, decisions.hands_to_play())
        actions = np.full(len(unseen), CLOSE)
        actions[lasting] = linear_values(self._rules).plain_moves(decisions.only(lasting))
        close = ~betting & lasting & (actions == CLOSE)
        actions[close] = decisions.only(close).values().argmax(axis=1)
        if betting.any():
            estimate, thresholds = self._betting
            actions[betting] = np.searchsorted(thresholds, estimate(unseen[betting]))
        if (running_out := ~lasting & ~betting).any():
            actions[running_out] = FreshShoeAdvice(self._rules)(observations[running_out])
        return actions

    @cached_property
    def _betting(self) -> tuple[EdgeEstimate, Floats]:
        estimate = edge_estimate(self._rules)
        shoes = random_shoes(self._rules, _SHOES_FOR_THE_BETS, np.random.default_rng(1))
        edges = estimate(shoes[nearly_lasts(self._rules, shoes)])
        return estimate, best_thresholds(np.array(self._rules.bets), edges)


def best_thresholds(bets: Integers, edges: Floats) -> Floats:
    """Return, for each bet but the smallest, the edge above which that bet should be made.

    An *edge* is a round's expected return on a bet of 1, and `edges` is a sample of them. The
    thresholds maximise SCORE, a measure of winnings against risk.

    A round's variance grows with the square of the bet. So the best bet has the highest `bet * edge
    - price * bet**2` for some price of risk, and the prices are tried in turn.
    """

    def score(thresholds: Floats) -> float:
        made = bets[np.searchsorted(thresholds, edges)]
        return float(made @ edges / np.sqrt(made @ made or 1))

    return max((price * (bets[:-1] + bets[1:]) for price in _RISK_PRICES), key=score)


CLOSE = -1
_MARGIN = 20.0  # in units of `_curvature`


class LinearValues:
    """Estimates action values as linear in the unseen cards, to pick out the easy decisions.

    Only the close decisions then need an exact solution.
    """

    def __init__(self, rules: Rules) -> None:
        self._solver, self._full = shoe_solver(rules, True), full_shoe(rules)
        self._lines: dict[int, Floats] = {}  # by observation's key, the result of `_fit`

    def plain_moves(self, decisions: Decisions) -> Integers:
        """Return the best move for each decision, or CLOSE where the estimate cannot be sure of it.

        A move is sure if it beats the second best by more than the estimate's likely error.
        """
        moves, playing = np.full(len(decisions.unseen), CLOSE), decisions.question == PLAY
        if playing.any():
            values, unseen = self._estimate(decisions.only(playing)), decisions.unseen[playing]
            second, best = np.sort(values)[:, -2:].T
            plain = best - second > _MARGIN * self._curvature(unseen)
            moves[playing] = np.where(plain, values.argmax(axis=1), CLOSE)
        return moves

    def _estimate(self, decisions: Decisions) -> Floats:
        layout = self._solver.layout
        seen = np.column_stack([decisions.field(name) for name in layout.fields])
        keys, firsts, rows = np.unique(
            seen @ layout.strides, return_index=True, return_inverse=True
        )
        new = [at for at, key in enumerate(keys.tolist()) if key not in self._lines]
        self._lines.update(zip(keys[new].tolist(), self._fit(seen[firsts[new]]), strict=True))
        lines = np.array([self._lines[key] for key in keys.tolist()])[rows]
        # Write the shoe as a weighted sum of the ten shoes that each lack one card.
        mixture = self._full / self._full.sum()
        mixture = mixture - (self._full.sum() - 1) * drift(self._full, decisions.unseen)
        values = np.einsum("nr,nra->na", mixture, np.nan_to_num(lines, neginf=0))
        return np.where(np.isfinite(lines[:, 0]), values, -np.inf)

    def _fit(self, seen: Integers) -> Floats:
        """Return each observation's action values in the ten shoes that each lack one card."""
        unsplit = np.column_stack([seen, np.tile([1, 0], (len(seen), 1))]).repeat(TEN, axis=0)
        shoes = np.tile(self._full - np.eye(TEN, dtype=int), (len(seen), 1))
        values = self._solver.action_values(unsplit, shoes)
        return values.reshape(len(seen), TEN, self._solver.layout.actions)

    def _curvature(self, unseen: Integers) -> Floats:
        """Return the rough size of the linear estimate's error, for each shoe of unseen cards."""
        shortness = 1 / unseen.sum(axis=1) - 1 / self._full.sum()
        return (drift(self._full, unseen) ** 2).sum(axis=1) + shortness / 4


@lru_cache(maxsize=8)
def linear_values(rules: Rules) -> LinearValues:
    return LinearValues(rules)


class FreshShoeAdvice:
    """A policy that plays best for a freshly shuffled shoe, and always makes the smallest bet.

    Its values assume that if the dealer peeks and finds a two-card 21, the round ends before the
    player is asked to move.
    """

    def __init__(self, rules: Rules) -> None:
        self._one_round = rules.one_round
        self._layout = layout_of(rules)
        self._columns = list(map(self._layout.fields.index, layout_of(self._one_round).fields))
        self._bet = least_stake(rules)
        self._policy: Callable[..., ArrayLike] = self.solution.policy

    @property
    def solution(self) -> Solution:
        """The solution of one round. It is not stored, so that the policy is quick to pickle."""
        return against_the_script(scripted_graph(self._one_round, ends_at_deal=True))

    def __call__(self, observations: Observations, masks: Masks | None = None) -> Integers:
        observations = np.asarray(observations)
        betting = self._layout.column(observations, "question") == BET
        return np.where(betting, self._bet, self._policy(observations[:, self._columns]))

    def action_values(self, observation: Observations) -> Floats:
        """Return Q for one observation, in units of the opening bet. Every bet has the value 0."""
        if self._layout.column(observation, "question") == BET:
            return np.zeros(self._layout.actions)
        values = self.solution.action_values(observation[self._columns])
        return np.pad(values, (0, self._layout.actions - len(values)), constant_values=-np.inf)
