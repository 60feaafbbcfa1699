"""What the data allow, and the two settings that can keep a learner far from it."""

import numpy as np

from blackjack_env.solver import Solution
from blackjack_env.text.words import counted
from evaluate.diagnosis.evidence import Evidence
from evaluate.diagnosis.findings import Finding
from evaluate.diagnosis.replay import Fit
from evaluate.diagnosis.states import Floats

SEVERAL = 3  # times the regret that the data allow
_SWEEPS = 20
_PRIOR_TRIES = 3  # worth 0 each, so that one lucky try decides nothing
_LARGE_STEP = 0.22  # 0.1 and 0.2 are usual choices, and never called bugs
_NOTICEABLE_STEP = 0.03
_FEW_TRIES = 4


def best_use(evidence: Evidence) -> Floats:
    """Q by value iteration on the very transitions played. NaN where an action was never tried."""
    played, masks = evidence.played, evidence.states.masks
    counts, q = np.where(masks & (evidence.counts > 0), evidence.counts, np.nan), masks * 0.0
    for _ in range(_SWEEPS):
        values = np.nan_to_num(np.fmax.reduce(q, axis=1))[played.next_states]
        q = played.totals(q.shape, played.rewards + ~played.dones * values) / (
            counts + _PRIOR_TRIES
        )
    return q


def check(
    q: Floats, fit: Fit, evidence: Evidence, data_regret: float | None
) -> tuple[list[Finding], list[Finding]]:
    """Too little exploration and too large a step: as bugs if they cost much, else as notes."""
    bugs: list[Finding] = []
    notes: list[Finding] = []
    if (best := evidence.states.solution) and data_regret is not None:
        assessment, allowed = evidence.states.assess(q), _regret_if_all_are_tried(best, evidence)
        cost, untried = _exploration(assessment.costs, best, evidence)
        if cost > max(allowed / 2, 0.001):
            is_bug = cost > 2 * allowed and assessment.regret > SEVERAL * allowed
            (bugs if is_bug else notes).append(untried._replace(regret_without=allowed))
        size, noisy = _step_size(q, fit, evidence)
        if noisy and assessment.regret > SEVERAL * min(data_regret, allowed):
            (bugs if size > _LARGE_STEP else notes).append(noisy)
    return bugs, notes


def _regret_if_all_are_tried(best: Solution, evidence: Evidence) -> float:
    """If a hand's visits were shared evenly among its actions, with a noise of 1 in each try."""
    from scipy.special import ndtr  # late, as it is slow to import

    exact, visits = best.action_values(best.observations), evidence.counts.sum(axis=1)
    gaps = np.where(best.masks, exact.max(axis=1, keepdims=True) - exact, 0)
    margins = gaps * np.sqrt(visits[: len(gaps)] / best.masks.sum(axis=1) / 2)[:, None]
    return float(best.assess(best.policy).visits @ (gaps * ndtr(-margins)).sum(axis=1))


def _exploration(costs: Floats, best: Solution, evidence: Evidence) -> tuple[float, Finding]:
    """What the hands cost whose best action was hardly tried."""
    actions = best.action_values(best.observations).argmax(axis=1)
    tries, visits = evidence.counts[range(len(actions)), actions], evidence.counts.sum(axis=1)
    costs = costs * (tries <= _FEW_TRIES) * (visits[: len(tries)] >= 25 * np.maximum(tries, 2))
    state = int(costs.argmax())
    return float(costs.sum()), Finding(
        "exploration",
        f"Best play is to {evidence.states.move(state, actions[state])}, which was tried "
        f"{counted(int(tries[state]), 'time')} in {visits[state]:,.0f} visits. Such hands cost "
        f"{costs.sum():.4f} a round.",
    )


def _step_size(q: Floats, fit: Fit, evidence: Evidence) -> tuple[float, Finding | None]:
    """The last step size of a typical update, and the noise that it leaves."""
    played, counts, states, settings = (
        evidence.played,
        evidence.counts,
        evidence.states,
        fit.settings,
    )
    typical = np.median(counts[played.states, played.actions])
    size = min(float(settings.step_sizes(typical) / np.exp(settings.fading)), 1)
    cells = evidence.always_ends & (counts * size > 5) & np.isfinite(q)
    if size < _NOTICEABLE_STEP or settings.reward_scale < 0.7 or not cells.any():
        return size, None
    clarity = np.where(cells, abs(q - evidence.mean_rewards) * counts**0.25, 0)
    cell = np.unravel_index(clarity.argmax(), q.shape)
    return size, Finding(
        "step_size",
        f"Q follows its latest rewards, as with a step size of about {size:.2g}. To "
        f"{states.move(*cell)} won {evidence.mean_rewards[cell]:+.2f} on average in "
        f"{counts[cell]:,.0f} tries, but its value is {q[cell]:+.2f}. More rounds will not settle "
        "it, and smaller steps will.",
        states.regret(fit.learner.replay(settings._replace(log_rate=0, decay=0.8, fading=0))),
    )
