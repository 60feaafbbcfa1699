"""Q-learning in a dictionary, scored exactly."""

from collections import defaultdict

import gymnasium
import numpy as np

import blackjack_env as bj


def main(rounds: int = 300_000) -> float:
    env = gymnasium.make("blackjack_env/Twist-v0", encoding="tuple")
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    values = defaultdict(lambda: np.zeros(2))
    visits = defaultdict(lambda: np.zeros(2))
    for _ in range(rounds):
        (state, _), over = env.reset(), False
        while not over:
            action = rng.integers(2) if rng.random() < 0.3 else values[state].argmax()
            next_state, reward, over, _, _ = env.step(action)
            target = reward if over else values[next_state].max()
            visits[state][action] += 1
            values[state][action] += (target - values[state][action]) / visits[state][action]
            state = next_state

    def greedy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        rows = [values[tuple(observation)] for observation in observations]
        return np.where(masks, rows, -np.inf).argmax(axis=1)

    return bj.solve("twist").assess(greedy).regret


if __name__ == "__main__":
    print(f"regret {main():.4f}")
