"""Checks of the update rule: each bug is a learner of its own, to be compared with Q."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from blackjack_env.arrays import Floats, Integers
from blackjack_env.diagnosis.evidence import Evidence
from blackjack_env.diagnosis.experience import NONE, Transitions
from blackjack_env.diagnosis.findings import Finding
from blackjack_env.diagnosis.reading import correlation
from blackjack_env.diagnosis.replay import Fit, Fitter, Learner
from blackjack_env.diagnosis.states import cell_of_largest
from blackjack_env.layout import STICK
from blackjack_env.text.words import counted

_OFTEN = 30  # visits to a state and action
_SUSPECTS_FITTED = 2
_EXACT = 1e-5  # a mean square
_LEAST_CHI_SQUARED = 50


def lagging_reward(q: Floats, evidence: Evidence, data_regret: float | None) -> Finding | None:
    """Whichever step's reward is stored, the value of sticking no longer follows the hand."""
    counts, untried = evidence.counts[:, STICK], q[(evidence.counts == 0) & np.isfinite(q)]
    enough = _OFTEN * (1 if (untried == untried[:1]).all() else 5)  # a random start hides a trend
    hands = np.flatnonzero((evidence.always_ends & np.isfinite(q))[:, STICK] & (counts >= enough))
    values, rewards, counts = q[hands, STICK], evidence.mean_rewards[hands, STICK], counts[hands]
    if len(hands) < 30 or rewards.std() < 0.25:
        return None
    # A tiny step size gives a small slope too, but each value then follows its rewards' sum.
    follows = max(
        correlation(values, it, np.ones(len(hands))) for it in (rewards, rewards * counts)
    )
    # Values that are only misplaced still differ from total to total.
    totals = evidence.states.field("hand_value")[hands]
    by_total = (np.bincount(totals, values) / np.maximum(np.bincount(totals), 10))[totals]
    is_flat = by_total.std() < 0.2 and abs(values.mean()) < 0.4
    if abs(np.polyfit(rewards, values, 1)[0]) > 0.2 or follows > 0.7 or not is_flat:
        return None
    best, worst = (
        f"{evidence.states.move(hands[at], STICK)} won {rewards[at]:+.2f} on average and has the "
        f"value {values[at]:+.2f}"
        for at in np.argsort(rewards * counts**0.25)[[-1, 0]]
    )
    idle = " Or else Q is never updated at all." if np.ptp(values) == 0 else ""
    told = f"The values ignore the rewards: to {best}, while to {worst}.{idle}"
    return Finding("reward_lag", told, data_regret)


def check(q: Floats, rows: Integers, evidence: Evidence) -> tuple[list[Finding], Fit]:
    """The bugs, if any, of the learner that explains Q, and its fit."""
    masks, untried = evidence.states.masks, q[(evidence.counts == 0) & np.isfinite(q)]
    # An illegal action that is tried is played as stick, and rightly gets that value.
    ignores_masks = evidence.counts[~masks].any()
    sound = Learner(
        evidence.played, masks | ~evidence.states.decides[:, None] | ignores_masks, rows
    )
    fitter = Fitter(q, evidence.weights * np.isfinite(q), np.median(untried) if len(untried) else 0)
    bugs, fit = _nearest_learner(fitter, sound, evidence.with_resets)
    return [_finding(bug, q, fit, sound, evidence) for bug in bugs], fit


def _nearest_learner(
    fitter: Fitter, sound: Learner, steps: Transitions
) -> tuple[tuple[str, ...], Fit]:
    """A sound learner may have any settings. A bug must halve the error that those leave."""
    innocent = fitter.fit(sound, fitter.first_guess(sound)[1])
    if innocent.error < _EXACT:
        return (), innocent
    guesses = [(fitter.first_guess(it), bugs, it) for bugs, it in _suspects(sound, steps)]
    guesses.sort(key=lambda guess: guess[0][0])
    fits = [
        (bugs, fitter.fit(it, guess, usual=True))
        for (_, guess), bugs, it in guesses[:_SUSPECTS_FITTED]
    ]
    bugs, guilty = min(fits, key=lambda fit: (fit[1].error + _EXACT) * 2 ** len(fit[0]))

    def is_beaten(fit: Fit) -> bool:
        share = 0.5 if abs(fit.settings.reward_scale - 1) < 0.3 else 0.8  # few scale their rewards
        share = min(share, np.exp(-_LEAST_CHI_SQUARED / fitter.cells))
        return guilty.error + _EXACT < min(share * fit.error, 0.3 * fitter.variance)

    # The second fit is in case the first missed the settings that the suspect's found.
    if is_beaten(innocent) and is_beaten(fitter.fit(sound, guilty.settings)):
        return bugs, guilty
    return (), innocent


def _finding(name: str, q: Floats, fit: Fit, sound: Learner, evidence: Evidence) -> Finding:
    """Shows the value on which the bug has left its clearest mark."""
    counts, states = evidence.counts, evidence.states
    mended = sound.replay(fit.settings._replace(reward_scale=1))
    from_sound, from_bug = (abs(np.arcsinh(q) - np.arcsinh(it)) for it in (mended, fit.values))
    cell = cell_of_largest((from_sound - 2 * from_bug) * states.masks * counts / (counts + _OFTEN))
    told = (
        f"Your value of {states.move(*cell)}, played {counted(int(counts[cell]), 'time')}, is "
        f"{q[cell]:+.2f}. On the same rounds a sound learner gets {mended[cell]:+.2f}, and one "
        f"with this bug {fit.values[cell]:+.2f}."
    )
    marked = (fit.learner.transitions.totals(q.shape) > 0) & (from_bug < from_sound)
    if hands := np.sum(marked.any(axis=1) & ~states.decides):
        told += f" Q has also learned values for {hands} finished hands, where nobody decides."
    return Finding(name, told, states.regret(mended))


def _suspects(sound: Learner, steps: Transitions) -> Iterator[tuple[tuple[str, ...], Learner]]:
    """`steps` also holds those in which a vector env only resets."""
    played = sound.transitions

    def fed(transitions: Transitions, **changes: Any) -> Learner:
        return sound._replace(transitions=transitions._replace(**changes))

    never = np.zeros_like(played.dones)
    yield ("terminal_bootstrap",), fed(played, dones=never)
    stayed = np.where(played.dones & (played.actions == STICK), played.states, played.next_states)
    if (stayed != played.next_states).any():  # the env showed the next episode's first state
        yield ("terminal_bootstrap",), fed(played, dones=never, next_states=stayed)
    yield ("aliased_observation",), fed(played, states=played.next_states)
    yield ("aliased_observation",), fed(played, states=played.next_states[_last_steps(played)])
    if len(steps.states) > len(played.states):
        yield ("reset_step",), fed(steps)
        yield ("terminal_bootstrap", "reset_step"), fed(steps, dones=np.zeros_like(steps.dones))
    if not sound.maxed_over.all():
        yield ("illegal_actions",), sound._replace(maxed_over=np.ones_like(sound.maxed_over))


def _last_steps(played: Transitions) -> Integers:
    last = np.where(played.follows == NONE, np.arange(len(played.follows)), played.follows)
    while (last != (further := last[last])).any():
        last = further
    return last
