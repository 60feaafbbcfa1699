"""A policy's answer to every observation, once it is seen to give the same one each time."""

from math import sqrt
from time import process_time

import numpy as np

from blackjack_env.policies.answers import Answers, Player
from blackjack_env.policies.protocols import (
    AnyPolicy,
    Floats,
    Masks,
    NoExactValue,
    Observations,
    PolicyError,
    has_memory,
)

_NOISE = 1e-4  # a network's probabilities move this little with the size of the batch
_MOST_CALLS, _MOST_ANSWERS, _MOST_SECONDS = 64, 2**16, 0.5
_CALLS_IN_ONE_ORDER = 8  # lets state build up in a policy that keeps some for each row


def tabulate(policy: AnyPolicy, observations: Observations, masks: Masks) -> Answers:
    """Raises `NoExactValue` if the policy has memory or samples."""
    if has_memory(policy):
        raise NoExactValue("A policy with memory has no exact value. Use simulate.")
    answers = Player(policy).ask(observations, masks)
    if samples(policy, observations, masks, answers.chances):
        raise NoExactValue(
            "The policy samples: one observation got different answers, so it has no exact value. "
            "Return each action's probability, or turn its exploration off, or use simulate."
        )
    return answers


def samples(policy: AnyPolicy, observations: Observations, masks: Masks, first: Floats) -> bool:
    """Whether the policy, which gave the answers `first`, draws them at random.

    Each call asks about every observation twice. Random answers differ within a call as much as
    between calls. If they differ more between calls, the policy keeps state, and is refused.
    """
    if getattr(policy, "repeatable", False) or not len(first):
        return False
    repeats = _repeated_answers(policy, observations, masks)
    if abs(repeats - first).max() <= _NOISE:
        return False
    within = ((repeats[:, 0] - repeats[:, 1]) ** 2).sum() / 2
    pooled = np.concatenate([first[None], *repeats])
    expected = len(repeats) * pooled.var(axis=0, ddof=1).sum()
    one_stray_answer = np.count_nonzero(abs(repeats[0, 0] - first).max(axis=1) > _NOISE) == 1
    steady = abs(repeats - repeats[0, 0]).max() <= _NOISE
    twins_agree = within <= _NOISE**2 and not (steady and one_stray_answer)
    if twins_agree or within < 0.9 * expected - 4 * sqrt(expected):
        raise PolicyError(
            "The policy's answers depend on earlier calls or on the rest of the batch, so it "
            "cannot be scored as it stands. To remember, give it the method step(observations, "
            "masks, memory, starts). To explore, return probabilities."
        )
    return True


def _repeated_answers(policy: AnyPolicy, observations: Observations, masks: Masks) -> Floats:
    """The chances that it gives, by call, twin, observation and action."""
    player, rng, count = Player(policy), np.random.default_rng(0), len(observations)
    deadline = process_time() + _MOST_SECONDS
    repeats = []
    for call in range(np.clip(_MOST_ANSWERS // (2 * count), 2, _MOST_CALLS)):
        if call % _CALLS_IN_ONE_ORDER == 0:
            order = rng.permutation(count)
        twins = order.repeat(2)
        chances = player.ask(observations[twins], masks[twins]).chances
        repeats.append(chances.reshape(count, 2, -1)[order.argsort()].swapaxes(0, 1))
        if process_time() > deadline:
            break
    return np.array(repeats)
