"""What a simulation found."""

from dataclasses import dataclass
from math import inf, nan, sqrt

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.records import Records
from blackjack_env.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Metrics for each round, in betting units. A win nets a gain; a round sat out is a draw."""

    _tallies: Records
    _lasting_shoe: bool
    sampled: bool = False
    """Whether one observation was seen to get different answers, from a policy with no `step`."""

    @property
    def rounds(self) -> int:
        return int(self._tallies["rounds"].sum())

    @property
    def mean(self) -> float:
        return self._per_round("won")

    @property
    def deviation(self) -> float:
        return sqrt(max(self._per_round("won_squared") - self.mean**2, 0))

    @property
    def standard_error(self) -> float:
        """Of the mean. Rounds from one shoe are related, so there it is taken over whole shoes."""
        if self._lasting_shoe:
            return _error_of_sum(self._luck())
        return self.deviation / sqrt(self.rounds - 1) if self.rounds > 1 else nan

    @property
    def mean_bet(self) -> float:
        return self._per_round("staked")

    @property
    def win_rate(self) -> float:
        return self._per_round("wins")

    @property
    def draw_rate(self) -> float:
        return self._per_round("draws")

    @property
    def loss_rate(self) -> float:
        return 1 - self.win_rate - self.draw_rate

    @property
    def bust_rate(self) -> float:
        return self._per_round("busts")

    @property
    def score(self) -> float:
        """The card counters' SCORE: 10**6 * mean**2 / variance, and negative for a loser."""
        return 1e6 * self.mean * abs(self.mean) / (self.deviation**2 or inf)

    @property
    def n0(self) -> float:
        """The rounds until the expected win equals one deviation; infinite for a loser."""
        return (self.deviation / self.mean) ** 2 if self.mean > 0 else inf

    @property
    def illegal_share(self) -> float:
        """The share of its decisions that were illegal moves, which are played as action 0."""
        return float(self._tallies["illegal"].sum() / self._tallies["decisions"].sum())

    @property
    def missing_share(self) -> float:
        """The share of its decisions that were at observations which its table lacks."""
        return float(self._tallies["missing"].sum() / self._tallies["decisions"].sum())

    def difference(self, other: "Simulation") -> tuple[float, float]:
        """This mean less the other's, and its standard error, given the same seed and rounds."""
        if not np.array_equal(self._tallies["quota"], other._tallies["quota"]):
            raise InputError(
                f"Simulations of {self.rounds:,} and {other.rounds:,} rounds cannot be paired deal "
                "by deal. Run both with the same rules, rounds and seed."
            )
        return self.mean - other.mean, _error_of_sum(self._luck() - other._luck())

    def __add__(self, other: "Simulation") -> "Simulation":
        """Join two parts of one simulation."""
        tallies = np.concatenate([self._tallies, other._tallies])
        return Simulation(tallies, self._lasting_shoe, self.sampled or other.sampled)

    def __repr__(self) -> str:
        return (
            f"Simulation(mean={self.mean:+.6f}, standard_error={self.standard_error:.6f}, "
            f"rounds={self.rounds})"
        )

    def _per_round(self, tally: str) -> float:
        return float(self._tallies[tally].sum()) / self.rounds

    def _luck(self) -> NDArray[np.float64]:
        """How far each table moved the mean. Tables are independent of each other."""
        return (self._tallies["won"] - self.mean * self._tallies["rounds"]) / self.rounds


def _error_of_sum(terms: NDArray[np.float64]) -> float:
    return sqrt(len(terms) * terms.var(ddof=1)) if len(terms) > 1 else nan
