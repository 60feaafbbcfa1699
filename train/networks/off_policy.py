"""The learner for DQN."""

from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.utils import polyak_update
from torch import Tensor

from blackjack_env.arrays import Integers, Masks, Observations, Reals
from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from blackjack_env.spaces import one_hot
from train.learner import Critic
from train.networks.cache import OutputCache, Outputs
from train.networks.learner import NetworkLearner
from train.networks.off_policy_settings import DQNSettings


class Transitions(NamedTuple):
    """A state is an observation, or its row in the cache where observations recur."""

    states: Integers
    actions: Integers
    rewards: Reals
    next_states: Integers
    discounts: Reals
    """Of the next state's value: 0 where the return has ended."""


class DQNLearner(NetworkLearner):
    algorithm = "dqn"
    _settings: DQNSettings

    def __init__(self, matchup: Matchup, settings: DQNSettings, seed: int) -> None:
        super().__init__(matchup, settings, seed)
        self._cache = OutputCache(self._greedy, self._layout) if self._layout.tabulable else None
        if settings.loop == "fast":
            self.model.replay_buffer, self._replay = None, ReplayBuffer(settings.buffer_size)
        # The library would spread its exploration over each call of `learn`, and not the run.
        schedule = self.model.exploration_schedule
        self.model.exploration_schedule = lambda _: schedule(self._remaining)
        self.model.exploration_rate = settings.exploration_initial_eps

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self.model._n_calls = self.steps // self._settings.num_envs

    def critic(self) -> Critic:
        @torch.no_grad()
        def values(observations: Observations, masks: Masks) -> Reals:
            scaled = self._action_values(self.model.q_net, observations).numpy()
            return scaled.max(axis=1, where=masks, initial=-np.inf) / self._settings.reward_scale

        return Critic(values, self.policy())

    def _fast_update(self) -> Point:
        model, settings, losses = self.model, self._settings, []
        model.exploration_rate = model.exploration_schedule(None)
        for transitions in self._explore():
            self._replay.add(transitions)
        for _ in range(settings.gradient_steps * (self.steps > settings.learning_starts)):
            loss = self._loss(self._replay.sample(settings.batch_size, self._rng, settings.shuffle))
            self._descend(loss)
            losses.append(loss.item())
        model._n_updates += len(losses)
        exploration = {"rollout/exploration_rate": model.exploration_rate}
        return self._fast_metrics(loss=fmean(losses or [np.nan])) | exploration

    def _explore(self) -> list[Transitions]:
        """Plays the best actions, or at the model's rate any. An illegal one is played as 0."""
        settings, choices, costs = self._settings, self._layout.actions, []
        steps: list[Transitions] = []
        if self._cache:
            self._cache.refresh()
        states, rows, (best, shortfalls) = self._look()
        while len(steps) < settings.train_freq and self.steps < settings.steps:
            rate = 1 if self.steps < settings.learning_starts else self.model.exploration_rate
            explores = self._rng.random(len(rows), np.float32) < rate
            anything = self._rng.integers(choices, size=len(rows), dtype=np.int8)
            actions = best.take(rows)
            actions += explores * (anything - actions)
            costs.append(shortfalls.take(rows * choices + actions))
            rewards, ends = self._play(actions)
            self._move_target_if_due()
            next_states, rows, (best, shortfalls) = self._look()
            rewards = rewards.astype(np.float32) * settings.reward_scale
            discounts = ~ends * np.float32(settings.gamma)
            steps.append(Transitions(states, actions, rewards, next_states, discounts))
            states = next_states
        return multi_step(steps, costs) if settings.targets == "multi-step" else steps

    def _move_target_if_due(self) -> None:
        model, settings = self.model, self._settings
        model._n_calls += 1
        if model._n_calls % max(settings.target_update_interval // settings.num_envs, 1) == 0:
            polyak_update(model.q_net.parameters(), model.q_net_target.parameters(), settings.tau)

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
        targets = torch.from_numpy(batch.rewards + ahead * batch.discounts)
        values, rows = self._distinct_values(self.model.q_net, batch.states)
        cells = torch.from_numpy(rows * self._layout.actions + batch.actions)
        return torch.nn.functional.smooth_l1_loss(values.flatten().gather(0, cells), targets)

    def _distinct_values(self, network: Any, states: Integers) -> tuple[Tensor, Integers]:
        """The action values of the distinct states, and each state's row among them."""
        observations, rows = states, np.arange(len(states))
        if self._cache:
            observations, rows = self._cache.distinct(states)
        return self._action_values(network, observations), rows

    @torch.no_grad()
    def _greedy(self, observations: Observations, masks: Masks) -> Outputs:
        """The best action, and how far each action's value falls short of it."""
        values = self._action_values(self.model.q_net, observations).numpy()
        if self._settings.targets == "multi-step":
            # An illegal action is another way to play 0. The highest such copy would be biased.
            values = np.where(masks, values, values[:, :1])
        return values.argmax(axis=1), values.max(axis=1, keepdims=True) - values

    def _action_values(self, network: Any, observations: Observations) -> Tensor:
        return network.q_net(torch.from_numpy(one_hot(observations, self._layout)))


def multi_step(steps: list[Transitions], costs: list[Reals]) -> list[Transitions]:
    """Runs each transition on to the end of its return, or of these steps.

    An observation does not show the other hands of a split, so a one-step target loses their worth.
    What each later action is thought to have cost is added back, which makes the target that of
    greedy play: Harutyunyan et al., "Q(λ) with off-policy corrections", with λ = 1.
    """
    extended = [steps[-1]]
    for step, next_cost in zip(steps[-2::-1], costs[:0:-1], strict=True):
        later = extended[-1]
        extended.append(
            step._replace(
                rewards=step.rewards + (next_cost + later.rewards) * step.discounts,
                next_states=later.next_states,
                discounts=step.discounts * later.discounts,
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

    def sample(self, count: int, rng: np.random.Generator, shuffle: bool) -> Transitions:
        """Without `shuffle`, a run from a random place: neighbours come from separate tables."""
        held = min(self._added, self._size)
        if shuffle:
            places = rng.integers(held, size=count)
        else:
            places = (np.arange(count) + rng.integers(held)) % held
        return Transitions(*(kept.take(places, axis=0) for kept in self._columns))
