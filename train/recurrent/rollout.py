"""Plays a batch of whole shoes, and turns their rewards into targets."""

from typing import NamedTuple

import numpy as np

from agents.learned.recurrent import MemoryPolicy, RecurrentNetwork
from blackjack_env.arrays import Booleans, Integers, Masks, Reals
from blackjack_env.compiled.jit import kernel
from blackjack_env.layout import BET
from blackjack_env.vector import BlackjackVectorEnv


class Rollout(NamedTuple):
    """Arrays of shape (steps, shoes, ...). Past its end, a shoe neither bets nor plays."""

    revealed: Reals
    """The cards that each step's action brought to light."""
    terms: Reals
    hands: Integers
    betting: Booleans
    playing: Booleans
    actions: Integers
    exploring_costs: Reals
    """How much worse than the best action the network thought the one that it tried."""
    rewards: Reals
    """For each unit bet."""

    def returns(self) -> Reals:
        """What each step's round won, plus what exploring later in the round is thought to cost.

        An observation does not show the other hands of a split, so a target that rested on the
        next observation's value would lose their winnings.
        """
        return self._to_rounds_end(self.rewards + self.exploring_costs) - self.exploring_costs

    def cards_drawn(self) -> Reals:
        """The cards that each step's round went on to show."""
        return self._to_rounds_end(self.revealed.copy())

    def _to_rounds_end(self, amounts: Reals) -> Reals:
        for step in reversed(range(1, len(amounts))):
            amounts[step - 1].T[:] += self.playing[step] * amounts[step].T
        return amounts


def play_shoes(
    env: BlackjackVectorEnv, network: RecurrentNetwork, temperature: float, rng: np.random.Generator
) -> Rollout:
    """One shoe at each table. Winnings are linear in the bet, so the least teaches about all."""
    policy, tables, least_bet = MemoryPolicy(network), env.num_envs, (network.bets > 0).argmax()
    observations, info = env.reset()
    memory, dealing, steps = None, np.ones(tables, bool), []
    while dealing.any():
        (terms, hands, values), memory = policy.look(observations, memory)
        betting = dealing & (network.layout.column(observations, "question") == BET)
        playing = dealing & ~betting
        actions, costs = betting * least_bet, np.zeros(tables, np.float32)
        gumbel = -np.log(-np.log(rng.random(values.shape, np.float32).clip(min=1e-30)))
        _explore(values, temperature * gumbel, info["action_mask"], playing, actions, costs)
        observations, won, ended, _, info = env.step(actions)
        rewards = (won * dealing / network.bets[least_bet]).astype(np.float32)
        revealed = network.revealed(observations) * dealing[:, None]
        steps.append((revealed, terms, hands, betting, playing, actions, costs, rewards))
        dealing &= ~ended
    return Rollout(*map(np.stack, zip(*steps, strict=True)))


@kernel
def _explore(
    values: Reals, noise: Reals, masks: Masks, playing: Masks, actions: Integers, costs: Reals
) -> None:
    """Takes the best action once noise is added, and notes how far its value falls short."""
    for table in range(len(playing)):
        if playing[table]:
            best = highest = -np.inf
            for action in range(len(values)):
                if masks[table, action]:
                    best = max(best, values[action, table])
                    noisy = values[action, table] + noise[action, table]
                    if noisy > highest:
                        highest, actions[table] = noisy, action
            costs[table] = best - values[actions[table], table]
