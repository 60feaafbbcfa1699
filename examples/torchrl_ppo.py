"""TorchRL's collector and PPO loss on the vector env, tested by `diagnose`. Needs torchrl."""

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import blackjack_env as bj


def train(steps: int = 400_000, seed: int = 0) -> dict:
    """Return the arguments for `diagnose`."""
    torch.manual_seed(seed)
    # TorchRL refuses the default autoreset mode.
    envs = gymnasium.make_vec("blackjack_env/TwistOneHot-v0", 256, autoreset_mode="SameStep")
    envs = bj.watch(envs)
    env = GymWrapper(envs, categorical_action_encoding=True)
    env.set_seed(seed)
    (width,) = envs.single_observation_space.shape
    network = MLP(width, 2, num_cells=[64])
    actor = ProbabilisticActor(
        TensorDictModule(network, ["observation"], ["logits"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    critic = ValueOperator(MLP(width, 1, num_cells=[64]))
    advantage = GAE(gamma=1, lmbda=0.5, value_network=critic)
    ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.05)
    optimizer = torch.optim.Adam(ppo.parameters(), lr=0.01)

    for batch in Collector(env, actor, frames_per_batch=4096, total_frames=steps // 4096 * 4096):
        with torch.no_grad():
            advantage(batch)
        for _ in range(2):
            losses = ppo(batch.reshape(-1))
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
    rollout = batch["state_value"], batch["value_target"]
    policy, values = torch.nn.Sequential(*network), torch.nn.Sequential(*critic.module)
    return {"env": envs, "policy": policy, "critic": values, "rollout": rollout}


def main(steps: int = 400_000) -> float:
    learner = train(steps)
    print(bj.diagnose(**learner))
    return bj.solve(learner["env"]).assess(learner["policy"]).regret


if __name__ == "__main__":
    print(f"regret {main():.4f}")
