"""DQN, the deep Q-network: its settings, its update, its loss and its replay buffer.

The network is a Stable-Baselines3 `DQN` model. It is not told which actions are legal, and the env
plays an illegal action as action 0. What DQN shares with PPO and A2C is in train/networks/.
"""

from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from agents.learned.sb3 import models
from blackjack_env.arrays import Integers, Masks, Observations, Reals
from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from blackjack_env.runs.run import MAX_STEPS
from blackjack_env.spaces import one_hot
from train.learner import (
    Algorithm,
    Critic,
    PositiveShare,
    SettingError,
    SettingValues,
    Share,
    Steps,
)
from train.networks.learner import NetworkLearner, OutputCache, Outputs
from train.networks.settings import Envs, NetworkSettings, Positive, Samples, has_few_observations
from train.runner.command import command


class DQNSettings(NetworkSettings):
    steps: Steps = 40_000_000
    """The number of decisions to learn from."""
    num_envs: Envs = 4096
    """The number of envs played at once. A short run gets fewer, and smaller batches."""
    max_grad_norm: Positive = 10.0
    """A gradient with a larger norm is scaled down to this norm."""
    buffer_size: Samples = 1_000_000
    """The number of transitions that the replay buffer keeps."""
    learning_starts: Annotated[int, Field(ge=0, le=MAX_STEPS)] = 0
    """The number of steps of random play before the first update."""
    batch_size: Samples = 24_576
    """The number of transitions in a minibatch."""
    shuffle: bool = False
    """Draw each transition of a minibatch at random. Otherwise a minibatch is one random slice of
    the buffer, in which neighbouring transitions come from different envs."""
    train_freq: Annotated[int, Field(ge=1, le=10_000)] = 32
    """The number of steps that each env makes between two updates."""
    gradient_steps: Annotated[int, Field(ge=1, le=10_000)] = 6
    """The number of minibatches in an update."""
    target_update_interval: Steps = 131_072
    """The number of steps between two moves of the target network. By default it moves once for
    each update."""
    tau: PositiveShare = 0.5
    """The fraction of the way that the target network moves towards the trained network."""
    exploration_initial_eps: Share = 1.0
    """The probability of a random action, ε, at the start of the run."""
    exploration_final_eps: Share = 0.5
    """The final value of ε."""
    exploration_fraction: PositiveShare = 0.5
    """The fraction of the run over which ε falls linearly to its final value."""
    targets: Literal["one-step", "multi-step"] = "multi-step"
    """A multi-step target adds up the rewards of up to --train-freq steps, so it includes every
    hand of a split."""
    reward_scale: Positive = 0.25
    """Rewards are multiplied by this. It keeps errors below 1, where the Huber loss is the squared
    error and so learns a mean. Where the reward is the winnings, the default is divided by the
    largest bet."""

    sb3_defaults: ClassVar[SettingValues] = NetworkSettings.sb3_defaults | {
        "learning_rate": 1e-4,
        "learning_starts": 100,
        "batch_size": 32,
        "shuffle": True,
        "train_freq": 4,
        "gradient_steps": 1,
        "target_update_interval": 10_000,
        "tau": 1.0,
        "exploration_fraction": 0.1,
        "exploration_final_eps": 0.05,
        "targets": "one-step",
        "reward_scale": 1.0,
    }

    @classmethod
    def tuned(cls, matchup: Matchup) -> SettingValues:
        tuned = super().tuned(matchup)
        if not matchup.rules.goal:
            return tuned | {"reward_scale": 0.25 / max(matchup.rules.bet_sizes)}
        # A goal game has no splits, so a long target would only add noise.
        tuned |= {"targets": "one-step", "train_freq": 8, "tau": 1.0}
        if not matchup.rules.bets:
            return tuned | {"steps": 15_000_000, "gradient_steps": 2, "reward_scale": 1.0}
        # The highest of several noisy values is too high. Over a long episode those errors add up,
        # and with no discount the values grow without bound.
        tuned |= {"gamma": 0.97, "learning_rate": 0.005, "reward_scale": 2.0}
        return tuned | {"steps": 8_000_000, "batch_size": 8192, "gradient_steps": 4}

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: SettingValues) -> SettingValues:
        defaults = super().defaults_for(matchup, chosen)
        if (wanted := defaults | chosen).get("defaults") == "sb3":
            return defaults
        return defaults | {"target_update_interval": wanted["num_envs"] * wanted["train_freq"]}

    @classmethod
    def fixed_in_sb3(cls, matchup: Matchup) -> SettingValues:
        fixed = {"shuffle": True, "targets": "one-step", "reward_scale": 1.0}
        return super().fixed_in_sb3(matchup) | fixed

    def check(self, matchup: Matchup) -> None:
        super().check(matchup)
        if self.buffer_size < self.num_envs:
            raise SettingError(f"`buffer_size` must be at least `num_envs`, {self.num_envs:,}.")

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        per_transition = 24 + 16 * len(matchup.layout.fields)
        layers = self.layer_bytes(matchup, self.batch_size, self.width * self.depth)
        return super().bytes_needed(matchup) | {
            "`buffer_size`": self.buffer_size * per_transition,
            "`num_envs` or `train_freq`": self.num_envs * self.train_freq * per_transition,
            "`batch_size`, `width` or `depth`": self.batch_size * 2 * per_transition + layers,
        }


class Transitions(NamedTuple):
    """A batch of (state, action, reward, next state) transitions, as parallel arrays.

    A state is stored as an observation or, in a game with few observations, as its row number in
    the `OutputCache`.
    """

    states: Integers
    actions: Integers
    rewards: Reals
    next_states: Integers
    discounts: Reals
    """The factor for the next state's value in the target. It is 0 after a terminal step."""


class DQNLearner(NetworkLearner):
    _settings: DQNSettings

    def __init__(self, matchup: Matchup, settings: DQNSettings, seed: int) -> None:
        super().__init__("dqn", matchup, settings, seed)
        cached = has_few_observations(matchup)
        self._cache = OutputCache(self._greedy, self._layout) if cached else None
        if settings.loop == "fast":
            self.model.replay_buffer, self._replay = None, ReplayBuffer(settings.buffer_size)
        # Left alone, the model would go through its whole schedule of ε in each call of `learn`.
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

        return Critic(values, self.policy(), self._settings.gamma)

    def _fast_update(self) -> Point:
        """Play some steps into the replay buffer, then take gradient steps on samples from it."""
        model, settings, losses = self.model, self._settings, []
        model.exploration_rate = model.exploration_schedule(None)
        for transitions in self._play_epsilon_greedily():
            self._replay.add(transitions)
        for _ in range(settings.gradient_steps * (self.steps > settings.learning_starts)):
            loss = self._loss(self._replay.sample(settings.batch_size, self._rng, settings.shuffle))
            self.gradient_step(loss)
            losses.append(loss.item())
        self.count_updates(len(losses))
        exploration = {"rollout/exploration_rate": model.exploration_rate}
        return self._fast_metrics(loss=fmean(losses or [np.nan])) | exploration

    def _loss(self, batch: Transitions) -> Tensor:
        """Return the Huber loss between Q(s, a) and r + discount × max Q_target(s', ·)."""
        with torch.no_grad():
            values, rows = self._distinct_values(self.model.q_net_target, batch.next_states)
            next_values = values.amax(dim=1).numpy().take(rows)
        targets = torch.from_numpy(batch.rewards + next_values * batch.discounts)
        values, rows = self._distinct_values(self.model.q_net, batch.states)
        cells = torch.from_numpy(rows * self._layout.actions + batch.actions)
        return torch.nn.functional.smooth_l1_loss(values.flatten().gather(0, cells), targets)

    def _play_epsilon_greedily(self) -> list[Transitions]:
        """Play `train_freq` steps in every env, and return each step's transitions."""
        settings, choices, costs = self._settings, self._layout.actions, []
        steps: list[Transitions] = []
        if self._cache:
            self._cache.refresh()
        states, rows, (best, shortfalls) = self._look()
        while len(steps) < settings.train_freq and self.steps < settings.steps:
            epsilon = 1 if self.steps < settings.learning_starts else self.model.exploration_rate
            explores = self._rng.random(len(rows), np.float32) < epsilon
            at_random = self._rng.integers(choices, size=len(rows), dtype=np.int8)
            actions = best.take(rows)
            actions += explores * (at_random - actions)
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
            models.move_target_network(model)

    def _look(self) -> tuple[Integers, Integers, Outputs]:
        """Return the envs' current states, and what the greedy policy would do in them.

        The result is `(states, rows, outputs)`. `outputs` comes from `_greedy`, and `rows[i]` is
        the row of `outputs` that belongs to env i.
        """
        observations, masks = self._observations, self._env.action_masks()
        if self._cache is None:
            return observations, np.arange(len(masks)), self._greedy(observations, masks)
        rows = self._cache.rows(observations, masks)
        return rows, rows, self._cache.outputs

    def _distinct_values(self, network: Any, states: Integers) -> tuple[Tensor, Integers]:
        """Run the network on a batch of states, and return `(action values, rows)`.

        State i has the values in row `rows[i]`. If states are cached, equal states share a row, so
        that each is computed only once.
        """
        observations, rows = states, np.arange(len(states))
        if self._cache:
            observations, rows = self._cache.distinct(states)
        return self._action_values(network, observations), rows

    @torch.no_grad()
    def _greedy(self, observations: Observations, masks: Masks) -> Outputs:
        """Return the best action, and how far each action's value falls short of the best."""
        values = self._action_values(self.model.q_net, observations).numpy()
        if self._settings.targets == "multi-step":
            # An illegal action is played as action 0, so its value is another estimate of the
            # same thing. The highest of several such estimates would be biased upwards.
            values = np.where(masks, values, values[:, :1])
        return values.argmax(axis=1), values.max(axis=1, keepdims=True) - values

    def _action_values(self, network: Any, observations: Observations) -> Tensor:
        return network.q_net(torch.from_numpy(one_hot(observations, self._layout)))


def multi_step(steps: list[Transitions], costs: list[Reals]) -> list[Transitions]:
    """Extend each transition to the end of its return, or else to the last of these steps.

    An observation does not show the other hands of a split, so a one-step target would leave out
    what they win. `costs` holds how far each action's value fell short of the best action's. Adding
    back the costs of the later actions makes the target that of greedy play. This is Harutyunyan et
    al., "Q(λ) with off-policy corrections", with λ = 1.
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
    """Keeps the latest `size` transitions."""

    def __init__(self, size: int) -> None:
        self._size, self._added = size, 0
        self._columns: list[np.ndarray] = []

    def add(self, transitions: Transitions) -> None:
        """Store one step of all the envs, over the oldest transitions if the buffer is full."""
        if not self._columns:
            self._columns = [np.empty((self._size, *c.shape[1:]), c.dtype) for c in transitions]
        count, start = len(transitions.actions), self._added % self._size
        room = min(count, self._size - start)
        for kept, new in zip(self._columns, map(np.asarray, transitions), strict=True):
            kept[start : start + room], kept[: count - room] = new[:room], new[room:]
        self._added += count

    def sample(self, count: int, rng: np.random.Generator, shuffle: bool) -> Transitions:
        """Return transitions drawn one by one if `shuffle`, and otherwise one random slice."""
        held = min(self._added, self._size)
        if shuffle:
            places = rng.integers(held, size=count)
        else:
            places = (np.arange(count) + rng.integers(held)) % held
        return Transitions(*(kept.take(places, axis=0) for kept in self._columns))


ALGORITHM = Algorithm("dqn", "Train DQN to play blackjack.", DQNSettings, DQNLearner)
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
