"""The learner for DQN."""

from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.utils import polyak_update
from torch import Tensor

from agents.learned.sb3.lines import distinct
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Masks, Observations
from blackjack_env.spaces import one_hot
from train.learner import Critic
from train.networks.cache import OutputCache, Outputs
from train.networks.learner import NetworkLearner
from train.networks.rollout import Flags, Floats, Integers
from train.networks.settings import DQNSettings

# DQN's Huber loss finds a mean only while errors stay below 1, and a round's often do not.
REWARD_SCALE = 0.25


class Transitions(NamedTuple):
    """A state is an observation, or its row in the cache where observations recur."""

    states: Integers
    actions: Integers
    rewards: Floats
    next_states: Integers
    round_over: Flags


class DQNLearner(NetworkLearner):
    algorithm = "dqn"

    def __init__(self, matchup: Matchup, settings: DQNSettings, seed: int) -> None:
        self._settings = settings
        super().__init__(matchup, settings, seed)
        self._reward_scale = REWARD_SCALE / max(matchup.rules.bets or [1])
        self._cache = OutputCache(self._greedy, self._layout) if self._layout.tabulable else None

    def deal(self, seed: int) -> None:
        super().deal(seed)
        self._replay = ReplayBuffer(self._settings.buffer_size)

    def learn(self, until: int) -> dict[str, float]:
        model, remaining = self.model, self._remaining
        model.exploration_rate = model.exploration_schedule(remaining)
        for transitions in self._explore(model.exploration_rate):
            self._replay.add(transitions)
        for _ in range(model.gradient_steps):
            loss = self._loss(self._replay.sample(model.batch_size, self._rng))
            self._descend(loss, remaining)
        polyak_update(model.q_net.parameters(), model.q_net_target.parameters(), model.tau)
        self._average_weights()
        exploration = {"rollout/exploration_rate": model.exploration_rate}
        return self._figures(loss=loss.item()) | exploration

    def critic(self) -> Critic:
        @torch.no_grad()
        def values(observations: Observations, masks: Masks) -> Floats:
            scaled = self._action_values(self.model.q_net, observations).numpy()
            return scaled.max(axis=1, where=masks, initial=-np.inf) / self._reward_scale

        return Critic(values, self.policy())

    def _model_options(self) -> dict[str, Any]:
        settings = self._settings
        shared = {"buffer_size", "batch_size", "gradient_steps", "train_freq", "tau"}
        return settings.model_dump(include={*shared, "exploration_final_eps"}) | {
            "exploration_fraction": 0.5,
            "target_update_interval": settings.num_envs * settings.train_freq,
        }

    def _explore(self, rate: float) -> list[Transitions]:
        """Plays the best actions, or at this rate any. An illegal one is played as 0."""
        settings, choices, costs = self._settings, self._layout.actions, []
        steps: list[Transitions] = []
        if self._cache:
            self._cache.refresh()
        states, rows, (best, shortfalls) = self._look()
        while len(steps) < settings.train_freq and self.steps < settings.steps:
            explores = self._rng.random(len(rows), np.float32) < rate
            anything = self._rng.integers(choices, size=len(rows), dtype=np.int8)
            actions = best.take(rows)
            actions += explores * (anything - actions)
            costs.append(shortfalls.take(rows * choices + actions))
            rewards, round_over = self._play(actions)
            next_states, rows, (best, shortfalls) = self._look()
            rewards = rewards.astype(np.float32) * self._reward_scale
            steps.append(Transitions(states, actions, rewards, next_states, round_over))
            states = next_states
        return multi_step(steps, costs)

    def _look(self) -> tuple[Integers, Integers, Outputs]:
        """The state at each table, its row of the outputs, and the outputs of `_greedy`."""
        observations, masks = self._observations, self._tables.action_masks()
        if self._cache is None:
            return observations, np.arange(len(masks)), self._greedy(observations, masks)
        rows = self._cache.rows(observations, masks)
        return rows, rows, self._cache.outputs

    def _loss(self, batch: Transitions) -> Tensor:
        with torch.no_grad():
            values, rows = self._distinct_values(self.model.q_net_target, batch.next_states)
            ahead = values.amax(dim=1).numpy().take(rows)
        targets = torch.from_numpy(batch.rewards + ahead * ~batch.round_over)
        values, rows = self._distinct_values(self.model.q_net, batch.states)
        cells = torch.from_numpy(rows * self._layout.actions + batch.actions)
        return torch.nn.functional.smooth_l1_loss(values.flatten().gather(0, cells), targets)

    def _distinct_values(self, network: Any, states: Integers) -> tuple[Tensor, Integers]:
        """The action values of the distinct states, and each state's row among them."""
        observations, rows = states, np.arange(len(states))
        if self._cache:
            observations, rows = distinct(self._cache.index, states)
        return self._action_values(network, observations), rows

    @torch.no_grad()
    def _greedy(self, observations: Observations, masks: Masks) -> Outputs:
        """The best legal action, and how far each action's value falls short of it."""
        values = self._action_values(self.model.q_net, observations).numpy()
        # An illegal action is another way to play 0. The highest of such copies would be biased.
        values = np.where(masks, values, values[:, :1])
        return values.argmax(axis=1), values.max(axis=1, keepdims=True) - values

    def _action_values(self, network: Any, observations: Observations) -> Tensor:
        return network.q_net(torch.from_numpy(one_hot(observations, self._layout)))


def multi_step(steps: list[Transitions], costs: list[Floats]) -> list[Transitions]:
    """Runs each transition on to the end of its round, or of these steps.

    An observation does not show the other hands of a split, so a one-step target loses their worth.
    What each later action is thought to have cost is added back, which makes the target that of
    greedy play: Harutyunyan et al., "Q(λ) with off-policy corrections", with λ = 1.
    """
    extended = [steps[-1]]
    for step, next_cost in zip(steps[-2::-1], costs[:0:-1], strict=True):
        later = extended[-1]
        extended.append(
            step._replace(
                rewards=step.rewards + (next_cost + later.rewards) * ~step.round_over,
                next_states=later.next_states,
                round_over=step.round_over | later.round_over,
            )
        )
    return extended[::-1]


class ReplayBuffer:
    """The latest transitions, added a step of all the tables at a time."""

    def __init__(self, size: int) -> None:
        self._size, self._added = size, 0
        self._columns: list[np.ndarray] = []

    def add(self, transitions: Transitions) -> None:
        if not self._columns:
            self._columns = [np.empty((self._size, *c.shape[1:]), c.dtype) for c in transitions]
        count, start = len(transitions.actions), self._added % self._size
        room = min(count, self._size - start)
        for kept, new in zip(self._columns, map(np.asarray, transitions), strict=True):
            kept[start : start + room], kept[: count - room] = new[:room], new[room:]
        self._added += count

    def sample(self, count: int, rng: np.random.Generator) -> Transitions:
        """A run from a random place. Neighbours come from separate tables, so need no shuffling."""
        held = min(self._added, self._size)
        places = np.arange(count) + rng.integers(held)
        places %= held
        return Transitions(*(kept.take(places, axis=0) for kept in self._columns))
