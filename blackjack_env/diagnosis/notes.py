"""Why Q can differ from the values of best play, with no bug that has a name."""

from collections.abc import Iterator

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis.bias import bias_of
from blackjack_env.diagnosis.evidence import Evidence
from blackjack_env.diagnosis.findings import Finding
from blackjack_env.diagnosis.replay import Fit
from blackjack_env.diagnosis.states import cell_of_largest
from blackjack_env.layout import SPLIT

_STANDARD_ERRORS = 4
_CLOSE_FIT = 0.002  # a mean square
_VISIBLE_BIAS = 0.09
_RUNAWAY = 1000  # such values get the note `out_of_range`
_ON_POLICY = {"expected": "expected SARSA", "sarsa": "SARSA", "monte_carlo": "Monte Carlo"}


def notes(q: Floats, fit: Fit | None, evidence: Evidence, is_sound: bool) -> Iterator[Finding]:
    states = evidence.states
    if fit and fit.scale != 1:
        yield Finding(
            "scaled",
            f"The values are about {fit.scale:.2g} times what the rewards give, as when rewards "
            "are scaled or two tables are added. That changes no choice.",
        )
    elif is_sound:
        yield from _out_of_range(q, fit, evidence)
    if is_sound and fit:
        yield from _unexplained(q, fit, evidence)
    if fit and fit.error < _CLOSE_FIT:
        yield from _choices(fit)
        yield from _unsettled(fit, evidence) if is_sound else ()
    can_split = states.matchup.rules.max_hands > 1 and states.masks[:, SPLIT].any()
    if can_split and not (fit and fit.settings.monte_carlo > 0.8):
        yield Finding(
            "hidden_hands",
            "After a split the env pays all the hands on the round's last step, but an observation "
            "shows only the hand in play. So a correct one-step learner misjudges splits, and on "
            "vegas stalls near a regret of 0.004. Learn from whole rounds' returns, or set "
            "`max_hands=1`.",
        )


def _out_of_range(q: Floats, fit: Fit | None, evidence: Evidence) -> Iterator[Finding]:
    states, rules = evidence.states, evidence.states.matchup.rules
    most = max(rules.natural_pays, 2 * rules.max_hands if rules.has_casino_moves else 1)
    sizes = np.where(states.masks & np.isfinite(q), abs(q), 0)
    if states.solution and sizes.max() > 2 * max(most, abs(fit.settings.start) if fit else 0):
        cell = cell_of_largest(sizes)
        yield Finding(
            "out_of_range",
            f"The value of {states.move(*cell)} is {q[cell]:+.3g}, but no round wins or loses more "
            f"than {most:g}. Unless Q started there or the rewards are scaled, check the signs "
            "in `q += alpha * (target - q)`, that alpha is at most 1, and that an episode's last "
            "target is its reward alone.",
        )


def _unexplained(q: Floats, fit: Fit, evidence: Evidence) -> Iterator[Finding]:
    states = evidence.states
    errors = (q - fit.learner.replay(fit.settings._replace(reward_scale=fit.scale))) / fit.scale
    errors[abs(errors) > _RUNAWAY] = np.nan
    bias = bias_of(errors, evidence.weights * states.masks, states.native, states.matchup.layout)
    if bias.rms > max(_VISIBLE_BIAS, bias.noise / 2):
        yield Finding(
            "unexplained",
            f"The values are biased by about {bias.rms:.2g}, beside those of the nearest sound "
            f"table on the same rounds: {'; '.join(bias.largest)}. A network that is small or "
            "not yet trained does that too, with no bug.",
        )


def _choices(fit: Fit) -> Iterator[Finding]:
    settings, errors = fit.settings, fit.standard_errors
    # A learner of another kind than the replay's leaves errors that are not independent.
    margin = 0.002 if fit.error < 1e-6 else max(0.025, 2 * np.sqrt(fit.error))
    if 1 - settings.discount > max(_STANDARD_ERRORS * errors.discount, margin):
        digits = 3 if margin < 0.01 else 2
        yield Finding(
            "discount",
            f"The values are discounted, by about {settings.discount:.{digits}g}. "
            "That is a choice and no bug. But regret is measured with no discount, and a round is "
            "short enough for gamma = 1.",
        )
    clarity = {
        name: getattr(settings, kind) / max(_STANDARD_ERRORS * getattr(errors, kind), 7 * margin)
        for kind, name in _ON_POLICY.items()
    }
    if max(clarity.values()) > 1:
        yield Finding(
            "on_policy",
            "The values are those of the exploring policy and not of best play, as "
            f"{max(clarity, key=clarity.__getitem__)} learns them. They include the cost of its "
            "random moves, which shrinks as epsilon falls.",
        )


def _unsettled(fit: Fit, evidence: Evidence) -> Iterator[Finding]:
    start = fit.settings.start
    kept = (fit.learner.replay(fit.settings._replace(start=start + 0.01)) - fit.values) / 0.01
    visits = evidence.counts.sum(axis=1, keepdims=True) * evidence.states.masks
    if (share := np.average(kept > 0.5, weights=visits)) > 0.15:
        yield Finding(
            "unsettled",
            f"{share:.0%} of the values, counted by their hands' visits, are still nearer to their "
            f"start (about {start:z.1f}) than to their target. Play more rounds, explore more, or "
            "take larger steps at first.",
        )
