"""`value_error`: a user's estimates of V or Q, compared with the exact values and drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis.reading import estimates_at
from blackjack_env.errors import InputError
from blackjack_env.layout import ACTION_NAMES, PLAY, Layout
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup, game_name, time_limit_note
from blackjack_env.output.saving import FilePath, picture_bytes, save_figure
from blackjack_env.output.text_tables import percent
from blackjack_env.policies.interface import keys_of
from blackjack_env.solver import solve
from blackjack_env.text import words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STANDARD_ERRORS = 4
_FEWEST_VALUES = 50
_LISTED = 3


@dataclass(frozen=True, eq=False, repr=False)
class ValueComparison:
    """What `value_error` found. Print it for a summary, or show it in a notebook for a picture.

    Each array has a row for each observation, and for Q a column for each action.

    Attributes:
        observations: Every observation at which there is a decision.
        estimates: Your values. They are NaN where you have none, or the action is illegal.
        exact: The exact values.
        visits: How often the policy meets each observation in an episode.
    """

    matchup: Matchup
    observations: NDArray[Any]
    estimates: Floats
    exact: Floats
    visits: Floats
    _native: NDArray[np.int64]
    _policy_read_as: str | None

    @property
    def errors(self) -> Floats:
        """Each estimate minus its exact value."""
        return self.estimates - self.exact

    @property
    def rms(self) -> float:
        """The root mean square (RMS) error, in which every estimate counts equally."""
        return float(np.sqrt(np.nanmean(self.errors**2)))

    @property
    def weighted_rms(self) -> float:
        """The RMS error weighted by visits, which is the root of Sutton and Barto's VE."""
        return float(np.sqrt(np.nansum(self._weights * _columns(self.errors) ** 2)))

    @property
    def bias(self) -> float:
        """The part of `weighted_rms` that is common to hands with the same total, and not noise."""
        return self._bias.rms

    @property
    def largest(self) -> float:
        """The size of the largest error."""
        return float(np.nanmax(abs(self.errors)))

    @property
    def missing_share(self) -> float:
        """The share of visits to observations with no estimate. No metric includes them."""
        return float(self.visits @ np.isnan(_columns(self.estimates)).all(1) / self.visits.sum())

    def save(self, path: FilePath) -> None:
        """Save a picture of the estimates beside the exact values.

        Args:
            path: The file to write. Its suffix, such as `.png`, sets the format.
        """
        save_figure(self.figure(), path)

    def figure(self) -> "Figure":
        """Return the picture as a Matplotlib figure."""
        fields = dict(zip(self.matchup.layout.fields, self._native.T, strict=True))
        values = _columns(self.estimates), _columns(self.exact)
        return _draw_surfaces(f"{game_name(self.matchup)}\n{self}", fields, *values, self.visits)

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
            f"{self.weighted_rms:.4f} weighted by visits, or {self.rms:.4f} with all alike"
            f"{time_limit_note(self.matchup.time_limit)}.",
            f"The error that weighs most is at {where}: {_columns(self.estimates)[cell]:+.3f} in "
            f"place of {_columns(self.exact)[cell]:+.3f}.",
            self._bias.in_words(),
        ]
        if share := self.missing_share:
            lines.append(f"{percent(share)} of visits are to observations with no estimate.")
        if self._policy_read_as:
            lines.append(f"The policy's outputs were read as {self._policy_read_as}.")
        return "\n".join(filter(None, lines))

    def _repr_png_(self) -> bytes:
        return picture_bytes(self.figure())

    @cached_property
    def _weights(self) -> Floats:
        """Each estimate's weight: its observation's share of the visits, split among actions."""
        known = np.isfinite(_columns(self.errors))
        weights = known * ((self.visits + 1e-100) / np.maximum(known.sum(axis=1), 1))[:, None]
        return weights / weights.sum()

    @cached_property
    def _bias(self) -> "Bias":
        return bias_of(_columns(self.errors), self._weights, self._native, self.matchup.layout)


def value_error(
    estimates: Any,
    rules: MatchupLike,
    policy: Any = None,
    *,
    discount: float = 1,
    stochastic: bool = False,
    out: FilePath | None = None,
) -> ValueComparison:
    """Compare estimates of V or Q with the exact values of a policy, or of best play.

    Args:
        estimates: A dict or an array indexed by observation, a function of an observation, a torch
            module or a Stable-Baselines3 model. One number for an observation is V, and one for
            each action is Q.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        policy: The policy whose values were estimated, in any form. None is best play.
        discount: The γ of the exact values.
        stochastic: Sample from the softmax of the policy's logits, and do not play greedily.
        out: A file in which to save a picture of the estimates.

    Returns:
        A `ValueComparison`, with the errors and their root mean square.

    Example:
        >>> comparison = bj.value_error(lambda observation: 0.0, "twist", "stick-on-17")
        >>> round(comparison.weighted_rms, 2)
        0.46
    """
    matchup = as_matchup(rules)
    best = solve(matchup, discount=discount if policy is None else 1)
    scored = best.assess(best.policy if policy is None else policy, stochastic=stochastic)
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
    read_as = None if policy is None else scored.read_as
    comparison = ValueComparison(
        matchup, best.observations, found, exact, scored.visits, native, read_as
    )
    if out is not None:
        comparison.save(out)
    return comparison


def _columns(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


class Bias(NamedTuple):
    """The errors, split into noise, which differs from hand to hand, and a shared bias."""

    rms: float
    """The part of the RMS error that similar hands share. It is 0 unless it is significant."""
    noise: float
    largest: tuple[str, ...]
    """Such as "hard 20 (stick) is 0.21 too low"."""
    can_tell: bool = True

    def in_words(self) -> str:
        if not self.can_tell:
            return ""
        if not self.rms:
            return "The errors look like noise, as similar hands do not err alike."
        verdict = "mostly bias" if self.rms > self.noise else "mostly noise"
        sizes = f"bias {self.rms:.4f}, noise {self.noise:.4f}"
        return f"The errors are {verdict} ({sizes}):\n{'; '.join(self.largest)}."


def bias_of(errors: Floats, weights: Floats, native: NDArray[np.int64], layout: Layout) -> Bias:
    """Split the errors into bias, which hands with the same total have in common, and noise.

    The errors and the weights have a row per observation, and a column for V or for each action.
    """
    playing = layout.column(native, "question") == PLAY
    rows, actions = np.nonzero(np.isfinite(errors) & (weights > 0) & playing[:, None])
    if len(rows) < _FEWEST_VALUES or abs(errors[rows, actions]).max() < 1e-9:
        return Bias(0.0, 0.0, (), can_tell=False)
    hands = [layout.column(native[rows], field) for field in ("hand_value", "usable_ace")]
    kinds, kind_of = np.unique(np.column_stack([*hands, actions]), axis=0, return_inverse=True)
    error, weight = errors[rows, actions], weights[rows, actions] / weights[rows, actions].sum()

    def total(terms: Floats) -> Floats:
        return np.bincount(kind_of.ravel(), terms).astype(float)

    def over_pairs(terms: Floats) -> Floats:
        """For each kind of hand, sum the products of two different hands' terms.

        Independent noise cancels in these products, and a shared bias does not.
        """
        return total(terms) ** 2 - total(terms**2)

    scale = total(weight) / np.maximum(over_pairs(weight), 1e-300) * (over_pairs(weight) > 1e-15)
    shared = scale * over_pairs(weight * error)
    by_chance = np.sqrt(abs(2 * scale**2 @ over_pairs((weight * error) ** 2)))
    mean_square = float(weight @ error**2)
    if shared.sum() <= _STANDARD_ERRORS * by_chance:
        return Bias(0.0, mean_square**0.5, ())
    means, largest = total(weight * error) / total(weight), []
    for kind in np.argsort(-shared)[: min(_LISTED, np.sum(shared > 0.1 * shared.max()))]:
        value, soft, action = kinds[kind].tolist()
        hand = words.own_hand({"hand_value": value, "usable_ace": soft})
        move = f" ({ACTION_NAMES[action]})" if errors.shape[1] > 1 else ""
        side = "high" if means[kind] > 0 else "low"
        largest.append(f"{hand}{move} is {abs(means[kind]):.2g} too {side}")
    square = min(float(shared.sum()), mean_square)
    return Bias(square**0.5, (mean_square - square) ** 0.5, tuple(largest))


def _draw_surfaces(
    title: str, fields: dict[str, Any], estimates: Floats, exact: Floats, visits: Floats
) -> "Figure":
    """Draw the estimates beside the exact surface, as in Sutton and Barto's figure 5.1.

    The values have a column for V or for each action. A point is the mean of its hands, by visits.
    """
    from matplotlib.figure import Figure  # late, as it is slow to import

    across = "dealer_upcard" if fields["dealer_upcard"].any() else "twist_count"
    across = "chips" if "chips" in fields else across
    meaning = {"dealer_upcard": "upcard (1 is an ace)", "twist_count": "twists taken"}.get(
        across, across
    )
    names = [f"Q of {name}" for name in ACTION_NAMES] if exact.shape[1] > 1 else ["V"]
    known = ~np.isnan(estimates.T) & (fields.get("question", PLAY) == PLAY)
    rows = [
        (f"{names[action]}, {hands} hands", action, chosen)
        for action in range(len(known))
        for soft, hands in enumerate(["hard", "soft"])
        if (chosen := known[action] & (fields["usable_ace"] == soft)).any()
    ]
    figure = Figure((12, 1.4 + 3.4 * len(rows)), dpi=100, layout="constrained")
    figure.suptitle(title, parse_math=False, size=11)
    for row, (name, action, chosen) in enumerate(rows):
        places = fields[across][chosen], fields["hand_value"][chosen]
        grid = np.meshgrid(*(np.arange(it.min(), it.max() + 1) for it in places))
        mine, true = (
            _averaged(it[chosen, action], places, visits[chosen]) for it in (estimates, exact)
        )
        low, high = min(mine.min(), true.min()), max(mine.max(), true.max()) + 1e-9
        for column, (label, heights) in enumerate([("estimate", mine), ("exact", true)], 1):
            axes: Any = figure.add_subplot(len(rows), 3, 3 * row + column, projection="3d")
            style = {"cmap": "viridis", "edgecolor": "white", "linewidth": 0.2}
            axes.plot_surface(*grid, heights.filled(np.nan), vmin=low, vmax=high, **style)
            axes.set_zlim(low, high)
            axes.set_box_aspect(None, zoom=0.9)
            _label(axes, f"{name}: {label}", meaning)
        axes = figure.add_subplot(len(rows), 3, 3 * row + 3)
        reach = max(abs(mine - true).max(), 1e-6)
        figure.colorbar(axes.pcolormesh(*grid, mine - true, cmap="RdBu_r", vmin=-reach, vmax=reach))
        _label(axes, "estimate minus exact", meaning)
    return figure


def _averaged(values: Floats, places: tuple[Any, Any], visits: Floats) -> Any:
    cells = tuple(index - index.min() for index in reversed(places))
    sums, weights = np.zeros((2, *(index.max() + 1 for index in cells)))
    np.add.at(sums, cells, values * (visits + 1e-30))
    np.add.at(weights, cells, visits + 1e-30)
    return sums / np.ma.masked_equal(weights, 0)


def _label(axes: Any, title: str, across: str) -> None:
    from matplotlib.ticker import MaxNLocator

    axes.set(title=title, xlabel=across, ylabel="total")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(5, integer=True))
