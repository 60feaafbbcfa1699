"""Measures what a trained memory has learned. Nothing here feeds back into training."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from agents.learned.recurrent import RANKS, Integers, RecurrentNetwork
from blackjack_env import Rules
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.layout import cards_by_value
from blackjack_env.solver import perfect_return
from blackjack_env.vector import BlackjackVectorEnv
from train.memory.rollout import Rollout, play_shoes

SHOES = 1000


class ShoeTrace(NamedTuple):
    """One shoe, with a value for each round."""

    bets: Integers
    learned_edges: NDArray[np.float32]
    true_edges: NDArray[np.float64]


def played_shoes(network: RecurrentNetwork, rules: Rules, seed: int) -> Rollout:
    env, rng = BlackjackVectorEnv(SHOES, rules), np.random.default_rng(seed)
    env.reset(seed=int(rng.integers(2**63)))  # not the cards of a run that has this seed
    return play_shoes(env, network, ObservationIndex(network.hand_layout), 0, rng)


@torch.no_grad()
def rank_effects(network: RecurrentNetwork, shoes: Rollout) -> NDArray[np.float64]:
    """How far the mean bet moves if one card of each rank is shown before the first round."""

    def mean_bet(extra: torch.Tensor) -> float:
        revealed = torch.tensor(shoes.revealed)
        revealed[0] += extra
        forecasts, _ = network.memory(revealed, torch.zeros(SHOES, network.memory.size))
        return float(network.bets[network.bet_actions(forecasts)][shoes.betting].mean())

    return np.array([mean_bet(card) for card in torch.eye(RANKS)]) - mean_bet(torch.zeros(RANKS))


@torch.no_grad()
def trace_shoe(network: RecurrentNetwork, rules: Rules, shoes: Rollout) -> ShoeTrace:
    """The first shoe in which it made its largest bet."""
    forecasts = torch.from_numpy(shoes.forecasts)
    bets = network.bets[network.bet_actions(forecasts)] * shoes.betting
    shoe = bets.max(axis=0).argmax()
    rounds = shoes.betting[:, shoe]
    seen = shoes.revealed[:, shoe].cumsum(axis=0)[rounds].astype(int)
    return ShoeTrace(
        bets[rounds, shoe],
        network.edge(forecasts[:, shoe]).numpy()[rounds],
        np.asarray(perfect_return(rules, cards_by_value(rules.decks or 0) - seen)),
    )
