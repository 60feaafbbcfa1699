"""Turns a sweep's flags into the list of runs to train, one for each combination of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple, Protocol

from blackjack_env import InputError
from blackjack_env.runs.run import RUNS, Run, is_run
from blackjack_env.runs.settings import HIDDEN, has_hidden_part, hide_secrets
from blackjack_env.runs.writing import RunSpec, path_safe, require_empty
from evaluate.cli import command_line
from train.runner.api import algorithm_named
from train.runner.command import new_spec, read_training_flags, start

MAX_RUNS = 1000
USUAL_SEEDS = ["0", "1", "2"]


class Job(NamedTuple):
    """One run of a sweep."""

    spec: RunSpec
    keywords: dict[str, str]
    """The flags of a user's function, as typed. The run's config hides any secrets in them."""


class Sweepable(Protocol):
    """What a sweep can train: a built-in algorithm, or a function that the user wrote."""

    @property
    def name(self) -> str: ...

    def job(self, flags: dict[str, str]) -> Job:
        """Return the description of one run, given a single value for each flag."""

    def train(self, job: Job, out: Path) -> None: ...


@dataclass(frozen=True)
class BuiltIn:
    """Lets a sweep train one of the built-in algorithms, such as ppo."""

    name: str

    def job(self, flags: dict[str, str]) -> Job:
        algorithm = algorithm_named(self.name)
        return Job(new_spec(algorithm, read_training_flags(algorithm, as_arguments(flags))), {})

    def train(self, job: Job, out: Path) -> None:
        start(algorithm_named(self.name), job.spec, out)


@dataclass(frozen=True)
class Plan:
    """All the runs of a sweep. `jobs` maps each run's folder to the job that will fill it."""

    folder: Path
    jobs: dict[Path, Job]

    @classmethod
    def of(cls, method: Sweepable, words: Sequence[str], out: Path | None) -> "Plan":
        """Plan a run for each combination of the flags' values, and check them all."""
        choices = _choices(words)
        varied = [flag for flag, values in choices.items() if len(values) > 1 or flag == "seed"]
        jobs: dict[str, Job] = {}
        for values in product(*choices.values()):
            chosen = dict(zip(choices, values, strict=True))
            job = method.job(chosen)
            name = ",".join(f"{flag}={_label(flag, chosen[flag], job)}" for flag in varied)
            if name in jobs and path_safe(HIDDEN) in name:
                raise InputError(
                    f"Two runs would be called {name}, as a secret is never stored. Give it one "
                    "value, or if it is no secret, a name without a word such as key or token."
                )
            if name in jobs:
                raise InputError(f"Two runs would be called {name}. Give each value once.")
            jobs[name] = job
        games = {job.spec.config.rules.name for job in jobs.values()}
        game = "mixed" if len(games) > 1 else games.pop()
        folder = out or RUNS / f"sweep-{path_safe(method.name)}-{game}"
        return cls(folder, {folder / name: job for name, job in jobs.items()})

    def still_to_train(self) -> list[Path]:
        """Return the folders of the runs that have not been trained yet."""
        return [folder for folder, job in self.jobs.items() if not _is_there(folder, job.spec)]


def as_arguments(flags: dict[str, str]) -> list[str]:
    return [word for flag, value in flags.items() for word in (f"--{flag}", value)]


def _choices(words: Sequence[str]) -> dict[str, list[str]]:
    """Return the values that were given to each flag, with the seeds last."""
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


def _label(flag: str, text: str, job: Job) -> str:
    """Return a flag's value as it appears in a run folder's name, with any secret hidden."""
    stored = job.spec.config.settings.get(flag.replace("-", "_"))
    return path_safe(str(stored) if has_hidden_part(stored) else hide_secrets(text, ()))


def _is_there(folder: Path, spec: RunSpec) -> bool:
    """Return True if the folder holds this run, finished, and False if it is empty or missing.

    Raise `InputError` if it holds anything else, so that nothing is overwritten.
    """
    if not is_run(folder):
        require_empty(folder)
        return False
    run = Run.open(folder)
    had, wanted = (
        config.model_dump(include={"algorithm", "seat", "seed"}) | config.recipe
        for config in (run.config, spec.config)
    )
    # This comes first, as another version may also store the same settings and code differently.
    if had.get("version", wanted["version"]) != wanted["version"]:
        raise InputError(
            f"{folder} was trained by blackjack-env {had['version']}, and so cannot be pooled with "
            f"runs of {wanted['version']}. To train more, change --out. To rank these: "
            + command_line("python", "-m", "evaluate", folder.parent)
        )
    if differences := [name for name in wanted | had if had.get(name) != wanted.get(name)]:
        what = ", ".join(differences)
        edits = " Any edit to the code counts, even to a comment." * ("code" in differences)
        raise InputError(
            f"{folder} already holds a different run (in its {what}).{edits} Change --out."
        )
    if not run.finished:
        raise InputError(f"{folder} holds an unfinished run. Resume it, or change --out.")
    return True
