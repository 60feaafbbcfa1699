"""Textbook Q-learning on Gymnasium's Blackjack-v1, recorded as a run with exact curves.

Run it as it is, or sweep it over seeds and step sizes:

    python -m train.sweep examples/own_learner.py:learn --rules Blackjack-v1 --alpha 0.1 0.01
"""

from collections import defaultdict

import gymnasium
import numpy as np

import blackjack_env as bj


def learn(
    run: bj.Recorder, alpha: float = 0.01, epsilon: float = 0.3, episodes: int = 100_000
) -> None:
    env, rng = gymnasium.make("Blackjack-v1"), np.random.default_rng(run.seed)
    q, steps = defaultdict(lambda: np.zeros(2)), 0
    env.reset(seed=run.seed)
    for episode in range(1, episodes + 1):
        (state, _), done = env.reset(), False
        while not done:
            action = rng.integers(2) if rng.random() < epsilon else q[state].argmax()
            next_state, reward, done, _, _ = env.step(action)
            target = reward if done else q[next_state].max()
            q[state][action] += alpha * (target - q[state][action])
            state, steps = next_state, steps + 1
        if episode % 5000 == 0 or episode == episodes:
            run.record(steps, q)


def main(episodes: int = 100_000) -> float | None:
    with bj.Recorder("q-learning", "Blackjack-v1", seed=0, settings={"episodes": episodes}) as run:
        learn(run, episodes=episodes)
    print(run.result)
    return run.result.regret


if __name__ == "__main__":
    main()
