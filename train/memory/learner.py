"""Learns to forecast the cards, to play and to bet, from whole shoes."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from agents.learned.recurrent import (
    NETWORK_FILE,
    MemoryPolicy,
    RecurrentNetwork,
    checked_tensor,
    require_revealed_shoe,
)
from agents.runs.files import reading_arrays, write_arrays
from blackjack_env import InputError
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.errors import whole_number
from blackjack_env.matchup import Matchup
from blackjack_env.vector import BlackjackVectorEnv
from train.kelly import best_bankroll
from train.learner import episode_metrics
from train.memory.rollout import Floats, Rollout, play_shoes
from train.memory.settings import RecurrentSettings

_WARM_UP = 0.02  # the share of the run in which the learning rate rises
_FORECAST_SHARE = 0.25  # of a minibatch's shoes; cards are a far stronger signal than rewards


class RecurrentLearner:
    def __init__(self, matchup: Matchup, settings: RecurrentSettings, seed: int) -> None:
        require_revealed_shoe(matchup.rules)
        torch.manual_seed(seed)
        self.steps = 0
        self._settings = settings
        self._env = BlackjackVectorEnv(settings.num_envs, matchup.rules)
        self._network = RecurrentNetwork(
            matchup.rules, settings.memory_size, settings.width, settings.memory == "learned"
        )
        self._index = ObservationIndex(self._network.hand_layout)
        self._adam = torch.optim.Adam(self._network.parameters(), betas=(0.9, 0.99), fused=True)

    def reset(self, seed: int) -> None:
        self._env.reset(seed=seed)
        self._rng = np.random.default_rng([seed, 1])

    def learn(self, until: int) -> dict[str, float]:
        settings, network = self._settings, self._network
        progress = self.steps / settings.steps
        temperature = settings.temperature * (1 - progress * 2 / 3)
        rollout = play_shoes(self._env, network, self._index, temperature, self._rng)
        made = int(np.count_nonzero(rollout.betting | rollout.playing))
        self.steps += made

        warmth = min(self.steps / (_WARM_UP * settings.steps), 1)
        self._adam.param_groups[0]["lr"] = settings.learning_rate * warmth * (1 - progress)
        arrays = (*rollout, rollout.returns())
        parts = (np.array_split(array, settings.minibatches, axis=1) for array in arrays)
        for *minibatch, returns in zip(*parts, strict=True):
            losses = self._update(Rollout(*minibatch), returns)

        with torch.no_grad():
            edges = network.edge(torch.from_numpy(rollout.forecasts[rollout.betting])).numpy()
            network.bankroll.fill_(best_bankroll(edges, network.bets))
        losses["train/median_lifetime"] = network.memory.lifetimes.median().item()
        return losses | episode_metrics(settings.num_envs, rollout.rewards.sum(), made)

    def policy(self) -> MemoryPolicy:
        return MemoryPolicy(deepcopy(self._network))

    def save(self, folder: Path) -> None:
        adam = {
            f"adam.{name}.{key}": tensor.numpy()
            for name, weights in self._network.named_parameters()
            for key, tensor in self._adam.state.get(weights, {}).items()
        }
        write_arrays(folder / NETWORK_FILE, **self._network.arrays(), **adam, steps=self.steps)

    def restore(self, folder: Path) -> None:
        with reading_arrays(folder / NETWORK_FILE) as arrays:
            self._network.load_arrays(arrays)
            self.steps = whole_number("steps", arrays["steps"].item(), 0, 2**63)
            for name, weights in self._network.named_parameters() if self.steps else ():
                shapes = {"step": torch.zeros(()), "exp_avg": weights, "exp_avg_sq": weights}
                self._adam.state[weights] = {
                    key: checked_tensor(arrays, f"adam.{name}.{key}", like)
                    for key, like in shapes.items()
                }

    def _update(self, shoes: Rollout, returns: Floats) -> dict[str, float]:
        few = max(round(_FORECAST_SHARE * returns.shape[1]), 1)
        losses = {
            "train/forecast_loss": self._forecast_loss(torch.from_numpy(shoes.revealed[:, :few])),
            "train/value_loss": self._value_loss(shoes, returns),
            "train/edge_loss": self._edge_loss(shoes, returns),
        }
        self._adam.zero_grad()
        torch.autograd.backward(list(losses.values()))
        if not torch.nn.utils.clip_grad_norm_(self._network.memory.parameters(), 1).isfinite():
            raise InputError("Training has diverged. Start again with a lower --learning-rate.")
        self._adam.step()
        return {tag: loss.item() for tag, loss in losses.items()}

    def _forecast_loss(self, revealed: Tensor) -> Tensor:
        """The squared error on the cards that the shoe went on to show, each counting alike."""
        memory = self._network.memory
        forecasts, _ = memory(revealed, torch.zeros(revealed.shape[1], memory.size))
        to_come = revealed.sum(0) - revealed.cumsum(0)
        cards = to_come.sum(-1, keepdim=True)
        usual_shares = revealed.sum((0, 1)) / revealed.sum()
        surpluses = 52 * (to_come / cards.clamp(min=1) - usual_shares)
        loss: Tensor = (cards * (forecasts - surpluses).square()).mean() / cards.mean()
        return loss

    def _value_loss(self, shoes: Rollout, returns: Floats) -> Tensor:
        played = shoes.playing
        rows = shoes.hands[played]
        met = np.bincount(rows) > 0
        lines = self._network.hands(self._index.observations[np.flatnonzero(met)])
        cells = (met.cumsum() - 1)[rows] * lines.shape[1] + shoes.actions[played]
        chosen = lines.flatten(0, 1).index_select(0, torch.from_numpy(cells))
        terms = np.pad(shoes.forecasts[played], ((0, 0), (1, 0)), constant_values=1)
        values = (chosen * torch.from_numpy(terms)).sum(1)
        return mse_loss(values, torch.from_numpy(returns[played]))

    def _edge_loss(self, shoes: Rollout, returns: Floats) -> Tensor:
        edges = self._network.edge(torch.from_numpy(shoes.forecasts[shoes.betting]))
        return mse_loss(edges, torch.from_numpy(returns[shoes.betting]))
