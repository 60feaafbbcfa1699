"""Tianshou's DQN, tested by `diagnose`. Needs tianshou."""

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import blackjack_env as bj


def train(steps: int = 50_000, seed: int = 0) -> dict:
    """Return the arguments for `diagnose`."""
    torch.manual_seed(seed)
    np.random.seed(seed)
    watched = [bj.watch(gymnasium.make("blackjack_env/TwistOneHot-v0")) for _ in range(16)]
    envs = DummyVectorEnv([lambda env=env: env for env in watched])
    envs.seed(seed)
    network = Net(state_shape=envs.observation_space[0].shape, action_shape=2, hidden_sizes=[64])
    policy = DiscreteQLearningPolicy(
        model=network, action_space=envs.action_space[0], eps_training=0.3
    )
    dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), gamma=1, target_update_freq=20)
    collector = Collector(dqn, envs, VectorReplayBuffer(steps, 16), exploration_noise=True)
    dqn.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=256,
            batch_size=512,
            update_step_num_gradient_steps_per_sample=1 / 64,
            verbose=False,
            show_progress=False,
        )
    )
    return {"env": watched, "q": network.model}


def main(steps: int = 50_000) -> float:
    report = bj.diagnose(**train(steps))
    print(report)
    return report.regret


if __name__ == "__main__":
    print(f"regret {main():.4f}")
