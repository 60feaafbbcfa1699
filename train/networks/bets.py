"""Credit where there are bets. Winnings are linear in the bet, so one round teaches about all.

Moves and the critic learn from winnings per unit bet, which makes the critic's value before the
deal an estimate of the edge. A bet's advantage follows from that estimate. Exploring costs about as
much as the edge is worth, so rounds may be weighted to give the edge of greedy play.
"""

import numpy as np

from agents.learned.kelly import best_bankroll, typical
from blackjack_env.arrays import Booleans, Integers, Observations, Reals
from blackjack_env.layout import BET
from blackjack_env.matchup import Matchup
from train.networks.on_policy_settings import Objective

# An untrained player's edge is far worse, and would rule out every larger bet for good.
_WORST_EDGE = -0.03
_LARGEST_BET = 12  # bets are rescaled to this, so that one entropy bonus suits any spread
_EDGES_SAMPLED = 4096
_HEAVIEST_ROUND = 20  # the largest importance weight


class BetCredit:
    def __init__(self, matchup: Matchup, objective: Objective, tables: int) -> None:
        self._layout, self._objective = matchup.layout, objective
        bets = np.array(matchup.rules.bets, np.float32)
        # An action beyond the bets is illegal, and so played as the first.
        self._bet_of_action = np.pad(
            bets, (0, self._layout.actions - len(bets)), constant_values=bets[0]
        )
        self._unit = bets[-1] / _LARGEST_BET
        self._bets = bets / self._unit
        self._stakes = np.ones(tables, np.float32)
        self._steps: list[tuple[Booleans, Reals, Reals]] = []

    def per_unit(
        self, observations: Observations, actions: Integers, rewards: Reals, ratios: Reals
    ) -> Reals:
        """Notes one step's bets and importance ratios. Returns its rewards per unit bet."""
        betting = self._layout.column(observations, "question") == BET
        self._stakes = np.where(betting, self._bet_of_action.take(actions), self._stakes)
        self._steps.append((betting, self._stakes, ratios))
        return np.divide(rewards, np.maximum(self._stakes, 1))  # a bet of 0 wins nothing

    def credit(self, advantages: Reals, values: Reals, returns: Reals) -> None:
        """Replaces the advantages of the bets noted: a bet's utility, less that of the best bet."""
        betting, stakes, ratios = map(np.stack, zip(*self._steps, strict=True))
        self._steps = []
        places = np.flatnonzero(betting)
        if not len(places):
            return
        edges, stakes = (
            np.maximum(values.take(places), _WORST_EDGE),
            stakes.take(places) / self._unit,
        )
        weights = np.ones_like(ratios)
        for step in reversed(range(1, len(weights))):
            weights[step - 1] = np.where(betting[step], 1, ratios[step] * weights[step])
        # A round that is sat out tells the critic nothing of the edge.
        weights = weights.take(places).clip(max=_HEAVIEST_ROUND) * (stakes > 0)
        returns.put(places, values.take(places) + weights * advantages.take(places))
        risk_price = 0.0
        if self._objective == "score":
            bankroll = best_bankroll(
                typical(edges[:: len(edges) // _EDGES_SAMPLED + 1]), self._bets
            )
            risk_price = 1 / (2 * bankroll)
        offered = self._bets[:, None]
        best = (offered * (edges - offered * risk_price)).max(axis=0)
        advantages.put(places, stakes * (edges - stakes * risk_price) - best)
