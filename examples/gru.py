"""A plain GRU on a level of the memory benchmark, learning from the rewards alone.

It learns each action's value from what its round went on to win. It bets in proportion to its
estimate of the next round's winnings.

    python examples/gru.py                       # trains, saves gru.pt and prints its SCORE
    python -m train.memory examples/gru.py:saved --rules memory-easy
"""

from pathlib import Path

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from evaluate.memory import memory_benchmark

ENV, BETS = "blackjack_env/MemoryEasy-v0", torch.tensor([1, 2, 4, 8, 12])
HAND, REVEALED, QUESTION, BET = [0, 1, 2, 4, 5, 6, 7, 18], slice(8, 18), 18, 3


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru, self.hand = nn.GRU(10, 16), nn.Embedding(32 * len(HAND), 64)
        self.count = nn.Linear(16, 64)
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, 5))

    def forward(self, observations: Tensor, memory: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the action values and the new memory. Observations are (steps, envs, fields)."""
        counts, memory = self.gru(observations[..., REVEALED] / 4, memory)
        fields = (observations[..., HAND] + 32 * torch.arange(len(HAND))).flatten(0, 1)
        hands = nn.functional.embedding_bag(fields, self.hand.weight).view(*counts.shape[:2], -1)
        return self.head(hands + self.count(counts)), memory

    @torch.no_grad()
    def step(self, observations, masks, memory, starts):  # this method makes it a policy
        if memory is not None:
            memory = memory * torch.tensor(~starts)[:, None]
        (values,), memory = self(torch.tensor(observations)[None], memory)
        bets = (400 * values[:, :1] - BETS).abs().argmin(1)  # the Kelly bet, for a bankroll of 400
        moves = np.where(masks, values, -np.inf).argmax(1)
        return np.where(observations[:, QUESTION] == BET, bets, moves), memory


@torch.no_grad()
def play(envs: gymnasium.vector.VectorEnv, network: Network, noise: float) -> list[Tensor]:
    """Play one shoe in each env. Return the observations, actions, returns and steps in play."""
    (observations, info), memory, dealing, steps = envs.reset(), None, True, []
    while np.any(dealing):
        seen, moving = torch.tensor(observations), observations[:, QUESTION] != BET
        (values,), memory = network(seen[None], memory)
        values[~info["action_mask"]] = -100  # finite, as nothing is legal once a shoe has ended
        actions = (values + noise * torch.randn_like(values)).argmax(1) * torch.tensor(moving)
        cost = values.amax(1) - values[range(len(actions)), actions]
        observations, rewards, ended, _, info = envs.step(actions.numpy())
        live = dealing & np.ones_like(ended)
        steps.append((seen, actions, rewards.astype(np.float32), cost, live & moving, live))
        dealing = live & ~ended
    seen, actions, returns, costs, moving, live = (
        torch.tensor(np.stack(column)) for column in zip(*steps, strict=True)
    )
    # A return runs to the end of its round, with the estimated cost of exploring added back.
    for at in range(len(returns) - 1, 0, -1):
        returns[at - 1] += moving[at] * (returns[at] + costs[at])
    return [seen, actions, returns, live]


def train(batches: int = 1000, seed: int = 0) -> Network:
    torch.manual_seed(seed)
    envs, network = gymnasium.make_vec(ENV, 1024), Network()
    envs.reset(seed=seed)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, batches)
    for _ in range(batches):
        seen, actions, returns, live = play(envs, network, noise=0.25)
        values = network(seen, None)[0].gather(2, actions[..., None])[..., 0]
        optimizer.zero_grad()
        (values - returns)[live].square().mean().backward()
        optimizer.step()
        schedule.step()
    return network


saved = Network()
if Path("gru.pt").exists():
    saved.load_state_dict(torch.load("gru.pt"))

if __name__ == "__main__":
    torch.save((network := train()).state_dict(), "gru.pt")
    print(memory_benchmark({"GRU": network}, ENV)[0])
