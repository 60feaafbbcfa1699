"""Tells which game an env or a Gymnasium id plays, and what its wrappers do; or refuses it."""

import re
from dataclasses import replace
from typing import Any

import gymnasium

from blackjack_env.errors import InputError, suggestion
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import Rules

_BLACKJACK_V1 = ({"gymnasium.envs.toy_text.blackjack"}, {"blackjack_env.envs.blackjack_v1"})
_OPTIONS = ((False, False), (False, True), (True, False))
_LIBRARIES = ("gymnasium", "stable_baselines3", "sb3_contrib")
# These change no observation, action, mask or reward. Others say so by `only_watches = True`.
WATCHERS = {
    *("DictInfoToList", "HumanRendering", "OrderEnforcing", "PassiveEnvChecker"),
    *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection"),
    *("Monitor", "VecCheckNan", "VecMonitor", "VecVideoRecorder"),
}
_LONGEST_ROUND = 100  # in steps, so that a longer TimeLimit cuts none short


def blackjack_v1_rules(natural: bool, sab: bool) -> Rules:
    """The rules of `Blackjack-v1` with these options. As there, `sab` overrides `natural`."""
    if natural and not sab:
        return Rules.preset("sutton-barto", naturals="bonus", natural_pays=1.5)
    return Rules.preset("sutton-barto", naturals="player" if sab else "none")


def has_rules_of_blackjack_v1(rules: Rules) -> bool:
    return any(rules == blackjack_v1_rules(natural, sab) for natural, sab in _OPTIONS)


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


def layers_of(env: Any) -> list[Any]:
    """The innermost env that can be reached, then the wrappers that do more than watch."""
    if library_class(env) in ("SyncVectorEnv", "DummyVecEnv"):
        return layers_of(env.envs[0])
    if isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        layers = layers_of(env.env)
    elif hasattr(env, "venv"):
        layers = layers_of(env.venv)
    else:
        return [getattr(env, "tables", env)]  # our VecEnv keeps its vector env there
    watches = library_class(env) in WATCHERS or getattr(type(env), "only_watches", False)
    return layers if watches else [*layers, env]


def library_class(thing: Any) -> str | None:
    """The name of its class, if that is Gymnasium's or Stable-Baselines3's and no subclass."""
    kind = thing if isinstance(thing, type) else type(thing)
    return kind.__name__ if kind.__module__.partition(".")[0] in _LIBRARIES else None


def maps_observations(wrapper: Any) -> bool:
    """Whether it is an `ObservationWrapper` and nothing more."""
    plain, kind = gymnasium.ObservationWrapper, type(wrapper)
    return isinstance(wrapper, plain) and (kind.step, kind.reset) == (plain.step, plain.reset)


def interface_of(core: Any, wrappers: list[Any]) -> Interface:
    """What an env shows through these wrappers, which must leave its game as it is."""
    interface = _interface_of_core(core)
    for wrapper in wrappers:
        if _is_a_fixed_map(wrapper):
            interface = replace(interface, wrappers=(*interface.wrappers, wrapper))
        elif not _is_a_harmless_time_limit(wrapper, interface.rules):
            raise InputError(
                f"The env is wrapped in {type(wrapper).__name__}, whose effect on the game cannot "
                "be known. Pass env.unwrapped, and a policy that takes its observations."
            )
    return interface


def _interface_of_core(env: Any) -> Interface:
    # A subclass that overrides these may play by other rules.
    methods = (getattr(type(env), name, None) for name in ("reset", "step", "_get_obs"))
    modules = {method.__module__ for method in methods if method}
    if modules in _BLACKJACK_V1:
        return Interface(blackjack_v1_rules(env.natural, env.sab), encoding="blackjack-v1")
    if all(name.startswith("blackjack_env.") for name in modules) and hasattr(env, "matchup"):
        own = tuple(it for it in env.matchup.wrappers if it is env)  # as for numbered states
        return replace(env.matchup.interface, encoding=env.encoding, wrappers=own)
    raise InputError(
        f"The rules of {type(env).__name__} are not known. Pass one of this package's envs, "
        "Gymnasium's Blackjack-v1, or the rules themselves."
    )


def _is_a_fixed_map(wrapper: Any) -> bool:
    return (
        maps_observations(wrapper)
        and not getattr(wrapper, "update_running_mean", False)
        and not isinstance(wrapper.observation_space, gymnasium.spaces.Dict)
    )


def time_limit_of(layers: list[Any]) -> int | None:
    """Return the fewest steps after which any of these layers cuts an episode short."""
    limits = [
        layer._max_episode_steps  # its spec has the limit too, but not every env has a spec
        if library_class(layer) == "TimeLimit"
        else vars(layer).get("max_episode_steps")  # as our vector env has
        for layer in layers
    ]
    return min(filter(None, limits), default=None)


def _is_a_harmless_time_limit(wrapper: Any, rules: Rules) -> bool:
    """Return True for a `TimeLimit` that cuts no round short, or for any on a game with a goal.

    There a learner should bootstrap at the limit, and so find the values of the unlimited game.
    """
    if library_class(wrapper) != "TimeLimit" or rules.penetration:
        return False
    return bool(rules.goal) or (time_limit_of([wrapper]) or 0) >= _LONGEST_ROUND
