"""Records best play on `vegas` as a Minari dataset, and loads it in d3rlpy. Needs both."""

import d3rlpy
import gymnasium
import minari
import numpy as np

import blackjack_env as bj


def record(rounds: int) -> minari.MinariDataset:
    best = bj.solve("vegas")
    env = minari.DataCollector(gymnasium.make("blackjack_env/Vegas-v0"), record_infos=True)
    for seed in range(rounds):
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            observation, _, over, _, _ = env.step(best.policy(observation[None])[0])
    taken = minari.list_local_datasets()
    name = next(
        name for n in range(len(taken) + 1) if (name := f"blackjack/optimal-v{n}") not in taken
    )
    env.create_dataset(
        name,
        algorithm_name="optimal",
        description="Best play on vegas.",
        # Exact, for minari.get_normalized_score: 0 is random legal play, and 1 is best play.
        ref_min_score=best.assess("random").expected_return,
        ref_max_score=best.expected_return,
    )
    env.close()
    return minari.load_dataset(name)


def to_d3rlpy(dataset: minari.MinariDataset) -> d3rlpy.dataset.ReplayBuffer:
    """Convert a Minari dataset to a d3rlpy replay buffer.

    Minari stores one more observation than an episode has actions, and the last must be left out.
    In d3rlpy 2.8, `d3rlpy.datasets.get_minari` pairs the actions with the wrong observations.
    """
    episodes = [
        d3rlpy.dataset.Episode(
            episode.observations[:-1].astype(np.float32),
            episode.actions[:, None],
            episode.rewards[:, None].astype(np.float32),
            terminated=True,
        )
        for episode in dataset
    ]
    return d3rlpy.dataset.ReplayBuffer(
        d3rlpy.dataset.InfiniteBuffer(),
        episodes=episodes,
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=int(dataset.action_space.n),  # otherwise only the actions taken are counted
    )


def main(rounds: int = 1000) -> tuple[minari.MinariDataset, d3rlpy.dataset.ReplayBuffer]:
    dataset = record(rounds)
    buffer = to_d3rlpy(dataset)
    print(f"{dataset.id}: {dataset.total_episodes} rounds, {buffer.transition_count} transitions")
    return dataset, buffer


if __name__ == "__main__":
    main()
