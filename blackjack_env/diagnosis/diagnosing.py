"""`diagnose`: runs each check that its inputs allow."""

from typing import Any

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis import limits, notes, updates
from blackjack_env.diagnosis.evidence import Evidence
from blackjack_env.diagnosis.findings import Finding
from blackjack_env.diagnosis.pictures import Pictures
from blackjack_env.diagnosis.reading import read
from blackjack_env.diagnosis.replay import Fit
from blackjack_env.diagnosis.report import Report
from blackjack_env.diagnosis.unused_fields import without_unused_fields
from blackjack_env.text.words import counted

_FEWEST_STEPS = 200


def diagnose(env: Any, q: Any, *, transitions: Any = None) -> Report:
    """Say why Q is wrong, if it is.

    `env` is from `watch`, and has seen the training. `q` is a dict, an array, a function of one
    observation, a torch module or a Stable-Baselines3 DQN. `transitions` are those that the learner
    stored: (states, actions, rewards, next_states, dones), or a Stable-Baselines3 replay buffer.
    """
    evidence = Evidence(env, transitions)
    states = evidence.states
    reading = read(q, evidence)
    can_replay = evidence.counts[np.isfinite(reading.values)].sum() > max(
        _FEWEST_STEPS, evidence.counts.sum() / 2
    )
    best_use = limits.best_use(evidence)
    data_regret = states.regret(best_use) if evidence.episodes else None
    lag = updates.lagging_reward(reading.values, evidence, data_regret) if can_replay else None
    # A lagging reward leaves whole blocks of a table at its start, as a dropped field can.
    values, rows, dropped = without_unused_fields(reading, evidence, search=not lag)
    played_by = reading.as_given if reading.swap else values
    regret = states.regret(played_by) if np.isfinite(values).any() else None

    bugs = [*filter(None, [dropped, reading.swap]), *evidence.bugs]
    remarks: list[Finding] = []
    fit: Fit | None = None
    if can_replay:
        wrong_updates, fit = updates.check(values, rows, evidence)
        bugs += wrong_updates or filter(None, [lag])
    if fit and not bugs:
        bugs, remarks = limits.check(values, fit, evidence, data_regret)
    remarks += notes.notes(values, None if lag else fit, evidence, is_sound=not bugs)
    return Report(
        bug_findings=list({bug.name: bug for bug in bugs}.values()),
        note_findings=remarks,
        caveats=[*evidence.caveats, *_caveats(reading.values, evidence)],
        impossible=evidence.impossible,
        replayed=can_replay,
        episodes=evidence.episodes,
        regret=regret,
        data_regret=data_regret,
        is_whole=evidence.is_whole,
        costliest_mistake=states.costliest_mistake(played_by) if regret else "",
        pictures=Pictures(states, played_by, best_use, evidence.counts),
    )


def _caveats(q: Floats, evidence: Evidence) -> list[str]:
    states, steps, caveats = evidence.states, len(evidence.played.states), []
    lost = ~np.isfinite(q) & states.masks & ((evidence.counts > 0) | (steps == 0))
    if lost.any():
        caveats.append(
            f"Q is missing or not finite in {counted(lost.sum(), 'place')}, such as "
            f"{states.move(*np.argwhere(lost)[0])}. A hand with no values is scored as a stick. If "
            "Q overflowed, look for a step size that is far too large, or a value added on an "
            "episode's last step."
        )
    if not steps:
        caveats.append(
            "No steps were seen, so the updates could not be checked. Train on `env = watch(env)`, "
            "or pass `transitions=`."
        )
    elif steps <= _FEWEST_STEPS:
        caveats.append("Too few steps were seen to check the updates. Train for longer.")
    if not states.solution:
        caveats.append(
            f"{states.matchup} has no exact model. So there is no regret, and Q is compared only "
            "with the rounds that were played."
        )
    return caveats
