"""Learns to forecast the cards, to play and to bet, from whole shoes."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from agents.learned.checkpoints import reading_checkpoint, write_checkpoint
from agents.learned.kelly import best_bankroll, typical
from agents.learned.line_gradients import LineValues
from agents.learned.recurrent import (
    NETWORK_FILE,
    MemoryPolicy,
    RecurrentNetwork,
    require_revealed_shoe,
)
from blackjack_env import InputError
from blackjack_env.arrays import Integers, Reals
from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from blackjack_env.vector import BlackjackVectorEnv
from train.learner import episode_metrics
from train.recurrent.rollout import Rollout, play_shoes
from train.recurrent.settings import RecurrentSettings

_WARM_UP = 0.02  # the share of the run in which the learning rate rises
_EDGE_STRIDE = 3  # one bet in this many is enough to size the bankroll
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
        self._adam = torch.optim.Adam(self._network.parameters(), betas=(0.9, 0.99), fused=True)

    def reset(self, seed: int) -> None:
        self._env.reset(seed=seed)
        self._rng = np.random.default_rng([seed, 1])

    def learn(self, until: int) -> Point:
        settings, network = self._settings, self._network
        progress = self.steps / settings.steps
        temperature = settings.temperature * (1 - progress * 2 / 3)
        rollout = play_shoes(self._env, network, temperature, self._rng)
        made = int(np.count_nonzero(rollout.betting | rollout.playing))
        self.steps += made

        warmth = min(self.steps / (_WARM_UP * settings.steps), 1)
        self._adam.param_groups[0]["lr"] = settings.learning_rate * warmth * (1 - progress)
        arrays = (*rollout, rollout.returns(), rollout.cards_drawn())
        parts = (np.array_split(array, settings.minibatches, axis=1) for array in arrays)
        for *minibatch, returns, drawn in zip(*parts, strict=True):
            losses = self._update(Rollout(*minibatch), returns, drawn)

        with torch.no_grad():
            edges = network.edge(rollout.terms[rollout.betting][::_EDGE_STRIDE]).numpy()
            network.bankroll.fill_(best_bankroll(typical(edges), network.bets))
        losses["train/median_lifetime"] = network.memory.lifetimes.median().item()
        return losses | episode_metrics(settings.num_envs, rollout.rewards.sum(), made)

    def policy(self) -> MemoryPolicy:
        return MemoryPolicy(deepcopy(self._network))

    def save(self, folder: Path) -> None:
        adam = {
            f"adam.{name}.{key}": tensor
            for name, weights in self._network.named_parameters()
            for key, tensor in self._adam.state.get(weights, {}).items()
        }
        weights = self._network.state_dict()
        write_checkpoint(folder / NETWORK_FILE, steps=self.steps, **weights, **adam)

    def restore(self, folder: Path) -> None:
        with reading_checkpoint(folder / NETWORK_FILE) as saved:
            self._network.restore(saved)
            self.steps = saved.steps
            for name, weights in self._network.named_parameters() if self.steps else ():
                shapes = {"step": (), "exp_avg": weights.shape, "exp_avg_sq": weights.shape}
                self._adam.state[weights] = {
                    key: torch.from_numpy(saved.reals(f"adam.{name}.{key}", shape)).float()
                    for key, shape in shapes.items()
                }

    def _update(self, shoes: Rollout, returns: Reals, drawn: Reals) -> Point:
        few = max(round(_FORECAST_SHARE * returns.shape[1]), 1)
        losses = {
            "train/forecast_loss": self._forecast_loss(torch.from_numpy(shoes.revealed[:, :few])),
            "train/value_loss": self._value_loss(shoes, returns, drawn),
            "train/edge_loss": self._edge_loss(shoes, returns, drawn),
        }
        self._adam.zero_grad()
        torch.autograd.backward(list(losses.values()))
        if not torch.nn.utils.clip_grad_norm_(self._network.memory.parameters(), 1).isfinite():
            raise InputError("Training has diverged. Start again with a lower --learning-rate.")
        self._adam.step()
        return {tag: loss.item() for tag, loss in losses.items()}

    def _forecast_loss(self, revealed: Tensor) -> Tensor:
        """The squared error on the cards that the shoe went on to show, each counting alike."""
        forecasts, _ = self._network.memory(torch.cat([0 * revealed[:1], revealed[:-1]]))
        to_come = revealed.sum(0) - revealed.cumsum(0) + revealed
        cards = to_come.sum(-1, keepdim=True)
        usual_shares = revealed.sum((0, 1)) / revealed.sum()
        surpluses = 52 * (to_come / cards.clamp(min=1) - usual_shares)
        loss: Tensor = (cards * (forecasts - surpluses).square()).mean() / cards.mean()
        return loss

    def _value_loss(self, shoes: Rollout, returns: Reals, drawn: Reals) -> Tensor:
        played, lines = shoes.playing, self._network.hands()
        cells = shoes.hands[played] * lines.shape[1] + shoes.actions[played]
        lines = lines.flatten(0, 1)[:, None]
        (values,) = LineValues.apply(lines, cells, shoes.terms[played])
        errors = torch.from_numpy(returns[played]) - values
        return self._line_loss(errors, lines[..., 1:], cells, drawn[played])

    def _edge_loss(self, shoes: Rollout, returns: Reals, drawn: Reals) -> Tensor:
        betting = shoes.betting
        errors = torch.from_numpy(returns[betting]) - self._network.edge(shoes.terms[betting])
        slopes = self._network.edge_slopes[None, None]
        return self._line_loss(errors, slopes, np.zeros(len(errors), int), drawn[betting])

    def _line_loss(self, errors: Tensor, slopes: Tensor, cells: Integers, drawn: Reals) -> Tensor:
        """The squared errors of some values and, but for a constant, of their slopes.

        A slope shows faintly in how the winnings vary with the shoe, and ten times as clearly in
        how they vary with the cards that the round went on to draw. By the likelihood-ratio method,
        its target is the value's error times the luck that the round had in its rank.
        """
        totals = np.ones(len(drawn), np.float32) @ drawn
        luck = drawn @ (np.diag(totals.sum() / totals.clip(min=1)) - 1) / 52
        visits = torch.from_numpy(np.bincount(cells, minlength=len(slopes))).float()
        (along,) = LineValues.apply(slopes.contiguous(), cells, luck)
        slope_errors = visits @ slopes.square().sum((1, 2)) - 2 * along @ errors.detach()
        loss: Tensor = (errors @ errors + self._settings.slope_coef * slope_errors) / len(cells)
        return loss
