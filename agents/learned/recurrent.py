"""The network of `train.recurrent`, and the policy that it plays.

revealed cards -> memory -> forecast of the cards to come -> edge -> bet
                                                  hand ----> action values -> move
"""

from math import log
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from agents.runs.files import reading_arrays
from agents.runs.run import Run
from blackjack_env import InputError, Rules
from blackjack_env.compiled.hashing import ObservationIndex
from blackjack_env.layout import BET, CARD_VALUES, Layout, layout_of

NETWORK_FILE = "network.npz"
FORMAT = 1
RANKS = len(CARD_VALUES)
MAX_WIDTH = 512

_SHORTEST_LIFE, _LONGEST_LIFE = 30, 3000  # in steps, of the units before training
# Adam moves every weight at one pace. These set how far that moves each quantity.
_WRITE_SCALE, _LIFETIME_SCALE, _SLOPE_SCALE, _EDGE_SCALE = 0.1, 5.0, 0.05, 0.02

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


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
        """The steps in which each unit fades to 1/e."""
        return torch.exp(_LIFETIME_SCALE * self.log_lifetimes)

    def forward(self, revealed: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Take in cards of shape (steps, tables, ranks). Returns forecasts, and the last state.

        A forecast is each rank's surplus in 52 of the cards to come.
        """
        retention = torch.exp(-1 / self.lifetimes) * self.remembers
        history = []
        for written in self.write(_WRITE_SCALE * revealed).unbind():
            state = torch.addcmul(written, retention, state)
            history.append(state)
        states = torch.stack(history)
        return self.read(states) * self.gain(states).exp(), state


class HandNetwork(nn.Module):
    """Gives a hand a line for each action: its value, and its slope in each rank's surplus."""

    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self._sizes = layout.sizes
        self.layers = nn.Sequential(
            nn.Linear(sum(layout.sizes) + layout.sizes[0], width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            _zeroed(nn.Linear(width, (1 + layout.actions) * (1 + RANKS))),
        )

    def forward(self, hands: Integers) -> Tensor:
        """Lines of shape (hands, actions, 1 + ranks)."""
        one_hot = [hands[:, [at]] == np.arange(size) for at, size in enumerate(self._sizes)]
        # A thermometer code of the total lets neighbouring totals share what they learn.
        above = np.where(hands[:, :1] > np.arange(self._sizes[0]), 0.25, -0.25)
        inputs = torch.from_numpy(np.hstack([*one_hot, above], dtype=np.float32))
        lines: Tensor = self.layers(inputs).unflatten(1, (-1, 1 + RANKS))
        shared, own = lines[:, :1], lines[:, 1:]
        return (shared + own) * torch.tensor([1.0] + [_SLOPE_SCALE] * RANKS)


class RecurrentNetwork(nn.Module):
    """The memory, the hands' values and the edge, for one rule set."""

    bankroll: Tensor
    """It bets as near as it can to this times the edge."""

    def __init__(self, rules: Rules, memory_size: int, width: int, remembers: bool) -> None:
        super().__init__()
        self.layout, self.bets = layout_of(rules), np.array(rules.bets)
        self._of_shoe = np.char.startswith(self.layout.fields, "revealed_")
        hand_fields = np.array(self.layout.fields)[~self._of_shoe].tolist()
        hand_sizes = np.array(self.layout.sizes)[~self._of_shoe].tolist()
        self.hand_layout = Layout(tuple(hand_fields), tuple(hand_sizes), self.layout.actions)
        self.memory = Memory(memory_size, remembers)
        self.hands = HandNetwork(self.hand_layout, width)
        self.edge_weights = _zeroed(nn.Linear(2 * RANKS, 1))
        self.register_buffer("bankroll", torch.tensor(0.0))

    def split(self, observations: Integers) -> tuple[Tensor, Integers]:
        """The cards revealed, which go to the memory, and the rest, which is the hand."""
        revealed = observations[:, self._of_shoe].astype(np.float32, order="C")
        return torch.from_numpy(revealed), observations[:, ~self._of_shoe]

    def edge(self, forecasts: Tensor) -> Tensor:
        """What a round is expected to win, for each unit bet."""
        terms = torch.cat([forecasts, forecasts.square() / RANKS], dim=-1)
        edges: Tensor = self.edge_weights(terms).squeeze(-1)
        return _EDGE_SCALE * edges

    def bet_actions(self, forecasts: Tensor) -> Integers:
        return nearest_bets((self.bankroll * self.edge(forecasts)).detach().numpy(), self.bets)

    def arrays(self) -> dict[str, NDArray[Any]]:
        weights = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        return weights | {"format": np.array(FORMAT)}

    def load_arrays(self, arrays: dict[str, NDArray[Any]]) -> None:
        if arrays["format"] != FORMAT:
            raise ValueError(f"it has format {arrays['format']}, and this release reads {FORMAT}")
        for name, tensor in self.state_dict().items():
            tensor.copy_(checked_tensor(arrays, name, tensor))


class MemoryPolicy:
    """Plays as the network values the actions. Make a new one after the weights change."""

    def __init__(self, network: RecurrentNetwork, index: ObservationIndex | None = None) -> None:
        self.network, self.layout = network, network.layout
        # Hands recur, so the hand network runs once for each, and its lines are kept.
        self._index = ObservationIndex(network.hand_layout) if index is None else index
        self._lines = np.empty((0, self.layout.actions, 1 + RANKS), np.float32)

    @torch.no_grad()
    def step(
        self, observations: Integers, masks: Flags, memory: Tensor | None, starts: Flags
    ) -> tuple[Integers, Tensor]:
        network = self.network
        if memory is None:
            memory = torch.zeros(len(observations), network.memory.size)
        revealed, hands = network.split(observations)
        kept = memory * torch.tensor(~starts)[:, None]
        (forecasts,), state = network.memory(revealed[None], kept)
        betting = self.layout.column(observations, "question") == BET
        playing = np.flatnonzero(~betting)
        rows = self._index.add(hands[playing])
        values = self.action_values(rows, forecasts.numpy().take(playing, axis=0))
        actions = network.bet_actions(forecasts)
        actions[playing] = np.where(masks[playing], values, -np.inf).argmax(axis=1)
        return actions, state

    @torch.no_grad()
    def action_values(self, rows: Integers, forecasts: NDArray[np.float32]) -> NDArray[np.float32]:
        """Of the hands at these rows of the index, in opening bets."""
        if len(new_hands := self._index.observations[len(self._lines) :]):
            self._lines = np.concatenate([self._lines, self.network.hands(new_hands).numpy()])
        lines = self._lines.take(rows, axis=0)
        values: NDArray[np.float32] = np.einsum("har,hr->ha", lines[..., 1:], forecasts)
        return values + lines[..., 0]


def load_recurrent(run: Run) -> MemoryPolicy:
    """The policy of a recurrent run, from plain arrays."""
    require_revealed_shoe(run.config.rules)
    remembers = run.config.settings.get("memory") != "none"
    with reading_arrays(run.folder / NETWORK_FILE) as arrays:
        sizes = len(arrays["memory.write.weight"]), len(arrays["hands.layers.0.weight"])
        if max(sizes) > MAX_WIDTH:
            raise ValueError(f"a layer has over {MAX_WIDTH} units")
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random stream
            network = RecurrentNetwork(run.config.rules, *sizes, remembers)
        network.load_arrays(arrays)
    return MemoryPolicy(network)


def nearest_bets(amounts: NDArray[Any], bets: Integers) -> Integers:
    """The index of the bet on offer that is nearest to each amount."""
    return np.searchsorted((bets[:-1] + bets[1:]) / 2, amounts)


def require_revealed_shoe(rules: Rules) -> None:
    if not (rules.penetration and rules.bets):
        raise InputError(
            f"A memory for cards needs a shoe that lasts and a choice of bets, which {rules} "
            "lacks. Use --rules vegas-shoe, or give casino rules --penetration and --bets."
        )
    if rules.counting != "revealed":
        raise InputError(
            f"--counting {rules.counting} leaves nothing to remember. Use --counting revealed, "
            "or train.tabular or train.ppo."
        )


def checked_tensor(arrays: dict[str, NDArray[Any]], name: str, like: Tensor) -> Tensor:
    tensor = torch.tensor(arrays[name], dtype=like.dtype)
    if tensor.shape != like.shape or not tensor.isfinite().all():
        raise ValueError(f"{name} is not {tuple(like.shape)} finite numbers")
    return tensor


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
