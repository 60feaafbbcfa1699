"""Our speed beside other blackjack environments, in one run: `python -m benchmarks.speed`.

Everyone takes a card below 17, or plays basic strategy on vegas. A contender is tried at several
settings, such as batch sizes, and is timed at its fastest.
"""

import random
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import tyro

import blackjack_env as bj
from benchmarks.timing import (
    STEPS_AT_ONCE,
    Work,
    basic_strategy,
    batched,
    fastest,
    median_rates,
    simulation,
    single_env,
    twist_below_17,
    vector_env,
)

BLACKJACK_V1, ENVPOOL, GYMNASIUM_JAX = PEERS = "Blackjack-v1", "EnvPool", "Gymnasium's JAX env"
SIMULATED_ROUNDS = 10_000_000

Settings = dict[str, Work]


def vector_settings(rules: str, policy: bj.Policy) -> Settings:
    choices = product((4096, 16384, 65536), ("NextStep", "SameStep"))
    return {f"{n:,} envs, {mode}": vector_env(rules, policy, n, mode) for n, mode in choices}


def jax_settings(first_state: Callable[..., Any], step: Callable[..., Any]) -> Settings:
    """Compile the whole loop. `step(state, key)` chooses a move, plays it and resets if need be."""
    import jax

    @jax.jit
    @jax.vmap
    def rollout(key: Any) -> Any:
        return jax.lax.scan(step, first_state(key), jax.random.split(key, STEPS_AT_ONCE))[1]

    def play(envs: int) -> Work:
        keys = jax.random.split(jax.random.key(0), envs)
        return lambda: rollout(keys).block_until_ready().size

    return {f"{envs:,} envs": play(envs) for envs in (256, 1024, 4096)}


def our_jax_settings(base_step: bool = False) -> Settings:
    """With `base_step`, use the `step` of gymnax's base class, which ours overrides."""
    from gymnax.environments.environment import Environment

    from blackjack_env.jax import make

    env, params = make("sutton-barto")
    env_step = partial(Environment.step, env) if base_step else env.step

    def step(position: Any, key: Any) -> Any:
        obs, state = position
        obs, state, reward, *_ = env_step(key, state, (obs[0] < 17).astype(int), params)
        return (obs, state), reward

    return jax_settings(env.reset, step)


def gymnasium_jax_settings() -> Settings:
    import jax
    from gymnasium.envs.tabular.blackjack import BlackjackFunctional

    game = BlackjackFunctional()

    def step(state: Any, key: Any) -> Any:
        move_key, deal_key = jax.random.split(key)
        action = (game.observation(state, key)[0] < 17).astype(int)
        after, dealt = game.transition(state, action, move_key), game.initial(deal_key)
        reward, over = game.reward(state, action, after, key), game.terminal(after, key)
        state = jax.tree.map(lambda new, old: jax.numpy.where(over, new, old), dealt, after)
        return state, reward

    return jax_settings(game.initial, step)


def envpool_settings() -> Settings:
    import envpool

    def policy(observations: Any, masks: Any) -> Any:
        return (observations[:, 0] < 17).astype(np.int32)

    def play(envs: int) -> Work:
        pool = envpool.make("Blackjack-v1", "gymnasium", num_envs=envs, num_threads=1)
        return batched(pool, policy, resets_take_a_step=True)

    return {f"{envs:,} envs": play(envs) for envs in (256, 1024, 4096)}


def open_spiel_settings() -> Settings:
    import pyspiel

    game, hit, stand = pyspiel.load_game("blackjack"), 0, 1

    def work() -> int:
        decisions = 0
        for _ in range(200):
            state = game.new_initial_state()
            while not state.is_terminal():
                if state.is_chance_node():
                    state.apply_action(random.choice(state.legal_actions()))
                else:
                    state.apply_action(hit if state.get_best_player_total(0) < 17 else stand)
                    decisions += 1
        return decisions

    return {"one env": work}


def rlcard_settings() -> Settings:
    import rlcard

    env, hit, stand = rlcard.make("blackjack"), 0, 1

    def work() -> int:
        decisions = 0
        for _ in range(200):
            state, _ = env.reset()
            while not env.is_over():
                state, _ = env.step(hit if state["obs"][0] < 17 else stand)
                decisions += 1
        return decisions

    return {"one env": work}


def contenders() -> dict[str, Callable[[], Settings]]:
    """Return, for each contender, the function that makes its settings."""

    def single(name: str) -> Settings:
        return {"one env": single_env(name)}

    def usual_vector(rules: str) -> Settings:
        return {"4,096 envs, NextStep": vector_env(rules, twist_below_17, 4096)}

    def simulated() -> Settings:
        return {"counted in rounds": simulation("vegas", basic_strategy(), SIMULATED_ROUNDS)}

    return {
        BLACKJACK_V1: partial(single, "Blackjack-v1"),
        "RLCard": rlcard_settings,
        "OpenSpiel": open_spiel_settings,
        ENVPOOL: envpool_settings,
        GYMNASIUM_JAX: gymnasium_jax_settings,
        "JAX env, sutton-barto": our_jax_settings,
        "JAX env, by gymnax's base step": partial(our_jax_settings, base_step=True),
        "single env, sutton-barto": partial(single, "blackjack_env/SuttonBarto-v0"),
        "vector env, sutton-barto": partial(usual_vector, "sutton-barto"),
        "vector env, twist": partial(usual_vector, "twist"),
        "best vector env, sutton-barto": partial(vector_settings, "sutton-barto", twist_below_17),
        "best vector env, vegas": lambda: vector_settings("vegas", basic_strategy()),
        "simulate, vegas": simulated,
    }


def main(only: str = "") -> None:
    """Print each contender's decisions in a CPU second, and its ratio to each peer.

    Args:
        only: Time only the contenders with this in their name, such as JAX.
    """
    works, chosen = {}, {}
    for name, make in contenders().items():
        if only not in name:
            continue
        try:
            settings = make()
        except ModuleNotFoundError as error:
            print(f"{name} is left out: {error}. The extras peers and jax install what is needed.")
            continue
        chosen[name] = fastest(settings)
        works[name] = settings[chosen[name]]
    rates = median_rates(works, turns=7, seconds=0.5)
    peers = [name for name in PEERS if name in rates]
    print(f"{'':32}{'a CPU second':>12}", *(f"{'x ' + peer:>22}" for peer in peers), " setting")
    for name, rate in rates.items():
        ratios = (f"{rate / rates[peer]:22,.1f}" for peer in peers)
        print(f"{name:32}{rate:12,.0f}", *ratios, f" {chosen[name]}")


if __name__ == "__main__":
    tyro.cli(main)
