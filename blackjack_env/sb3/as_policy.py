"""Stable-Baselines3 models as policies."""

from functools import partial
from typing import Any

from gymnasium.spaces import Discrete
from stable_baselines3.common.base_class import BaseAlgorithm

from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import UnboundPolicy, adapt
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import PRESETS, Rules
from blackjack_env.sb3.models import knows_its_env, model_policy


def as_policy(
    model: BaseAlgorithm,
    rules: MatchupLike | None = None,
    seat: Seat | None = None,
    *,
    stochastic: bool = False,
) -> Any:
    """The model's best action, or if `stochastic` the probabilities that it explores with.

    The wrappers of its env are applied. An illegal choice becomes action 0, as at the table.
    `rules` are checked to fit. With neither those nor an env, it takes the env where it is used.
    """
    make = partial(model_policy, model, stochastic=stochastic, always_legal=True)
    if rules is not None:
        interface = as_matchup(rules).interface_for(seat)
        return adapt(make(interface), interface)
    if knows_its_env(model):
        return make(None)
    return UnboundPolicy(type(model).__name__, make, _likeliest_env(model))


def _likeliest_env(model: BaseAlgorithm) -> Interface:
    """For calling it by itself, where only the spaces matter."""
    envs = [Interface(Rules.preset(name)) for name in PRESETS]
    own = (model.observation_space, model.action_space)
    return next((it for it in envs if own == (it.space, Discrete(it.layout.actions))), envs[0])
