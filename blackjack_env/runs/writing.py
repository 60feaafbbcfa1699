"""Writing a run: its description (`RunSpec`), its locked folder, and its log (`RunLog`)."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from math import isfinite
from pathlib import Path
from platform import python_version
from time import perf_counter
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout

from blackjack_env import __version__
from blackjack_env.baselines.names import is_baseline
from blackjack_env.errors import InputError, whole_number
from blackjack_env.files import is_draft, rename, replacing
from blackjack_env.matchup import Matchup
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import errors_named
from blackjack_env.runs.curve import Point, read_curve, write_curve
from blackjack_env.runs.run import FORMAT, MAX_SEED, PARTIAL, RUNS, Run, RunConfig, Upgrade, is_run
from blackjack_env.runs.settings import hide_secrets
from blackjack_env.runs.snapshot import RIVAL_FILE, Snapshot

MAX_POINTS = 10_000
SECONDS_BETWEEN_CHARTS = 60  # a minimum, as drawing a chart takes longer than scoring
LOCK_FILE = ".lock"
_LONGEST_PART = 40  # the most characters in one part of a folder's name
_LIBRARIES = (
    *("gymnasium", "numpy", "numba"),
    *("torch", "stable-baselines3", "sb3-contrib"),
)

Files = dict[str, bytes]  # the content of each file, by its relative path


@dataclass(frozen=True)
class RunSpec:
    """All that is needed to train a run, on this machine or on another."""

    config: RunConfig
    rival: Snapshot | None = None
    """A copy of the opponent's policy. None for the scripted dealer or a built-in policy."""

    @classmethod
    def of(cls, matchup: Matchup, seed: int, **config: Any) -> Self:
        """Describe a new run in this game. `config` gives the remaining fields of `RunConfig`."""
        rival = snapshot_of_rival(matchup)
        whole = RunConfig(
            rules=matchup.rules,
            seat=matchup.seat,
            encoding=matchup.interface.encoding,
            wrappers=tuple(type(wrapper).__name__ for wrapper in matchup.interface.wrappers),
            rival=hide_secrets(rival.name, ()) if rival else matchup.rival_name,
            rival_digest=rival.digest if rival else None,
            seed=whole_number("seed", seed, 0, MAX_SEED),
            versions=_versions(),
            **config,
        )
        return cls(whole, rival)

    @classmethod
    def resuming(cls, run: Run, rival: Snapshot | None) -> Self:
        """Describe a saved run that is to be resumed, noting any change of library versions."""
        upgrades = run.config.upgrades
        if (installed := _versions()) != run.config.all_versions[-1]:
            step = max((int(point["step"]) for point in read_curve(run.folder)), default=0)
            upgrades += (Upgrade(step=step, versions=installed),)
        return cls(run.config, rival).with_config(format=FORMAT, upgrades=upgrades)

    @property
    def matchup(self) -> Matchup:
        config = self.config
        interface = Interface(config.rules, config.seat, config.encoding)
        return Matchup(interface, self.rival or config.rival)

    def with_config(self, **changes: Any) -> Self:
        return replace(self, config=self.config.model_copy(update=changes))

    def with_points(self, points: int | None) -> Self:
        if points is None:
            return self
        return self.with_config(points=whole_number("points", points, 1, MAX_POINTS))


def snapshot_of_rival(matchup: Matchup) -> Snapshot | None:
    """Return a copy of the opponent's policy, since the file that it came from may change.

    Return None for the scripted dealer or a built-in policy, whose name is enough.
    """
    if (name := matchup.rival_name) is None:
        return None
    with errors_named(name):
        observations, probabilities = matchup.rival_table
    if is_baseline(matchup.rival):
        return None
    nowhere = np.zeros(len(observations), bool)
    return Snapshot(name, matchup.rivals_interface, observations, probabilities, nowhere)


def _versions() -> dict[str, str]:
    versions = {"python": python_version(), "blackjack-env": __version__}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions


@contextmanager
def new_run(config: RunConfig, out: Path | None) -> Iterator[Run]:
    """Yield a new run in an empty folder, which stays locked until the `with` block ends.

    The folder is `out`, or the first free name under runs/. If it was made here and nothing gets
    written to it, it is removed again.
    """
    if out:
        require_empty(out)
    made_here = not (out and out.exists())
    folder = out or _claim_default(config)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as after_unlocking, locked(folder):
        require_empty(folder)
        if made_here:  # Windows cannot delete a folder while its lock file is open
            after_unlocking.callback(_remove_if_empty, folder)
        yield Run(folder, config)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep any other process from writing to this run, and delete half-written files in it.

    The system drops a lock when its process dies, so a run that was killed can be resumed.
    """
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is training in {folder}. Wait, or stop it.") from None
    with lock:
        for draft in filter(is_draft, folder.iterdir()):
            draft.unlink()
        yield


def require_empty(folder: Path) -> None:
    if is_run(folder):
        raise InputError(f"{folder} already holds a run. Choose a new or empty folder.")
    if folder.exists() and not _is_empty(folder):
        raise InputError(f"{folder} is not empty. Choose a new or empty folder.")


def path_safe(text: str) -> str:
    """Return the text in a form that any system allows in a folder's name."""
    return re.sub(r"[^\w.+-]+", "_", text)[-_LONGEST_PART:]


def pack(folder: Path) -> Files:
    """Read all of a folder's files, so that they can be sent to another machine."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def unpack(files: Files, folder: Path) -> None:
    """Write files from `pack` as a new folder, which appears whole or not at all."""
    partial = folder.with_name(f".{folder.name}{PARTIAL}")
    shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
    try:
        for name, content in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(partial / name) as draft:
                draft.write_bytes(content)
        if folder.exists():
            require_empty(folder)
            shutil.rmtree(folder)
        rename(partial, folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_empty(folder: Path) -> bool:
    return all(entry.name == LOCK_FILE or is_draft(entry) for entry in folder.iterdir())


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        if _is_empty(folder):
            shutil.rmtree(folder)


def _claim_default(config: RunConfig) -> Path:
    """Make the first folder of runs/NAME, runs/NAME_2, ... that does not exist yet."""
    seat = "-dealer" if config.seat == "dealer" else ""
    name = f"{path_safe(config.algorithm)}-{config.rules.name}{seat}-{config.seed}"
    RUNS.mkdir(exist_ok=True)
    copies = count(2)
    folder = RUNS / name
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = RUNS / f"{name}_{next(copies)}"


class Stopwatch:
    def __init__(self) -> None:
        self._start = perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._start


class RunLog:
    """Writes a run's learning curve, its TensorBoard events and a checkpoint for each point."""

    def __init__(self, run: Run, rival: Snapshot | None, first_step: int = 0) -> None:
        from blackjack_env.runs.events import EventFile  # late, as --help does not need TensorBoard

        self.run = run
        self.curve = [point for point in read_curve(run.folder) if point["step"] <= first_step]
        self.since_point, self._since_chart = Stopwatch(), Stopwatch()
        self._rival, self._events = rival, EventFile(run)
        self._step, self._config_is_written = first_step, False

    @property
    def chart_is_due(self) -> bool:
        return self._since_chart.seconds > SECONDS_BETWEEN_CHARTS

    def add_point(
        self, step: int, metrics: Point, score: Callable[[], Point], save: Callable[[Path], None]
    ) -> None:
        """Score the policy, save a checkpoint, and add a point to the learning curve.

        `score()` returns the scores, and `save(folder)` writes the checkpoint. Because of this
        order, a curve is never ahead of its checkpoint, and if scoring fails then no file is
        changed.
        """
        if learned := step - self._step:
            metrics = metrics | {"time/fps": learned / self.since_point.seconds}
        scoring = Stopwatch()
        point = {"step": step} | score() | metrics | {"time/scoring_seconds": scoring.seconds}
        save(self.run.folder)
        self.write_config()
        self.curve = [earlier for earlier in self.curve if earlier["step"] < step]
        self.curve.append({tag: value for tag, value in point.items() if isfinite(value)})
        write_curve(self.run.folder, self.curve)
        self._events.add_point(point)
        self._step, self.since_point = step, Stopwatch()

    def add_chart(self, png: bytes | None) -> None:
        if png:
            self._events.add_chart(png, self._step)
        self.since_point, self._since_chart = Stopwatch(), Stopwatch()

    def finish(self, steps: int) -> None:
        """Store the run's final number of steps, which a recorder cannot know beforehand."""
        Run(self.run.folder, self.run.config.model_copy(update={"steps": steps})).write_config()

    def write_config(self) -> None:
        if not self._config_is_written:
            if self._rival:
                self._rival.save(self.run.folder / RIVAL_FILE)
            self.run.write_config()
            self._config_is_written = True
