"""PPO in one file of JAX, on `gambler`. Many seeds train at once, and each is scored exactly.

It needs the extra `jax`.
"""

from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import blackjack_env as bj
from blackjack_env.jax import make

ENVS, ROLLOUT_STEPS = 128, 32
EPOCHS, MINIBATCHES = 1, 4
LEARNING_RATE, GAE_LAMBDA, CLIP, ENTROPY_BONUS = 0.01, 0.5, 0.2, 0.001

env, env_params = make("gambler", encoding="one-hot")


class ActorCritic(nn.Module):
    @nn.compact
    def __call__(self, obs):
        """Return the logits of the actions, and the value."""
        outputs = nn.Dense(env.num_actions + 1, kernel_init=nn.initializers.zeros)(
            nn.relu(nn.Dense(64)(obs))
        )
        return outputs[..., :-1], outputs[..., -1]


network = ActorCritic()


class Sample(NamedTuple):
    obs: jax.Array
    mask: jax.Array
    action: jax.Array
    log_probability: jax.Array
    value: jax.Array


def log_policy(logits, mask):
    return jax.nn.log_softmax(jnp.where(mask, logits, -1e9))


def play_step(weights, position, key):
    """Step one env. Return its new position, a sample, and what the sample's target needs."""
    obs, state = position
    action_key, step_key = jax.random.split(key)
    (logits, value), mask = network.apply(weights, obs), env.action_masks(state)
    log_probabilities = log_policy(logits, mask)
    action = jax.random.categorical(action_key, log_probabilities)
    after, state, reward, terminated, truncated, info = env.step(
        step_key, state, action, env_params
    )
    # A time limit is not an ending, so the value of what would have followed still counts.
    next_value = network.apply(weights, info["final_observation"])[1] * ~terminated
    error = reward + next_value - value  # there is no discount
    sample = Sample(obs, mask, action, log_probabilities[action], value)
    return (after, state), (sample, error, terminated | truncated)


def rollout(weights, position, key):
    """Play one env for some steps, and return each sample with its advantage (by GAE)."""
    keys = jax.random.split(key, ROLLOUT_STEPS)
    position, (samples, errors, dones) = jax.lax.scan(partial(play_step, weights), position, keys)

    def step_back(later, step):
        error, done = step
        advantage = error + GAE_LAMBDA * ~done * later
        return advantage, advantage

    _, advantages = jax.lax.scan(step_back, 0.0, (errors, dones), reverse=True)
    return position, (samples, advantages)


def loss(weights, samples, advantages):
    logits, values = network.apply(weights, samples.obs)
    log_probabilities = log_policy(logits, samples.mask)
    chosen = jnp.take_along_axis(log_probabilities, samples.action[:, None], axis=1)[:, 0]
    ratios = jnp.exp(chosen - samples.log_probability)
    gains = jnp.minimum(ratios * advantages, ratios.clip(1 - CLIP, 1 + CLIP) * advantages)
    entropies = -(jnp.exp(log_probabilities) * log_probabilities).sum(axis=1)
    value_errors = samples.value + advantages - values
    return (value_errors**2 - gains - ENTROPY_BONUS * entropies).mean()


def train(key, updates):
    """Return the weights that one seed learns."""
    schedule = optax.linear_schedule(LEARNING_RATE, 0, updates * EPOCHS * MINIBATCHES)
    optimizer = optax.adam(schedule)

    def learn(learner, minibatch):
        weights, optimizer_state = learner
        gradients = jax.grad(loss)(weights, *minibatch)
        changes, optimizer_state = optimizer.update(gradients, optimizer_state)
        return (optax.apply_updates(weights, changes), optimizer_state), None

    def update(carried, key):
        learner, positions = carried
        play = jax.vmap(partial(rollout, learner[0]))
        positions, batch = play(positions, jax.random.split(key, ENVS))
        # The envs are independent, so a minibatch is simply the steps of some of them.
        minibatches = jax.tree.map(lambda it: it.reshape(MINIBATCHES, -1, *it.shape[2:]), batch)
        for _ in range(EPOCHS):
            learner, _ = jax.lax.scan(learn, learner, minibatches)
        return (learner, positions), None

    weights_key, reset_key, key = jax.random.split(key, 3)
    positions = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, ENVS), env_params)
    weights = network.init(weights_key, positions[0])
    start = (weights, optimizer.init(weights)), positions
    ((weights, _), _), _ = jax.lax.scan(update, start, jax.random.split(key, updates))
    return weights


def main(steps: int = 2_000_000, seeds: int = 8) -> list[float]:
    """Return the regret of each seed's greedy policy, after so many steps for each seed."""
    keys = jax.vmap(jax.random.key)(jnp.arange(seeds))
    trained = jax.jit(jax.vmap(partial(train, updates=steps // (ENVS * ROLLOUT_STEPS))))(keys)
    solution, apply, regrets = bj.solve(env), jax.jit(network.apply), []
    for seed in range(seeds):
        weights = jax.tree.map(lambda it, seed=seed: it[seed], trained)
        regrets.append(solution.assess(partial(apply, weights)).regret)
    return regrets


if __name__ == "__main__":
    print(f"Best play reaches the goal with probability {bj.solve(env).expected_return:.4f}.")
    for seed, regret in enumerate(main()):
        print(f"seed {seed}: regret {regret:.4f}")
