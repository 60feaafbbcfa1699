"""How PPO and A2C learn to bet, in games whose reward is the winnings.

Winnings are proportional to the bet, so a round played at one bet teaches about all of them. The
moves and the critic learn from the winnings per unit bet. The critic's value before the deal is
then an estimate of the *edge*, the expected winnings of a bet of 1, and the advantage of every bet
is worked out from that estimate.

Exploring loses about as much as the edge wins. So rounds can be weighted by importance
sampling, which makes the critic estimate the edge of the greedy policy.
"""

import numpy as np

from agents.learned.kelly import best_bankroll, quantiles
from blackjack_env.arrays import Booleans, Integers, Observations, Reals
from blackjack_env.layout import BET
from blackjack_env.matchup import Matchup
from train.networks.settings import Objective

# An untrained player's edge is far lower than this, and would rule out every larger bet for good.
_LOWEST_EDGE = -0.03
_LARGEST_BET = 12  # bets are rescaled to this, so that one entropy bonus suits any range of bets
_EDGES_SAMPLED = 4096
_LARGEST_IMPORTANCE_WEIGHT = 20


class BetCredit:
    """Records the bets made in a rollout, and computes their advantages for the policy gradient."""

    def __init__(self, matchup: Matchup, objective: Objective, num_envs: int) -> None:
        self._layout, self._objective = matchup.layout, objective
        bets = np.array(matchup.rules.bets, np.float32)
        # An action with no bet of its own is illegal, and the env plays it as the first bet.
        self._bet_of_action = np.pad(
            bets, (0, self._layout.actions - len(bets)), constant_values=bets[0]
        )
        self._unit = bets[-1] / _LARGEST_BET
        self._bets = bets / self._unit
        self._stakes = np.ones(num_envs, np.float32)
        self._steps: list[tuple[Booleans, Reals, Reals]] = []

    def record(
        self, observations: Observations, actions: Integers, rewards: Reals, ratios: Reals
    ) -> Reals:
        """Record one step's bets and importance ratios. Return its rewards per unit bet."""
        betting = self._layout.column(observations, "question") == BET
        self._stakes = np.where(betting, self._bet_of_action.take(actions), self._stakes)
        self._steps.append((betting, self._stakes, ratios))
        return np.divide(rewards, np.maximum(self._stakes, 1))  # a bet of 0 wins nothing

    def credit(self, advantages: Reals, values: Reals, returns: Reals) -> None:
        """Overwrite the advantages and the returns of the steps at which a bet was made.

        A bet's utility is its expected winnings, less a penalty for risk if the objective is
        SCORE. Its advantage is its utility minus that of the best bet.
        """
        betting, stakes, ratios = map(np.stack, zip(*self._steps, strict=True))
        self._steps = []
        places = np.flatnonzero(betting)
        if not len(places):
            return
        edges = np.maximum(values.take(places), _LOWEST_EDGE)
        stakes = stakes.take(places) / self._unit

        # A round's importance weight is the product of the ratios of its moves.
        weights = np.ones_like(ratios)
        for step in reversed(range(1, len(weights))):
            weights[step - 1] = np.where(betting[step], 1, ratios[step] * weights[step])
        # A round with a bet of 0 tells the critic nothing about the edge.
        weights = weights.take(places).clip(max=_LARGEST_IMPORTANCE_WEIGHT) * (stakes > 0)
        returns.put(places, values.take(places) + weights * advantages.take(places))

        risk_penalty = 0.0
        if self._objective == "score":
            some_edges = quantiles(edges[:: len(edges) // _EDGES_SAMPLED + 1])
            risk_penalty = 1 / (2 * best_bankroll(some_edges, self._bets))
        offered = self._bets[:, None]
        best = (offered * (edges - offered * risk_penalty)).max(axis=0)
        advantages.put(places, stakes * (edges - stakes * risk_penalty) - best)
