"""The network of `train.recurrent`, and the policy that it plays.

revealed cards -> memory -> forecast of the cards to come -> edge -> bet
                                                  hand ----> action values -> move

The edge is the expected winnings of a bet of 1. Terms, lines and a rank's surplus are defined in
agents/learned/counting.py. Here the terms come from the forecast.
"""

from math import log
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agents.learned.checkpoints import Checkpoint, reading_checkpoint
from agents.learned.counting import HandIndex, line_values
from agents.learned.kelly import nearest_bets
from blackjack_env import InputError, Rules
from blackjack_env.arrays import Integers, Masks, Observations, Reals
from blackjack_env.layout import BET, CARD_VALUES, Layout, Seat, layout_of
from blackjack_env.runs.run import Run

NETWORK_FILE = "network.npz"
RANKS = len(CARD_VALUES)
MAX_WIDTH = 512

_SHORTEST_LIFE, _LONGEST_LIFE = 30, 3000  # the range of the units' first lifetimes, in steps
# Adam moves every weight at about the same speed. These factors give each quantity its own speed.
_WRITE_SCALE, _LIFETIME_SCALE, _SLOPE_SCALE, _EDGE_SCALE = 0.1, 5.0, 0.05, 0.02


class Memory(nn.Module):
    """A linear recurrent layer. What each unit stores, and for how long, is learned."""

    def __init__(self, size: int, remembers: bool) -> None:
        super().__init__()
        self.size, self.remembers = size, remembers
        self.write = nn.Linear(RANKS, size, bias=False)
        lifetimes = torch.linspace(log(_SHORTEST_LIFE), log(_LONGEST_LIFE), size)
        self.log_lifetimes = nn.Parameter(lifetimes / _LIFETIME_SCALE)
        self.read = _zeroed(nn.Linear(size, RANKS))
        self.gain = nn.Sequential(nn.Linear(size, size), nn.Tanh(), nn.Linear(size, 1))
        nn.init.orthogonal_(self.write.weight)

    @property
    def lifetimes(self) -> Tensor:
        """The number of steps in which each unit's value fades to 1/e of what it was."""
        return torch.exp(_LIFETIME_SCALE * self.log_lifetimes)

    def forward(self, revealed: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Read a sequence of revealed cards, and return each step's forecast and the final state.

        `revealed` has the shape (steps, envs, ranks). A forecast says, for each rank, how many more
        cards than usual are expected in 52 of the cards to come.
        """
        retention = torch.exp(-1 / self.lifetimes) * self.remembers
        state, history = torch.zeros(self.size) if state is None else state, []
        for written in self.write(_WRITE_SCALE * revealed).unbind():
            state = torch.addcmul(written, retention, state)
            history.append(state)
        states = torch.stack(history)
        return self.read(states) * self.gain(states).exp(), state


class HandNetwork(nn.Module):
    """A network that maps a hand to each action's value, as a linear function of the shoe.

    Such a function is called a *line*. It consists of the value in a shoe with the usual mix of
    cards, and then a slope for each rank: what one extra card of that rank in 52 adds to the value.
    """

    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self.index, self._totals = HandIndex(layout), np.arange(layout.sizes[0])
        self.layers = nn.Sequential(
            nn.Linear(self.index.encoded().shape[1] + len(self._totals), width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            _zeroed(nn.Linear(width, (1 + layout.actions) * (1 + RANKS))),
        )

    def forward(self, first_row: int = 0) -> Tensor:
        """Return the weights that give each action's value, for the hands from `first_row` on.

        The hands are those in `index`, and the result has the shape (hands, actions, 1 + ranks).
        """
        # The total is given as flags, one for each threshold that it is above, so that nearby
        # totals share weights.
        above = np.where(self.index.observations[first_row:, :1] > self._totals, 0.25, -0.25)
        inputs = np.hstack([self.index.encoded()[first_row:], above], dtype=np.float32)
        lines: Tensor = self.layers(torch.from_numpy(inputs)).unflatten(1, (-1, 1 + RANKS))
        shared, own = lines[:, :1], lines[:, 1:]
        return (shared + own) * torch.tensor([1.0] + [_SLOPE_SCALE] * RANKS)


class RecurrentNetwork(nn.Module):
    """The recurrent learner's whole network, built for one rule set.

    It has three parts: a memory of the cards, a network that values each hand's actions, and a
    layer that estimates the edge (the expected winnings of a bet of 1).
    """

    bankroll: Tensor
    """The policy bets this number times its estimated edge, rounded to a bet on offer."""

    def __init__(self, rules: Rules, memory_size: int, width: int, remembers: bool) -> None:
        super().__init__()
        self.layout, self.bets = layout_of(rules), np.array(rules.bets)
        self.memory = Memory(memory_size, remembers)
        self.hands = HandNetwork(self.layout, width)
        self.edge_weights = _zeroed(nn.Linear(2 * RANKS, 1))
        self.register_buffer("bankroll", torch.tensor(0.0))

    def revealed(self, observations: Observations) -> Reals:
        return observations[:, self.hands.index.shoe_fields[0] :][:, :RANKS].astype(np.float32)

    def edge(self, terms: Reals) -> Tensor:
        """Return the expected winnings of a bet of 1, for each forecast of the cards to come."""
        forecasts = terms[:, 1:]
        inputs = torch.from_numpy(np.hstack([forecasts, forecasts * forecasts / RANKS]))
        return _EDGE_SCALE * (inputs @ self.edge_weights.weight[0] + self.edge_weights.bias)

    @property
    def edge_slopes(self) -> Tensor:
        return _EDGE_SCALE * self.edge_weights.weight[0, :RANKS]

    def restore(self, saved: Checkpoint) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(torch.from_numpy(saved.reals(name, tensor.shape)))


class Estimates(NamedTuple):
    """The network's estimates for one step of each env."""

    terms: Reals
    """For each env, a 1 followed by the memory's forecast of the cards to come."""
    hands: Integers
    """Each hand's row in the `HandIndex`."""
    values: Reals
    """The action values per unit bet, by action and env."""


class MemoryPolicy:
    """Plays the action that the network values most. Make a new one after the weights change."""

    def __init__(self, network: RecurrentNetwork) -> None:
        self.network, self.layout = network, network.layout
        # Hands repeat, so the hand network runs once for each hand and its lines are cached.
        self._lines = np.empty((0, self.layout.actions, 1 + RANKS), np.float32)

    @torch.no_grad()
    def step(
        self, observations: Observations, masks: Masks, memory: Tensor | None, starts: Masks
    ) -> tuple[Integers, Tensor]:
        network = self.network
        kept = None if memory is None else memory * torch.tensor(~starts)[:, None]
        seen, state = self.look(observations, kept)
        amounts = network.bankroll * network.edge(seen.terms)
        moves = np.where(masks.T, seen.values, -np.inf).argmax(axis=0)
        betting = self.layout.column(observations, "question") == BET
        return np.where(betting, nearest_bets(amounts.numpy(), network.bets), moves), state

    @torch.no_grad()
    def look(self, observations: Observations, memory: Tensor | None) -> tuple[Estimates, Tensor]:
        """Update the memory with the cards just revealed. Return the estimates and that memory."""
        network, index = self.network, self.network.hands.index
        revealed = torch.from_numpy(network.revealed(observations))
        (forecasts,), state = network.memory(revealed[None], memory)
        terms, rows = nn.functional.pad(forecasts, (1, 0), value=1).numpy(), index.add(observations)
        if len(self._lines) < len(index):
            self._lines = np.concatenate([self._lines, network.hands(len(self._lines)).numpy()])
        return Estimates(terms, rows, line_values(self._lines, rows, terms)), state


def load_recurrent(run: Run, seat: Seat, stochastic: bool) -> MemoryPolicy:
    """Load the policy of a recurrent run."""
    if stochastic:
        raise InputError(f"{run.folder} gives only its best actions. Load it without stochastic.")
    if not (run.config.rules.bets and run.config.rules.counting == "revealed"):
        raise run.damaged("a recurrent run needs bets and revealed cards")
    remembers = run.config.settings.get("memory") != "none"
    with reading_checkpoint(run.folder / NETWORK_FILE) as saved:
        sizes = len(saved["memory.write.weight"]), len(saved["hands.layers.0.weight"])
        if max(sizes) > MAX_WIDTH:
            raise ValueError(f"a layer has over {MAX_WIDTH} units")
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random stream
            network = RecurrentNetwork(run.config.rules, *sizes, remembers)
        network.restore(saved)
    return MemoryPolicy(network)


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
