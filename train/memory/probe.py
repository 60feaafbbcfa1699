"""Reads a policy's count from its bets alone, so that it works for any policy."""

from typing import Any, NamedTuple

import numpy as np

from blackjack_env import InputError
from blackjack_env.arrays import Floats, Integers
from blackjack_env.layout import BET, cards_by_value
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Player
from blackjack_env.vector import BlackjackVectorEnv

SHOES = 2000


class Bets(NamedTuple):
    """A row for each round, in the order of play."""

    shoes: Integers
    unseen: Integers
    sizes: Integers


def played_bets(matchup: Matchup, policy: Any, seed: int) -> Bets:
    if not (matchup.rules.penetration and matchup.rules.bets):
        raise InputError(f"{matchup} has no bets on a lasting shoe. Try --rules memory-hard.")
    policy, rng = matchup.adapt(policy), np.random.default_rng(seed)
    player, shown = Player(policy, rng), matchup.shown_to(policy)
    tables = 1 if policy.plays_in_order else SHOES
    env = BlackjackVectorEnv(tables, shown.rules, autoreset_mode="SameStep")
    bets, steps = np.array(shown.rules.bets), []
    for first in range(0, SHOES, tables):
        observations, _ = env.reset(seed=int(rng.integers(2**63)))
        starts = dealing = np.ones(tables, bool)
        while dealing.any():
            actions = player.act(observations, env.action_masks(), starts)
            at = np.flatnonzero(dealing & (shown.layout.column(observations, "question") == BET))
            steps.append((first + at, env.unseen_cards()[at], bets[actions[at]]))
            observations, _, starts, _, _ = env.step(actions)
            dealing = dealing & ~starts
    return Bets(*map(np.concatenate, zip(*steps, strict=True)))


def rank_effects(bets: Bets) -> tuple[Floats, float]:
    """How far one card seen of each rank moves the mean bet, by least squares; and its R²."""
    usual, cards = cards_by_value(1) / 52, bets.unseen.sum(axis=1, keepdims=True)
    terms = np.column_stack([usual - bets.unseen / cards, np.ones(len(cards))])
    line = np.linalg.lstsq(terms, bets.sizes, rcond=1e-9)[0]
    explained = 1 - np.var(bets.sizes - terms @ line) / np.var(bets.sizes)
    return (line[:-1] - line[:-1] @ usual) * np.mean(1 / cards), float(explained)
