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
    """One policy's exact return, regret and values. `Solution.assess` returns it.

    Figures are for one episode: a round, or in a game with a goal all the rounds until it ends.
    Each array has a row for each of `Solution.observations`.

    Attributes:
        expected_return: The policy's mean winnings, or its probability of reaching the goal.
        regret: How much more best play returns.
        best_share: The share of its decisions in which it takes a best action, among those with
            more than one legal action.
        chances: Its probability of taking each action.
        visits: How often it meets each observation in an episode, on average.
        costs: How much its mistakes at each observation lose. These add up to `regret`.
        illegal: Its probability of asking for an illegal action at each observation.
        missing: For a dict or Q-table, 1 at each observation for which it has no entry.
        time_limit: The env's limit on the steps of an episode to a goal, or None. All values are
            those of the game without it.
        read_as: How the outputs of a network or Q-table were read, or None if the policy chose its
            own actions.
    """

    expected_return: float
    regret: float
    best_share: float
    chances: Floats
    visits: Floats
    costs: Floats
    illegal: Floats
    missing: Floats
    time_limit: int | None
    read_as: str | None
    _process: Process
    _rows: ObservationRows
    _native_probabilities: Floats
    _action_values: dict[float, Floats] = field(default_factory=dict)

    @property
    def illegal_share(self) -> float:
        """The share of the policy's decisions that are illegal, and so are played as action 0."""
        return float(self.visits @ self.illegal / self.visits.sum())

    @property
    def missing_share(self) -> float:
        """The share of the policy's decisions for which its dict or Q-table has no entry."""
        return float(self.visits @ self.missing / self.visits.sum())

    @cached_property
    def distribution(self) -> Distribution:
        """A dict from each possible return of an episode to its probability."""
        if isinstance(self._process, GoalProcess):
            return Distribution({0.0: 1 - self.expected_return, 1.0: self.expected_return})
        return distribution(self._process, self._native_probabilities)

    @property
    def goal_probabilities(self) -> Floats:
        """The probability that the policy reaches the goal from 0, 1, ... `goal` chips."""
        return goal_probabilities(self._process, self._native_probabilities)

    @property
    def variance(self) -> float:
        """The variance of the return. It is exact if `distribution.estimated_share` is 0."""
        mean = self.expected_return
        return sum(share * (won - mean) ** 2 for won, share in self.distribution.items())

    def state_values(self, observation: ArrayLike, discount: float = 1) -> Floats:
        """Return V, this policy's expected return from an observation on.

        Args:
            observation: One observation or a batch, as the env shows it.
            discount: The discount for each step.

        Returns:
            The value of each observation.

        Example:
            >>> assessment = bj.solve("Blackjack-v1").assess("stick-on-20")
            >>> print(assessment.state_values((13, 2, 1)).round(4))
            -0.2772
        """
        rows = self._rows.of(observation)
        values = np.where(self._rows.masks[rows], self._values(discount)[rows], 0)
        return (self.chances[rows] * values).sum(axis=-1)

    def action_values(self, observation: ArrayLike, discount: float = 1) -> Floats:
        """Return Q, the expected return of each action if this policy plays on after it.

        Args:
            observation: One observation or a batch, as the env shows it.
            discount: The discount for each step.

        Returns:
            A value for each action, which is `-inf` for an illegal one.

        Example:
            >>> bj.solve("twist").assess("always-stick").action_values((16, 0, 10, 0)).round(2)
            array([-0.42, -0.58])
        """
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
    """Refuse a discount outside 0 to 1, and warn if the solver would discount unlike the env.

    The two differ only in games with splits or insurance.
    """
    if not (isinstance(discount, Real) and 0 <= discount <= 1):
        raise InputError(f"discount must be a number from 0 to 1, not {discount!r}.")
    if discount < 1 and (rules.max_hands > 1 or rules.insurance):
        warnings.warn(
            "Each split hand is discounted by its own decisions, and insurance by none. "
            "The env pays them all on the round's last step, which discounts them more.",
            PolicyWarning,
            stacklevel=4,
        )
