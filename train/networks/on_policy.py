"""The learners for A2C and PPO."""

from abc import abstractmethod
from collections.abc import Iterator
from math import ceil
from statistics import fmean

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import explained_variance
from torch import Tensor

from agents.learned.sb3.lines import FastLines
from blackjack_env.arrays import Masks, Observations, Reals
from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from blackjack_env.spaces import one_hot
from train.learner import Critic, Values
from train.networks.actors import Actor, MergingActor
from train.networks.bets import BetCredit
from train.networks.learner import NetworkLearner
from train.networks.on_policy_settings import ActorCriticSettings, PPOSettings
from train.networks.rollout import Minibatch, estimate_advantages
from train.networks.settings import scheduled

_ILLEGAL = -1e8  # the logit that MaskablePPO gives an illegal action
_SAMPLES_SHOWN = 8192  # in the critic's metrics


class ActorCriticLearner(NetworkLearner):
    """Plays a rollout, then updates on it. A subclass gives the update and the policy loss."""

    _settings: ActorCriticSettings

    def __init__(self, matchup: Matchup, settings: ActorCriticSettings, seed: int) -> None:
        super().__init__(matchup, settings, seed)
        layout, lines = matchup.layout, settings.network == "lines"
        self._outputs = FastLines(self.model.policy, layout) if lines else self._mlp_outputs
        merging = layout.tabulable and not lines  # which do their own
        self._actor = MergingActor(self._forward, layout) if merging else Actor(self._forward)
        self._bets = None
        if settings.sizes_bets(matchup):
            self._bets = BetCredit(matchup, settings.objective, settings.num_envs)

    def critic(self) -> Critic:
        @torch.no_grad()
        def values(observations: Observations, masks: Masks) -> Reals:
            return self._outputs(observations)[0].numpy()

        return Critic(values, self.sampling_policy())

    def _follow_schedules(self) -> Point:
        settings = self._settings
        self.model.ent_coef = scheduled(
            settings.ent_coef_schedule, settings.ent_coef, settings.final_ent_coef, self._remaining
        )
        return super()._follow_schedules() | {"train/ent_coef": self.model.ent_coef}

    def _fast_update(self) -> Point:
        advantages, values, returns = self._roll_out()
        made = self._update(
            [*self._actor.samples(len(returns)), advantages.ravel(), returns.ravel()]
        )
        values, returns = values.ravel()[:_SAMPLES_SHOWN], returns.ravel()[:_SAMPLES_SHOWN]
        means = {name: fmean(metrics[name] for metrics in made) for name in made[0]}
        # Merged samples hide their returns' variance, so the critic's loss is taken afresh.
        means["value_loss"] = value_loss = float(np.square(returns - values).mean())
        means["loss"] += self._settings.vf_coef * value_loss
        return self._fast_metrics(**means, explained_variance=explained_variance(values, returns))

    @abstractmethod
    def _update(self, samples: list[np.ndarray]) -> list[Point]:
        """Steps the optimiser on a rollout's columns. Returns each minibatch's metrics."""

    @abstractmethod
    def _policy_losses(self, log_probs: Tensor, batch: Minibatch) -> tuple[Tensor, Point]:
        """The loss of each sample, given its action's log-probability; and metrics."""

    def _minibatch(self, *columns: np.ndarray) -> Minibatch:
        *played, advantages, returns = columns
        if self._settings.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
        return self._actor.minibatch(*played, advantages, returns)

    def _loss(self, batch: Minibatch, value_clip: float | None = None) -> tuple[Tensor, Point]:
        values, log_probs = self._forward(batch.observations, batch.masks)
        rows, weights = torch.from_numpy(batch.rows), torch.from_numpy(batch.weights)
        chosen = log_probs.flatten().gather(0, torch.from_numpy(batch.actions) * len(values) + rows)
        policy_losses, metrics = self._policy_losses(chosen, batch)
        entropy_loss = (log_probs.exp() * log_probs).sum(dim=0).gather(0, rows) @ weights
        values = values.gather(0, rows)
        if value_clip:
            before = torch.from_numpy(batch.values)
            values = before + (values - before).clamp(-value_clip, value_clip)
        value_loss = (values - torch.from_numpy(batch.returns)).square() @ weights
        actor_loss = policy_losses @ weights + self.model.ent_coef * entropy_loss
        metrics |= {"entropy_loss": entropy_loss.item(), "loss": actor_loss.item()}
        return actor_loss + self._settings.vf_coef * value_loss, metrics

    def _roll_out(self) -> tuple[Reals, Reals, Reals]:
        """Plays a rollout. Returns its advantages, values and returns, by step and table."""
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
                rewards[step] = self._bets.per_unit(observations, actions, rewards[step], ratios)
        _, values[-1] = self._act()
        advantages = estimate_advantages(rewards, ends, values, settings.gamma, settings.gae_lambda)
        values, returns = values[:-1], values[:-1] + advantages
        if self._bets:
            self._bets.credit(advantages, values, returns)
        return advantages, values, returns

    def _act(self) -> tuple[np.ndarray, Reals]:
        draws = self._rng.random(len(self._observations), np.float32)
        return self._actor.act(self._observations, self._tables.action_masks(), draws)

    def _forward(self, observations: Observations, masks: Masks) -> tuple[Tensor, Tensor]:
        """Only MaskablePPO is told what is legal. The others' illegal actions are played as 0."""
        values, logits = self._outputs(observations)
        if isinstance(self.model, MaskablePPO):
            logits = logits + torch.from_numpy(
                np.multiply(~masks.T, np.float32(_ILLEGAL), order="C")
            )
        return values, logits.log_softmax(dim=0)

    def _mlp_outputs(self, observations: Observations) -> tuple[Tensor, Tensor]:
        network = self.model.policy
        actor, critic = network.mlp_extractor(torch.from_numpy(one_hot(observations, self._layout)))
        return network.value_net(critic).flatten(), network.action_net(actor).T


class A2CLearner(ActorCriticLearner):
    """One step of the policy gradient for each rollout."""

    algorithm = "a2c"

    def _update(self, samples: list[np.ndarray]) -> list[Point]:
        loss, metrics = self._loss(self._minibatch(*samples))
        self._descend(loss)
        self.model._n_updates += 1
        return [metrics]

    def _policy_losses(self, log_probs: Tensor, batch: Minibatch) -> tuple[Tensor, Point]:
        losses = -torch.from_numpy(batch.advantages) * log_probs
        return losses, {"policy_loss": losses.detach().numpy() @ batch.weights}


class PPOLearner(ActorCriticLearner):
    """Several steps of the clipped objective for each rollout."""

    algorithm = "ppo"
    _settings: PPOSettings

    def _model_options(self) -> Values:
        return {"batch_size": self._settings.minibatch_size}

    def _update(self, samples: list[np.ndarray]) -> list[Point]:
        settings, made = self._settings, []
        for _ in range(settings.n_epochs):
            self.model._n_updates += 1
            for batch in self._minibatches(samples):
                loss, metrics = self._loss(batch, settings.clip_range_vf)
                made.append(metrics)
                if settings.target_kl and metrics["approx_kl"] > 1.5 * settings.target_kl:
                    return made
                self._descend(loss)
        return made

    def _minibatches(self, samples: list[np.ndarray]) -> Iterator[Minibatch]:
        count, size = len(samples[0]), self._settings.batch_size
        order = self._rng.permutation(count) if self._settings.shuffle else None
        for start in range(0, count, size):
            rows = slice(start, start + size) if order is None else order[start : start + size]
            yield self._minibatch(*(column[rows] for column in samples))

    def _policy_losses(self, log_probs: Tensor, batch: Minibatch) -> tuple[Tensor, Point]:
        reach, advantages = self._settings.clip_range, torch.from_numpy(batch.advantages)
        log_ratios = log_probs - torch.from_numpy(batch.log_probs)
        ratios = log_ratios.exp()
        losses = -torch.min(advantages * ratios, advantages * ratios.clamp(1 - reach, 1 + reach))
        changes = ratios.detach().numpy() - 1
        return losses, {
            "policy_gradient_loss": losses.detach().numpy() @ batch.weights,
            "approx_kl": (changes - log_ratios.detach().numpy()) @ batch.weights,
            "clip_fraction": (abs(changes) > reach) @ batch.weights,
            "clip_range": reach,
        }
