"""What each move is worth at any table, one with a lasting shoe or bets included."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Floats, Integers, Masks, Observations
from blackjack_env.game_graph.observations import scripted_graph
from blackjack_env.layout import BET, layout_of, least_stake
from blackjack_env.rules import Rules
from blackjack_env.solver.solution import Solution, against_the_script


class FreshShoeAdvice:
    """Best play as if the shoe had just been shuffled. As a policy, it makes the smallest bet.

    Its values are for a table where a peeked natural ends the round before anyone is asked.
    """

    def __init__(self, rules: Rules) -> None:
        self._one_round = rules.replace(penetration=None, bets=None)
        self._layout = layout_of(rules)
        self._columns = list(map(self._layout.fields.index, layout_of(self._one_round).fields))
        self._bet = least_stake(rules)
        self._policy: Callable[..., ArrayLike] = self.solution.policy

    @property
    def solution(self) -> Solution:
        """Not kept here, as its graph would make this policy slow to send to a worker."""
        return against_the_script(scripted_graph(self._one_round, ends_at_deal=True))

    def __call__(self, observations: Observations, masks: Masks | None = None) -> Integers:
        observations = np.asarray(observations)
        betting = self._layout.column(observations, "question") == BET
        return np.where(betting, self._bet, self._policy(observations[:, self._columns]))

    def action_values(self, observation: Observations) -> Floats:
        """For one observation, in units of the opening bet. Every bet is given the value 0."""
        if self._layout.column(observation, "question") == BET:
            return np.zeros(self._layout.actions)
        values = self.solution.action_values(observation[self._columns])
        return np.pad(values, (0, self._layout.actions - len(values)), constant_values=-np.inf)
