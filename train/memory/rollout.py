"""Plays a batch of whole shoes, and turns their rewards into targets."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from agents.learned.recurrent import Flags, Integers, MemoryPolicy, RecurrentNetwork
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.layout import BET
from blackjack_env.vector import BlackjackVectorEnv

Floats = NDArray[np.float32]


class Rollout(NamedTuple):
    """Arrays of shape (steps, shoes, ...). Past its end, a shoe neither bets nor plays."""

    revealed: Floats
    forecasts: Floats
    betting: Flags
    playing: Flags
    hands: Integers
    """Rows of the index of hands."""
    actions: Integers
    exploring_costs: Floats
    """How much worse than the best action the network thought the one that it tried."""
    rewards: Floats
    """For each unit bet."""

    def returns(self) -> Floats:
        """What each step's round won, plus what exploring later in the round is thought to cost.

        An observation does not show the other hands of a split, so a target that rested on the
        next observation's value would lose their winnings.
        """
        returns = self.rewards.copy()
        for step in reversed(range(1, len(returns))):
            returns[step - 1] += self.playing[step] * (returns[step] + self.exploring_costs[step])
        return returns


@torch.no_grad()
def play_shoes(
    env: BlackjackVectorEnv,
    network: RecurrentNetwork,
    index: ObservationIndex,
    temperature: float,
    rng: np.random.Generator,
) -> Rollout:
    """One shoe at each table. Winnings are linear in the bet, so the least teaches about all."""
    policy, tables = MemoryPolicy(network, index), env.num_envs
    observations, info = env.reset()
    state, dealing = torch.zeros(tables, network.memory.size), np.ones(tables, bool)
    least_bet = (network.bets > 0).argmax()
    steps = []
    while dealing.any():
        cards, hands = network.split(observations)
        revealed = cards.numpy() * dealing[:, None]
        (forecasts,), state = network.memory(torch.from_numpy(revealed)[None], state)
        betting = dealing & (network.layout.column(observations, "question") == BET)
        playing = dealing & ~betting

        at = np.flatnonzero(playing)
        rows, costs = np.zeros(tables, np.int64), np.zeros(tables, np.float32)
        actions = betting * least_bet
        rows[at] = index.add(hands[at])
        values = policy.action_values(rows[at], forecasts.numpy().take(at, axis=0))
        legal_values = np.where(info["action_mask"].take(at, axis=0), values, -np.inf)
        actions[at], costs[at] = _explore(legal_values, temperature, rng)

        observations, won, ended, _, info = env.step(actions)
        rewards = (won * dealing / network.bets[least_bet]).astype(np.float32)
        steps.append((revealed, forecasts.numpy(), betting, playing, rows, actions, costs, rewards))
        dealing &= ~ended
    return Rollout(*map(np.stack, zip(*steps, strict=True)))


def _explore(
    values: Floats, temperature: float, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Actions drawn from the softmax of their values, and how far each falls short of the best."""
    gumbel = -np.log(rng.standard_exponential(values.shape, np.float32) + 1e-30)
    actions = (values + temperature * gumbel).argmax(axis=1)
    hands = np.arange(len(values))
    return actions, values[hands, values.argmax(axis=1)] - values[hands, actions]
