"""A user's estimates of V or Q, compared with the exact values."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis.bias import Bias, bias_of
from blackjack_env.diagnosis.estimates import estimates_at
from blackjack_env.errors import InputError
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup, game_name
from blackjack_env.output.saving import FilePath, picture_bytes, save_figure
from blackjack_env.output.text_tables import percent
from blackjack_env.policies.interface import keys_of
from blackjack_env.solver import solve
from blackjack_env.text import words

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ValueComparison:
    """The arrays have a row for each observation, and for Q a column for each action."""

    matchup: Matchup
    observations: NDArray[Any]
    estimates: Floats
    """NaN where there is no estimate, or the action is illegal."""
    exact: Floats
    visits: Floats
    """How often in a round the policy meets the observation."""
    _native: NDArray[np.int64]

    @property
    def errors(self) -> Floats:
        return self.estimates - self.exact

    @property
    def rms(self) -> float:
        """The root of the mean squared error, with every estimate counting alike."""
        return float(np.sqrt(np.nanmean(self.errors**2)))

    @property
    def weighted_rms(self) -> float:
        """The same with each observation weighted by its visits: Sutton and Barto's root VE."""
        return float(np.sqrt(np.nansum(self._weights * _columns(self.errors) ** 2)))

    @property
    def bias(self) -> float:
        """The part of `weighted_rms` that similar hands share. The rest is noise."""
        return self._bias.rms

    @property
    def largest(self) -> float:
        return float(np.nanmax(abs(self.errors)))

    @property
    def missing_share(self) -> float:
        """The share of visits to observations with no estimate. No metric includes them."""
        return float(self.visits @ np.isnan(_columns(self.estimates)).all(1) / self.visits.sum())

    def save(self, path: FilePath) -> None:
        save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        from blackjack_env.diagnosis.surfaces import (
            draw_surfaces,  # late, as matplotlib is slow to import
        )

        fields = dict(zip(self.matchup.layout.fields, self._native.T, strict=True))
        values = _columns(self.estimates), _columns(self.exact)
        return draw_surfaces(f"{game_name(self.matchup)}\n{self}", fields, *values, self.visits)

    def __repr__(self) -> str:
        errors, is_q = _columns(self.errors), self.errors.ndim > 1
        cell = np.unravel_index(np.nanargmax(self._weights * errors**2), errors.shape)
        seen, rules = self._native[cell[0]], self.matchup.rules
        where = words.situation(seen, rules, self.matchup.seat)
        if is_q:
            question = int(self.matchup.layout.column(seen, "question"))
            where = f"{words.action(question, int(cell[1]), rules)} on {where}"
        lines = [
            f"{words.counted(np.isfinite(errors).sum(), 'estimate')} of {'VQ'[is_q]}: RMS error "
            f"{self.weighted_rms:.4f} weighted by visits, or {self.rms:.4f} with all alike.",
            f"The error that weighs most is at {where}: {_columns(self.estimates)[cell]:+.3f} in "
            f"place of {_columns(self.exact)[cell]:+.3f}.",
            self._bias.in_words(),
        ]
        if share := self.missing_share:
            lines.append(f"{percent(share)} of visits are to observations with no estimate.")
        return "\n".join(filter(None, lines))

    def _repr_png_(self) -> bytes:
        return picture_bytes(self.figure())

    @cached_property
    def _weights(self) -> Floats:
        """An observation's visits are shared among its estimates. They add up to 1."""
        known = np.isfinite(_columns(self.errors))
        weights = known * ((self.visits + 1e-100) / np.maximum(known.sum(axis=1), 1))[:, None]
        return weights / weights.sum()

    @cached_property
    def _bias(self) -> Bias:
        return bias_of(_columns(self.errors), self._weights, self._native, self.matchup.layout)


def value_error(
    estimates: Any,
    rules: MatchupLike,
    policy: Any = None,
    *,
    discount: float = 1,
    out: FilePath | None = None,
) -> ValueComparison:
    """Compare estimates with the exact values of `policy`, or else with those of best play.

    `estimates` is a dict or an array indexed by observation, a function of one observation, a torch
    module or a Stable-Baselines3 DQN. One number for an observation is V, and one for each action
    is Q. `rules` may be an env or its id. `out` names a picture of the estimates.
    """
    matchup = as_matchup(rules)
    best = solve(matchup, discount=discount if policy is None else 1)
    scored = best.assess(best.policy if policy is None else policy)
    if isinstance(estimates, np.ndarray) and estimates.shape in (
        best.masks.shape,
        best.masks.shape[:1],
    ):
        estimates = dict(zip(keys_of(best.observations), estimates, strict=True))
    found = estimates_at(estimates, best.observations, matchup.interface)
    values = scored.state_values if found.ndim == 1 else scored.action_values
    exact = values(best.observations, discount)
    found, exact = (np.where(np.isfinite(exact), it, np.nan) for it in (found, exact))
    if np.isnan(found).all():
        raise InputError(
            "No observation here has an estimate. Pass the env that they were made for, or its "
            'id, such as "Blackjack-v1".'
        )
    if np.isinf(found).any():
        seen = best.observations[np.argwhere(np.isinf(found))[0, 0]].tolist()
        raise InputError(f"The estimate at {seen} is infinite. Write NaN where there is none.")
    native = best.native_observations
    comparison = ValueComparison(matchup, best.observations, found, exact, scored.visits, native)
    if out is not None:
        comparison.save(out)
    return comparison


def _columns(values: Floats) -> Floats:
    return values.reshape(len(values), -1)
