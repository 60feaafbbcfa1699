"""The learner for DQN."""

from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.utils import polyak_update
from torch import Tensor

from agents.learned.sb3.lines import distinct
from blackjack_env.envs.spaces import one_hot
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Masks, Observations
from train.learner import Critic
from train.networks.cache import OutputCache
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
        settings, steps, greedy = self._settings, [], []
        if self._cache:
            self._cache.refresh()
        states, best = self._look()
        while len(steps) < settings.train_freq and self.steps < settings.steps:
            draws = self._rng.random(len(best), np.float32)
            anything = self._rng.integers(self._layout.actions, size=len(best), dtype=np.int8)
            actions = best + (draws < rate) * (anything - best)
            greedy.append(actions == best)
            rewards, round_over = self._play(actions)
            next_states, best = self._look()
            rewards = rewards.astype(np.float32) * self._reward_scale
            steps.append(Transitions(states, actions, rewards, next_states, round_over))
            states = next_states
        return extend_while_greedy(steps, greedy)

    def _look(self) -> tuple[Integers, Integers]:
        """The state at each table, and its best action."""
        observations, masks = self._observations, self._tables.action_masks()
        if self._cache is None:
            return observations, self._greedy(observations, masks)[0]
        rows = self._cache.rows(observations, masks)
        return rows, self._cache.outputs[0].take(rows)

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
    def _greedy(self, observations: Observations, masks: Masks) -> tuple[Integers]:
        return (self._action_values(self.model.q_net, observations).numpy().argmax(axis=1),)

    def _action_values(self, network: Any, observations: Observations) -> Tensor:
        return network.q_net(torch.from_numpy(one_hot(observations, self._layout)))


def extend_while_greedy(steps: list[Transitions], greedy: list[Flags]) -> list[Transitions]:
    """Watkins's multi-step transitions: each runs on through its round's next greedy actions.

    An observation does not show the other hands of a split, so one-step targets lose their worth.
    """
    extended = [steps[-1]]
    for step, next_is_greedy in zip(steps[-2::-1], greedy[:0:-1], strict=True):
        later, runs_on = extended[-1], next_is_greedy & ~step.round_over
        extended.append(
            step._replace(
                rewards=step.rewards + later.rewards * runs_on,
                next_states=np.where(runs_on, later.next_states.T, step.next_states.T).T,
                round_over=step.round_over | (later.round_over & runs_on),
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
        for kept, new in zip(self._columns, transitions, strict=True):
            kept[start : start + room], kept[: count - room] = new[:room], new[room:]
        self._added += count

    def sample(self, count: int, rng: np.random.Generator) -> Transitions:
        """A run from a random place. Neighbours come from separate tables, so need no shuffling."""
        held = min(self._added, self._size)
        places = np.arange(count) + rng.integers(held)
        return Transitions(*(kept[:held].take(places, 0, mode="wrap") for kept in self._columns))
