"""Checks the policy: is its regret small, or as small as the learner's data allow?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis.evidence import (
    EmpiricalModel,
    Evidence,
    Grid,
    States,
    cell_of_largest,
    correlation,
)
from blackjack_env.diagnosis.replay import Fit
from blackjack_env.diagnosis.report import Check, Finding, failed
from blackjack_env.layout import STICK
from blackjack_env.solver import Assessment, Solution
from blackjack_env.text.words import counted

# A policy passes within this share of the regret of always sticking. One that samples its actions
# may lose four times as much, as an entropy bonus keeps it exploring.
_SHARE_OF_STICKING = 0.06
_SEVERAL = 3  # a regret up to this many times what the data allow is normal
_SLIGHT_REGRET = 0.001
_CLOSE_FIT = 0.02  # a replay must be this near to Q (RMS) before its settings are called a bug
_STEPS_TO_FOLLOW = 300_000  # by now even a slow actor favours the actions that its critic does
_PRIOR_TRIES = 3  # imagined tries with a return of 0, so that one lucky try decides nothing
_LARGE_STEP = 0.22  # 0.1 and 0.2 are usual choices, and never called bugs
_NOTICEABLE_STEP = 0.03
_SELDOM = 0.1  # an action is seldom tried if it is taken in under this share of a state's visits
_FEW_TRIES = 4
_MANY_VISITS = 50  # an action is hardly tried if its state has this many visits for each try


def best_use(model: EmpiricalModel, states: States) -> Floats:
    """Return the Q-values that value iteration finds from the learner's own steps.

    They show how well any learner could do with that data. An action that was never tried gets NaN.
    """
    is_tried = states.masks & (model.counts > 0)
    prior = 0 if states.is_long_game else _PRIOR_TRIES  # over many steps it would act as a discount
    trust = np.where(is_tried, model.counts / np.maximum(model.counts + prior, 1), np.nan)
    q = np.zeros(states.masks.shape)
    for _ in range(300 if states.is_long_game else 20):
        q = trust * (model.rewards + model.next_values(np.nan_to_num(np.fmax.reduce(q, axis=1))))
    return q


def check_policy(played: Assessment, states: States) -> Check:
    """Pass a policy if its regret is small compared with that of always sticking."""
    best = states.best
    allowed = _SHARE_OF_STICKING * best.assess(np.full(len(best.masks), STICK)).regret
    greedy = best.assess(played.chances.argmax(axis=1)).regret
    told = f"Its regret is {played.regret:z.4f}"
    if abs(greedy - played.regret) > 1e-4:
        told += f", or {greedy:z.4f} if it always takes its likeliest action"
    if min(greedy, played.regret) <= allowed and played.regret <= 4 * allowed:
        return Check("passed", f"{told}.")
    advice = (
        f"To pass, the regret must be under {allowed:.4f}, or {4 * allowed:.4f} with sampled "
        "actions. Train for longer, or tune the learning rate and the exploration."
    )
    return Check("unproven", f"{told}. {_costliest_mistake(played, states)}", advice)


def check_actor(
    check: Check,
    played: Assessment,
    evidence: Evidence,
    rollout: Grid | None,
    critic_has_learned: bool,
) -> Check:
    """Return a failed check if there is proof that the actor is wrong, and otherwise `check`."""
    bugs = [] if rollout is None else [*_unsampled(played, evidence.states, rollout)]
    if check.outcome != "passed" and evidence.is_long_run:
        bugs += _wrong_actor(played, evidence, critic_has_learned)
    return failed(bugs[0]) if bugs else check


def _unsampled(played: Assessment, states: States, rollout: Grid) -> Iterator[Finding]:
    """Yield a bug if the actor does not sample: it always took the same action in a state."""
    steps = rollout.transitions().only(~rollout.only_resets.ravel())
    counts = steps.totals(states.masks.shape)[: len(played.chances)]
    visits = counts.sum(axis=1, keepdims=True)
    expected = np.sum((1 - (played.chances**visits).sum(axis=1))[visits[:, 0] > 1])
    if expected > 30 and ((counts > 0).sum(axis=1) <= 1).all():
        yield Finding(
            "exploration",
            "In the rollout the same state always got the same action. Sampling from this policy "
            f"would have given different actions in about {expected:.0f} states.",
        )


def _wrong_actor(
    played: Assessment, evidence: Evidence, critic_has_learned: bool
) -> Iterator[Finding]:
    best = evidence.states.best
    exact = np.where(best.masks, best.action_values(best.observations), np.nan)
    low, high = np.nanmin(exact, axis=1, keepdims=True), np.nanmax(exact, axis=1, keepdims=True)

    def quality(plays: Floats) -> float:
        """Rate these counts of actions, from 0 for always the worst to 1 for always the best."""
        plays = plays[: len(exact)] * best.masks
        return float(np.nansum(plays * (exact - low)) / np.sum(plays * (high - low)))

    now = quality(played.visits[:, None] * played.chances)
    at_first = quality(evidence.played.only(slice(5000)).totals(evidence.shape))
    scale = "On a scale from the worst actions (0) to the best (1), the actor"
    mistake = _costliest_mistake(played, evidence.states)
    if now < min(0.3, at_first - 0.15):
        yield Finding(
            "wrong_direction", f"{scale} went from {at_first:.2f} to {now:.2f}. {mistake}"
        )
    weights = played.visits[:, None] * best.masks
    gains = np.nan_to_num(exact - np.nanmean(exact, axis=1, keepdims=True))
    leanings = played.chances - 1 / best.masks.sum(axis=1, keepdims=True)
    is_learnable = len(np.unique(played.chances)) > 20  # and so no fixed policy being evaluated
    explores = np.average(played.chances.max(axis=1), weights=played.visits) < 0.95
    follows = correlation(leanings, gains, weights) > 0.25 or now > at_first + 0.04
    has_had_time = critic_has_learned and evidence.steps >= _STEPS_TO_FOLLOW
    if has_had_time and is_learnable and explores and not follows and now < 0.65:
        yield Finding(
            "idle_actor",
            f"The critic has learned the policy's values. {scale} is still at {now:.2f}, from "
            f"{at_first:.2f} at the start, and does not lean towards the better actions. {mistake}",
        )


def check_replayed_policy(q: Floats, fit: Fit, evidence: Evidence) -> Check:
    """Check that a Q-table's regret is not much above that of value iteration on the same steps.

    `fit` is a correct learner that reproduces the Q-table. If the regret is high, look for too
    little exploration and too large a step size.
    """
    states, model = evidence.states, fit.update.trained_on.model(evidence.shape)
    best = states.best
    played, possible = states.assess(q), states.assess(best_use(model, states)).regret
    if_all_are_tried = _regret_if_all_are_tried(best, model.counts)
    told = (
        f"Its regret is {played.regret:z.4f}. Value iteration on the same steps would give "
        f"{possible:z.4f}, and up to {_SEVERAL} times that is normal."
    )
    if played.regret > _SLIGHT_REGRET:
        told += f" {_costliest_mistake(played, states)}"
    normal = _SEVERAL * min(possible, if_all_are_tried) + _SLIGHT_REGRET
    found: list[tuple[Finding, bool]] = []
    step_findings = list(_step_size(q, fit, states, model))
    if played.regret > normal - _SLIGHT_REGRET:
        found += [*_exploration(played, if_all_are_tried, states, model.counts), *step_findings]
    found = [(finding, is_bug and fit.error < _CLOSE_FIT) for finding, is_bug in found]
    notes = tuple(finding for finding, is_bug in found if not is_bug)
    if bugs := [finding for finding, is_bug in found if is_bug]:
        return replace(failed(*bugs), notes=notes)
    if not _has_explored(model.counts, states):
        advice = "Too few states have had each action tried. Explore more, or train for longer."
        return Check("unproven", told, advice, notes=notes)
    # On few steps even a far too large step size can have a normal regret, but it never converges.
    if too_large := [finding for finding, is_too_large in step_findings if is_too_large]:
        advice = "Use a smaller step size, or one that shrinks."
        return Check("unproven", told, advice, notes=tuple(dict.fromkeys([*notes, *too_large])))
    # A constant step size leaves noise in Q, which is a choice and no fault.
    is_noise = (
        "step_size" in dict(notes) and states.assess(_with_settled_steps(fit)).regret <= normal
    )
    if played.regret <= _SEVERAL * possible + _SLIGHT_REGRET or is_noise:
        return Check("passed", told, notes=notes)
    return Check("unproven", told, "Train for longer, or see the notes.", notes=notes)


def _has_explored(counts: Floats, states: States) -> bool:
    is_common = (counts.sum(axis=1) >= 40) & (states.masks.sum(axis=1) > 1)
    has_tried_all = np.sum((counts == 0) & states.masks, axis=1) == 0
    return is_common.sum() >= 15 and bool(has_tried_all[is_common].mean() > 0.9)


def _costliest_mistake(played: Assessment, states: States) -> str:
    best = states.best
    state = int(played.costs.argmax())
    values = best.action_values(best.observations[state])
    losses = np.where(best.masks[state], values.max() - values, 0) * played.chances[state]
    return (
        f"The costliest mistake is to {states.move(state, int(losses.argmax()))}, where best play "
        f"is to {states.action(state, int(values.argmax()))}. It costs {played.costs[state]:.4f}."
    )


def _regret_if_all_are_tried(best: Solution, counts: Floats) -> float:
    """Estimate the regret that the learner would have if it had tried every action equally often.

    Each state keeps its number of visits, and a return is assumed to have a standard deviation of
    1.
    """
    from scipy.special import ndtr  # late, as it is slow to import

    exact, visits = best.action_values(best.observations), counts.sum(axis=1)
    gaps = np.where(best.masks, exact.max(axis=1, keepdims=True) - exact, 0)
    margins = gaps * np.sqrt(visits[: len(gaps)] / best.masks.sum(axis=1) / 2)[:, None]
    return float(best.assess(best.policy).visits @ (gaps * ndtr(-margins)).sum(axis=1))


def _exploration(
    played: Assessment, allowed: float, states: States, counts: Floats
) -> Iterator[tuple[Finding, bool]]:
    """Yield a finding if much of the regret comes from best actions that were seldom tried.

    It is paired with True if it is bad enough to be a bug, which it never is with ε ≥ 0.05.
    """
    best = states.best
    actions = best.action_values(best.observations).argmax(axis=1)
    counts = counts[: len(actions)]
    tries, visits = counts[range(len(actions)), actions], counts.sum(axis=1)
    seldom = played.costs * (tries < _SELDOM * visits)
    hardly = played.costs * (tries <= _FEW_TRIES) * (visits >= _MANY_VISITS * np.maximum(tries, 1))
    is_bug = hardly.sum() > 2 * allowed and played.regret > _SEVERAL * allowed
    if is_bug or seldom.sum() > played.regret / 2:
        state = int(np.argmax(hardly if is_bug else seldom))
        told = (
            f"Best play is to {states.move(state, actions[state])}, which was tried "
            f"{counted(int(tries[state]), 'time')} in {visits[state]:,.0f} visits. States whose "
            f"best action was seldom tried cost {seldom.sum():.4f}. With every action tried alike, "
            f"this many steps would allow a regret of about {allowed:.4f}."
        )
        yield Finding("exploration", told), is_bug


def _step_size(
    q: Floats, fit: Fit, states: States, model: EmpiricalModel
) -> Iterator[tuple[Finding, bool]]:
    """Yield a finding if the step size is so large that Q-values follow the latest rewards.

    It is paired with True if it is bad enough to be a bug. Its example is an action that always
    ends the episode, as the right value of such an action is just its mean reward.
    """
    settings, counts = fit.settings, model.counts
    typical = np.median(counts[fit.update.trained_on[:2]])
    first, last = np.minimum(settings.step_sizes(typical) / np.exp([0, settings.fading]), 1)
    always_ends = states.masks & (model.next_values(np.ones(len(counts))) == 0)
    cells = always_ends & (counts * first > 5) & np.isfinite(q)
    if first < _NOTICEABLE_STEP or not cells.any():
        return
    cell = cell_of_largest(cells * abs(q / settings.reward_scale - model.rewards) * counts**0.25)
    sizes = f"of about {last:.2g}"
    if first > 2 * last:
        sizes = f"that falls from about {first:.1g} to {last:.1g}"
    told = (
        f"Q follows its latest rewards, as with a step size {sizes}. To {states.move(*cell)} won "
        f"{model.rewards[cell]:+.2f} on average in {counts[cell]:,.0f} tries, but its value is "
        f"{q[cell]:+.2f}. With smaller steps the regret of {states.assess(q).regret:.4f} would be "
        f"about {states.assess(_with_settled_steps(fit)).regret:.4f}."
    )
    is_plain = settings.decay < 0.1 and settings.discount > 0.5
    yield Finding("step_size", told), last > _LARGE_STEP and is_plain


def _with_settled_steps(fit: Fit) -> Floats:
    return fit.update.replay(fit.settings._replace(log_rate=0, decay=0.8, fading=0))
