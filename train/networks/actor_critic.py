"""What PPO and A2C share: playing a rollout, and estimating its advantages."""

from collections.abc import Callable, Iterator
from math import ceil
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agents.learned.sb3 import models
from agents.learned.sb3.lines import FastLines
from blackjack_env.arrays import Booleans, Masks, Observations, Reals
from blackjack_env.compiled.jit import kernel
from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from blackjack_env.spaces import one_hot
from train.learner import Critic
from train.networks.actors import Actor, MergingActor, Minibatch, Rollout
from train.networks.bets import BetCredit
from train.networks.learner import NetworkLearner
from train.networks.settings import ActorCriticSettings, has_few_observations, scheduled

Update = Callable[["ActorCriticLearner", Any, Rollout], list[Point]]
"""Takes the learner, its settings and a rollout, and returns each gradient step's metrics."""

_ILLEGAL_LOGIT = -1e8  # as in MaskablePPO
_SAMPLES_IN_METRICS = 8192


class ActorCriticLearner(NetworkLearner):
    """The learner of both PPO and A2C. It plays rollouts, and passes each to the given `update`."""

    _settings: ActorCriticSettings

    def __init__(
        self,
        algorithm: str,
        update: Update,
        matchup: Matchup,
        settings: ActorCriticSettings,
        seed: int,
    ) -> None:
        super().__init__(algorithm, matchup, settings, seed, batch_size=settings.minibatch_size)
        self._update = update
        layout, lines = matchup.layout, settings.network == "lines"
        self._outputs = FastLines(self.model.policy, layout) if lines else self._mlp_outputs
        self._actor = Actor(self._forward)
        if layout.tabulable and not lines:  # `FastLines` has a cache of its own
            self._actor = MergingActor(self._forward, layout, has_few_observations(matchup))
        self._bets = None
        if settings.sizes_bets(matchup):
            self._bets = BetCredit(matchup, settings.objective, settings.num_envs)

    @property
    def ent_coef(self) -> float:
        """The weight of the entropy bonus at this point of the run."""
        return float(self.model.ent_coef)

    def minibatches(self, rollout: Rollout, size: int, shuffle: bool) -> Iterator[Minibatch]:
        """Yield the rollout's samples in minibatches of this size."""
        count = len(rollout[0])
        order = self._rng.permutation(count) if shuffle else None
        for start in range(0, count, size):
            rows = slice(start, start + size) if order is None else order[start : start + size]
            *played, advantages, returns = (column[rows] for column in rollout)
            if self._settings.normalize_advantage and len(advantages) > 1:
                advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
            yield self._actor.minibatch(*played, advantages, returns)

    def evaluate(self, batch: Minibatch) -> tuple[Tensor, Tensor, Tensor]:
        """Return, for each sample, its action's log-probability, the entropy and the value."""
        values, log_probs = self._forward(batch.observations, batch.masks)
        chosen = log_probs.flatten().gather(0, batch.actions * len(values) + batch.rows)
        entropies = -(log_probs.exp() * log_probs).sum(dim=0)
        return chosen, entropies.gather(0, batch.rows), values.gather(0, batch.rows)

    def critic(self) -> Critic:
        @torch.no_grad()
        def values(observations: Observations, masks: Masks) -> Reals:
            return self._outputs(observations)[0].numpy()

        return Critic(values, self.sampling_policy(), self._settings.gamma)

    def _follow_schedules(self) -> Point:
        settings = self._settings
        self.model.ent_coef = scheduled(
            settings.ent_coef_schedule, settings.ent_coef, settings.final_ent_coef, self._remaining
        )
        return super()._follow_schedules() | {"train/ent_coef": self.ent_coef}

    def _fast_update(self) -> Point:
        advantages, values, returns = self._play_rollout()
        rollout = [*self._actor.samples(len(returns)), advantages.ravel(), returns.ravel()]
        by_step = self._update(self, self._settings, rollout)
        means = {name: fmean(metrics[name] for metrics in by_step) for name in by_step[0]}

        # Merging samples hides the variance of their returns, so the logged value loss is
        # measured on samples that were not merged.
        values, returns = (array.ravel()[:_SAMPLES_IN_METRICS] for array in (values, returns))
        value_loss = float(np.square(returns - values).mean())
        means["loss"] += self._settings.vf_coef * (value_loss - means["value_loss"])
        means["value_loss"] = value_loss
        if variance := returns.var():
            means["explained_variance"] = 1 - np.var(returns - values) / variance
        return self._fast_metrics(**means)

    def _play_rollout(self) -> tuple[Reals, Reals, Reals]:
        """Play a rollout. Return its advantages, values and returns, by step and env."""
        settings = self._settings
        length = min(settings.n_steps, ceil((settings.steps - self.steps) / settings.num_envs))
        values = np.empty((length + 1, settings.num_envs), np.float32)
        rewards, ends = np.empty_like(values[1:]), np.empty_like(values[1:], bool)
        self._actor.start_rollout()
        for step in range(length):
            observations = self._observations
            actions, values[step] = self._act()
            rewards[step], ends[step] = self._play(actions)
            if self._bets:
                greedy = settings.edge_of == "greedy"
                ratios = self._actor.greedy_ratios() if greedy else np.ones_like(values[0])
                rewards[step] = self._bets.record(observations, actions, rewards[step], ratios)
        _, values[-1] = self._act()  # the values of the states in which the rollout stops
        advantages = estimate_advantages(rewards, ends, values, settings.gamma, settings.gae_lambda)
        values, returns = values[:-1], values[:-1] + advantages
        if self._bets:
            self._bets.credit(advantages, values, returns)
        return advantages, values, returns

    def _act(self) -> tuple[np.ndarray, Reals]:
        draws = self._rng.random(len(self._observations), np.float32)
        return self._actor.act(self._observations, self._env.action_masks(), draws)

    def _forward(self, observations: Observations, masks: Masks) -> tuple[Tensor, Tensor]:
        """Return the values, of shape (n,), and the log-probabilities, of shape (actions, n)."""
        values, logits = self._outputs(observations)
        if models.uses_masks(self.model):
            penalties = np.multiply(~masks.T, np.float32(_ILLEGAL_LOGIT), order="C")
            logits = logits + torch.from_numpy(penalties)
        return values, logits.log_softmax(dim=0)

    def _mlp_outputs(self, observations: Observations) -> tuple[Tensor, Tensor]:
        network = self.model.policy
        actor, critic = network.mlp_extractor(torch.from_numpy(one_hot(observations, self._layout)))
        return network.value_net(critic).flatten(), network.action_net(actor).T


def estimate_advantages(
    rewards: Reals, ends: Booleans, values: Reals, gamma: float, gae_lambda: float
) -> Reals:
    """Return the generalised advantage estimates (GAE), by step and env.

    `values` has one step more than the other arrays, for the states in which the rollout stops.
    """
    advantages, ahead = np.empty_like(rewards), values[-1].copy()
    decays = np.float32(gamma), np.float32(gae_lambda)
    _fill_advantages(rewards, ends, values, *decays, ahead, advantages)
    return advantages


@kernel
def _fill_advantages(
    rewards: Reals, ends: Booleans, values: Reals, gamma: Any, decay: Any, ahead: Any, out: Reals
) -> None:
    """Write the generalised advantage estimates into `out`, working back from the last step.

    `decay` is λ. For each env, `ahead` holds the next state's value plus λ × its advantage.
    """
    for step in range(len(rewards) - 1, -1, -1):
        for env in range(len(ahead)):
            later = np.float32(0) if ends[step, env] else gamma * ahead[env]
            out[step, env] = rewards[step, env] + later - values[step, env]
            ahead[env] = values[step, env] + decay * out[step, env]
