"""A user's Stable-Baselines3 model as a policy, on the observations that it really sees."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import SubprocVecEnv

from agents.sb3.policies import network_policy
from agents.sb3.wrappers import TRANSPARENT, Preprocessing, layers_of
from blackjack_env import InputError, Rules
from blackjack_env.layout import Layout, Seat, layout_of
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies.encoder import Encoder
from blackjack_env.rules.presets import PRESETS

_LOAD_WITH_ENV = (
    "Load it with an env that is wrapped as in training, such as "
    "PPO.load(path, env=VecNormalize.load(statistics, env))."
)


def as_policy(
    model: BaseAlgorithm,
    rules: MatchupLike | None = None,
    seat: Seat = "player",
    *,
    stochastic: bool = False,
) -> Any:
    """The model's best action, or if `stochastic` the probabilities that it explores with.

    The wrappers of its env are applied. An illegal choice becomes action 0, as at the table.
    `rules` are checked to fit. A model without an env may need them, or an env in their place.
    """
    shown = None
    if rules is not None:
        matchup = as_matchup(rules)
        shown = matchup.encoder if seat == "player" else Encoder(layout_of(matchup.rules, seat))
    return policy_of(model, shown, stochastic=stochastic, always_legal=True)


def policy_of(
    model: Any, shown: Encoder | None, *, stochastic: bool = False, always_legal: bool = False
) -> Any:
    """The model as it plays the game whose env shows these observations."""
    core, *wrappers = layers_of(model.get_env())
    if core is None or isinstance(core, SubprocVecEnv):
        encoder = inferred_encoder(core or model, shown)
        _require_no_hidden_wrappers(core, encoder)
        if all(type(wrapper) in TRANSPARENT for wrapper in wrappers):
            require_plain_observations(vars(model), encoder)
    else:
        encoder = _encoder_of(core, shown)
    return network_policy(
        model.policy,
        reduce(Preprocessing.through, wrappers, Preprocessing(encoder)),
        stochastic=stochastic,
        epsilon=getattr(model, "exploration_rate", None),
        always_legal=always_legal,
    )


def inferred_encoder(holder: Any, shown: Encoder | None, name: str = "The model") -> Encoder:
    """The encoder that gives the holder's spaces, where there is no env to look at."""
    space, actions = holder.observation_space, holder.action_space
    for encoder in _candidates(space, int(getattr(actions, "n", 0)), shown):
        if encoder.space == space and actions == spaces.Discrete(encoder.layout.actions):
            return encoder
    if shown is None:
        raise InputError(
            f"No preset has the observations {space}. Use as_policy(model, rules), or if it was "
            "trained through wrappers, as_policy(model, env)."
        )
    raise InputError(
        f"{_misfit(name, holder, shown.layout)} If it was trained through wrappers, give its env."
    )


def require_plain_observations(
    attributes: dict[str, Any], encoder: Encoder, name: str = "The model"
) -> None:
    """A saved model keeps its last observations, which tell of a wrapper that was not saved."""
    last, space = attributes.get("_last_obs"), encoder.space
    if last is None or not isinstance(space, spaces.Box):
        return
    possible = (
        (space.low <= last) & (last <= space.high) if encoder.wrappers else np.isin(last, (0, 1))
    )
    if not possible.all():
        raise InputError(
            f"{name} was trained on observations that VecNormalize or another wrapper had changed, "
            f"and would be misread without it. {_LOAD_WITH_ENV}"
        )


def _encoder_of(env: Any, shown: Encoder | None) -> Encoder:
    trained = as_matchup(getattr(env, "tables", env)).encoder
    if shown is None:
        return trained
    encoder, had = replace(trained, layout=shown.layout), trained.layout
    if (had.fields, had.actions) != (shown.layout.fields, shown.layout.actions) or (
        encoder.space != trained.space
    ):
        raise InputError(_misfit("The model", env, shown.layout))
    return encoder


def _candidates(space: Any, actions: int, shown: Encoder | None) -> Iterator[Encoder]:
    if shown is not None:
        yield shown
    for layout in _preset_layouts() if shown is None else [shown.layout]:
        yield Encoder(layout)
        yield Encoder(layout, "one-hot")
    if shown is None and isinstance(space, spaces.MultiDiscrete) and _starts_as_ours(space):
        yield Encoder(Layout((), tuple(space.nvec.tolist()), actions))  # house rules


def _starts_as_ours(space: spaces.MultiDiscrete) -> bool:
    sizes = space.nvec.tolist()
    return len(sizes) > 3 and tuple(sizes[:3]) == layout_of(Rules()).sizes[:3]


def _preset_layouts() -> Iterator[Layout]:
    for rules in map(Rules.preset, PRESETS):
        yield layout_of(rules)
        if rules.dealer_takes_turns:
            yield layout_of(rules, "dealer")


def _require_no_hidden_wrappers(processes: SubprocVecEnv | None, encoder: Encoder) -> None:
    if processes is None or processes.closed:
        return
    (description,) = processes.env_method("__str__", indices=0)  # as in <Monitor<BlackjackEnv...
    known = {kind.__name__ for kind in (*TRANSPARENT, *map(type, encoder.wrappers))}
    for name in description.split("<")[1:]:
        if name.startswith("Blackjack"):
            return
        if name not in known:
            raise InputError(
                f"The model's env is wrapped in {name}, in another process. Save the model. "
                + _LOAD_WITH_ENV
            )


def _misfit(name: str, holder: Any, layout: Layout) -> str:
    return (
        f"{name} observes {holder.observation_space} and acts in {holder.action_space}; these "
        f"rules give sizes {layout.sizes} and {layout.actions} actions. "
        "Give the rules that it was trained on."
    )
