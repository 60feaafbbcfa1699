"""A submission's code runs in a copy and a process of its own, and gives only its answers.

That keeps accidents out. It is no sandbox: the code has the user's own rights.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from agents.loading import load_policy
from blackjack_env.arrays import Booleans, Masks, Observations
from blackjack_env.policies import AdaptedPolicy, adapt
from blackjack_env.policies.forms import shown_to
from blackjack_env.policies.interface import Interface
from blackjack_env.runs.fingerprints import OUR_PACKAGES
from blackjack_env.runs.snapshot import as_asked
from evaluate.leaderboard.submissions import Submission
from evaluate.workers.cluster import pickled_with_code
from evaluate.workers.process import Subprocess

_NEEDED_TO_START = ("LD_LIBRARY_PATH", "SYSTEMROOT")
_OWN_FOLDERS = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")


@contextmanager
def isolated(
    submission: Submission, interface: Interface, allow_code: bool, time_limit: float
) -> Iterator[Subprocess]:
    """A process that `RemotePolicy` can ask."""
    with TemporaryDirectory(prefix="blackjack-", ignore_cleanup_errors=True) as scratch:
        main = submission.copy_to(Path(scratch, "submission"))
        environment = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
        environment |= dict.fromkeys(_OWN_FOLDERS, scratch) | {
            "PYTHONHASHSEED": "0",
            "PATH": os.defpath,
        }
        libraries = _libraries(submission.main)
        with Subprocess(
            pickled_with_code(_Answerer(main, interface, allow_code, libraries)),
            Path(scratch),
            environment,
            module_path=libraries,
            folder=main.parent,
            time_limit=time_limit,
        ) as process:
            yield process


class RemotePolicy:
    """The parent's side: it sends the engine's observations, and gets plain numbers back."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call
        self._has_memory, self._takes_one, self._repeatable, counting = call("load")
        if counting:
            self.counting = counting

    def adapted(self, name: str, interface: Interface) -> AdaptedPolicy:
        return AdaptedPolicy(
            name,
            self,
            self,
            shown_to(self, interface.native),
            has_memory=self._has_memory,
            takes_one_observation=self._takes_one,
            repeatable=self._repeatable,
        )

    def __call__(
        self, observations: Observations, masks: Masks, memory: Any = None, starts: Any = None
    ) -> Any:
        """A memory stays in the child. Here it is only None, at first, or True."""
        answer, self._missing = self._call("answer", observations, masks, memory, starts)
        return (answer, True) if self._has_memory else answer

    def lacks(self, observations: Observations) -> Booleans:
        """Of the observations that it has just answered."""
        return np.isin(np.arange(len(observations)), self._missing)


@dataclass
class _Answerer:
    """The child's side."""

    main: Path
    interface: Interface
    allow_code: bool
    libraries: list[str]

    def load(self) -> tuple[Any, ...]:
        self._clear_the_way()
        named = load_policy(self.main.name, seat=self.interface.seat, allow_code=self.allow_code)
        policy = adapt(named, self.interface)
        policy.home.__enter__()  # for good, as no other code runs here
        self._policy, self._memory = replace(policy, home=nullcontext()), None
        counting = getattr(policy, "counting", None)
        return policy.has_memory, policy.takes_one_observation, bool(policy.repeatable), counting

    def answer(
        self, observations: Observations, masks: Masks, remembers: bool | None, starts: Any
    ) -> tuple[list[Any], list[int]]:
        """With the rows that it has no entry for."""
        policy, memory = self._policy, self._memory if remembers else None
        answer, self._memory = policy.answer(observations, masks, memory, starts)
        is_plain = answer.dtype.kind in "biuf" and not policy.translation
        if is_plain and not hasattr(policy.function, "lacks"):
            return answer.tolist(), []
        answers = policy.read(answer, observations, masks)
        return as_asked(answers, masks).tolist(), np.flatnonzero(answers.missing).tolist()

    def _clear_the_way(self) -> None:
        """A checkout may hold the class too, and a student may have a train.py or agents.py."""
        own = {path.stem for path in self.main.parent.glob("*.py")} - {self.main.stem}
        for package in OUR_PACKAGES:
            import_module(package)
            if package in own:
                del sys.modules[package]
        sys.path[:] = self.libraries
        os.environ.pop("LD_LIBRARY_PATH", None)  # it has been read, and is the teacher's


def _libraries(main: Path) -> list[str]:
    """Where modules are found, but for the teacher's folders and any that hold the class."""
    script = getattr(sys.modules["__main__"], "__file__", ".")
    private = {Path.cwd(), Path(script).resolve().parent, *main.resolve().parents}
    folders = (Path(entry).resolve() for entry in sys.path)
    return [str(folder) for folder in folders if folder not in private]
