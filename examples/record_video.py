"""Best play on `vegas`, filmed by Gymnasium's `RecordVideo`. Needs moviepy."""

import gymnasium

import blackjack_env as bj


def main(folder: str = "videos", rounds: int = 3) -> None:
    policy = bj.solve("vegas").policy
    env = gymnasium.make("blackjack_env/Vegas-v0", render_mode="rgb_array")
    with gymnasium.wrappers.RecordVideo(env, folder, episode_trigger=lambda _: True) as filmed:
        for seed in range(rounds):
            (observation, _), over = filmed.reset(seed=seed), False
            while not over:
                observation, _, over, _, _ = filmed.step(policy(observation[None])[0])


if __name__ == "__main__":
    main()
