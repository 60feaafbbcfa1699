"""Tianshou's DQN, scored exactly. Needs tianshou."""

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

from blackjack_env import Rules
from blackjack_env.layout import layout_of
from blackjack_env.solver import solve
from blackjack_env.spaces import one_hot


def main(steps: int = 50_000) -> float:
    torch.manual_seed(0)
    np.random.seed(0)
    envs = DummyVectorEnv([lambda: gymnasium.make("blackjack_env/TwistOneHot-v0")] * 16)
    envs.seed(0)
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
        )
    )

    def greedy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = network(one_hot(observations, layout_of(Rules())))[0].detach().numpy()
        return np.where(masks, values, -np.inf).argmax(1)

    return solve("twist").assess(greedy).regret


if __name__ == "__main__":
    print(f"regret {main():.4f}")
