"""Checks a learner's Q by finding which update rule, correct or buggy, gives the same numbers.

A Q-table is compared with a *replay*: the table that a rule produces when it is run over the
recorded steps. A Q-network cannot be replayed, so it is compared with the values to which each rule
would converge. A *sound* rule is a correct one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.diagnosis.evidence import (
    EmpiricalModel,
    Evidence,
    cell_of_largest,
    correlation,
    weighted_rms,
)
from blackjack_env.diagnosis.replay import (
    ARGMAX,
    MIN,
    Fit,
    Fitter,
    Update,
    sound_update,
    wrong_updates,
)
from blackjack_env.diagnosis.report import Check, Finding, doubts_about_discount, failed
from blackjack_env.diagnosis.step_check import NO_STEPS
from blackjack_env.text.words import counted

_FEWEST_STEPS = 200
_SUSPECTS_FITTED = 3
# A buggy rule explains Q only if its distance from Q is under both of these: a share of Q's
# standard deviation, and a share of the correct rule's distance from Q.
_OF_SPREAD, _OF_SOUND_ERROR = 0.15, 0.3
_OF_NETWORKS_SPREAD, _OF_SOUND_NETWORK = 0.3, 0.4
_MOST_SWEEPS = 256  # the most sweeps of value iteration


class QCheck(NamedTuple):
    check: Check
    fit: Fit | None = None
    """The correct update rule and settings that reproduce Q, exactly or nearly, if any do."""


def check_q(
    q: Floats, rows: Integers, evidence: Evidence, discount: float | None, is_network: bool
) -> QCheck:
    """Check whether Q was learned by a correct update rule, and name the bug if it was not.

    `rows` gives each state's row in the learner's Q-table. `discount` is the γ that the user
    declared, if any.
    """
    is_known = np.isfinite(q) & (evidence.counts > 0)
    if not evidence.steps:
        return QCheck(Check("skipped", NO_STEPS))
    if evidence.counts[is_known].sum() <= max(_FEWEST_STEPS, evidence.steps / 2):
        told = "Too few steps were seen where Q has values to check the updates. Train for longer."
        return QCheck(Check("unproven", told))
    sound = sound_update(evidence, rows)
    result = QCheck(Check("skipped", "A network's updates cannot be replayed."))
    if np.ptp(q[is_known]) < 1e-9:
        return QCheck(Check("unproven", "Q has one value everywhere, which many causes give."))
    if not is_network:
        result = _check_table(q, sound, evidence, discount)
    if result.check.outcome == "skipped" and not result.fit and evidence.is_long_run:
        bugs = _settled_bugs(q, sound, evidence, discount)
        return QCheck(failed(*bugs)) if bugs else result
    return result


def _check_table(q: Floats, sound: Update, evidence: Evidence, discount: float | None) -> QCheck:
    fitter = Fitter(q, evidence)
    innocent = fitter.fit(fitter.first_guess(sound))
    if not innocent.is_exact:
        suspects = wrong_updates(sound, evidence)
        guesses = [
            (names, fitter.first_guess(it, also=innocent.settings)) for names, it in suspects
        ]
        guesses.sort(key=lambda guess: guess[1].error)
        names: tuple[str, ...] = ()
        guilty = innocent
        for suspected, guess in guesses[:_SUSPECTS_FITTED]:
            fit = fitter.fit(guess, is_usual=True)
            # Where the values are tiny, two bugs can both give Q to rounding. The later one is
            # taken only if it is clearly nearer, and so is a pair of bugs over a single one.
            margin = 10 if guilty.is_exact else 2 ** (len(suspected) - 1)
            if fit.error * margin < guilty.error:
                names, guilty = suspected, fit
        if not guilty.is_exact:
            # The first fit may have missed the settings, or a baseline may have used the env too.
            again = fitter.fit(fitter.first_guess(sound, also=guilty.settings))
            innocent = min(innocent, again, fitter.fit_part(sound), key=lambda fit: fit.error)
            if guilty.error < innocent.error and guilty.error > 0.01 * fitter.spread:
                part = fitter.fit_part(guilty.update, is_usual=True)
                guilty = min(guilty, part, key=lambda fit: fit.error)
        limit = min(_OF_SPREAD * fitter.spread, _OF_SOUND_ERROR * innocent.error)
        if names and not innocent.is_exact and guilty.error < limit:
            told = _clearest_mark(q, guilty.q, sound.replay(guilty.settings), evidence)
            precision = "to rounding" if guilty.is_exact else f"to within {guilty.error:.2g} (RMS)"
            told = f"Replayed with this bug, the steps give your Q {precision}. {told}"
            return QCheck(failed(*(Finding(name, told) for name in names)))
    if innocent.error > _OF_SPREAD * fitter.spread:
        return QCheck(Check("skipped", _not_reproduced(q, innocent, evidence)))
    return QCheck(_judge_settings(q, innocent, evidence, discount), innocent)


def _judge_settings(q: Floats, fit: Fit, evidence: Evidence, discount: float | None) -> Check:
    """Check that the settings which reproduce Q, such as γ and the step size, are reasonable."""
    settings = fit.settings
    if abs(settings.discount) < 0.01 and discount != 0:
        mended = fit.update.replay(settings._replace(discount=1, expected=0, sarsa=0))
        if weighted_rms(mended - fit.q, evidence.counts) * _OF_SOUND_ERROR > fit.error + 1e-3:
            told = _clearest_mark(q, fit.q, mended, evidence)
            told = f"Replayed with the reward alone as the target, the steps give your Q. {told}"
            return failed(Finding("no_bootstrap", told))
    notes = tuple(_notes(fit, evidence))
    if not fit.is_exact:
        return Check("skipped", _not_reproduced(q, fit, evidence), notes=notes)
    steps = fit.update.trained_on.states.size
    doubts = doubts_about_discount(settings.discount, discount)
    part = f"the {steps:,} steps from number {fit.update.first:,} on"
    told = (
        f"{_described(fit)}, replayed on {'the steps' if steps == evidence.steps else part}, gives "
        "your Q to rounding."
    )
    if (
        settings.monte_carlo < 0.99
        and settings.sarsa < 0.99
        and not -0.01 < settings.expected < 0.6
    ):
        doubts.append("But the next state's value is far from that of its best action.")
    if settings.discount > 1.001 or settings.decay > 1.001:
        doubts.append("But it does not converge with those settings.")
    return Check("unproven" if doubts else "passed", " ".join([told, *doubts]), notes=notes)


def _method(fit: Fit) -> str:
    settings = fit.settings
    if max(settings.monte_carlo, settings.sarsa) > 0.5:
        return "Monte Carlo" if settings.monte_carlo > 0.5 else "SARSA"
    return "Expected SARSA" if settings.expected > 0.007 + 5 * fit.error else "Q-learning"


def _described(fit: Fit) -> str:
    settings = fit.settings
    size = f"{np.exp(settings.log_rate):.3g}"
    if abs(settings.decay) > 0.01:
        size += "/n" + f"^{settings.decay:.2g}" * (abs(settings.decay - 1) > 0.005)
    if abs(settings.fading) > 0.01:
        size += f" that shrinks by a factor of {np.exp(settings.fading):.3g} over the run"
    return f"{_method(fit)} with γ = {round(settings.discount, 3):zg} and a step size of {size}"


def _not_reproduced(q: Floats, fit: Fit, evidence: Evidence) -> str:
    """Return the message for a Q-table that no known update rule reproduces.

    Its example is a value that was updated so seldom that the user can work it out by hand.
    """
    states, played, replayed = evidence.states, evidence.played, fit.q
    differences = np.where(evidence.counts > 0, abs(q - replayed), 0)
    cell = cell_of_largest(differences.clip(max=10) / np.maximum(evidence.counts, 1) ** 2)
    steps = np.flatnonzero((played.states == cell[0]) & (played.actions == cell[1]))
    outcomes = [
        f"reward {played.rewards[at]:g}, "
        + ("done" if played.dones[at] else f"then {states.hand(played.next_states[at])}")
        for at in steps[:3]
    ]
    return (
        "No standard update, replayed, gives your Q, and neither does a known bug. That is "
        "expected of double Q-learning, traces, replay buffers, features and other step-size "
        f"schedules. The nearest is {_described(fit)}, which is {fit.error:.2g} away (RMS). For "
        f"example, to {states.move(*cell)} was played {counted(len(steps), 'time')} "
        f"({'; '.join(outcomes)}). The replay gives it {replayed[cell]:+.3f}, and you have "
        f"{q[cell]:+.3g}."
    )


def _clearest_mark(q: Floats, wrong: Floats, right: Floats, evidence: Evidence) -> str:
    """Return a sentence on the Q-value that shows the bug most clearly.

    It compares the user's value with those of a correct learner (`right`) and a buggy one
    (`wrong`).
    """
    counts, states = evidence.counts, evidence.states
    from_right, from_wrong = (abs(np.arcsinh(q) - np.arcsinh(it)) for it in (right, wrong))
    cell = cell_of_largest((from_right - 2 * from_wrong) * states.masks * counts / (counts + 30))
    return (
        f"Your value of {states.move(*cell)}, played {counted(int(counts[cell]), 'time')}, is "
        f"{q[cell]:+.3g}. On the same steps a sound learner gets {right[cell]:+.3g}, and one with "
        f"this bug {wrong[cell]:+.3g}."
    )


def _notes(fit: Fit, evidence: Evidence) -> Iterator[Finding]:
    settings, margin = fit.settings, 0.001 + 2 * fit.error
    if abs(np.log(settings.reward_scale)) > 10 * margin:
        yield Finding(
            "scaled",
            f"The values are about {settings.reward_scale:.2g} times what the rewards give, as "
            "when rewards are scaled or two Q-tables are added. That changes no choice.",
        )
    if 1 - settings.discount > margin:
        yield Finding(
            "discount",
            f"The values are discounted, by about {settings.discount:.3g}. That is no bug, if "
            "you chose it. But regret is measured with no discount, and every episode ends, so "
            "γ may be 1.",
        )
    if _method(fit) != "Q-learning":
        yield Finding(
            "on_policy",
            f"The values are those of the exploring policy and not of best play, as {_method(fit)} "
            "learns them. They include the cost of its random moves, which shrinks as ε falls.",
        )
    kept = (fit.update.replay(settings._replace(start=settings.start + 0.01)) - fit.q) / 0.01
    visits = evidence.counts.sum(axis=1, keepdims=True) * evidence.states.masks
    if (share := np.average(kept > 0.5, weights=visits)) > 0.15:
        yield Finding(
            "unsettled",
            f"{share:.0%} of the values, counted by their states' visits, are still nearer to "
            f"their start (about {settings.start:z.1f}) than to their target. Play more episodes, "
            "explore more, or take larger steps at first.",
        )


def _settled_bugs(
    q: Floats, sound: Update, evidence: Evidence, discount: float | None
) -> list[Finding]:
    """Return the bugs whose update converges to Q, unless a correct learner could have that Q."""
    weights = evidence.recent_counts * np.isfinite(q) * evidence.states.masks
    if not weights.any() or not np.isfinite(np.square(q[weights > 0].clip(-1e200, 1e200))).all():
        return []
    q = np.nan_to_num(q, posinf=0, neginf=0)
    discounts = [1, 0.99, 0.9] if discount is None else [discount]
    spread = weighted_rms(q - np.average(q, weights=weights), weights)

    def distance(values: Floats) -> float:
        return weighted_rms(np.nan_to_num(q - values, nan=1e9).clip(-1e9, 1e9), weights)

    if bug := _ignores_next_state(q, sound, evidence, discounts[0], weights):
        return [bug]
    sound_error = min(map(distance, _sound_stages(q, sound, evidence, discounts, weights)))
    suspects = []
    for names, update in wrong_updates(sound, evidence):
        # A learner that takes a time limit for an ending looks like one with a lower discount.
        if discount is not None or "time_limit" not in names:
            model = update.transitions.model(q.shape)
            suspects += [(names, _settled(q, update, model, it, evidence)) for it in discounts]
    names, wrong = min(suspects, key=lambda it: distance(it[1]) * 1.5 ** len(it[0]))
    error = distance(wrong)
    if error >= min(_OF_NETWORKS_SPREAD * spread, _OF_SOUND_NETWORK * sound_error):
        return []
    right = _settled(q, sound, evidence.model, discounts[0], evidence)
    told = (
        f"Your Q is {error:.3f} (RMS) from the values at which this bug settles, and at least "
        f"{sound_error:.3f} from a sound learner's at any stage. "
        f"{_clearest_mark(q, wrong, right, evidence)}"
    )
    return [Finding(name, told) for name in names]


def _ignores_next_state(
    q: Floats, sound: Update, evidence: Evidence, discount: float, weights: Floats
) -> Finding | None:
    """Return the `no_bootstrap` bug if Q has learned only each step's immediate reward.

    Q is regressed on that reward and on the rewards of the next two steps. The bug is found if
    those later rewards get almost no weight.
    """
    model, chosen = evidence.model, (np.arange(len(q)), _choices(q, sound))
    two_steps = model.rewards + discount * model.next_values(model.rewards[chosen])
    later, roots = discount * model.next_values(two_steps[chosen]), np.sqrt(weights).ravel()
    terms = np.stack([model.rewards, later, np.ones(q.shape)], axis=-1)
    mix = np.linalg.lstsq(terms.reshape(-1, 3) * roots[:, None], q.ravel() * roots)[0]
    fits = correlation(q, terms @ mix, weights) > 0.75
    if not (fits and 0.5 < mix[0] < 1.5 and abs(mix[1]) < 0.1 and discount > 0.5):
        return None
    right = _settled(q, sound, model, discount, evidence)
    return Finding(
        "no_bootstrap",
        f"After {evidence.steps:,} steps, Q holds {mix[0]:.0%} of each step's mean reward, and "
        f"{mix[1]:z.0%} of the rewards of the next two steps. "
        f"{_clearest_mark(q, terms @ mix, right, evidence)}",
    )


def _choices(q: Floats, update: Update) -> Integers:
    """Return the action that this update bootstraps from in each state."""
    return np.where(update.maxed_over, -q if update.backup == MIN else q, -np.inf).argmax(axis=1)


def _settled(
    q: Floats, update: Update, model: EmpiricalModel, discount: float, evidence: Evidence
) -> Floats:
    """Return the Q-values to which an update rule converges from 0, on the steps played.

    The next action is always the one that `q` chooses, since a maximum over noisy means would be
    biased upwards. Final observations keep their values from `q`, unless the rule updates them.
    """
    chosen = _choices(q, update)
    start = values = np.where((model.counts > 0) | evidence.states.decides[:, None], 0, q)
    for _ in range(_MOST_SWEEPS):
        of_states = values[np.arange(len(q)), chosen]
        if update.backup == ARGMAX:
            of_states = chosen.astype(float)
        targets = model.rewards + discount * model.next_values(of_states)
        values, before = np.where(model.counts > 0, targets, start), values
        if abs(values - before).max() < 1e-4:
            break
    return values


def _sound_stages(
    q: Floats, sound: Update, evidence: Evidence, discounts: list[float], weights: Floats
) -> Iterator[Floats]:
    """Yield Q-values that a correct learner could have after 1, 2, 3, ... rounds of updates.

    They show whether `q` is merely unfinished. The learner may be on-policy or off-policy, and its
    reward scale and initial value are chosen to bring it as near to `q` as possible.
    """
    model, roots = evidence.model, np.sqrt(weights).reshape(-1, 1)
    greedy, tries = np.eye(q.shape[1])[_choices(q, sound)], evidence.recent_counts
    exploring = (tries + 0.01 * greedy) / (tries.sum(axis=1, keepdims=True) + 0.01)
    is_tried = model.counts > 0
    for policy, discount in ((it, each) for it in (greedy, exploring) for each in discounts):
        won, start = np.zeros(q.shape), np.ones(q.shape)
        for sweeps in range(1, _MOST_SWEEPS + 1):
            won, start = (discount * model.next_values((policy * it).sum(1)) for it in (won, start))
            won = np.where(is_tried, model.rewards + won, q)
            has_settled = sweeps > 1 and (weights * start).sum() < 1e-3 * weights.sum()
            if sweeps <= 16 or sweeps % 8 == 0 or has_settled:
                terms = np.stack([won, start, np.ones(q.shape)], axis=-1).reshape(-1, 3)
                mix = np.linalg.lstsq(terms * roots, q.ravel() * roots[:, 0])[0]
                mix[0] = max(mix[0], 0)
                yield (terms @ mix).reshape(q.shape)
            if has_settled:
                break
