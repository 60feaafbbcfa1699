"""How often `diagnose` is right, beside what CartPole's score shows of the same bugs.

`python -m benchmarks.diagnosis` prints a line for each learner as it goes, and then the counts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import median
from time import process_time
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
import tyro

import blackjack_env as bj
from benchmarks import planted_networks as networks
from benchmarks import planted_tables as tables
from benchmarks.planted_networks import DQN, PPO, Reinforce
from benchmarks.planted_tables import Student
from examples import one_file_ppo

NAMED_BUGS = """terminal_bootstrap reset_step reward_lag aliased_observation swapped_actions
    dropped_field exploration step_size""".split()  # noqa: SIM905
# Other bugs in a Q-table, each with the name that would be right for it, if it has one.
OTHER_BUGS = {
    "no_bootstrap": "no_bootstrap",
    "same_seed": "same_seed",
    "min_for_max": "wrong_max",
    "argmax_for_max": "wrong_max",
    "stale_state": "stale_state",
    "integer_table": None,
    "shared_row": None,
    "global_count": None,
}
# The seeds take these in turn.
SETTINGS = (
    Student(game="Blackjack-v1"),
    Student(step_size=0.03, epsilon=0.15, discount=0.9),
    Student(step_size=0.1, epsilon=0.3, discount=0.99),
)
RECIPE = {
    "gae_lambda": 0.3,
    "n_steps": 16,
    "batch_size": 1024,
    "n_epochs": 1,
    "learning_rate": lambda remaining: 0.01 * remaining,
    "ent_coef": 0.1,
    "policy_kwargs": {"activation_fn": torch.nn.ReLU},
}
CARTPOLE = PPO(
    game="CartPole-v1", sub_envs=16, steps=64, iterations=40, epochs=3, learning_rate=0.005,
    gamma=0.99, lam=0.95, reward_scale=0.1,
)  # fmt: skip


@dataclass(frozen=True)
class Options:
    seeds: tuple[int, ...] = (0, 1, 2)
    parts: tuple[str, ...] = ("tables", "networks", "libraries", "cartpole", "overhead")


class Case(NamedTuple):
    group: str
    name: str
    train: Callable[[], dict[str, Any]]
    """It returns the arguments for `diagnose`."""
    right_name: str | None = None


def table_cases(seed: int) -> Iterator[Case]:
    def case(group: str, learner: Any, right_name: str | None = None, **changes: Any) -> Case:
        student = replace(SETTINGS[seed % len(SETTINGS)], seed=seed, **changes)
        return Case(group, f"{learner.__name__} {changes}", partial(learner, student), right_name)

    listed, other, sound = "the nine Q-table bugs", "other Q-table bugs", "sound Q-tables"
    for learner in tables.q_learning, tables.monte_carlo, tables.vector_q_learning:
        yield case(sound, learner)
        for bug in NAMED_BUGS:
            if bug != "reset_step" or learner is tables.vector_q_learning:
                # Too little exploration is proved only once the data would allow a low regret.
                longer = {"episodes": 100_000} if bug == "exploration" else {}
                yield case(listed, learner, bug, bug=bug, **longer)
    yield case(listed, tables.q_learning, "illegal_actions", bug="illegal_actions", game="vegas")
    for bug, name in OTHER_BUGS.items():
        # A count can be wrong only in a learner whose step size depends on it.
        counting = {"step_size": None} if bug == "global_count" else {}
        yield case(other, tables.q_learning, name, bug=bug, **counting)
    yield case(other, tables.monte_carlo, "no_bootstrap", bug="forward_sum")
    yield case(other, tables.double_q_learning, "no_bootstrap", bug="one_of_two_tables")
    long_game = {"game": "gambler", "time_limit": 20, "episodes": 5000}
    yield case(other, tables.q_learning, "time_limit", bug="time_limit", **long_game)
    for learner in tables.double_q_learning, tables.sarsa_with_traces, tables.linear_q_learning:
        yield case(sound, learner)
    yield case(sound, tables.q_learning, target="sarsa", start=1.0)
    yield case(sound, tables.q_learning, target="expected")
    yield case(sound, tables.q_learning, baseline_episodes=50_000)
    yield case(sound, tables.q_learning, episodes=5000, evaluation_episodes=100_000)


def network_cases(seed: int) -> Iterator[Case]:
    for learner, bugs in (
        (PPO, networks.PPO_BUGS),
        (Reinforce, networks.REINFORCE_BUGS),
        (DQN, networks.DQN_BUGS),
    ):
        name = learner.__name__
        yield Case("sound networks", name, learner(seed=seed))
        for bug in bugs:
            # The proof of a bug in the returns needs no learning, so a short run shows as much.
            is_short = learner is PPO and bug in networks.BUGS_IN_RETURNS
            train = PPO(bug, seed, iterations=10) if is_short else learner(bug, seed)
            yield Case(f"bugs in {name}", f"{name} {bug}", train)
    for bug in "frozen_target", "no_terminal_mask", "broadcast_loss":
        in_a_round = DQN(bug, seed, networks.TWIST, updates=1000)
        yield Case("bugs in DQN", f"DQN {bug}, on twist", in_a_round)
    short = {"iterations": 40}
    variants: list[tuple[Any, dict[str, Any]]] = [
        (PPO, short | {"normalises_rewards": True, "resets_by_a_step": True}),
        (PPO, short | {"reward_scale": 10, "gamma": 0.97, "lam": 1, "evaluation_steps": 50}),
        (PPO, short | {"learning_rate": 1e-5}),
        (Reinforce, short | {"normalises_returns": True}),
        (DQN, {"updates": 600, "start": 3, "gives_buffer": True}),
        (DQN, {"updates": 600, "reward_scale": 100, "game": networks.TWIST}),
    ]
    for learner, changes in variants:
        name = f"{learner.__name__} {changes}"
        yield Case("sound networks, varied or stopped early", name, learner(seed=seed, **changes))


def library_cases(seed: int) -> Iterator[Case]:
    yield Case("the one-file PPO", "one_file_ppo", partial(_one_file_ppo, seed))
    for name in "PPO", "A2C", "DQN":
        yield Case(f"Stable-Baselines3's {name}", name, partial(_stable_baselines3, name, seed))
    for library, example in ("torchrl", "torchrl_ppo"), ("tianshou", "tianshou_dqn"):
        if find_spec(library):
            yield Case(f"examples/{example}.py", example, partial(_example, example, seed))


def _one_file_ppo(seed: int) -> dict[str, Any]:
    envs = bj.watch(gymnasium.make_vec(networks.GAMBLER, 1024, max_episode_steps=20))
    actor, critic, rollout = one_file_ppo.train(envs, seed=seed)
    return {"env": envs, "policy": actor, "critic": critic, "discount": 1, "rollout": rollout}


def _stable_baselines3(name: str, seed: int) -> dict[str, Any]:
    """PPO has the recipe of examples/sb3_gambler.py. The others keep their defaults."""
    sub_envs, steps, settings = (256, 500_000, RECIPE) if name == "PPO" else (64, 100_000, {})
    envs = bj.watch(bj.BlackjackVecEnv(sub_envs, "gambler", max_episode_steps=20))
    algorithm = getattr(import_module("stable_baselines3"), name)
    model = algorithm("MlpPolicy", envs, gamma=1, seed=seed, **settings)
    return {"env": envs, "q": model.learn(steps)}


def _example(name: str, seed: int) -> dict[str, Any]:
    return import_module(f"examples.{name}").train(seed=seed)


def judge(case: Case) -> tuple[str, float, float]:
    """Return the outcome, and the CPU seconds of the training and of the test."""
    started = process_time()
    arguments = case.train()
    trained, report = process_time(), bj.diagnose(**arguments)
    seconds, outcome = process_time() - trained, report.verdict
    if outcome == "bug" and case.right_name:
        outcome = "bug" if report.bugs[0] == case.right_name else "bug, by another name"
    has_gradient = outcome != "bug" and isinstance(case.train, Reinforce)
    if has_gradient and case.train.gradient_error().verdict == "bug":
        outcome += ", but a bug by gradient_error"
    outcomes = " ".join(check.outcome for check in report.checks.values())
    print(
        f"{case.name}: {outcome} {report.bugs} [{outcomes}], regret {report.regret:.4f}, "
        f"{trained - started:.1f} + {seconds:.1f} s",
        flush=True,
    )
    return outcome, trained - started, seconds


def accuracy(cases: list[Case]) -> None:
    results = defaultdict(list)
    for case in cases:
        results[case.group].append(judge(case))
    print(
        "| learners | verdicts | most CPU seconds to train and test | to test |\n|---|---|---|---|"
    )
    for group, rows in results.items():
        counts = "; ".join(f"{n} {it}" for it, n in Counter(row[0] for row in rows).most_common())
        longest = max(train + test for _, train, test in rows), max(row[2] for row in rows)
        print(f"| {group} | {counts} | {longest[0]:.0f} | {longest[1]:.1f} |")


def cartpole_score(bug: str | None, seed: int) -> float:
    """Return the mean length of the greedy policy's episodes, which is at most 500."""
    actor = replace(CARTPOLE, bug=bug, seed=seed)()["policy"]
    envs, lengths = gymnasium.make_vec("CartPole-v1", 64), np.zeros(64)
    observations, is_alive = envs.reset(seed=seed)[0], np.ones(64, bool)
    while is_alive.any():
        actions = actor(torch.as_tensor(observations)).argmax(1).numpy()
        observations, _, terminated, truncated, _ = envs.step(actions)
        lengths, is_alive = lengths + is_alive, is_alive & ~(terminated | truncated)
    return float(lengths.mean())


def cartpole(seeds: tuple[int, ...]) -> None:
    """A bug shows if its mean score is below the sound learner's worst."""
    scores = {}
    for bug in "sound", *networks.PPO_BUGS:
        scores[bug] = [round(cartpole_score(bug, seed)) for seed in seeds]
        print(f"CartPole, {bug}: {scores[bug]}", flush=True)
    shown = sum(np.mean(it) < min(scores["sound"]) for it in scores.values())
    print(f"CartPole's score shows {shown} of the {len(networks.PPO_BUGS)} bugs in PPO.")


def loop_seconds(env: Any, steps: int) -> float:
    """Time a bare loop, whose actions are drawn beforehand."""
    sub_envs = getattr(env, "num_envs", None)
    drawn = np.random.default_rng(0).integers(2, size=(steps, sub_envs or 1))
    actions: list[Any] = list(drawn) if sub_envs else drawn.ravel().tolist()
    env.reset(seed=0)
    started = process_time()
    for action in actions:
        over = env.step(action)[2]
        if not sub_envs and over:
            env.reset()
    return process_time() - started


def overhead() -> None:
    envs: dict[str, tuple[Any, int]] = {}
    envs["Gymnasium's Blackjack-v1"] = gymnasium.make("Blackjack-v1"), 2000
    envs["twist"] = gymnasium.make(tables.IDS["twist"]), 20_000
    for count in (8, 512):
        envs[f"twist, {count} sub-envs"] = gymnasium.make_vec(tables.IDS["twist"], count), 2000
    print("| env | watch adds |\n|---|---|")
    for name, (env, steps) in envs.items():
        watched = bj.watch(env)
        ratios = [loop_seconds(watched, steps) / loop_seconds(env, steps) for _ in range(7)]
        print(f"| {name} | {median(ratios) - 1:.0%} |", flush=True)


def main(options: Options) -> None:
    sources = {"tables": table_cases, "networks": network_cases, "libraries": library_cases}
    chosen = [source for part, source in sources.items() if part in options.parts]
    accuracy([case for seed in options.seeds for source in chosen for case in source(seed)])
    if "cartpole" in options.parts:
        cartpole(options.seeds)
    if "overhead" in options.parts:
        overhead()


if __name__ == "__main__":
    main(tyro.cli(Options))
