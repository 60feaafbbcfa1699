"""The runs that a sweep's flags ask for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

from agents.runs.folders import require_empty
from agents.runs.run import CONFIG_FILE, RUNS, Run, RunConfig
from blackjack_env import InputError
from train.learner import Algorithm
from train.runner.flags import new_config, read_training_flags

MAX_RUNS = 1000
USUAL_SEEDS = ["0", "1", "2"]
_LONGEST_VALUE = 40  # in a folder's name


@dataclass(frozen=True)
class Plan:
    folder: Path
    runs: list[Run]

    @classmethod
    def of(cls, algorithm: Algorithm, words: Sequence[str], out: Path | None) -> "Plan":
        """A run for each combination of the flags' values. All are checked before any starts."""
        choices = _choices(words)
        varied = [flag for flag, values in choices.items() if len(values) > 1 or flag == "seed"]
        configs: dict[str, RunConfig] = {}
        for values in product(*choices.values()):
            chosen = dict(zip(choices, values, strict=True))
            name = ",".join(f"{flag}={_for_a_path(chosen[flag])}" for flag in varied)
            if name in configs:
                raise InputError(f"Two runs would be called {name}. Give each value once.")
            arguments = [word for flag in chosen for word in (f"--{flag}", chosen[flag])]
            flags = read_training_flags(algorithm, arguments)
            configs[name] = new_config(algorithm, flags, arguments)
        games = {config.rules.name for config in configs.values()}
        folder = (
            out or RUNS / f"sweep-{algorithm.name}-{'mixed' if len(games) > 1 else games.pop()}"
        )
        return cls(folder, [Run(folder / name, config) for name, config in configs.items()])

    def still_to_train(self) -> list[Run]:
        """Runs that this sweep finished before are kept. Anything else in the way is refused."""
        return [run for run in self.runs if not _is_there(run)]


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


def _for_a_path(value: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", value)[-_LONGEST_VALUE:]


def _is_there(run: Run) -> bool:
    if not (run.folder / CONFIG_FILE).exists():
        require_empty(run.folder)
        return False
    found, incidental = Run.open(run.folder), {"format", "command", "versions"}
    had, wanted = (each.config.model_dump(exclude=incidental) for each in (found, run))
    if had != wanted or not found.finished:
        raise InputError(f"{run.folder} already holds a different run. Change --out.")
    return True
