"""Tells which game an env or a Gymnasium id plays, or refuses it."""

import re
from typing import Any

import gymnasium

from blackjack_env.errors import InputError, suggestion
from blackjack_env.policies.encoder import Wrappers
from blackjack_env.rules import Rules

_GYMNASIUMS_OWN = "gymnasium.envs.toy_text.blackjack"
_OUR_STAND_IN = "blackjack_env.stand_in"
# These change no observation, action or reward. TimeLimit and others are left out on purpose.
_HARMLESS_WRAPPERS = {
    "ActionMasker",
    "DictInfoToList",
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
}
_LONGEST_ROUND = 100  # in steps, so that a longer TimeLimit cuts none short


def blackjack_v1_rules(natural: bool, sab: bool) -> Rules:
    """The rules of `Blackjack-v1` with these options. As there, `sab` overrides `natural`."""
    if natural and not sab:
        return Rules.preset("sutton-barto", naturals="bonus", natural_pays=1.5)
    return Rules.preset("sutton-barto", naturals="player" if sab else "none")


def is_id(name: Any) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"(\w+/)?[\w-]+-v\d+", name.strip(), re.I))


def env_of_id(name: str) -> gymnasium.Env[Any, Any]:
    """The env of this id, in any letter case; ours may leave out `blackjack_env/`."""
    ids = [id for id, spec in gymnasium.registry.items() if "blackjack" in str(spec.entry_point)]
    for spelling in (name.strip().lower(), f"blackjack_env/{name.strip().lower()}"):
        for id in ids:
            if id.lower() == spelling:
                return gymnasium.make(id)
    raise InputError(f"{name} is not the id of a blackjack env. {suggestion(name, ids)}")


def unwrap(env: Any) -> tuple[Any, Wrappers]:
    """The env inside, and the wrappers that change its observations, from the inside out."""
    if isinstance(env, gymnasium.vector.SyncVectorEnv):
        return unwrap(env.envs[0])
    if not isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        return env, ()
    inner, wrappers = unwrap(env.env)
    if _transforms_observations(env):
        return inner, (*wrappers, env)
    if type(env).__name__ in _HARMLESS_WRAPPERS or _never_cuts_a_round(env, inner):
        return inner, wrappers
    raise InputError(
        f"The env is wrapped in {type(env).__name__}, whose effect on the game cannot be known. "
        "Pass env.unwrapped, and a policy that takes its observations."
    )


def is_blackjack_v1(env: Any) -> bool:
    return _played_by(env) in ({_GYMNASIUMS_OWN}, {_OUR_STAND_IN})


def is_ours(env: Any) -> bool:
    own = all(module.startswith(("blackjack_env.", "agents.")) for module in _played_by(env))
    return own and "matchup" in vars(env) and "encoding" in vars(env)


def _played_by(env: Any) -> set[str]:
    """The modules that hold its game. A subclass that overrides it may play by other rules."""
    methods = (getattr(type(env), name, None) for name in ("reset", "step_wait", "_get_obs"))
    step = None if hasattr(env, "step_wait") else env.step
    return {method.__module__ for method in (*methods, step) if method}


def _transforms_observations(wrapper: Any) -> bool:
    """Whether it maps each observation by itself, with no state and no other effect."""
    plain = gymnasium.ObservationWrapper
    return (
        isinstance(wrapper, plain)
        and (type(wrapper).step, type(wrapper).reset) == (plain.step, plain.reset)
        and not getattr(wrapper, "update_running_mean", False)
        and not isinstance(wrapper.observation_space, gymnasium.spaces.Dict)
    )


def _never_cuts_a_round(wrapper: Any, inner: Any) -> bool:
    if not isinstance(wrapper, gymnasium.wrappers.TimeLimit):
        return False
    lasting_shoe = is_ours(inner) and inner.matchup.rules.penetration
    limit = wrapper.spec.max_episode_steps if wrapper.spec else None
    return not lasting_shoe and (limit or 0) >= _LONGEST_ROUND
