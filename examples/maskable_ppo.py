"""MaskablePPO on casino rules. It finds the env's `action_masks` by itself."""

from sb3_contrib import MaskablePPO

import blackjack_env as bj


def main(steps: int = 500_000) -> list[dict[str, float]]:
    envs = bj.BlackjackVecEnv(256, "single-deck")
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        n_steps=16,
        batch_size=1024,
        n_epochs=2,
        gamma=1,
        learning_rate=3e-3,
        seed=0,
    )
    scores = bj.ExactScoreCallback("single-deck", every=steps // 5)
    model.learn(steps, scores)
    return scores.curve


if __name__ == "__main__":
    for point in main():
        print(f"step {point['step']:9,}  regret {point['exact/regret']:.4f}")
