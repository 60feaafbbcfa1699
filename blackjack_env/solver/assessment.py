"""`Assessment`: one policy's exact return, regret and values."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Floats
from blackjack_env.errors import InputError
from blackjack_env.matchup import time_limit_note
from blackjack_env.policies import PolicyWarning
from blackjack_env.rules import Rules
from blackjack_env.solver.distribution import Distribution, distribution
from blackjack_env.solver.goal import GoalProcess, Process, goal_probabilities
from blackjack_env.solver.observation_rows import ObservationRows


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """A policy measured exactly. The arrays have a row for each of `Solution.observations`."""

    expected_return: float
    regret: float
    best_share: float
    """Of its decisions that offer a choice, the share that are best."""
    chances: Floats
    """How likely it is to take each action."""
    visits: Floats
    """How often in a round it meets the observation."""
    costs: Floats
    """What its play there gives away in a round. These add up to the regret."""
    illegal: Floats
    """How likely it is to ask for an illegal action there."""
    missing: Floats
    """How likely it is to find no entry there, if it is a table."""
    time_limit: int | None
    """The env's limit on an episode's steps, if it has one. No value here takes it into account."""
    read_as: str | None
    """How the outputs of a network or table were read. None if the policy chose for itself."""
    _process: Process
    _rows: ObservationRows
    _native_probabilities: Floats
    _action_values: dict[float, Floats] = field(default_factory=dict)

    @property
    def illegal_share(self) -> float:
        """The share of its decisions that are illegal moves, which are played as action 0."""
        return float(self.visits @ self.illegal / self.visits.sum())

    @property
    def missing_share(self) -> float:
        """The share of its decisions that are at observations which its table lacks."""
        return float(self.visits @ self.missing / self.visits.sum())

    @cached_property
    def distribution(self) -> Distribution:
        """{a round's winnings: probability}."""
        if isinstance(self._process, GoalProcess):
            return Distribution({0.0: 1 - self.expected_return, 1.0: self.expected_return})
        return distribution(self._process, self._native_probabilities)

    @property
    def goal_probabilities(self) -> Floats:
        """For 0 to `goal` chips held between rounds, the probability that the policy reaches it."""
        return goal_probabilities(self._process, self._native_probabilities)

    @property
    def variance(self) -> float:
        """Of a round's winnings. It is an estimate if `distribution.estimated_share` is not 0."""
        mean = self.expected_return
        return sum(share * (won - mean) ** 2 for won, share in self.distribution.items())

    def state_values(self, observation: ArrayLike, discount: float = 1) -> Floats:
        """V: what this policy wins from the observation on. Also takes a batch."""
        rows = self._rows.of(observation)
        values = np.where(self._rows.masks[rows], self._values(discount)[rows], 0)
        return (self.chances[rows] * values).sum(axis=-1)

    def action_values(self, observation: ArrayLike, discount: float = 1) -> Floats:
        """Q: what each action wins if this policy plays on; -inf if illegal. Also takes a batch."""
        return self._values(discount)[self._rows.of(observation)].copy()

    def __repr__(self) -> str:
        shown = ["expected_return", "regret", "best_share"]
        shown += [name for name in ("illegal_share", "missing_share") if getattr(self, name)]
        fields = [f"{name}={getattr(self, name):.6g}" for name in shown]
        fields += [f"read_as={self.read_as!r}"] if self.read_as else []
        return f"Assessment({', '.join(fields)}){time_limit_note(self.time_limit)}"

    def _values(self, discount: float) -> Floats:
        check_discount(discount, self._rows.interface.rules)
        if discount not in self._action_values:
            visits, gains = self._process.with_trembles(self._native_probabilities, discount)
            self._action_values[discount] = self._rows.action_values(visits, gains)
        return self._action_values[discount]


def check_discount(discount: float, rules: Rules) -> None:
    if not (isinstance(discount, Real) and 0 <= discount <= 1):
        raise InputError(f"discount must be a number from 0 to 1, not {discount!r}.")
    if discount < 1 and (rules.max_hands > 1 or rules.insurance):
        warnings.warn(
            "Each split hand is discounted by its own decisions, and insurance by none. "
            "The env pays them all on the round's last step, which discounts them more.",
            PolicyWarning,
            stacklevel=4,
        )
