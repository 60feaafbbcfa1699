"""A user's estimates of V or Q, compared with the exact values."""

import sys
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env import InputError
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies.answers import as_array
from blackjack_env.policies.encoder import Encoder, keys_of
from blackjack_env.solver import solve
from evaluate.chart.saving import FilePath, save_figure
from evaluate.matchup_flags import MatchupFlags
from evaluate.sources import Source, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Floats = NDArray[np.float64]

_PASS_THE_ENV = 'Pass the env that they were made for, or its id, such as "Blackjack-v1".'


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
        squares = np.ma.masked_invalid(self._by_observation(self.errors) ** 2).mean(axis=1)
        return float(np.sqrt(np.ma.average(squares, weights=self.visits + 1e-300)))

    @property
    def largest(self) -> float:
        return float(np.nanmax(abs(self.errors)))

    @property
    def missing_share(self) -> float:
        """The share of visits to observations with no estimate. No figure includes them."""
        missing = np.isnan(self._by_observation(self.estimates)).all(axis=1)
        return float(self.visits @ missing / self.visits.sum())

    def save(self, path: FilePath) -> None:
        save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        from evaluate.chart.surfaces import draw_surfaces  # late, as matplotlib is slow to import

        return draw_surfaces(self)

    def __repr__(self) -> str:
        row, *action = np.unravel_index(np.nanargmax(abs(self.errors)), self.errors.shape)
        where = f"{keys_of(self.observations[[row]])[0]}" + "".join(f", action {a}" for a in action)
        counted = f"{np.count_nonzero(~np.isnan(self.errors)):,} estimates of {'VQ'[len(action)]}"
        text = (
            f"{counted}: RMS error {self.rms:.4f}, or {self.weighted_rms:.4f} weighted by visits.\n"
            f"The largest is {self.largest:.4f}, at {where}."
        )
        if share := self.missing_share:
            text += f"\n{percent(share)} of visits are to observations with no estimate."
        return text

    def _repr_png_(self) -> bytes:
        self.figure().savefig(picture := BytesIO(), format="png")
        return picture.getvalue()

    def _by_observation(self, figures: Floats) -> Floats:
        return figures.reshape(len(self.observations), -1)


def value_error(
    estimates: Any,
    rules: MatchupLike,
    policy: Source = None,
    *,
    discount: float = 1,
    out: FilePath | None = None,
) -> ValueComparison:
    """Compare estimates with the exact values of `policy`, or else with those of best play.

    `estimates` is a dict or an array indexed by observation, a function of one observation, or a
    torch module. One number for an observation is V, and one for each action is Q. `rules` may be
    an env or its id. `out` names a picture of the estimates beside the exact surface.
    """
    matchup = as_matchup(rules)
    best = solve(matchup)
    if policy is None and discount != 1:
        raise InputError(
            "Best play is solved with no discount. Name the policy, or drop discount=."
        )
    scored = best.assess(best.policy if policy is None else MatchupFlags().policy(policy, matchup))
    found = _looked_up(estimates, best.observations, matchup.encoder)
    if found.ndim == 1:
        exact = scored.state_values(best.observations, discount)
    else:
        exact = np.where(best.masks, scored.action_values(best.observations, discount), np.nan)
        found = np.where(best.masks, found, np.nan)
    if np.isnan(found).all():
        raise InputError(f"No observation here has an estimate. {_PASS_THE_ENV}")
    if np.isinf(found).any():
        seen = best.observations[np.argwhere(np.isinf(found))[0, 0]].tolist()
        raise InputError(f"The estimate at {seen} is infinite. Write NaN where there is none.")
    comparison = ValueComparison(matchup, best.observations, found, exact, scored.visits)
    if out is not None:
        comparison.save(out)
    return comparison


def _looked_up(estimates: Any, observations: NDArray[Any], encoder: Encoder) -> Floats:
    """An estimate, or a row of them, for each observation."""
    actions = encoder.layout.actions
    if isinstance(estimates, Mapping):
        table = _by_observation(estimates, encoder)
        entries = [table.get(key) for key in keys_of(observations)]
    elif "torch" in sys.modules and isinstance(estimates, sys.modules["torch"].nn.Module):
        like = next(estimates.parameters())
        entries = list(as_array(deepcopy(estimates).eval()(like.new_tensor(observations))))
    elif callable(estimates):
        entries = list(map(estimates, encoder.unbatch(observations)))
    else:
        entries = _from_array(as_array(estimates), observations, encoder)
    rows = [None if entry is None else _numbers(entry, actions) for entry in entries]
    shapes = {row.shape for row in rows if row is not None} or {()}
    if shapes not in ({()}, {(actions,)}):
        raise InputError(f"Every estimate must be one number, or every one {actions} numbers.")
    blank = np.full(shapes.pop(), np.nan)
    return np.array([blank if row is None else row for row in rows])


def _by_observation(table: Mapping[Any, Any], encoder: Encoder) -> dict[tuple[Any, ...], Any]:
    """A key is an observation, or a pair of an observation and an action."""
    entries: dict[tuple[Any, ...], Any] = {}
    for key, value in table.items():
        if isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], tuple):
            entries.setdefault(key[0], {})[key[1]] = value
        else:
            entries[key if isinstance(key, tuple) else (key,)] = value
    sizes = encoder.sizes or ()
    for key in entries if sizes else ():
        if len(key) != len(sizes) or any(
            part not in range(n) for part, n in zip(key, sizes, strict=True)
        ):
            raise InputError(
                f"The estimates have the key {key}, but an observation here is {encoder}. "
                f"{_PASS_THE_ENV}"
            )
    return entries


def _from_array(table: NDArray[Any], observations: NDArray[Any], encoder: Encoder) -> list[Any]:
    sizes = encoder.sizes or ()
    index = observations.reshape(len(observations), -1).T
    shape = table.shape[: len(sizes)]
    if sizes and shape and shape[1:] == sizes[1:] and shape[0] > index[0].max():
        return list(table[tuple(index)])
    if table.shape[:1] == (len(observations),):  # in the order of Solution.observations
        return list(table)
    raise InputError(
        f"An observation here is {encoder}, which cannot index an array of shape {table.shape}. "
        f"{_PASS_THE_ENV}"
    )


def _numbers(entry: Any, actions: int) -> Floats:
    if isinstance(entry, Mapping):
        entry = [entry.get(action, np.nan) for action in range(actions)]
    try:
        return as_array(entry).astype(float).squeeze()
    except (TypeError, ValueError):
        raise InputError(f"An estimate must be a number, not {entry!r}.") from None
