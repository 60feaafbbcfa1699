"""The runs that a sweep's flags ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple, Protocol

from blackjack_env import InputError
from blackjack_env.runs.run import RUNS, Run, is_run
from blackjack_env.runs.writing import RunSpec, path_safe, require_empty
from train.runner.api import algorithm_named
from train.runner.command import new_spec, read_training_flags, start

MAX_RUNS = 1000
USUAL_SEEDS = ["0", "1", "2"]


class Job(NamedTuple):
    spec: RunSpec
    keywords: dict[str, str]
    """As typed, for a user's function. Its config has only what JSON holds, and no secret."""


class Sweepable(Protocol):
    """One of the trainers, or a function of the user's."""

    @property
    def name(self) -> str: ...

    def job(self, flags: dict[str, str]) -> Job:
        """The run that one value for each flag asks for."""

    def train(self, job: Job, out: Path) -> None: ...


@dataclass(frozen=True)
class BuiltIn:
    name: str

    def job(self, flags: dict[str, str]) -> Job:
        algorithm = algorithm_named(self.name)
        return Job(new_spec(algorithm, read_training_flags(algorithm, as_arguments(flags))), {})

    def train(self, job: Job, out: Path) -> None:
        start(algorithm_named(self.name), job.spec, out)


@dataclass(frozen=True)
class Plan:
    folder: Path
    jobs: dict[Path, Job]

    @classmethod
    def of(cls, method: Sweepable, words: Sequence[str], out: Path | None) -> "Plan":
        """A run for each combination of the flags' values. All are checked before any starts."""
        choices = _choices(words)
        varied = [flag for flag, values in choices.items() if len(values) > 1 or flag == "seed"]
        jobs: dict[str, Job] = {}
        for values in product(*choices.values()):
            chosen = dict(zip(choices, values, strict=True))
            name = ",".join(f"{flag}={path_safe(chosen[flag])}" for flag in varied)
            if name in jobs:
                raise InputError(f"Two runs would be called {name}. Give each value once.")
            jobs[name] = method.job(chosen)
        games = {job.spec.config.rules.name for job in jobs.values()}
        game = "mixed" if len(games) > 1 else games.pop()
        folder = out or RUNS / f"sweep-{path_safe(method.name)}-{game}"
        return cls(folder, {folder / name: job for name, job in jobs.items()})

    def still_to_train(self) -> list[Path]:
        """Runs that this sweep finished before are kept. Anything else in the way is refused."""
        return [folder for folder, job in self.jobs.items() if not _is_there(folder, job.spec)]


def as_arguments(flags: dict[str, str]) -> list[str]:
    return [word for flag, value in flags.items() for word in (f"--{flag}", value)]


def _choices(words: Sequence[str]) -> dict[str, list[str]]:
    """The values given to each flag, with the seeds last."""
    choices: dict[str, list[str]] = {}
    values = None
    for word in words:
        if word.startswith("--"):
            flag, *first = word[2:].split("=", 1)
            values = choices.setdefault({"seeds": "seed"}.get(flag, flag.replace("_", "-")), [])
            values += first
        elif values is None:
            raise InputError(f"Expected a flag such as --steps, found {word!r}.")
        else:
            values.append(word)
    if "resume" in choices:
        raise InputError("A sweep has no --resume. Run it again: finished runs are kept.")
    choices["seed"] = choices.pop("seed", USUAL_SEEDS)
    for flag, values in choices.items():
        if not values:
            raise InputError(f"--{flag} needs one value or more.")
    if (count := prod(map(len, choices.values()))) > MAX_RUNS:
        raise InputError(f"That is {count:,} runs. A sweep takes at most {MAX_RUNS:,}.")
    return choices


def _is_there(folder: Path, spec: RunSpec) -> bool:
    if not is_run(folder):
        require_empty(folder)
        return False
    run = Run.open(folder)
    had, wanted = (
        config.model_dump(include={"algorithm", "seat", "seed"}) | config.recipe
        for config in (run.config, spec.config)
    )
    if differences := [name for name in wanted | had if had.get(name) != wanted.get(name)]:
        what = ", ".join(differences)
        raise InputError(f"{folder} already holds a different run (in its {what}). Change --out.")
    if not run.finished:
        raise InputError(f"{folder} holds an unfinished run. Resume it, or change --out.")
    return True
