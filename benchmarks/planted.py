"""Learners as students write them, each of which can be given one bug."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random
from typing import Any

import gymnasium
import numpy as np

import blackjack_env  # noqa: F401 - registers the envs
from blackjack_env import watch

IDS = {
    "twist": "blackjack_env/Twist-v0",
    "Blackjack-v1": "blackjack_env/Blackjack-v1",  # the same game as Gymnasium's, and quicker
    "vegas": "blackjack_env/Vegas-v0",
}
TABLES = 32


@dataclass(frozen=True)
class Student:
    """A learner's settings. A `step_size` of None is 1/n."""

    game: str = "twist"
    bug: str | None = None
    episodes: int = 100_000
    seed: int = 0
    step_size: float | None = 0.02
    epsilon: float = 0.2
    discount: float = 1.0
    start: float = 0.0
    on_policy: bool = False

    def rate(self, visits: Any) -> Any:
        # A greedy learner with a constant step size goes on exploring, by the noise in its values.
        size = {"step_size": 0.5, "exploration": None}.get(self.bug or "", self.step_size)
        return size or 1 / visits

    @property
    def exploring(self) -> float:
        return 0.0 if self.bug == "exploration" else self.epsilon

    @property
    def ace(self) -> int:
        """The place of the usable ace in an observation."""
        return 2 if self.game == "Blackjack-v1" else 1

    def state(self, observation: Any) -> tuple[int, ...]:
        fields = [int(field) for field in observation]
        if self.bug == "dropped_field":
            del fields[self.ace]
        return tuple(fields)

    def sent(self, action: Any) -> Any:
        return 1 - action if self.bug == "swapped_actions" else action


def q_learning(student: Student) -> tuple[Any, Any]:
    """A dict, on one env. With `on_policy` it is SARSA."""
    env, q, choose = _table_and_policy(student)
    visits: dict[Any, int] = defaultdict(int)
    bug, earlier_reward = student.bug, 0.0
    for _ in range(student.episodes):
        observation, info = env.reset()
        state, done = student.state(observation), False
        action = choose(state, _legal(info))
        while not done:
            observation, reward, done, _, info = env.step(student.sent(action))
            after, legal = student.state(observation), _legal(info)
            next_action = 0 if done else choose(after, legal)
            if bug == "reward_lag":
                reward, earlier_reward = earlier_reward, reward
            if bug == "aliased_observation":
                state = after
            if not done or bug == "terminal_bootstrap":
                options = range(len(q[after])) if bug == "illegal_actions" else legal
                options = [next_action] if student.on_policy else options
                reward += student.discount * max(q[after][option] for option in options)
            visits[state, action] += 1
            q[state][action] += student.rate(visits[state, action]) * (reward - q[state][action])
            state, action = after, next_action
    return env, dict(q)


def monte_carlo(student: Student) -> tuple[Any, Any]:
    """On-policy Monte Carlo control, in a dict."""
    env, q, choose = _table_and_policy(student)
    visits: dict[Any, int] = defaultdict(int)
    bug, earlier_reward = student.bug, 0.0
    for _ in range(student.episodes):
        (observation, info), done, episode = env.reset(), False, []
        while not done:
            state = student.state(observation)
            action = choose(state, _legal(info))
            observation, reward, done, _, info = env.step(student.sent(action))
            if bug == "reward_lag":
                reward, earlier_reward = earlier_reward, reward
            episode.append((state, action, reward))
        last = student.state(observation)
        won = max(q[last]) if bug == "terminal_bootstrap" else 0.0
        for state, action, reward in reversed(episode):
            state = last if bug == "aliased_observation" else state
            won = reward + student.discount * won
            visits[state, action] += 1
            q[state][action] += student.rate(visits[state, action]) * (won - q[state][action])
    return env, dict(q)


def vector_q_learning(student: Student) -> tuple[Any, Any]:
    """An array, on a vector env, updated a batch at a time."""
    env, rng = _vector_env(student), np.random.default_rng(student.seed)
    sizes = student.state([32, 11, 2] if student.game == "Blackjack-v1" else [32, 2, 11, 4])
    q = np.full((*sizes, 2), student.start)
    visits = np.zeros(q.shape)

    def choose(states: Any) -> Any:
        return _epsilon_greedy(q[tuple(states.T)], student.exploring, rng)

    for states, actions, rewards, afters, dones in _batches(env, student, choose):
        cells = (*states.T, actions)
        targets = rewards + student.discount * ~dones * q[tuple(afters.T)].max(axis=1)
        visits[cells] += 1
        q[cells] += student.rate(visits[cells]) * (targets - q[cells])
    return env, q


def dqn(student: Student) -> tuple[Any, Any]:
    """A small network with a replay buffer and a target network. Its `stored` is the buffer."""
    from copy import deepcopy

    import torch
    from torch import nn

    class OneHot(nn.Module):
        def forward(self, states: Any) -> Any:
            return nn.functional.one_hot(states.long(), 32).flatten(1).float()

    torch.manual_seed(student.seed)
    env, rng = _vector_env(student), np.random.default_rng(student.seed)
    fields = len(student.state([0] * (3 if student.game == "Blackjack-v1" else 4)))
    network = nn.Sequential(OneHot(), nn.Linear(32 * fields, 64), nn.ReLU(), nn.Linear(64, 2))
    rate = 0.1 if student.bug == "step_size" else 0.001
    optimiser, target = torch.optim.Adam(network.parameters(), rate), deepcopy(network)
    widths = [fields, 1, 1, fields, 1]
    buffer, stored = torch.zeros(100_000, sum(widths)), 0

    def choose(states: Any) -> Any:
        with torch.no_grad():
            values = network(torch.as_tensor(states)).numpy()
        return _epsilon_greedy(values, student.exploring, rng)

    for step, batch in enumerate(_batches(env, student, choose)):
        rows = torch.as_tensor(np.column_stack(batch), dtype=torch.float32)
        buffer[torch.arange(stored, stored + len(rows)) % len(buffer)] = rows
        stored += len(rows)
        if step % 4:
            continue
        sample = buffer[torch.randint(min(stored, len(buffer)), (128,))]
        states, actions, rewards, afters, dones = sample.split(widths, dim=1)
        with torch.no_grad():
            targets = rewards + student.discount * (1 - dones) * target(afters).amax(1, True)
        optimiser.zero_grad()
        nn.functional.mse_loss(network(states).gather(1, actions.long()), targets).backward()
        optimiser.step()
        if step % 200 == 0:
            target.load_state_dict(network.state_dict())
    vars(network)["stored"] = buffer[:stored].split(widths, dim=1)
    return env, network


def _table_and_policy(student: Student) -> tuple[Any, Any, Any]:
    env, random = watch(gymnasium.make(IDS[student.game])), Random(student.seed)
    env.reset(seed=student.seed)
    q: dict[Any, list[float]] = defaultdict(lambda: [student.start] * env.action_space.n)

    def choose(state: Any, legal: list[int]) -> int:
        if random.random() < student.exploring:
            return random.choice(legal)
        return max(legal, key=q[state].__getitem__)

    return env, q, choose


def _legal(info: dict[str, Any]) -> list[int]:
    mask = info["action_mask"].tolist() if info else [1, 1]
    return [action for action, legal in enumerate(mask) if legal]


def _vector_env(student: Student) -> Any:
    return watch(gymnasium.make_vec(IDS[student.game], TABLES))


def _epsilon_greedy(values: Any, epsilon: float, rng: np.random.Generator) -> Any:
    strays = rng.random(len(values)) < epsilon
    return np.where(strays, rng.integers(2, size=len(values)), values.argmax(axis=1))


def _batches(env: Any, student: Student, choose: Any) -> Any:
    """The transitions of each step, as a learner with this bug stores them."""

    def states_of(observations: Any) -> Any:
        rows = np.transpose(observations) if isinstance(observations, tuple) else observations
        return np.delete(rows, student.ace, axis=1) if student.bug == "dropped_field" else rows

    states, episodes = states_of(env.reset(seed=student.seed)[0]), 0
    resetting, earlier_rewards = np.zeros(TABLES, bool), np.zeros(TABLES)
    while episodes < student.episodes:
        actions = choose(states)
        observations, rewards, dones, _, _ = env.step(student.sent(actions))
        afters = states_of(observations)
        if student.bug == "reward_lag":
            rewards, earlier_rewards = earlier_rewards, rewards
        stored = (
            afters if student.bug == "aliased_observation" else states,
            actions,
            rewards,
            afters,
            dones & (student.bug != "terminal_bootstrap"),
        )
        yield [column[~resetting | (student.bug == "reset_step")] for column in stored]
        states, resetting, episodes = afters, dones, episodes + dones.sum()
