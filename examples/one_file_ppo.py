"""PPO in one file, on the long game `gambler`. `test_my_algorithm.py` tests it.

It handles the two places where most implementations go wrong: a time limit, which is no ending, and
the step in which a vector env only resets.
"""

import gymnasium
import torch
from torch import nn
from torch.distributions import Categorical

import blackjack_env as bj


def network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


def lambda_returns(rewards, values, terminated, truncated, gamma, lam):
    """`values` has one more row than the rest, for the observations after the last step."""
    advantages, advantage = torch.zeros_like(rewards), 0
    for t in reversed(range(len(rewards))):
        # After a truncation, row t + 1 holds the final observation, so its value is the right one.
        delta = rewards[t] + gamma * ~terminated[t] * values[t + 1] - values[t]
        advantage = delta + gamma * lam * ~(terminated[t] | truncated[t]) * advantage
        advantages[t] = advantage
    return advantages + values[:-1]


def train(envs, iterations=120, steps=16, gamma=1.0, lam=0.6, seed=0):
    """Return the actor, the critic, and the last rollout's values and returns."""
    torch.manual_seed(seed)
    inputs = envs.single_observation_space.shape[0]
    actor, critic = network(inputs, envs.single_action_space.n), network(inputs, 1)
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, iterations)
    observation = torch.as_tensor(envs.reset(seed=seed)[0])
    resetting = torch.zeros(envs.num_envs, dtype=torch.bool)

    for _ in range(iterations):
        rows = []
        with torch.no_grad():
            for _ in range(steps):
                policy = Categorical(logits=actor(observation), validate_args=False)
                action = policy.sample()
                after, reward, *ends = map(torch.as_tensor, envs.step(action.numpy())[:4])
                rows.append(
                    (observation, action, policy.log_prob(action), reward, *ends, resetting)
                )
                observation, resetting = after, ends[0] | ends[1]
            observations, actions, log_probs, rewards, *ends, resets = map(
                torch.stack, zip(*rows, strict=True)
            )
            values = critic(torch.cat([observations, observation[None]])).squeeze(-1)
            returns = lambda_returns(rewards.float(), values, *ends, gamma, lam)
            values = values[:-1]

        # A step that only resets ignores its action, so nothing is learned from it.
        data = [it[~resets] for it in (observations, actions, log_probs, values, returns)]
        for batch in torch.randperm(len(data[0])).chunk(8):
            states, taken, old_log_probs, old_values, targets = (it[batch] for it in data)
            advantages = targets - old_values
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            policy = Categorical(logits=actor(states), validate_args=False)
            ratios = (policy.log_prob(taken) - old_log_probs).exp()
            gains = torch.min(ratios * advantages, ratios.clamp(0.8, 1.2) * advantages)
            critic_loss = (critic(states).squeeze(-1) - targets).square().mean()
            optimiser.zero_grad()
            (critic_loss - gains.mean() - 0.05 * policy.entropy().mean()).backward()
            optimiser.step()
        schedule.step()
    return actor, critic, (values, returns)


def main(iterations: int = 120) -> float:
    envs = gymnasium.make_vec("blackjack_env/GamblerOneHot-v0", 1024, max_episode_steps=20)
    envs = bj.watch(envs)
    actor, critic, rollout = train(envs, iterations)
    report = bj.diagnose(envs, policy=actor, critic=critic, discount=1, rollout=rollout)
    print(report)
    return report.regret


if __name__ == "__main__":
    main()
