"""The learner for PPO and A2C."""

from math import ceil
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from torch import Tensor

from blackjack_env.envs.spaces import one_hot
from blackjack_env.matchup import Matchup
from blackjack_env.policies import Masks, Observations
from train.networks.distinct import Distinct
from train.networks.learner import NetworkLearner
from train.networks.rollout import Actor, Rollout, Step
from train.networks.settings import ActorCriticSettings

_ILLEGAL = -1e8  # the logit that MaskablePPO gives an illegal action


class ActorCriticLearner(NetworkLearner):
    def __init__(
        self, name: str, matchup: Matchup, settings: ActorCriticSettings, seed: int, **options: Any
    ) -> None:
        shared = settings.model_dump(include={"n_steps", "gae_lambda", "ent_coef", "vf_coef"})
        super().__init__(
            name, matchup, settings, seed, normalize_advantage=False, **shared, **options
        )
        self._settings = settings
        self._actor = Actor(self._forward, self._layout)
        self._distinct = Distinct(self._layout)
        self.model.policy.evaluate_actions = self._evaluate_actions

    def learn(self, until: int) -> dict[str, float]:
        remaining = self._remaining
        self.model.rollout_buffer = self._roll_out()
        first, last = self._settings.ent_coef, self._settings.final_ent_coef
        self.model.ent_coef = last + (first - last) * remaining
        return self._update(remaining) | {"train/ent_coef": self.model.ent_coef}

    def _roll_out(self) -> Rollout:
        settings, steps = self._settings, []
        steps_left = ceil((settings.steps - self.steps) / settings.num_envs)
        self._actor.refresh()
        for _ in range(min(settings.n_steps, steps_left)):
            seen, masks = self._seen, self._masks()
            actions, values, log_probs = self._actor.act(seen, masks, self._chance)
            steps.append(Step(seen, masks, actions, values, log_probs, *self._play(actions)))
        _, last_values, _ = self._actor.act(self._seen, self._masks(), self._chance)
        return Rollout(steps, last_values, settings.gae_lambda)

    def _masks(self) -> Masks:
        """Only MaskablePPO is told what is legal. The others' illegal actions are played as 0."""
        legal = self._tables.action_masks()
        return legal if isinstance(self.model, MaskablePPO) else np.ones_like(legal)

    def _forward(self, observations: Observations, masks: Masks | None) -> tuple[Tensor, Tensor]:
        network = self.model.policy
        actor, critic = network.mlp_extractor(torch.from_numpy(one_hot(observations, self._layout)))
        logits = network.action_net(actor)
        if masks is not None:
            logits = logits.masked_fill(torch.from_numpy(~masks), _ILLEGAL)
        return network.value_net(critic).flatten(), logits.log_softmax(dim=1)

    def _evaluate_actions(
        self, observations: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The stock method's values, log-probabilities and entropies, and so its gradient."""
        samples, rows = self._distinct(observations.numpy())
        masks = None if action_masks is None else action_masks.numpy()[samples]
        values, log_probs = self._forward(observations.numpy()[samples], masks)
        entropies = -(log_probs.exp() * log_probs).sum(dim=1)
        like = torch.from_numpy(rows)
        chosen = log_probs.flatten().gather(0, like * self._layout.actions + actions)
        return values.gather(0, like), chosen, entropies.gather(0, like)
