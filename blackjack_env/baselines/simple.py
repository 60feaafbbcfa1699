"""Policies that follow a simple rule. They count aces as 11, never insure, and bet the least."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blackjack_env.arrays import Masks, Observations
from blackjack_env.layout import ACE_VALUE, BET, PLAY, STICK, TWIST, Layout, least_stake
from blackjack_env.rules import DEALER_GAMBLES_UP_TO, Rules


def random_play(observations: Observations, masks: Masks) -> NDArray[np.float64]:
    """Give every legal action the same probability."""
    return masks / masks.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class StickOn:
    """A policy that takes a card whenever its hand is below `total`, and otherwise sticks."""

    repeatable = True

    layout: Layout
    total: int
    bet: int = 0  # as an action

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[np.int64]:
        twists = (observations[:, 0] < self.total) & masks[:, TWIST].astype(bool)
        return with_plain_answers(
            self.layout, observations, np.where(twists, TWIST, STICK), self.bet
        )


@dataclass(frozen=True)
class MimicDealer:
    """A policy that twists and sticks by the same fixed rule as the scripted dealer."""

    repeatable = True

    layout: Layout
    rules: Rules

    def __call__(self, observations: Observations, masks: Masks) -> NDArray[np.float64]:
        rules, total, soft = self.rules, observations[:, 0], observations[:, 1] == 1
        must = (total < rules.dealer_sticks_on) | (rules.dealer_hits_soft_17 & soft & (total == 17))
        twist = np.where(must, 1.0, rules.dealer_gambles * (total <= DEALER_GAMBLES_UP_TO))
        probabilities = np.zeros(masks.shape)
        probabilities[:, TWIST] = with_plain_answers(
            self.layout, observations, twist * masks[:, TWIST], least_stake(rules)
        )
        probabilities[:, STICK] = 1 - probabilities[:, TWIST]
        return probabilities


def with_plain_answers(
    layout: Layout, observations: Observations, moves: NDArray[Any], bet: int = 0
) -> NDArray[Any]:
    """Return `moves`, with a default action wherever the decision is not an ordinary move.

    By default an ace counts 11, insurance is declined, and a bet is made with the action `bet`.
    """
    question = layout.column(observations, "question")
    return np.select([question == PLAY, question == BET], [moves, bet], question == ACE_VALUE)
