"""What the data allow, and the two settings that can keep a learner far from it."""

from collections.abc import Iterator

import numpy as np

from blackjack_env.arrays import Floats
from blackjack_env.diagnosis.evidence import Evidence
from blackjack_env.diagnosis.findings import Finding
from blackjack_env.diagnosis.reading import correlation
from blackjack_env.diagnosis.replay import Fit
from blackjack_env.diagnosis.states import cell_of_largest
from blackjack_env.solver import Assessment, Solution
from blackjack_env.text.words import counted

SEVERAL = 3  # times the regret that the data allow
_SWEEPS = 20
_PRIOR_TRIES = 3  # worth 0 each, so that one lucky try decides nothing
_LARGE_STEP = 0.22  # 0.1 and 0.2 are usual choices, and never called bugs
_NOTICEABLE_STEP = 0.03
_SELDOM = 0.1  # of a hand's visits
_FEW_TRIES = 4
_MANY_VISITS = 50  # for each try


def best_use(evidence: Evidence) -> Floats:
    """Q by value iteration on the very transitions played. NaN where an action was never tried."""
    played, masks = evidence.played, evidence.states.masks
    tries = np.where(masks & (evidence.counts > 0), evidence.counts + _PRIOR_TRIES, np.nan)
    q = np.zeros(masks.shape)
    for _ in range(_SWEEPS):
        values = np.nan_to_num(np.fmax.reduce(q, axis=1))[played.next_states]
        q = played.totals(q.shape, played.rewards + ~played.dones * values) / tries
    return q


def check(
    q: Floats, fit: Fit, evidence: Evidence, data_regret: float | None
) -> tuple[list[Finding], list[Finding]]:
    """Too little exploration and too large a step: as bugs if they cost much, else as notes."""
    if not (best := evidence.states.solution) or data_regret is None:
        return [], []
    played, allowed = evidence.states.assess(q), _regret_if_all_are_tried(best, evidence)
    if played.regret <= SEVERAL * min(data_regret, allowed):
        return [], []
    found = [*_exploration(played, allowed, best, evidence), *_step_size(q, fit, evidence)]
    return [it for it, is_bug in found if is_bug], [it for it, is_bug in found if not is_bug]


def _regret_if_all_are_tried(best: Solution, evidence: Evidence) -> float:
    """If a hand's visits were shared evenly among its actions, with a noise of 1 in each try."""
    from scipy.special import ndtr  # late, as it is slow to import

    exact, visits = best.action_values(best.observations), evidence.counts.sum(axis=1)
    gaps = np.where(best.masks, exact.max(axis=1, keepdims=True) - exact, 0)
    margins = gaps * np.sqrt(visits[: len(gaps)] / best.masks.sum(axis=1) / 2)[:, None]
    return float(best.assess(best.policy).visits @ (gaps * ndtr(-margins)).sum(axis=1))


def _exploration(
    played: Assessment, allowed: float, best: Solution, evidence: Evidence
) -> Iterator[tuple[Finding, bool]]:
    """Hands whose best action was seldom tried. No epsilon of 0.05 or more makes that a bug."""
    actions = best.action_values(best.observations).argmax(axis=1)
    counts = evidence.counts[: len(actions)]
    tries, visits = counts[range(len(actions)), actions], counts.sum(axis=1)
    seldom = played.costs * (tries < _SELDOM * visits)
    hardly = played.costs * (tries <= _FEW_TRIES) * (visits >= _MANY_VISITS * np.maximum(tries, 1))
    is_bug = hardly.sum() > 2 * allowed and played.regret > SEVERAL * allowed
    if is_bug or seldom.sum() > played.regret / 2:
        state = int(np.argmax(hardly if is_bug else seldom))
        told = (
            f"Best play is to {evidence.states.move(state, actions[state])}, which was tried "
            f"{counted(int(tries[state]), 'time')} in {visits[state]:,.0f} visits. Hands whose "
            f"best action was seldom tried cost {seldom.sum():.4f} a round. With every action "
            f"tried alike, this many rounds would allow a regret of about {allowed:.4f}."
        )
        yield Finding("exploration", told), is_bug


def _step_size(q: Floats, fit: Fit, evidence: Evidence) -> Iterator[tuple[Finding, bool]]:
    """Values that stray from their mean rewards just as the replay's do, at its step size."""
    states, counts, means = evidence.states, evidence.counts, evidence.mean_rewards
    settings, typical = fit.settings, np.median(counts[evidence.played[:2]])
    first, last = np.minimum(settings.step_sizes(typical) / np.exp([0, settings.fading]), 1)
    cells = evidence.always_ends & (counts * first > 5) & np.isfinite(q)
    own, replayed = (np.where(cells, it / fit.scale - means, 0) for it in (q, fit.values))
    if first < _NOTICEABLE_STEP or correlation(own[cells], replayed[cells], counts[cells]) < 0.5:
        return
    cell = cell_of_largest(abs(own) * counts**0.25)
    sizes = f"of about {last:.2g}"
    if first > 2 * last:
        sizes = f"that falls from about {first:.1g} to {last:.1g}"
    told = (
        f"Q follows its latest rewards, as with a step size {sizes}. To {states.move(*cell)} won "
        f"{means[cell]:+.2f} on average in {counts[cell]:,.0f} tries, but its value is "
        f"{q[cell]:+.2f}. Smaller steps would settle it."
    )
    settled = fit.learner.replay(settings._replace(log_rate=0, decay=0.8, fading=0))
    yield Finding("step_size", told, states.regret(settled)), last > _LARGE_STEP
