"""Two independent learners meet in the PettingZoo env, and the pair is scored exactly.

Each plays the softmax of its actions' mean returns, at a temperature that falls over time.
"""

from collections import defaultdict

import numpy as np

import blackjack_env as bj
from blackjack_env.aec import BlackjackAECEnv
from blackjack_env.solver import exploitability


class Agent:
    def __init__(self) -> None:
        self.values = defaultdict(lambda: np.zeros(2))
        self.visits = defaultdict(lambda: np.zeros(2))
        self.temperature = 1.0

    def probabilities(self, observation: tuple[int, ...], mask: np.ndarray) -> np.ndarray:
        weights = mask * np.exp(self.values[observation] / self.temperature)
        return weights / weights.sum()

    def learn(self, moves: list[tuple[tuple[int, ...], int]], reward: float) -> None:
        for observation, action in moves:
            values, visits = self.values[observation], self.visits[observation]
            visits[action] += 1
            values[action] += (reward - values[action]) / (visits[action] + 1)


def main(rounds: int = 300_000) -> float:
    env = BlackjackAECEnv("twist", encoding="tuple")
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    agents = {name: Agent() for name in env.possible_agents}
    for played in range(rounds):
        env.reset()
        moves = defaultdict(list)
        for name in env.agent_iter():
            seen, reward, over, _, _ = env.last()
            agent, action = agents[name], None
            if over:
                agent.learn(moves[name], reward)
                agent.temperature = 0.5 * 0.06 ** (played / rounds)
            else:
                twist = agent.probabilities(seen["observation"], seen["action_mask"])[1]
                action = int(rng.random() < (0.05 + 0.9 * twist) * seen["action_mask"][1])
                moves[name].append((seen["observation"], action))
            env.step(action)
    # The solver asks about each observation once, so it needs probabilities and not sampled moves.
    policies = {name: bj.per_observation(agent.probabilities) for name, agent in agents.items()}
    return exploitability(env, policies["player"], policies["dealer"])


if __name__ == "__main__":
    print(f"exploitability {main():.4f}")
