"""The check of the values: are a critic's V or a learner's Q near the exact ones?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis.evidence import Evidence, cell_of_largest, correlation, weighted_rms
from blackjack_env.diagnosis.report import BUGS, Check, Finding, Picture, failed
from blackjack_env.diagnosis.value_error import bias_of
from blackjack_env.solver import Assessment

# RMS errors. In a game of one round most bugs move the values little, so less is allowed there.
_TOLERANCE, _TOLERANCE_IN_A_ROUND = 0.05, 0.03
_VISIBLE_BIAS = 0.09
_RUNAWAY = 1000  # values have diverged if their error is this many times the largest return


@dataclass(frozen=True)
class Comparison:
    """A learner's estimates of V or Q, and the exact values that they are compared with.

    The arrays have a row for each state, and one column for V or a column for each action.
    """

    evidence: Evidence
    estimates: Floats
    exact: Floats
    visits: Floats
    whose: str
    """The policy that the exact values belong to, in words, such as "best play"."""

    @cached_property
    def weights(self) -> Floats:
        return self.visits * np.isfinite(self.estimates) * np.isfinite(self.exact)

    @cached_property
    def error(self) -> float:
        return self.distance(self.estimates)

    @cached_property
    def correlation(self) -> float:
        return correlation(self.estimates, self.exact, self.weights)

    @property
    def picture(self) -> Picture:
        return Picture(self.evidence.states, self.estimates, self.exact, self.weights)

    def distance(self, values: Floats) -> float:
        if not self.weights.any():
            return np.inf
        return weighted_rms(
            np.where(self.weights, values, 0).clip(-1e99, 1e99) - self.exact, self.weights
        )

    def spread(self, values: Floats) -> float:
        known = np.where(self.weights, values, 0).clip(-1e99, 1e99)
        return weighted_rms(known - np.average(known, weights=self.weights), self.weights)

    def place(self, cell: tuple[int, int]) -> str:
        states = self.evidence.states
        return states.move(*cell) if self.estimates.shape[1] > 1 else states.hand(cell[0])

    def example(self) -> str:
        cell = cell_of_largest(abs(self.estimates - self.exact) * self.weights**0.25)
        found, exact = self.estimates[cell], self.exact[cell]
        return f"The value of {self.place(cell)} is {found:+.3g}, and should be {exact:+.3f}."


def compare_critic(
    values: Floats, played: Assessment, evidence: Evidence, discount: float
) -> Comparison:
    states = evidence.states
    exact = states.padded(played.state_values(states.best.observations, discount))
    visits = (
        evidence.recent_counts.sum(axis=1) if evidence.steps else states.padded(played.visits, 0)
    )
    return Comparison(evidence, values[:, None], exact[:, None], visits[:, None], "its policy")


def compare_q(q: Floats, evidence: Evidence, discount: float) -> Comparison:
    """Compare Q with the exact Q-values of best play, or of its own ε-greedy policy if nearer.

    The second is what an on-policy learner such as SARSA converges to.
    """
    states, visits = evidence.states, evidence.recent_counts
    best = states.best
    if not evidence.steps:
        visits = states.padded(states.assess(q).visits[:, None] * best.masks, 0)
    exact = states.padded(best.action_values(best.observations, discount))
    comparisons = [
        Comparison(evidence, q, np.where(exact > -np.inf, exact, np.nan), visits, "best play")
    ]
    if evidence.steps:
        uniform, greedy = best.masks / best.masks.sum(1, keepdims=True), states.greedy_actions(q)
        strays = 1 - visits[np.arange(len(q)), greedy].sum() / visits.sum()
        epsilon = strays * q.shape[1] / (q.shape[1] - 1)
        if 0.01 < epsilon < 0.35:
            chosen = np.eye(q.shape[1])[greedy[: len(uniform)]]
            played = best.assess((1 - epsilon) * chosen + epsilon * uniform)
            exact = states.padded(played.action_values(best.observations, discount))
            exact[exact == -np.inf] = np.nan
            comparisons.append(replace(comparisons[0], exact=exact, whose="its exploring policy"))
    return min(comparisons, key=lambda it: it.error)


def check_values(
    values: Comparison, *, has_sound_targets: bool, is_replayed: bool, may_be_misread: bool
) -> Check:
    """Check that a learner's values are near the exact ones, and look for a bug if they are not.

    `is_replayed` means that a correct update rule reproduces them, so any error is due to the data
    and the settings. `may_be_misread` means that the learner may transform its observations in a
    way that we do not see.
    """
    evidence, estimates = values.evidence, values.estimates
    is_strict = not (evidence.states.is_long_game or has_sound_targets)
    tolerance = _TOLERANCE_IN_A_ROUND if is_strict else _TOLERANCE
    lost = ~np.isfinite(estimates) & (values.visits > 0) & np.isfinite(values.exact)
    missing = ""
    if lost.any():
        cell = cell_of_largest(values.visits * lost)
        missing = (
            f"The value is missing or not finite in {lost.sum():,} of "
            f"{np.sum(values.visits > 0):,} places, such as {values.place(cell)}. If it "
            "overflowed, look for a step size that is far too large, or a value that is added on "
            "an episode's last step."
        )
        if values.visits[lost].sum() > 0.5 * values.visits.sum():
            return Check("unproven", missing)
    told = f"They are {values.error:.3g} from the exact values of {values.whose} (RMS, by visits)."
    is_complete = values.visits[lost].sum() <= 0.01 * values.visits.sum()
    is_complete &= not np.isinf(estimates[lost]).any()
    if is_replayed and is_complete:
        cause = "The replay errs alike, so the cause is the data and the settings, not the update."
        return Check("passed", f"{told} {cause} {missing}".strip())
    if values.error <= tolerance and is_complete:
        if not _is_drawn_to_the_start(values):
            return Check("passed", f"{told} {missing}".strip())
        told += " But they are all drawn towards the value of a new episode."
        advice = f"That is the mark of learning from reset steps. {BUGS['reset_step'].look_for}"
        return Check("unproven", told, f"{advice} If you do skip them, train for longer.")
    notes = tuple(_notes(values))
    if bug := next(_proofs(values, may_be_misread), None):
        return replace(failed(bug), notes=notes)
    advice = (
        f"To pass they must be within {tolerance}. Train for longer, end with smaller steps, and "
        "declare any `discount=`."
    )
    if estimates.shape[1] > 1:
        advice += " If these numbers are an actor's logits, pass it as `policy=`."
    return Check("unproven", f"{told} {values.example()} {missing}".strip(), advice, notes=notes)


def _is_drawn_to_the_start(values: Comparison) -> bool:
    """Return whether the values suggest that the learner trained on a vector env's reset steps.

    After a time limit, such a step leads from a real state to a new episode's first state. Learning
    from it pulls every value a little towards that state's, so the values vary less than they
    should.
    """
    grid = values.evidence.grid
    if not (grid.truncated[:-1] & grid.only_resets[1:]).any():
        return False
    return values.spread(values.estimates) < 0.93 * values.spread(values.exact)


def _proofs(values: Comparison, may_be_misread: bool) -> Iterator[Finding]:
    """Yield the faults in the values that neither slow learning nor scaled rewards can explain."""
    evidence, estimates, weights = values.evidence, values.estimates, values.weights
    largest = _largest_return(evidence)
    if _scale(values) is None and values.distance(estimates) > _RUNAWAY * largest:
        yield Finding("out_of_range", f"No return is beyond ±{largest:g}. {values.example()}")
    if estimates.shape[1] > 1:
        swapped = values.distance(estimates[:, [1, 0, *range(2, estimates.shape[1])]])
        if swapped < min(3 * _TOLERANCE, 0.3 * values.error):
            told = f"With stick and twist exchanged, Q is within {swapped:.3f} of the exact values."
            yield Finding("swapped_actions", f"{told} {values.example()}")
    if may_be_misread or not evidence.is_long_run:
        return
    # An optimistic start wears off first where episodes end, as nothing there is bootstrapped.
    endings = evidence.played.totals(evidence.shape, evidence.played.dones)
    ending = weights * (endings > 0.8 * evidence.counts) if estimates.shape[1] > 1 else 0 * weights
    untried = estimates[(evidence.counts == 0)[:, : estimates.shape[1]] & np.isfinite(estimates)]
    start = abs(untried[0]) if len(untried) > 1 and not np.ptp(untried) else 0
    # Where rewards can be negative, no scaling makes the value of a losing move positive.
    losing = ending * (evidence.model.rewards < -0.3) if estimates.shape[1] > 1 else ending
    for cells in (it for it in (losing, ending) if it.any() and _scale(values) is None):
        level = np.average(estimates[cells > 0], weights=cells[cells > 0])
        # Elsewhere, scaled rewards would spread these values as widely as they raise them.
        spread = 0 if cells is losing else replace(values, visits=cells).spread(estimates)
        if (level if cells is losing else abs(level)) > max(2 * largest, start, 3 * spread):
            told = f"No return is beyond ±{largest:g}, yet last moves have values near {level:.3g}."
            yield Finding("out_of_range", f"{told} {values.example()}")
    own, true = values.spread(estimates), values.spread(values.exact)
    # A slow learner's values are nearly flat too, above all where rewards are rare. So the proof
    # needs frequent rewards, and values that have learned the mean return and nothing else.
    level = np.average(estimates[weights > 0], weights=weights[weights > 0])
    recent = evidence.played.only(slice(evidence.steps * 3 // 4, None))
    episodes = max(recent.dones.sum(), 1)
    is_mean_return = abs(level - recent.rewards.sum() / episodes) < 0.5 * abs(level)
    has_learned = (
        abs(recent.rewards).sum() > 0.15 * episodes and is_mean_return and own < 0.2 * abs(level)
    )
    # In a long game, a slow DQN's bootstrapping also flattens Q, at whatever level it began.
    has_learned &= not (evidence.states.is_long_game and estimates.shape[1] > 1)
    if own < 1e-6 or (has_learned and own < 0.12 * true and values.correlation < 0.5):
        yield Finding(
            "flat_values",
            f"After {evidence.steps:,} steps the values vary by only {own:.2g} (RMS), and not with "
            f"the exact ones, which vary by {true:.2g}. {values.example()}",
        )


def _largest_return(evidence: Evidence) -> float:
    rules = evidence.states.matchup.rules
    if evidence.states.is_long_game:
        return 1
    return max(rules.natural_pays, 2 * rules.max_hands if rules.has_casino_moves else 1)


def _scale(values: Comparison) -> float | None:
    """Return c if the estimates are roughly c times the exact values, for some c > 0, or None."""
    cells = values.weights > 0
    estimates, exact, weights = (
        it[cells] for it in (values.estimates, values.exact, values.weights)
    )
    scale = float((weights * exact) @ estimates.clip(-1e99, 1e99) / ((weights * exact) @ exact))
    is_multiple = scale > 0 and values.distance(values.estimates / scale) < 0.4 * values.spread(
        values.exact
    )
    return scale if is_multiple else None


def _notes(values: Comparison) -> Iterator[Finding]:
    states, largest = values.evidence.states, _largest_return(values.evidence)
    sizes = np.where(values.weights, abs(values.estimates), 0)
    if (scale := _scale(values)) and abs(np.log(scale)) > 0.4:
        yield Finding(
            "scaled",
            f"The values are about {scale:.2g} times the exact ones, as when rewards are scaled or "
            "two Q-tables are added. If that is so, divide them by the factor.",
        )
    elif sizes.max() > 2 * largest:
        cell = cell_of_largest(sizes)
        yield Finding(
            "out_of_range",
            f"The value of {values.place(cell)} is {values.estimates[cell]:+.3g}, but no return is "
            f"beyond ±{largest:g}. Unless the values started there or the rewards are scaled, "
            "check the signs in the update, and that an episode's last target is its reward alone.",
        )
    else:
        errors = np.where(values.weights, values.estimates - values.exact, np.nan)
        bias = bias_of(errors, values.weights, states.native, states.matchup.layout)
        if bias.rms > max(_VISIBLE_BIAS, bias.noise):
            yield Finding("unexplained", f"Similar hands err alike: {'; '.join(bias.largest)}.")
