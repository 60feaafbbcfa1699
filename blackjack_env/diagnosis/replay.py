"""Plays the student's transitions through a table learner, with settings fitted to their Q.

The replay meets the same luck as the student did, and lags as far behind its start. So what is
left between the two is neither noise nor lag.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Booleans, Floats, Integers
from blackjack_env.compiled.jit import kernel
from blackjack_env.diagnosis.experience import NONE, Transitions


class Settings(NamedTuple):
    """Those of a family of learners that holds Q-learning, SARSA and Monte Carlo control."""

    log_rate: float
    decay: float = 0.0
    """The n-th update of a value has the step size `exp(log_rate) / n**decay`."""
    fading: float = 0.0
    """Over the whole run, step sizes also shrink by the factor `exp(fading)`."""
    start: float = 0.0
    discount: float = 0.98
    reward_scale: float = 1.0
    expected: float = 0.0
    """How far the next state's value is its actions' mean, as in expected SARSA."""
    sarsa: float = 0.0
    """How far it is that of the next action taken."""
    monte_carlo: float = 0.0
    """How far the target is the return."""

    def step_sizes(self, updates: ArrayLike) -> Floats:
        """At the start of the run."""
        return np.exp(self.log_rate) / np.power(updates, self.decay)


# A fit converges slowly to a bound, so the bounds lie a little beyond the usual settings.
_LOWEST = Settings(-14, -0.3, -1, -np.inf, 0, 0.001, -0.5, -0.2, -0.2)
_HIGHEST = Settings(3, 1.3, 12, np.inf, 1.01, 1000, 1, 1.2, 1.2)
_USUAL = _LOWEST._replace(discount=0.7, reward_scale=0.9), _HIGHEST._replace(reward_scale=1.1)
_SCHEDULES = [(0.002, 0, 0), (0.01, 0, 0), (0.05, 0, 0), (0.3, 0, 0), (0.3, 0, 4), (0.99, 1, 0)]
_MOST_ITERATIONS = 12
_MOST_UPDATES = 2**14  # of one value; later ones have the same step size


class Learner(NamedTuple):
    """What a learner is fed. Each bug changes some of it."""

    transitions: Transitions
    maxed_over: Booleans
    """For each state, the actions that count towards its value."""
    rows: Integers
    """For each state, its row of the table. States share one if a field is left out."""

    def replay(self, settings: Settings) -> Floats:
        """The Q with which it ends."""
        q = np.full(self.maxed_over.shape, float(settings.start))
        returns, updates = np.zeros(len(self.transitions.states) + 1), np.zeros(q.shape, int)
        step_sizes = settings.step_sizes(np.arange(1.0, _MOST_UPDATES))
        _replay(*self, step_sizes, np.array(settings, float), returns, updates, q)
        return q[self.rows]


class Fit(NamedTuple):
    learner: Learner
    settings: Settings
    standard_errors: Settings
    values: Floats
    error: float
    """The weighted mean square of its distance from the student's Q."""
    scale: float
    """By how much the student scales the rewards; 1 unless that is clear."""


class Fitter:
    """Fits learners to one Q. Cells with a weight of 0 are left out."""

    def __init__(self, q: Floats, weights: Floats, start: float) -> None:
        self._cells, self._start = weights > 0, start
        self._roots = np.sqrt(weights[self._cells] / weights.sum())
        self._q = np.arcsinh(q[self._cells])  # so that values that ran away do not outweigh all
        self.cells = len(self._q)
        self.variance = float(self._roots**2 @ (self._q - self._roots**2 @ self._q) ** 2)

    def first_guess(self, learner: Learner) -> tuple[float, Settings]:
        """The best of a few usual settings, and its error."""
        guesses = [
            Settings(np.log(rate), decay, fading, self._start, monte_carlo=monte_carlo)
            for rate, decay, fading in _SCHEDULES
            for monte_carlo in (0, 1)
        ]
        return min((float(np.sum(self._residuals(it, learner) ** 2)), it) for it in guesses)

    def fit(self, learner: Learner, guess: Settings, usual: bool = False) -> Fit:
        """With `usual`, rewards are not scaled and the discount is not low."""
        from scipy.optimize import least_squares  # late, as it is slow to import

        bounds = _USUAL if usual else (_LOWEST, _HIGHEST)
        found = least_squares(
            lambda step: self._residuals(Settings(*(guess + step - 1)), learner),
            np.ones(len(guess)),  # the first trust region and the differences go by its size
            bounds=np.array(bounds) - guess + 1,
            max_nfev=_MOST_ITERATIONS,
            ftol=0.003,
            diff_step=1e-4,
        )
        settings, error = Settings(*(guess + found.x - 1).tolist()), 2 * found.cost
        curvature = found.jac.T @ found.jac + 1e-10 * np.eye(len(guess))
        noise = (error + 1e-6) / max(self.cells - len(guess), 1)
        variances = noise * abs(np.diag(np.linalg.inv(curvature)))
        is_scaled = abs(np.log(settings.reward_scale)) > 0.4 and error < 0.05 * self.variance
        errors, scale = Settings(*np.sqrt(variances)), settings.reward_scale if is_scaled else 1
        return Fit(learner, settings, errors, learner.replay(settings), error, scale)

    def _residuals(self, settings: Settings, learner: Learner) -> Floats:
        values = np.nan_to_num(learner.replay(settings)[self._cells], nan=np.inf)
        return self._roots * (np.arcsinh(values) - self._q)


@kernel
def _replay(
    transitions: Transitions,
    maxed_over: Booleans,
    rows: Integers,
    step_sizes: Floats,
    settings: Floats,
    returns: Floats,
    updates: Integers,
    q: Floats,
) -> None:
    states, actions, rewards, next_states, dones, follows = transitions
    _, _, fading, _, discount, scale, expected, sarsa, monte_carlo = settings
    faded, fade = 1.0, np.exp(-fading / len(states))
    for at in range(len(states) - 1, -1, -1):
        returns[at] = scale * rewards[at] + discount * returns[follows[at]]
    for at in range(len(states)):
        target = scale * rewards[at]
        if not dones[at]:
            after, best, total, count = next_states[at], -np.inf, 0.0, 0
            for action in range(q.shape[1]):
                if maxed_over[after, action]:
                    best = max(best, q[rows[after], action])
                    total += q[rows[after], action]
                    count += 1
            taken = best if follows[at] == NONE else q[rows[after], actions[follows[at]]]
            target += discount * (best + expected * (total / count - best) + sarsa * (taken - best))
        target += monte_carlo * (returns[at] - target)
        row, action = rows[states[at]], actions[at]
        step_size = step_sizes[min(updates[row, action], len(step_sizes) - 1)]
        q[row, action] += min(faded * step_size, 1.0) * (target - q[row, action])
        updates[row, action] += 1
        faded *= fade
