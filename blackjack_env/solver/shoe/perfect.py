"""The perfect counter: best play for the unseen cards, with the bets that give the best SCORE."""

from functools import cached_property

import numpy as np

from blackjack_env.arrays import Floats, Integers, Masks, Observations
from blackjack_env.errors import InputError
from blackjack_env.layout import BET, layout_of
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.solver.shoe.close_calls import CLOSE, linear_values
from blackjack_env.solver.shoe.edge import EdgeEstimate, edge_estimate, random_shoes
from blackjack_env.solver.shoe.fresh import FreshShoeAdvice
from blackjack_env.solver.shoe.unseen import nearly_lasts, ranks_in
from blackjack_env.solver.shoe.values import Decisions

_SHOES_FOR_THE_BETS = 20_000
_RISK_PRICES = np.geomspace(1e-7, 1, 281)  # the edge asked for each unit of squared bet


class PerfectCounter:
    """It solves each close decision exactly. It bets by `EdgeEstimate`, as exact edges are slow.

    Where the shoe is about to run out, it plays as for a fresh one.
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
    """The edge above which each bet but the least is made, for the best SCORE over these edges.

    A round's variance goes with the bet squared, so the best bet has the highest
    `bet * edge - price * bet**2`, at some price of risk.
    """

    def score(thresholds: Floats) -> float:
        made = bets[np.searchsorted(thresholds, edges)]
        return float(made @ edges / np.sqrt(made @ made or 1))

    return max((price * (bets[:-1] + bets[1:]) for price in _RISK_PRICES), key=score)
