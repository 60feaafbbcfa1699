"""Finds out which game an env plays and what its wrappers do. Raises if that cannot be known."""

import re
from dataclasses import replace
from itertools import takewhile
from typing import Any

import gymnasium
import numpy as np

from blackjack_env.errors import InputError, suggestion
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import Rules

_BLACKJACK_V1 = ({"gymnasium.envs.toy_text.blackjack"}, {"blackjack_env.envs.blackjack_v1"})
_ID = re.compile(r"([\w.]{2,}:)?(\w+/)?[\w-]+-v\d+", re.IGNORECASE)
_OPTIONS = ((False, False), (False, True), (True, False))
_LIBRARIES = ("gymnasium", "gymnax", "stable_baselines3", "sb3_contrib")
_METHODS_THAT_PLAY = ("reset", "step", "_get_obs", "reset_env", "step_env", "get_obs")
_GYMNAX_BASE = "gymnax.environments.environment"  # its methods only call those of a subclass
# These wrappers change no observation, action, mask or reward. Any other wrapper can promise the
# same by setting `only_watches = True`.
WATCHERS = {
    *("DictInfoToList", "HumanRendering", "OrderEnforcing", "PassiveEnvChecker"),
    *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection"),
    *("Monitor", "VecCheckNan", "VecMonitor", "VecVideoRecorder"),
    *("FlattenObservationWrapper", "LegacyStepAPIWrapper", "LogWrapper"),  # gymnax's
}
_NORMALIZE = "NormalizeObservation"
_LONGEST_ROUND = 100  # in steps, so that a longer TimeLimit cuts none short


def blackjack_v1_rules(natural: bool, sab: bool) -> Rules:
    """Return the rules of `Blackjack-v1` with these options. `sab` overrides `natural`."""
    if natural and not sab:
        return Rules.preset("sutton-barto", naturals="bonus", natural_pays=1.5)
    return Rules.preset("sutton-barto", naturals="player" if sab else "none")


def has_rules_of_blackjack_v1(rules: Rules) -> bool:
    return any(rules == blackjack_v1_rules(natural, sab) for natural, sab in _OPTIONS)


def is_id(name: Any) -> bool:
    return isinstance(name, str) and bool(_ID.fullmatch(name.strip()))


def env_of_id(name: str) -> gymnasium.Env[Any, Any]:
    """Make the env with this id. Letter case is ignored, and `blackjack_env/` may be left out."""
    ids = [id for id, spec in gymnasium.registry.items() if "blackjack" in str(spec.entry_point)]
    word = name.strip().lower().removeprefix("blackjack_env:")  # Gymnasium's "module:id" form
    for spelling in (word, f"blackjack_env/{word}"):
        for id in ids:
            if id.lower() == spelling:
                return gymnasium.make(id)
    raise InputError(f"{name} is not the id of a blackjack env. {suggestion(name, ids)}")


def layers_of(env: Any) -> list[Any]:
    """Return the unwrapped env followed by its wrappers, leaving out those that only watch.

    For a vector env, return the list for its first sub-env. Raise `InputError` unless all the
    sub-envs have the same game and the same wrappers.
    """
    first, *others = each_env = sub_envs_of(env)
    require_same_wrappers(each_env)
    for at, other in enumerate(others, 1):
        if difference := game_difference(first[0], other[0]):
            raise _envs_differ(at, difference)
    return first


def sub_envs_of(env: Any) -> list[list[Any]]:
    """Return a list for each sub-env: the unwrapped env, then its wrappers from the inside out.

    Wrappers that only watch, such as `Monitor`, are left out. A single env gives one such list.
    """
    name = library_class(env)
    if name in ("SyncVectorEnv", "DummyVecEnv", "AsyncVectorEnv"):
        envs = _local_copies(env) if name == "AsyncVectorEnv" else env.envs
        return [layers for sub_env in envs for layers in sub_envs_of(sub_env)]
    if isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        inner = sub_envs_of(env.env)
    elif hasattr(env, "venv"):
        inner = sub_envs_of(env.venv)
    elif name and "_env" in vars(env):  # a wrapper of gymnax
        inner = sub_envs_of(env._env)
    else:
        return [[getattr(env, "tables", env)]]  # our VecEnv keeps its vector env there
    watches = name in WATCHERS or getattr(type(env), "only_watches", False)
    return inner if watches else [[*layers, env] for layers in inner]


def game_difference(core: Any, other: Any) -> str | None:
    """Say how the games of two unwrapped envs differ. Return None if they are the same."""
    ours, theirs = _interface_of_core(core), _interface_of_core(other)
    for rule, value in ours.rules:
        if value != getattr(theirs.rules, rule):
            return f"{rule} is {value!r} in one, and {getattr(theirs.rules, rule)!r} in the other"
    if replace(ours, wrappers=()) != replace(theirs, wrappers=()) or ours.space != theirs.space:
        return "they have other seats or encodings"
    if ours.dealer_is_agent:
        answers = (env.matchup.rival_table[1] for env in (core, other))
        return None if np.array_equal(*answers) else "their rivals play differently"
    return None


def require_same_wrappers(each_env: list[list[Any]]) -> None:
    """Raise `InputError` unless every sub-env has the same wrappers, with the same effect."""
    first = _effect_of_wrappers(each_env[0]) if len(each_env) > 1 else None
    for at, layers in enumerate(each_env[1:], 1):
        if _effect_of_wrappers(layers) != first:
            raise _envs_differ(at, "their wrappers, or the wrappers' settings, are not the same")


def _effect_of_wrappers(layers: list[Any]) -> Any:
    core, *wrappers = layers
    kinds = [type(wrapper).__qualname__ for wrapper in wrappers]
    statistics = [it.obs_rms.mean.tolist() for it in wrappers if library_class(it) == _NORMALIZE]
    shown = None
    unlimited = (it for it in wrappers if library_class(it) != "TimeLimit")
    if maps := tuple(takewhile(_is_a_fixed_map, unlimited)):
        plain = _interface_of_core(core)
        shown = replace(plain, wrappers=(*plain.wrappers, *maps)).sample()[0].tolist()
    return kinds, statistics, shown, time_limit_of(layers)


def _envs_differ(at: int, difference: str) -> InputError:
    return InputError(
        f"The envs of this vector env differ: for sub-envs 0 and {at}, {difference}. Pass one of "
        "them by itself, or its rules."
    )


def _local_copies(envs: Any) -> list[Any]:
    """Return copies of an `AsyncVectorEnv`'s sub-envs that can be inspected in this process.

    The real sub-envs are in other processes. Raise `InputError` if the copies differ from them.
    """
    copies = [make() for make in envs.env_fns]
    for copy in copies:
        _interface_of_core(copy.unwrapped)  # a worker would die if asked for what it lacks
    settings = ["rules"] if hasattr(copies[0].unwrapped, "rules") else ["natural", "sab"]
    agree = not envs.closed and list(envs.call("__str__")) == list(map(str, copies))
    for name in settings:
        local = [copy.get_wrapper_attr(name) for copy in copies] if agree else None
        agree = agree and list(envs.get_attr(name)) == local
    if not agree:
        raise InputError(
            "The rules of this AsyncVectorEnv cannot be checked, as it is closed or its envs are "
            "not what its env_fns make. Pass one env that is made in the same way, or its id."
        )
    return copies


def library_class(thing: Any) -> str | None:
    """Return the object's class name if a known RL library defines that class, or else None.

    This keeps a user's class from being mistaken for a library's class of the same name.
    """
    kind = thing if isinstance(thing, type) else type(thing)
    return kind.__name__ if kind.__module__.partition(".")[0] in _LIBRARIES else None


def maps_observations(wrapper: Any) -> bool:
    """Return True for an `ObservationWrapper` that changes nothing but observations."""
    plain, kind = gymnasium.ObservationWrapper, type(wrapper)
    return isinstance(wrapper, plain) and (kind.step, kind.reset) == (plain.step, plain.reset)


def interface_of(core: Any, wrappers: list[Any]) -> Interface:
    """Describe what a policy observes when the env `core` is wrapped in these wrappers.

    Raise `InputError` for a wrapper that might change the game, and not only the observations.
    """
    interface = _interface_of_core(core)
    for wrapper in wrappers:
        if _is_a_fixed_map(wrapper):
            interface = replace(interface, wrappers=(*interface.wrappers, wrapper))
        elif not _is_a_harmless_time_limit(wrapper, interface.rules):
            effect = "whose effect on the game cannot be known"
            if library_class(wrapper) == "TimeLimit":
                effect = "which may cut an episode short"
            raise InputError(
                f"The env is wrapped in {type(wrapper).__name__}, {effect}. Pass env.unwrapped "
                "(of one sub-env, for a vector env), and a policy that takes its observations."
            )
    return interface


def _interface_of_core(env: Any) -> Interface:
    # A subclass that overrides these may play by other rules.
    methods = (getattr(type(env), name, None) for name in _METHODS_THAT_PLAY)
    modules = {method.__module__ for method in methods if method} - {_GYMNAX_BASE}
    if modules in _BLACKJACK_V1:
        return Interface(blackjack_v1_rules(env.natural, env.sab), encoding="blackjack-v1")
    if all(name.startswith("blackjack_env.") for name in modules) and hasattr(env, "matchup"):
        interface = env.matchup.interface
        own = tuple(it for it in interface.wrappers if it is env)  # as for numbered states
        return replace(interface, encoding=env.encoding, wrappers=own)
    if any(kind.__module__.partition(".")[0] == "gym" for kind in type(env).__mro__):
        raise InputError(
            "This env is from the old gym package, whose Blackjack-v1 changed between versions. "
            'Make it with gymnasium.make, or pass the id "Blackjack-v1" for Gymnasium\'s rules.'
        )
    if library_class(env) == "SubprocVecEnv":
        raise InputError(
            "The envs of a SubprocVecEnv are in other processes, where their rules cannot be "
            "checked. Pass one env that is made in the same way, or its id."
        )
    raise InputError(
        f"The rules of {type(env).__name__} are not known. Pass one of this package's envs, "
        "Gymnasium's Blackjack-v1, or the rules themselves."
    )


def _is_a_fixed_map(wrapper: Any) -> bool:
    """Return True for a wrapper that only converts observations, and keeps no running mean.

    A wrapper that gives dicts does not count.
    """
    return (
        maps_observations(wrapper)
        and not getattr(wrapper, "update_running_mean", False)
        and not isinstance(wrapper.observation_space, gymnasium.spaces.Dict)
    )


def time_limit_of(layers: list[Any]) -> int | None:
    """Return the shortest step limit set by this env or its wrappers, or None if there is none."""
    limits = [
        layer._max_episode_steps  # its spec has the limit too, but not every env has a spec
        if library_class(layer) == "TimeLimit"
        else vars(layer).get("max_episode_steps")  # our vector env keeps its limit here
        for layer in layers
    ]
    return min(filter(None, limits), default=None)


def _is_a_harmless_time_limit(wrapper: Any, rules: Rules) -> bool:
    """Return True if the wrapper is a `TimeLimit` that can be ignored when scoring a policy.

    That is so if the limit is longer than any round. It is also so in a game that is played to a
    goal in chips, where a learner should bootstrap at the limit and so learn the unlimited game.
    """
    if library_class(wrapper) != "TimeLimit" or rules.penetration:
        return False
    return bool(rules.goal) or (time_limit_of([wrapper]) or 0) >= _LONGEST_ROUND
