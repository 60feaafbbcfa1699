"""Gets actions from a policy, and tests whether it always gives the same answers.

`Player` asks the policy at every decision. `tabulate` asks about each observation of a list.
"""

from functools import partial
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Booleans, Floats, Masks, Observations
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.layout import Layout
from blackjack_env.policies.adapted import AdaptedPolicy
from blackjack_env.policies.answers import Answers, draw_actions
from blackjack_env.policies.protocols import NOISE, STOP_DROPOUT, NoExactValue, PolicyError

_REPEATS, _REPEATS_OF_TEXT = 2**15, 2**8  # a language model is slow, and may be paid for
_REPEATS_OF_A_NETWORK = 2**12  # for a network that takes one observation at a time, which is slow
_MOST_CALLS = 64
_ROWS_AT_ONCE = 2**14  # a game can have millions of observations, of 4 kB each if one-hot
_ROWS_ALONE, _SMALL_BATCHES = 24, 24
_CALLS_IN_ONE_ORDER = 8  # lets state build up in a policy that keeps some for each row


class Player:
    """Plays any policy in a batch of sub-envs, and keeps its memory between decisions."""

    def __init__(self, policy: AdaptedPolicy, rng: np.random.Generator | None = None) -> None:
        self.policy = policy
        self._rng = rng or np.random.default_rng()
        self._memory: Any = None
        self._asked: list[tuple[Observations, Masks, Floats]] = []
        is_trusted = policy.repeatable or policy.has_memory
        self._room = 0 if is_trusted else repeats_needed(policy) // 4

    def ask(
        self, observations: Observations, masks: Masks, starts: Booleans | None = None
    ) -> Answers:
        """Return the policy's answers. If it has memory, ask exactly once for each decision."""
        masks = masks.astype(bool, copy=False)
        if self.policy.has_memory or len(masks) <= _ROWS_AT_ONCE:
            answers = self._call(observations, masks, starts)
        else:
            cuts = range(_ROWS_AT_ONCE, len(masks), _ROWS_AT_ONCE)
            parts = map(self._call, np.split(observations, cuts), np.split(masks, cuts))
            answers = Answers._make(map(np.concatenate, zip(*parts, strict=True)))
        if self._room > 0:
            self._asked.append((observations.copy(), masks.copy(), answers.probabilities))
            self._room -= len(masks)
        return answers

    def act(
        self, observations: Observations, masks: Masks, starts: Booleans | None = None
    ) -> NDArray[np.int64]:
        """Return the action that the policy plays in each sub-env."""
        return draw_actions(self.ask(observations, masks, starts).probabilities, self._rng)

    def varies(self) -> bool:
        """Ask the policy again about observations that it has seen. Return True if answers change.

        A function of a batch may change its answers only by sampling. If it keeps state, or one row
        affects another, it would mix up its sub-envs, so `PolicyError` is raised.
        """
        if self.policy.outputs_vary:
            return True
        if not any(len(masks) for _, masks, _ in self._asked):
            return False
        observations, masks, first = map(np.concatenate, zip(*self._asked, strict=True))
        rng, budget = np.random.default_rng(0), repeats_needed(self.policy)
        rows = rng.permutation(len(masks))[: budget // 4]
        observations, masks, first = observations[rows], masks[rows], first[rows]
        repeats = []
        for call in range(min(budget // (2 * len(rows)), _MOST_CALLS)):
            if call % _CALLS_IN_ONE_ORDER == 0:
                order = rng.permutation(len(rows))
            doubled = order.repeat(2)
            again = Player(self.policy).ask(observations[doubled], masks[doubled]).probabilities
            repeats.append(again.reshape(len(rows), 2, -1)[order.argsort()].swapaxes(0, 1))
            if self.policy.plays_in_order and abs(repeats[-1] - first).max() > NOISE:
                return True
        if varies := bool(abs(np.array(repeats) - first).max() > NOISE):
            _require_no_state(first, np.array(repeats))
        return varies or self._varies_in_small_batches(observations, masks, first)

    def _call(
        self, observations: Observations, masks: Masks, starts: Booleans | None = None
    ) -> Answers:
        answer, self._memory = self.policy.answer(observations, masks, self._memory, starts)
        return self.policy.read(answer, observations, masks)

    def _varies_in_small_batches(
        self, observations: Observations, masks: Masks, first: Floats
    ) -> bool:
        """Check that the policy gives the same answers in small batches as it did in a large one.

        `first` holds the answers from the large batch. Return True if the policy turns out to
        sample. Raise `PolicyError` if its answer for one row depends on the other rows.

        Some rows are asked alone, and all of them in small batches of similar observations. Each
        row is sent twice, so that a function which calls `squeeze()` still returns a batch.
        """
        if self.policy.takes_one_observation:
            return False
        order = np.lexsort(observations.T[::-1])
        batches = list(np.arange(len(masks))[:_ROWS_ALONE, None])
        if len(masks) > _ROWS_ALONE:
            batches += np.array_split(order, _SMALL_BATCHES)
        for rows in (batch.repeat(2) for batch in batches):
            ask = partial(Player(self.policy).ask, observations[rows], masks[rows])
            apart = ask().probabilities
            if (moved := abs(apart - first[rows]).max(axis=1)).max() <= NOISE:
                continue
            if abs(ask().probabilities - apart).max() > NOISE:
                return True  # it samples, though seldom
            at = moved.argmax()
            seen = self.policy.interface.shown_fields(observations[rows])[at].tolist()
            raise PolicyError(
                f"The policy's answer depends on the rest of the batch. At {seen}, its "
                f"probabilities were {first[rows][at].round(3).tolist()} in a large batch and "
                f"{apart[at].round(3).tolist()} in a small one. Make it treat each row by itself "
                "(use dim=-1, and eval mode for batch norm). Or pass the torch module itself, or "
                "a function of one observation."
            )
        return False


class KeptAnswers:
    """Caches a policy's answers, so that it is asked only once about each observation."""

    def __init__(self, player: Player, layout: Layout) -> None:
        self._player, self.index = player, ObservationIndex(layout)
        self.answers = Answers(np.empty((0, layout.actions)), np.empty(0), np.empty(0, bool))

    def rows(self, observations: Observations, masks: Masks) -> NDArray[np.int64]:
        """Return each observation's row in `answers`, first asking the policy about new ones."""
        known, rows = len(self.index), self.index.add(observations)
        if len(self.index) > known:
            unknown = np.flatnonzero(rows >= known)
            new = unknown[np.unique(rows[unknown], return_index=True)[1]]
            more = self._player.ask(observations[new], masks[new])
            self.answers = Answers._make(map(np.concatenate, zip(self.answers, more, strict=True)))
        return rows


def tabulate(policy: AdaptedPolicy, observations: Observations, masks: Masks) -> Answers:
    """Return the policy's answer to each observation. Raise `NoExactValue` if its answers vary."""
    if policy.has_memory:
        raise NoExactValue("A policy with memory has no exact value. Use simulate.")
    player = Player(policy)
    answers = player.ask(observations, masks)
    if player.varies():
        dropout = STOP_DROPOUT if policy.read_as else "If it calls a network, call net.eval()."
        raise NoExactValue(
            "The policy samples or remembers: one observation got different answers, so it has no "
            "exact value. Return each action's probability, or turn its exploration off, or use "
            f"simulate. {dropout}"
        )
    return answers


def repeats_needed(policy: AdaptedPolicy) -> int:
    """Return how many repeated answers must agree before the policy counts as deterministic."""
    if policy.interface.shows_text:
        return _REPEATS_OF_TEXT
    return _REPEATS_OF_A_NETWORK if policy.takes_one_observation and policy.read_as else _REPEATS


def _require_no_state(first: Floats, repeats: Floats) -> None:
    """Raise `PolicyError` if a policy's answers vary because it keeps state, not by sampling.

    `first` holds its first answers. Each later call contained every observation twice, so `repeats`
    is indexed by call, copy, observation and action. If the policy samples, the two copies in one
    call differ as much as answers from different calls do. If it keeps state, they differ less.
    """
    within = ((repeats[:, 0] - repeats[:, 1]) ** 2).sum() / 2
    pooled = np.concatenate([first[None], *repeats])
    expected = len(repeats) * pooled.var(axis=0, ddof=1).sum()
    one_stray_answer = np.count_nonzero(abs(repeats[0, 0] - first).max(axis=1) > NOISE) == 1
    settled = abs(repeats - repeats[0, 0]).max() <= NOISE
    copies_agree = within <= NOISE**2 and not (settled and one_stray_answer)
    if copies_agree or within < 0.9 * expected - 4 * sqrt(expected):
        raise PolicyError(
            "The policy's answers depend on earlier calls or on the rest of the batch, so it "
            "cannot be scored as it stands. To remember, give it the method step(observations, "
            "masks, memory, starts). To explore, return probabilities."
        )
