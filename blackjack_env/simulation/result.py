"""What a simulation found."""

from dataclasses import dataclass, replace
from math import inf, nan, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.compiled.records import Records
from blackjack_env.errors import InputError
from blackjack_env.matchup import time_limit_note
from blackjack_env.rules import Rules


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Metrics for each round, in betting units. A win nets a gain; a round sat out is a draw."""

    _tallies: Records
    _rules: Rules
    sampled: bool = False
    """Whether one observation was seen to get different answers, from a policy with no `step`."""
    time_limit: int | None = None
    read_as: str | None = None
    """How the outputs of a network or table were read. None if the policy chose for itself."""

    @property
    def rounds(self) -> int:
        return int(self._tallies["rounds"].sum())

    @property
    def episodes(self) -> int | None:
        """The episodes played to the goal or to ruin; None in a game with no goal."""
        return int(self._tallies["episodes"].sum()) if self._rules.goal else None

    @property
    def decisions(self) -> int:
        """The steps taken, over all rounds."""
        return int(self._tallies["decisions"].sum())

    @property
    def mean(self) -> float:
        """A round's mean winnings; or with a goal, the share of episodes that reached it."""
        returns, samples = self._returns_and_samples()
        return float(returns.sum() / samples.sum())

    @property
    def deviation(self) -> float:
        """The standard deviation of a round's winnings; or with a goal, of an episode's return."""
        mean_square = self.mean if self._rules.goal else self._per_round("won_squared")
        return sqrt(max(mean_square - self.mean**2, 0))

    @property
    def standard_error(self) -> float:
        """Of the mean. Rounds from one shoe are related, so there it is taken over whole shoes."""
        if self._rules.penetration:
            return _error_of_sum(self._luck())
        samples = self.episodes or self.rounds
        return self.deviation / sqrt(samples - 1) if samples > 1 else nan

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
        mean, variance = self._moments_of_a_round()
        return 1e6 * mean * abs(mean) / (variance or inf)

    @property
    def n0(self) -> float:
        """The rounds until the expected win equals one deviation; infinite for a loser."""
        mean, variance = self._moments_of_a_round()
        return variance / mean**2 if mean > 0 else inf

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
        return replace(self, _tallies=tallies, sampled=self.sampled or other.sampled)

    def __repr__(self) -> str:
        episodes = f", episodes={self.episodes}" if self.episodes else ""
        read_as = f", read_as={self.read_as!r}" if self.read_as else ""
        return (
            f"Simulation(mean={self.mean:+.6f}, standard_error={self.standard_error:.6f}, "
            f"rounds={self.rounds}{episodes}{read_as}){time_limit_note(self.time_limit)}"
        )

    def _moments_of_a_round(self) -> tuple[float, float]:
        mean = self._per_round("won")
        return mean, max(self._per_round("won_squared") - mean**2, 0)

    def _returns_and_samples(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Return, for each table, the sum of what `mean` averages and how many terms it has."""
        returns, samples = ("goals_reached", "episodes") if self._rules.goal else ("won", "rounds")
        return self._tallies[returns], self._tallies[samples]

    def _per_round(self, tally: str) -> float:
        return float(self._tallies[tally].sum()) / self.rounds

    def _luck(self) -> NDArray[np.float64]:
        """How far each table moved the mean. Tables are independent of each other."""
        returns, samples = self._returns_and_samples()
        return (returns - self.mean * samples) / samples.sum()


def _error_of_sum(terms: NDArray[np.float64]) -> float:
    return sqrt(len(terms) * terms.var(ddof=1)) if len(terms) > 1 else nan
