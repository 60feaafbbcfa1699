"""How often `diagnose` names a planted bug, and what it and `watch` cost.

`python -m benchmarks.diagnosis` prints each miss as it goes, and then the tables.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median
from time import process_time
from typing import Any

import gymnasium
import numpy as np
import tyro

from benchmarks.planted import IDS, Student, dqn, monte_carlo, q_learning, vector_q_learning
from blackjack_env import diagnose, watch
from blackjack_env.diagnosis.findings import BUGS

# The seeds take these in turn.
SETTINGS = (
    Student(step_size=None, epsilon=0.2),
    Student(step_size=0.03, epsilon=0.15, discount=0.9),
    Student(step_size=0.1, epsilon=0.3, discount=0.99),
)


@dataclass(frozen=True)
class Options:
    seeds: tuple[int, ...] = (21, 22, 23)
    dqn_seeds: tuple[int, ...] = (21, 22)
    episodes: int = 100_000


def cases(options: Options) -> Iterator[tuple[Any, Student]]:
    for seed in sorted({*options.seeds, *options.dqn_seeds}):
        usual = replace(SETTINGS[seed % len(SETTINGS)], seed=seed, episodes=options.episodes)
        learners = [q_learning, monte_carlo, vector_q_learning] * (seed in options.seeds)
        for learner in learners + [dqn] * (seed in options.dqn_seeds):
            on_one_env = learner in (q_learning, monte_carlo)
            for game in ("twist", "Blackjack-v1"):
                for bug in [None, *BUGS]:
                    if bug != "illegal_actions" and not (bug == "reset_step" and on_one_env):
                        yield learner, replace(usual, game=game, bug=bug)
                if learner is not dqn:
                    yield learner, replace(usual, game=game, start=1.0, on_policy=True)
        if seed in options.seeds:
            for bug in (None, "illegal_actions"):
                yield q_learning, replace(usual, game="vegas", bug=bug)


def accuracy(options: Options) -> None:
    right: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    seconds = []
    for learner, student in cases(options):
        env, q = learner(student)
        given = {learner.__name__: None}
        if learner is dqn:
            given["dqn, with its buffer"] = q.stored
        for name, transitions in given.items():
            started = process_time()
            report = diagnose(env, q, transitions=transitions)
            seconds.append(process_time() - started)
            is_right = report.bugs[:1] == ((student.bug,) if student.bug else ())
            right[name, bool(student.bug)].append(is_right)
            if not is_right:
                print(name, student, report.bugs, report.notes, report.regret, flush=True)
    print("| learner | planted bug named first | sound learners accused |\n|---|---|---|")
    for name in dict.fromkeys(name for name, _ in right):
        named, cleared = right[name, True], right[name, False]
        accused = f"{len(cleared) - sum(cleared)} of {len(cleared)}"
        print(f"| {name} | {sum(named)} of {len(named)} | {accused} |")
    print(f"A diagnosis takes {median(seconds):.1f} CPU seconds, and {max(seconds):.1f} at most.")


def loop_seconds(env: Any, steps: int) -> float:
    """Of a bare loop, whose actions are drawn beforehand."""
    tables = getattr(env, "num_envs", None)
    drawn = np.random.default_rng(0).integers(2, size=(steps, tables or 1))
    actions: list[Any] = list(drawn) if tables else drawn.ravel().tolist()
    env.reset(seed=0)
    started = process_time()
    for action in actions:
        over = env.step(action)[2]
        if not tables and over:
            env.reset()
    return process_time() - started


def overhead() -> None:
    envs: dict[str, tuple[Any, int]] = {}
    envs["Gymnasium's Blackjack-v1"] = gymnasium.make("Blackjack-v1"), 2000
    envs["twist"] = gymnasium.make(IDS["twist"]), 20_000
    for tables in (8, 64, 512, 4096):
        envs[f"twist, {tables} tables"] = gymnasium.make_vec(IDS["twist"], tables), 500
    print("| env | watch adds |\n|---|---|")
    for name, (env, steps) in envs.items():
        watched = watch(env)
        ratios = [loop_seconds(watched, steps) / loop_seconds(env, steps) for _ in range(11)]
        print(f"| {name} | {median(ratios) - 1:.0%} |", flush=True)


if __name__ == "__main__":
    chosen = tyro.cli(Options)
    overhead()
    accuracy(chosen)
