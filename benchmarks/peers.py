"""Other libraries playing "twist below 17". Each gives one piece of work for each setting."""

import random
from typing import Any

import numpy as np

from benchmarks.timing import Work
from benchmarks.workloads import STEPS_AT_ONCE, batched


def envpool_settings() -> dict[str, Work]:
    import envpool

    def policy(observations: Any, masks: Any) -> Any:
        return (observations[:, 0] < 17).astype(np.int32)

    def play(tables: int) -> Work:
        envs = envpool.make("Blackjack-v1", "gymnasium", num_envs=tables, num_threads=1)
        return batched(envs, policy, resets_take_a_step=True)

    return {f"{tables:,} tables": play(tables) for tables in (256, 1024, 4096)}


def jax_settings() -> dict[str, Work]:
    """Gymnasium's functional blackjack, with the policy, the resets and the loop all compiled."""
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

    @jax.jit
    @jax.vmap
    def rollout(key: Any) -> Any:
        return jax.lax.scan(step, game.initial(key), jax.random.split(key, STEPS_AT_ONCE))[1]

    def play(tables: int) -> Work:
        keys = jax.random.split(jax.random.key(0), tables)
        return lambda: rollout(keys).block_until_ready().size

    return {f"{tables:,} tables": play(tables) for tables in (64, 256, 1024, 4096)}


def open_spiel_settings() -> dict[str, Work]:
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

    return {"one table": work}


def rlcard_settings() -> dict[str, Work]:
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

    return {"one table": work}
