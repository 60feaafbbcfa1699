"""A learner with a memory, which counts cards from the revealed cards and the rewards alone.

It plays a batch of whole shoes, and then minimises the sum of three losses:

1. the forecast loss, which teaches the memory to predict the cards still to come;
2. the value loss, which fits the value of each move to the winnings of its round;
3. the edge loss, which fits the expected winnings before the deal. The bets follow from those.

The network is in agents/learned/recurrent.py.
"""

from copy import deepcopy
from math import log2
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from agents.learned.checkpoints import reading_checkpoint, write_checkpoint
from agents.learned.kelly import best_bankroll, quantiles
from agents.learned.line_gradients import LineValues
from agents.learned.recurrent import (
    NETWORK_FILE,
    MemoryPolicy,
    RecurrentNetwork,
)
from blackjack_env import InputError
from blackjack_env.arrays import Booleans, Integers, Masks, Reals
from blackjack_env.compiled.jit import kernel
from blackjack_env.layout import BET
from blackjack_env.matchup import Matchup
from blackjack_env.runs.curve import Point
from blackjack_env.vector import BlackjackVectorEnv
from train.learner import (
    Algorithm,
    SettingError,
    Settings,
    SettingValues,
    Steps,
    episode_metrics,
    one_torch_thread,
)
from train.runner.command import command

_STEPS_PER_CARD = 0.45  # roughly
_STEPS_PER_BATCH = 215_000
_FEWEST_BATCHES = 100
_WARM_UP = 0.02  # the fraction of the run in which the learning rate rises
_EDGE_STRIDE = 3  # one bet in this many is enough to choose the bankroll
_FORECAST_SHARE = 0.25  # the share of shoes in the forecast loss, which has little noise

Width = Annotated[int, Field(ge=1, le=512)]


class RecurrentSettings(Settings):
    steps: Steps = 140_000_000
    """The number of decisions to learn from, bets included."""
    memory: Literal["learned", "none"] = "learned"
    """With none, the memory is wiped before every step. That is the baseline to beat."""
    memory_size: Width = 16
    """How many numbers the memory carries from one step to the next."""
    width: Width = 96
    """The number of units in each hidden layer of the network that values hands."""
    num_envs: Annotated[int, Field(ge=1, le=2**14)] = 2048
    """The number of shoes in a batch. All are played at once, from one shuffle to the next."""
    minibatches: Annotated[int, Field(ge=1, le=1024)] = 8
    """The number of gradient steps on each batch."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.007
    """The highest learning rate. After a short warm-up it falls linearly to 0."""
    slope_coef: Annotated[float, Field(ge=0, le=1e4)] = 70.0
    """The weight of an extra loss, which uses the cards drawn in each round to learn how much each
    rank helps the player.
    """
    temperature: Annotated[float, Field(ge=0, le=100)] = 0.3
    """The temperature of the softmax that explores the moves.

    It falls linearly to a third of this.
    """

    @classmethod
    def defaults_for(cls, matchup: Matchup, chosen: SettingValues) -> SettingValues:
        """Return the default `steps` and `num_envs`, which depend on the size of the shoe.

        A smaller shoe gets fewer steps and more envs. A short run gets fewer envs.
        """
        rules, usual = matchup.rules, cls()
        cards = 52 * (rules.decks or 1) * (rules.penetration or 1)
        steps = chosen.get("steps") or {1: 15_000_000, 2: 30_000_000}.get(
            rules.decks or 1, usual.steps
        )
        envs = min(_STEPS_PER_BATCH, steps / _FEWEST_BATCHES) / (_STEPS_PER_CARD * max(cards, 26))
        return {"steps": steps, "num_envs": 2 ** round(log2(max(envs, 32)))}

    def check(self, matchup: Matchup) -> None:
        rules = matchup.rules
        if rules.goal:
            raise InputError(
                f"The recurrent learner counts cards, and {rules} is played to a goal with no "
                "cards to count. Train it with ppo, a2c, dqn or tabular."
            )
        if not (rules.penetration and rules.bets):
            raise SettingError(
                f"A memory for cards needs a shoe that lasts and a choice of bets, which {rules} "
                "lacks. Use `rules='vegas-shoe'`, or give casino rules `penetration` and `bets`."
            )
        if rules.counting != "revealed":
            raise SettingError(
                f"`counting={rules.counting!r}` leaves nothing to remember. Use "
                "`counting='revealed'`, or the tabular learner or PPO."
            )
        if self.num_envs < self.minibatches:
            raise SettingError(f"`num_envs` must be at least `minibatches`, {self.minibatches}.")

    def bytes_needed(self, matchup: Matchup) -> dict[str, int]:
        steps = 52 * (matchup.rules.decks or 1) * self.num_envs  # a step for each card, at most
        memory = 6 * self.memory_size * steps // self.minibatches
        return {"`num_envs`": 200 * steps, "`memory_size`, or raise `minibatches`": memory}


class Rollout(NamedTuple):
    """A batch of whole shoes as they were played, in arrays of shape (steps, shoes, ...).

    Shoes differ in length. After one has ended, its `betting` and `playing` are both False.
    """

    revealed: Reals
    """The cards that each step's action revealed."""
    terms: Reals
    hands: Integers
    betting: Booleans
    playing: Booleans
    actions: Integers
    exploring_costs: Reals
    """How far the estimated value of the action taken fell short of the best action's."""
    rewards: Reals
    """The winnings per unit bet."""

    def returns(self) -> Reals:
        """Return each step's target: the winnings from that step to the end of its round.

        What later exploratory moves are estimated to have lost is added back, so the target is that
        of greedy play. The next observation's value is not used, as an observation does not show
        the other hands of a split.
        """
        return self._sum_to_end_of_round(self.rewards + self.exploring_costs) - self.exploring_costs

    def cards_drawn(self) -> Reals:
        """Return the cards that were revealed from each step to the end of its round."""
        return self._sum_to_end_of_round(self.revealed.copy())

    def _sum_to_end_of_round(self, amounts: Reals) -> Reals:
        for step in reversed(range(1, len(amounts))):
            amounts[step - 1].T[:] += self.playing[step] * amounts[step].T
        return amounts


def play_shoes(
    env: BlackjackVectorEnv, network: RecurrentNetwork, temperature: float, rng: np.random.Generator
) -> Rollout:
    """Play one shoe in each env.

    Winnings are proportional to the bet, so it is enough to play at the smallest bet above 0.
    """
    policy, envs, least_bet = MemoryPolicy(network), env.num_envs, (network.bets > 0).argmax()
    observations, info = env.reset()
    memory, dealing, steps = None, np.ones(envs, bool), []
    while dealing.any():
        (terms, hands, values), memory = policy.look(observations, memory)
        betting = dealing & (network.layout.column(observations, "question") == BET)
        playing = dealing & ~betting
        actions, costs = betting * least_bet, np.zeros(envs, np.float32)
        gumbel = -np.log(-np.log(rng.random(values.shape, np.float32).clip(min=1e-30)))
        _explore(values, temperature * gumbel, info["action_mask"], playing, actions, costs)
        observations, won, ended, _, info = env.step(actions)
        rewards = (won * dealing / network.bets[least_bet]).astype(np.float32)
        revealed = network.revealed(observations) * dealing[:, None]
        steps.append((revealed, terms, hands, betting, playing, actions, costs, rewards))
        dealing &= ~ended
    return Rollout(*map(np.stack, zip(*steps, strict=True)))


@kernel
def _explore(
    values: Reals, noise: Reals, masks: Masks, playing: Masks, actions: Integers, costs: Reals
) -> None:
    """Pick each playing env's legal action with the highest value plus noise, into `actions`.

    `costs` gets how much lower that action's value is than the best action's.
    """
    for env in range(len(playing)):
        if playing[env]:
            best = highest = -np.inf
            for action in range(len(values)):
                if masks[env, action]:
                    best = max(best, values[action, env])
                    noisy = values[action, env] + noise[action, env]
                    if noisy > highest:
                        highest, actions[env] = noisy, action
            costs[env] = best - values[actions[env], env]


class RecurrentLearner:
    @one_torch_thread()
    def __init__(self, matchup: Matchup, settings: RecurrentSettings, seed: int) -> None:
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
            network.bankroll.fill_(best_bankroll(quantiles(edges), network.bets))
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
            raise SettingError("Training has diverged. Start again with a lower `learning_rate`.")
        self._adam.step()
        return {tag: loss.item() for tag, loss in losses.items()}

    def _forecast_loss(self, revealed: Tensor) -> Tensor:
        """Return the squared error of the memory's forecasts of the cards still to come.

        A forecast is weighted by the number of those cards, as a few cards make a noisy target.
        """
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
        """Return the loss for values that are linear in the mix of cards still to come.

        It is the squared error of the values, plus that of their slopes (up to a constant). A slope
        is how much a value changes when the shoe is richer in one rank. It shows faintly in how the
        winnings vary from shoe to shoe, and ten times as clearly in how they vary with the cards
        that a round draws. By the likelihood-ratio method, a slope's target is the value's error
        times the round's `luck`: how many more cards of that rank it drew than expected.
        """
        totals = np.ones(len(drawn), np.float32) @ drawn
        luck = drawn @ (np.diag(totals.sum() / totals.clip(min=1)) - 1) / 52
        visits = torch.from_numpy(np.bincount(cells, minlength=len(slopes))).float()
        (along,) = LineValues.apply(slopes.contiguous(), cells, luck)
        slope_errors = visits @ slopes.square().sum((1, 2)) - 2 * along @ errors.detach()
        loss: Tensor = (errors @ errors + self._settings.slope_coef * slope_errors) / len(cells)
        return loss


ALGORITHM = Algorithm(
    "recurrent",
    "Train a network with a memory to count cards, from the revealed cards and the rewards.",
    RecurrentSettings,
    RecurrentLearner,
    rules="memory-hard",
)
main = command(ALGORITHM)

if __name__ == "__main__":
    main()
