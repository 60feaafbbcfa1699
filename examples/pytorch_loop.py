"""A one-step actor-critic in plain PyTorch on the vector env, scored exactly."""

import gymnasium
import numpy as np
import torch

import blackjack_env as bj


def main(updates: int = 2000) -> float:
    torch.manual_seed(0)
    envs = gymnasium.make_vec("blackjack_env/Twist-v0", 512, autoreset_mode="SameStep")
    sizes = envs.single_observation_space.nvec
    offsets = torch.tensor(sizes.cumsum() - sizes)
    network = torch.nn.Sequential(
        torch.nn.EmbeddingBag(sizes.sum(), 64), torch.nn.ReLU(), torch.nn.Linear(64, 3)
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)

    def forward(observations: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the two actions' logits, and the state's value."""
        outputs = network(torch.as_tensor(observations) + offsets)
        return outputs[:, :2], outputs[:, 2]

    observations, _ = envs.reset(seed=0)
    for _ in range(updates):
        logits, values = forward(observations)
        choice = torch.distributions.Categorical(logits=logits)
        actions = choice.sample()
        observations, rewards, over, _, _ = envs.step(actions.numpy())
        targets = torch.tensor(rewards) + forward(observations)[1].detach() * torch.tensor(~over)
        errors = targets - values
        loss = errors**2 - errors.detach() * choice.log_prob(actions) - 0.05 * choice.entropy()
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()

    def greedy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, forward(observations)[0].detach(), -np.inf).argmax(axis=1)

    return bj.solve("twist").assess(greedy).regret


if __name__ == "__main__":
    print(f"regret {main():.4f}")
