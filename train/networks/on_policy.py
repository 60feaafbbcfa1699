"""The learners for A2C and PPO."""

from abc import abstractmethod
from math import ceil
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from torch import Tensor

from agents.learned.sb3.lines import FastLines
from agents.sb3.files import run_policy
from blackjack_env import InputError
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Masks, Observations
from blackjack_env.spaces import one_hot
from train.learner import Critic
from train.networks.actors import Actor, MergingActor
from train.networks.bets import BetCredit
from train.networks.learner import NetworkLearner
from train.networks.rollout import Floats, Minibatch, estimate_advantages
from train.networks.settings import ActorCriticSettings, PPOSettings

_ILLEGAL = -1e8  # the logit that MaskablePPO gives an illegal action


class ActorCriticLearner(NetworkLearner):
    """Plays a rollout, then updates on it. A subclass gives the minibatches and the policy loss."""

    def __init__(self, matchup: Matchup, settings: ActorCriticSettings, seed: int) -> None:
        self._settings = settings
        layout, lines = matchup.layout, settings.network == "lines"
        if lines and "unseen_1" not in layout.fields:
            raise InputError("--network lines needs a lasting shoe with --counting unseen.")
        if settings.objective == "score" and not matchup.rules.bets:
            raise InputError(
                f"--objective score sizes bets, and {matchup.rules} has none. Add --bets."
            )
        super().__init__(matchup, settings, seed, settings.network)
        self._outputs = FastLines(self.model.policy, layout) if lines else self._mlp_outputs
        self._actor = (
            MergingActor(self._forward, layout) if layout.tabulable else Actor(self._forward)
        )
        self._bets = None
        if matchup.rules.bets:
            self._bets = BetCredit(matchup, settings.objective, settings.num_envs)

    def learn(self, until: int) -> dict[str, float]:
        settings, remaining = self._settings, self._remaining
        first, last = settings.ent_coef, settings.final_ent_coef
        self.model.ent_coef = last + (first - last) * remaining**3
        advantages, values, returns = self._roll_out()
        for minibatch in self._minibatches(advantages, returns):
            loss, figures = self._loss(minibatch)
            self._descend(loss, remaining)
        self._average_weights()
        errors = (returns - values)[0]
        return self._figures(
            **figures,
            loss=loss.item(),
            ent_coef=self.model.ent_coef,
            value_loss=np.square(errors).mean(),
            explained_variance=1 - errors.var() / (returns[0].var() or np.nan),
        )

    def critic(self) -> Critic:
        @torch.no_grad()
        def values(observations: Observations, masks: Masks) -> Floats:
            return self._outputs(observations)[0].numpy()

        return Critic(values, run_policy(self.model.policy, self._layout, stochastic=True))

    def _model_options(self) -> dict[str, Any]:
        shared = self._settings.model_dump(include={"n_steps", "gae_lambda", "ent_coef", "vf_coef"})
        return shared | {"normalize_advantage": False}

    @abstractmethod
    def _minibatches(self, advantages: Floats, returns: Floats) -> list[Minibatch]:
        """One for each step of the optimiser."""

    @abstractmethod
    def _policy_losses(self, log_probs: Tensor, batch: Minibatch) -> tuple[Tensor, dict[str, Any]]:
        """The loss of each sample, given its action's log-probability; and figures to log."""

    def _loss(self, batch: Minibatch) -> tuple[Tensor, dict[str, Any]]:
        values, log_probs = self._forward(batch.observations, batch.masks)
        rows, weights = torch.from_numpy(batch.rows), torch.from_numpy(batch.weights)
        chosen = log_probs.flatten().gather(0, torch.from_numpy(batch.actions) * len(values) + rows)
        policy_losses, figures = self._policy_losses(chosen, batch)
        entropy_loss = (log_probs.exp() * log_probs).sum(dim=0).gather(0, rows) @ weights
        value_loss = (values.gather(0, rows) - torch.from_numpy(batch.returns)).square() @ weights
        model = self.model
        loss = policy_losses @ weights + model.ent_coef * entropy_loss + model.vf_coef * value_loss
        return loss, figures | {"entropy_loss": entropy_loss.item()}

    def _roll_out(self) -> tuple[Floats, Floats, Floats]:
        """Plays a rollout. Returns its advantages, values and returns, by step and table."""
        settings = self._settings
        length = min(settings.n_steps, ceil((settings.steps - self.steps) / settings.num_envs))
        values = np.empty((length + 1, settings.num_envs), np.float32)
        rewards, round_over = np.empty_like(values[1:]), np.empty_like(values[1:], bool)
        self._actor.start_rollout()
        for step in range(length):
            observations = self._observations
            actions, values[step] = self._act()
            rewards[step], round_over[step] = self._play(actions)
            if self._bets:
                rewards[step] = self._bets.per_unit(observations, actions, rewards[step])
        _, values[-1] = self._act()
        advantages = estimate_advantages(rewards, round_over, values, settings.gae_lambda)
        values, returns = values[:-1], values[:-1] + advantages
        if self._bets:
            self._bets.credit(advantages, values, returns)
        return advantages, values, returns

    def _act(self) -> tuple[np.ndarray, Floats]:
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

    def _model_options(self) -> dict[str, Any]:
        return super()._model_options() | {"use_rms_prop": False}

    def _minibatches(self, advantages: Floats, returns: Floats) -> list[Minibatch]:
        return self._actor.minibatches(advantages, returns, returns.size)

    def _policy_losses(self, log_probs: Tensor, batch: Minibatch) -> tuple[Tensor, dict[str, Any]]:
        losses = -torch.from_numpy(batch.advantages) * log_probs
        return losses, {"policy_loss": losses.detach().numpy() @ batch.weights}


class PPOLearner(ActorCriticLearner):
    """Several steps of the clipped objective for each rollout."""

    algorithm = "ppo"
    _settings: PPOSettings

    def _model_options(self) -> dict[str, Any]:
        settings = self._settings
        size = min(settings.batch_size, settings.num_envs * settings.n_steps)
        own = settings.model_dump(include={"n_epochs", "clip_range"}) | {"batch_size": size}
        return super()._model_options() | own

    def _minibatches(self, advantages: Floats, returns: Floats) -> list[Minibatch]:
        settings = self._settings
        return self._actor.minibatches(advantages, returns, settings.batch_size) * settings.n_epochs

    def _policy_losses(self, log_probs: Tensor, batch: Minibatch) -> tuple[Tensor, dict[str, Any]]:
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
