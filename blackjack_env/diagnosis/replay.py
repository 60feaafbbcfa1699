"""Replays the recorded steps through a tabular learner, and fits its settings to the user's Q.

The replay sees the same cards as the user's learner did, and starts from the same values. So with
the right update and settings it ends with the same Q, to rounding. Each bug is an update of its
own, which is replayed in the same way.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.arrays import Booleans, Floats, Integers
from blackjack_env.compiled.jit import inlined, kernel
from blackjack_env.diagnosis.evidence import NONE, Evidence, Transitions
from blackjack_env.layout import TWIST

MAX, MIN, ARGMAX = range(3)  # how a target reduces the next state's Q-values; only MAX is right


class Settings(NamedTuple):
    """The hyperparameters of a tabular learner: Q-learning, SARSA, Monte Carlo or a mixture."""

    log_rate: float
    decay: float = 0.0
    """The n-th update of a value has the step size `exp(log_rate) / n**decay`."""
    fading: float = 0.0
    """Step sizes also shrink with each episode, by the factor `exp(fading)` over the whole run."""
    start: float = 0.0
    discount: float = 0.98
    reward_scale: float = 1.0
    expected: float = 0.0
    """How much the target uses the next state's mean Q-value. It is ε in Expected SARSA."""
    sarsa: float = 0.0
    """How much the target uses the Q-value of the next action taken. It is 1 in SARSA."""
    monte_carlo: float = 0.0
    """How much the target uses the whole return. It is 1 in Monte Carlo control."""

    def step_sizes(self, updates: ArrayLike) -> Floats:
        """Return the step size of a Q-value's n-th update, for each n in `updates`.

        These are the sizes at the start of the run, before `fading` shrinks them.
        """
        return np.exp(self.log_rate) / np.power(updates, self.decay)


# A fit converges slowly to a bound, so the bounds lie a little beyond the usual settings.
_LOWEST = Settings(-14, -0.3, -1, -np.inf, -0.1, 0.001, -0.5, -0.2, -0.2)
_HIGHEST = Settings(3, 1.3, 12, np.inf, 1.01, 1000, 1.2, 1.2, 1.2)
_USUAL = _LOWEST._replace(discount=0.7, reward_scale=0.9), _HIGHEST._replace(reward_scale=1.1)
_SCHEDULES = [(0.002, 0, 0), (0.01, 0, 0), (0.05, 0, 0), (0.3, 0, 0), (0.3, 0, 4), (0.99, 1, 0)]
_ROUNDING = 2e-5  # as an RMS error, which leaves room for a table of float32
_TRIES_FOR_HALF_WEIGHT = 100


class Update(NamedTuple):
    """A tabular update rule, with the transitions that it learns from.

    A bug is modelled by changing one part, for example by setting every done flag to False.
    """

    transitions: Transitions
    maxed_over: Booleans
    """For each state, the actions over which the target takes its maximum."""
    rows: Integers
    """For each state, its row of the Q-table. States share a row if a field is left out."""
    counted: Integers
    """For each transition, the state whose count of visits sets its step size."""
    backup: int = MAX
    in_batches: bool = False
    """Whether the sub-envs' updates are made at once, as by `q[states, actions] += ...`."""
    first: int = 0
    end: int = 2**62
    """The learner trains from `first` to `end`. The other steps are of baselines or evaluation."""

    def replay(self, settings: Settings) -> Floats:
        """Run this update over the transitions, and return the final Q."""
        q, steps = np.full(self.maxed_over.shape, float(settings.start)), self.transitions
        _replay(
            *self._replace(end=min(self.end, len(steps.states))),
            settings.step_sizes(np.arange(1.0, len(steps.states) // 16 + 1000)),
            np.array(settings, float),
            np.empty((3, len(steps.states))),
            np.empty((2, len(steps.states)), int),
            np.zeros(q.shape, int),
            q,
        )
        return q[self.rows]

    @property
    def trained_on(self) -> Transitions:
        return self.transitions.only(slice(self.first, self.end))


def sound_update(evidence: Evidence, rows: Integers) -> Update:
    states = evidence.states
    # An illegal action that is tried is played as stick, and rightly gets that value.
    ignores_masks = evidence.counts[~states.masks].any()
    maxed_over = states.masks | ~states.decides[:, None] | ignores_masks
    return Update(evidence.played, maxed_over, rows, evidence.played.states)


def wrong_updates(sound: Update, evidence: Evidence) -> Iterator[tuple[tuple[str, ...], Update]]:
    """Yield a copy of the correct update for each known bug, with that bug put in.

    Each comes with the names of its bugs, such as `("reward_lag",)`.
    """
    played, with_resets = sound.transitions, evidence.with_resets

    def fed(transitions: Transitions = played, **changes: Any) -> Update:
        changed = transitions._replace(**changes)
        return sound._replace(transitions=changed, counted=changed.states)

    index, never = np.arange(len(played.states)), np.zeros_like(played.dones)
    last = _chain_ends(played.follows)
    first, previous = _chain_ends(_inverse(played.follows)), _inverse(played.successors)
    shown_next = np.where(played.successors == NONE, index, played.successors)
    after_reset = played.states[shown_next]  # what an env that resets in the same step returns
    yield ("terminal_bootstrap",), fed(dones=never)
    yield ("terminal_bootstrap",), fed(dones=never, next_states=after_reset)
    yield ("aliased_observation",), (aliased := fed(states=played.next_states))
    yield ("aliased_observation",), aliased._replace(counted=played.states)
    yield ("aliased_observation",), fed(states=played.next_states[last])
    yield ("stale_state",), fed(states=played.states[first])
    yield ("reward_lag",), fed(rewards=np.append(played.rewards, 0)[previous])
    yield ("reward_lag",), fed(rewards=played.rewards[np.where(first == index, last, previous)])
    yield ("reward_lag",), fed(rewards=played.rewards[shown_next])
    swapped = np.where(played.actions <= TWIST, TWIST - played.actions, played.actions)
    yield ("swapped_actions",), fed(actions=swapped)._replace(maxed_over=_swap(sound.maxed_over))
    yield ("wrong_direction",), fed(rewards=-played.rewards)
    yield ("wrong_max",), sound._replace(backup=MIN)
    yield ("wrong_max",), sound._replace(backup=ARGMAX)
    if played.truncated.any():
        yield ("time_limit",), fed(dones=played.dones | played.truncated)
        yield ("time_limit",), fed(next_states=after_reset)
    if len(with_resets.states) > len(played.states):
        yield ("reset_step",), fed(with_resets)
        both = "terminal_bootstrap", "reset_step"
        yield both, fed(with_resets, dones=np.zeros_like(with_resets.dones))
    if not sound.maxed_over.all():
        yield ("illegal_actions",), sound._replace(maxed_over=np.ones_like(sound.maxed_over))


def _swap(masks: Booleans) -> Booleans:
    return masks[:, [1, 0, *range(2, masks.shape[1])]]


def _inverse(links: Integers) -> Integers:
    """Reverse the links between transitions: if `links[i]` is j, the result has i at index j."""
    back = np.full(len(links) + 1, NONE)
    back[links] = np.arange(len(links))
    return back[:-1]


def _chain_ends(links: Integers) -> Integers:
    """Follow the links from each transition as far as they go, and return the index reached.

    With `Transitions.follows` as the links, that is the last step of each transition's episode.
    """
    ends = np.where(links == NONE, np.arange(len(links)), links)
    while (ends != (further := ends[ends])).any():
        ends = further
    return ends


class Fit(NamedTuple):
    update: Update
    settings: Settings
    error: float
    """The weighted RMS distance of the replay from the user's Q."""

    @property
    def is_exact(self) -> bool:
        return self.error < _ROUNDING * min(self.settings.reward_scale, 1)

    @property
    def q(self) -> Floats:
        return self.update.replay(self.settings)


class Fitter:
    """Searches for the settings with which a replay comes nearest to the user's Q.

    Only the states and actions that were played, and that have a value in Q, are compared.
    """

    def __init__(self, q: Floats, evidence: Evidence) -> None:
        counts, is_known = evidence.counts, np.isfinite(q)
        weights = is_known * counts / (counts + _TRIES_FOR_HALF_WEIGHT)
        untried = q[(counts == 0) & is_known]
        self._start = float(np.median(untried)) if len(untried) else 0.0
        self._cells = weights > 0
        self._roots = np.sqrt(weights[self._cells] / weights.sum())
        self._q = np.arcsinh(q[self._cells])  # so that values that ran away do not outweigh all
        self._batch_modes = [False, True][: 1 + (evidence.grid.states.shape[1] > 1)]
        self.spread = float(np.sqrt(self._roots**2 @ (self._q - self._roots**2 @ self._q) ** 2))

    def first_guess(self, update: Update, also: Settings | None = None) -> Fit:
        """Replay `update` with a few common settings, and with `also`. Return the nearest to Q."""
        textbook = Settings(log_rate=0, decay=1, start=self._start, discount=1)
        usual = [
            Settings(np.log(rate), decay, fading, self._start, monte_carlo=monte_carlo)
            for rate, decay, fading in _SCHEDULES
            for monte_carlo in (0, 1)
        ]
        return min(
            (self._scored(update, it) for it in [*usual, textbook, also or textbook]), key=_error
        )

    def fit(self, guess: Fit, is_usual: bool = False) -> Fit:
        """Adjust the settings of `guess` by least squares, to bring its replay nearer to Q.

        With `is_usual`, scaled rewards and a low discount are not considered.
        """
        fits = []
        for in_batches in self._batch_modes:
            start = guess._replace(update=guess.update._replace(in_batches=in_batches))
            fits.append(fit := self._least_squares(start, is_usual, precision=0.003))
            if not fit.is_exact and fit.error < 0.05 * self.spread:
                fits.append(self._least_squares(self._rounded(fit), is_usual, precision=1e-3))
            if fits[-1].is_exact:  # with no exploration, SARSA is Q-learning: prefer the plain name
                plain = self._scored(start.update, fits[-1].settings._replace(sarsa=0, expected=0))
                return plain if plain.is_exact else fits[-1]
        return min(fits, key=_error)

    def fit_part(self, update: Update, is_usual: bool = False) -> Fit:
        """Fit a learner that trained on only one stretch of the steps, and find that stretch.

        The other steps may have been played for evaluation, or by a baseline.
        """
        shares = 0.04, 0.15, 0.45, 0.75, 0.95
        spans = [(0.0, it) for it in shares] + [(1 - it, 1.0) for it in shares] + [(0.15, 0.85)]
        edges = np.multiply(spans, len(update.transitions.states)).astype(int).tolist()
        parts = (update._replace(first=first, end=end) for first, end in edges)
        best = min(map(self.first_guess, parts), key=_error)
        for _ in range(4):
            fit = self.fit(self._best_edge(self._best_edge(best, "end"), "first"), is_usual)
            best, is_stuck = fit, fit.error > 0.8 * best.error
            if best.is_exact or is_stuck:
                break
        return best

    def _best_edge(self, fit: Fit, edge: str) -> Fit:
        """Search for the step at which training began (`edge` is "first") or ended ("end")."""
        stride = steps = len(fit.update.transitions.states)
        while stride > 1:
            stride, now = -(-stride // 4), getattr(fit.update, edge)
            places = np.unique(np.clip(now + stride * np.arange(-3, 4), 0, steps)).tolist()
            moved = (fit.update._replace(**{edge: place}) for place in places)
            fit = min((self._scored(it, fit.settings) for it in moved), key=_error)
        return fit

    def _rounded(self, fit: Fit) -> Fit:
        """Round the settings that are nearly whole numbers, such as a discount of 0.98.

        The true settings are often exactly 0 or 1, and least squares approaches those only slowly.
        """
        near = np.round(fit.settings)
        rounded = np.where(abs(near - fit.settings) < 0.03, near, fit.settings)
        return self._scored(fit.update, Settings(*rounded.tolist()))

    def _least_squares(self, guess: Fit, is_usual: bool, precision: float) -> Fit:
        from scipy.optimize import least_squares  # late, as it is slow to import

        if guess.is_exact:
            return guess
        bounds = np.array(_USUAL if is_usual else (_LOWEST, _HIGHEST))
        start = np.clip(guess.settings, *bounds)
        found = least_squares(
            lambda step: self._residuals(guess.update, Settings(*(start + step - 1))),
            np.ones(len(start)),  # the first trust region and the differences go by its size
            bounds=bounds - start + 1,
            max_nfev=12,
            ftol=precision,
            gtol=1e-13,
            xtol=1e-7,
            diff_step=1e-6,
        )
        settings = Settings(*(start + found.x - 1).tolist())
        return Fit(guess.update, settings, float(np.sqrt(2 * found.cost)))

    def _scored(self, update: Update, settings: Settings) -> Fit:
        return Fit(update, settings, float(np.linalg.norm(self._residuals(update, settings))))

    def _residuals(self, update: Update, settings: Settings) -> Floats:
        values = np.nan_to_num(update.replay(settings)[self._cells], nan=np.inf)
        return self._roots * (np.arcsinh(np.nan_to_num(values)) - self._q)


def _error(fit: Fit) -> float:
    return fit.error


@inlined
def _state_value(
    q: Floats, row: int, maxed_over: Booleans, state: int, backup: int, expected: float
) -> float:
    best, best_action, total, count = -np.inf, 0, 0.0, 0
    sign = -1.0 if backup == MIN else 1.0
    for action in range(q.shape[1]):
        if maxed_over[state, action]:
            if sign * q[row, action] > best:
                best, best_action = sign * q[row, action], action
            total += q[row, action]
            count += 1
    value = float(best_action) if backup == ARGMAX else sign * best
    return value + expected * (total / count - value)


@kernel
def _replay(
    transitions: Transitions,
    maxed_over: Booleans,
    rows: Integers,
    counted: Integers,
    backup: int,
    in_batches: bool,
    first: int,
    end: int,
    step_sizes: Floats,
    settings: Floats,
    spare_floats: Floats,
    spare_integers: Integers,
    updates: Integers,
    q: Floats,
) -> None:
    states, actions, rewards, next_states, dones, _, follows, _, calls = transitions
    _, _, fading, _, discount, scale, expected, sarsa, monte_carlo = settings
    returns, tail_weights, new_values = spare_floats[0], spare_floats[1], spare_floats[2]
    lasts, new_counts, episodes = spare_integers[0], spare_integers[1], 0
    for at in range(end - 1, first - 1, -1):
        later = follows[at]
        if later == NONE or later >= end:
            returns[at], tail_weights[at], lasts[at] = scale * rewards[at], discount, at
            episodes += 1
        else:
            returns[at] = scale * rewards[at] + discount * returns[later]
            tail_weights[at], lasts[at] = discount * tail_weights[later], lasts[later]

    faded, fade, unwritten = 1.0, np.exp(-fading / max(episodes, 1)), first
    for at in range(first, end):
        target, after = scale * rewards[at], next_states[at]
        if not dones[at]:
            value = _state_value(q, rows[after], maxed_over, after, backup, expected)
            if follows[at] != NONE:
                value += sarsa * (q[rows[after], actions[follows[at]]] - value)
            target += discount * value
        if monte_carlo:
            whole, final = returns[at], next_states[lasts[at]]
            if not dones[lasts[at]]:
                tail = _state_value(q, rows[final], maxed_over, final, backup, expected)
                whole += tail_weights[at] * tail
            target += monte_carlo * (whole - target)
        row, action = rows[states[at]], actions[at]
        visits = updates[rows[counted[at]], action]
        step_size = min(faded * step_sizes[min(visits, len(step_sizes) - 1)], 1.0)
        new_values[at] = q[row, action] + step_size * (target - q[row, action])
        new_counts[at] = visits + 1
        if follows[at] == NONE:
            faded *= fade
        if not in_batches or at + 1 == end or calls[at + 1] != calls[at]:
            for step in range(unwritten, at + 1):
                q[rows[states[step]], actions[step]] = new_values[step]
                updates[rows[counted[step]], actions[step]] = new_counts[step]
            unwritten = at + 1
