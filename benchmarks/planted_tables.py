"""Tabular learners as students write them, each of which can be given one bug.

Each returns the arguments for `diagnose`.
"""

from collections import defaultdict
from dataclasses import dataclass
from random import Random
from typing import Any

import gymnasium
import numpy as np

import blackjack_env as bj

IDS = {
    "twist": "blackjack_env/Twist-v0",
    "Blackjack-v1": "blackjack_env/Blackjack-v1",  # the same game as Gymnasium's, and quicker
    "vegas": "blackjack_env/Vegas-v0",
    "gambler": "blackjack_env/Gambler-v0",
}
SUB_ENVS = 32

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Student:
    """A learner's settings. A `step_size` of None is 1/n."""

    game: str = "twist"
    bug: str | None = None
    episodes: int = 30_000
    seed: int = 0
    step_size: float | None = None
    epsilon: float = 0.2
    discount: float = 1.0
    start: float = 0.0
    target: str = "max"
    """Or "sarsa", or "expected" for Expected SARSA."""
    baseline_episodes: int = 0
    """Of random play on the same env, before training."""
    evaluation_episodes: int = 0
    """Of greedy play on the same env, after training."""
    time_limit: int | None = None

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


class Table:
    """A dict of Q-values, its ε-greedy policy and a watched env."""

    def __init__(self, student: Student) -> None:
        self.student, self.random = student, Random(student.seed)
        self.env = bj.watch(gymnasium.make(IDS[student.game], max_episode_steps=student.time_limit))
        self.env.reset(seed=student.seed)
        actions = self.env.action_space.n
        shared = [student.start] * actions
        self.q: Any = defaultdict(lambda: shared if student.bug == "shared_row" else [*shared])
        self.visits: dict[Any, int] = defaultdict(int)
        self._play(student.baseline_episodes, epsilon=1)

    def reset(self) -> tuple[Any, list[int]]:
        observation, info = self.env.reset(seed=42 if self.student.bug == "same_seed" else None)
        return self.student.state(observation), _legal(info)

    def step(self, action: int) -> tuple[Any, list[int], float, bool, bool]:
        observation, reward, terminated, truncated, info = self.env.step(self.student.sent(action))
        return self.student.state(observation), _legal(info), reward, terminated, truncated

    def choose(self, state: Any, legal: list[int], epsilon: float | None = None) -> int:
        if self.random.random() < (self.student.exploring if epsilon is None else epsilon):
            return self.random.choice(legal)
        return max(legal, key=self.q[state].__getitem__)

    def update(self, state: Any, action: int, target: float) -> None:
        counted = "all" if self.student.bug == "global_count" else (state, action)
        self.visits[counted] += 1
        row = self.q[state]
        row[action] += self.student.rate(self.visits[counted]) * (target - row[action])
        if self.student.bug == "integer_table":
            row[action] = int(row[action])

    def result(self) -> Arguments:
        self._play(self.student.evaluation_episodes, epsilon=0)
        return {"env": self.env, "q": dict(self.q)}

    def _play(self, episodes: int, epsilon: float) -> None:
        for _ in range(episodes):
            (state, legal), ends = self.reset(), [False]
            while not any(ends):
                state, legal, _, *ends = self.step(self.choose(state, legal, epsilon))


def q_learning(student: Student) -> Arguments:
    """Q-learning, SARSA or Expected SARSA in a dict, on one env."""
    table, bug, earlier_reward, stored = Table(student), student.bug, 0.0, []
    for _ in range(student.episodes):
        (state, legal), is_over = table.reset(), False
        action = table.choose(state, legal)
        while not is_over:
            after, legal, reward, terminated, truncated = table.step(action)
            is_over = terminated or truncated
            next_action = 0 if terminated else table.choose(after, legal)
            if bug == "reward_lag":
                reward, earlier_reward = earlier_reward, reward
            if bug == "aliased_observation":
                state = after
            stored.append((state, action, reward, after, terminated))
            ends = is_over if bug == "time_limit" else terminated
            if (not ends or bug == "terminal_bootstrap") and bug != "no_bootstrap":
                reward += student.discount * _value(table.q[after], legal, next_action, student)
            table.update(state, action, reward)
            state, action = state if bug == "stale_state" else after, next_action
    given = {"transitions": list(zip(*stored, strict=True))} if bug == "stale_state" else {}
    return table.result() | given


def _value(row: list[float], legal: list[int], next_action: int, student: Student) -> float:
    values = row if student.bug == "illegal_actions" else [row[action] for action in legal]
    if student.bug in ("min_for_max", "argmax_for_max"):
        return min(values) if student.bug == "min_for_max" else values.index(max(values))
    if student.target == "expected":
        return (1 - student.epsilon) * max(values) + student.epsilon * sum(values) / len(values)
    return row[next_action] if student.target == "sarsa" else max(values)


def monte_carlo(student: Student) -> Arguments:
    """On-policy Monte Carlo control, in a dict."""
    table, bug, earlier_reward = Table(student), student.bug, 0.0
    for _ in range(student.episodes):
        (state, legal), done, episode = table.reset(), False, []
        while not done:
            before, action = state, table.choose(state, legal)
            state, legal, reward, done, _ = table.step(action)
            if bug == "reward_lag":
                reward, earlier_reward = earlier_reward, reward
            episode.append((before, action, reward))
        won = max(table.q[state]) if bug == "terminal_bootstrap" else 0.0
        for before, action, reward in episode if bug == "forward_sum" else reversed(episode):
            won = reward + student.discount * won
            table.update(state if bug == "aliased_observation" else before, action, won)
    return table.result()


def double_q_learning(student: Student) -> Arguments:
    """Its result is the mean of its two Q-tables."""
    table, pair = Table(student), [defaultdict(lambda: [0.0, 0.0]) for _ in range(2)]
    for _ in range(student.episodes):
        (state, legal), done = table.reset(), False
        while not done:
            action = table.choose(state, legal)
            after, legal, target, done, _ = table.step(action)
            which = 0 if student.bug == "one_of_two_tables" else table.random.randrange(2)
            own, other = pair[which], pair[1 - which]
            if not done:
                target += student.discount * other[after][max(legal, key=own[after].__getitem__)]
            table.visits[which, state, action] += 1
            rate = student.rate(table.visits[which, state, action])
            own[state][action] += rate * (target - own[state][action])
            table.q[state][action] = (own[state][action] + other[state][action]) / 2
            state = after
    return table.result()


def sarsa_with_traces(student: Student) -> Arguments:
    """SARSA(0.7)."""
    table = Table(student)
    for _ in range(student.episodes):
        (state, legal), done, traces = table.reset(), False, {}
        action = table.choose(state, legal)
        while not done:
            after, legal, reward, done, _ = table.step(action)
            next_action = 0 if done else table.choose(after, legal)
            later = 0 if done else student.discount * table.q[after][next_action]
            error, traces[state, action] = reward + later - table.q[state][action], 1.0
            for (earlier, taken), trace in traces.items():
                table.q[earlier][taken] += (student.step_size or 0.02) * trace * error
                traces[earlier, taken] *= 0.7 * student.discount
            state, action = after, next_action
    return table.result()


def vector_q_learning(student: Student) -> Arguments:
    """An array, on a vector env, updated a batch at a time."""
    env = bj.watch(gymnasium.make_vec(IDS[student.game], SUB_ENVS))
    sizes = student.state([32, 11, 2] if student.game == "Blackjack-v1" else [32, 2, 11, 4])
    q = np.full((*sizes, 2), student.start)
    visits = np.zeros(q.shape)
    for states, actions, rewards, afters, dones in _batches(
        env, student, lambda it: q[tuple(it.T)]
    ):
        cells = (*states.T, actions)
        targets = rewards + student.discount * ~dones * q[tuple(afters.T)].max(axis=1)
        visits[cells] += 1
        q[cells] += student.rate(visits[cells]) * (targets - q[cells])
    return {"env": env, "q": q}


class LinearQ:
    """Q as a linear function of the first four fields, each one-hot."""

    def __init__(self) -> None:
        self.weights = np.zeros((4, 32, 2))

    def __call__(self, states: Any) -> Any:
        fields = np.asarray(states)[..., :4]
        return self.weights[np.arange(fields.shape[-1]), fields].sum(axis=-2)


def linear_q_learning(student: Student) -> Arguments:
    env, q = bj.watch(gymnasium.make_vec(IDS[student.game], SUB_ENVS)), LinearQ()
    for states, actions, rewards, afters, dones in _batches(env, student, q):
        targets = rewards + student.discount * ~dones * q(afters).max(axis=1)
        errors = targets - q(states)[range(len(states)), actions]
        cells = np.arange(states.shape[1]), states, actions[:, None]
        np.add.at(q.weights, cells, 0.003 * errors[:, None])
    return {"env": env, "q": q}


def _legal(info: dict[str, Any]) -> list[int]:
    mask = info["action_mask"].tolist() if info else [1, 1]
    return [action for action, legal in enumerate(mask) if legal]


def _batches(env: Any, student: Student, q: Any) -> Any:
    """Play ε-greedily, and yield each step's transitions as a learner with this bug stores them."""

    def states_of(observations: Any) -> Any:
        rows = np.transpose(observations) if isinstance(observations, tuple) else observations
        return np.delete(rows, student.ace, axis=1) if student.bug == "dropped_field" else rows

    states, episodes = states_of(env.reset(seed=student.seed)[0]), 0
    resetting, earlier_rewards = np.zeros(SUB_ENVS, bool), np.zeros(SUB_ENVS)
    rng = np.random.default_rng(student.seed)
    while episodes < student.episodes:
        strays = rng.random(SUB_ENVS) < student.exploring
        actions = np.where(strays, rng.integers(2, size=SUB_ENVS), q(states).argmax(axis=1))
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
