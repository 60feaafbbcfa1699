"""Calls an object's methods in a fresh Python process, which never outlives its parent.

`multiprocessing` will not do: its children run the user's script again and inherit the environment,
and Dask's workers may not have any. Replies are JSON, so a child cannot make its parent run code.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from math import inf
from pathlib import Path
from threading import Thread
from time import monotonic, sleep
from typing import Any, Self

from blackjack_env import InputError
from evaluate.workers.guardian import KILLED, guard

_ROOT = Path(__file__).parents[2]  # a checkout may not be installed
_SECONDS_BETWEEN_CHECKS = 0.1  # of the time limit


class Subprocess:
    """A worker process that holds one object. Whatever the worker prints is dropped.

    `time_limit` is for all the calls together. `scratch` is a temporary folder, which is removed
    when the worker ends, even if this process has been killed.
    """

    def __init__(
        self,
        pickled_object: bytes,
        scratch: Path,
        environment: Mapping[str, str],
        *,
        module_path: Iterable[str] | None = None,
        folder: Path | None = None,
        time_limit: float = inf,
    ) -> None:
        # "" is the working folder, where a user's own evaluate.py would hide this package.
        path = [*filter(None, module_path or sys.path), str(_ROOT)]
        guardians_end, lifeline = os.pipe()
        with os.fdopen(guardians_end, "rb") as stderr:
            self._process = subprocess.Popen(
                [*_command(guard, path), scratch, *_command(serve, path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={**environment, "OMP_NUM_THREADS": "1"},
                cwd=folder,
                start_new_session=True,  # so that the guardian outlives a closed terminal
            )
        self.kill = weakref.finalize(self, _kill, self._process, lifeline)  # at the latest on exit
        self._time_limit, self._seconds_left, self._deadline = time_limit, inf, inf
        self._unsent = [pickled_object]
        Thread(target=self._enforce_deadline, daemon=True).start()

    def call(self, method: str, *arguments: object) -> Any:
        """Call a method of the object in the worker, and return its result.

        Any failure, including a crash or running out of time, is raised as an `InputError`.
        """
        if self._unsent:  # the clock starts once the worker has made its imports
            self.call("__init__", self._unsent.pop())
            self._seconds_left = self._time_limit
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        self._deadline = monotonic() + self._seconds_left
        try:
            pickle.dump((method, arguments), requests)
            requests.flush()
            result, error, seconds = json.loads(replies.readline())
        except (OSError, ValueError):
            raise InputError(self._why_it_ended()) from None
        finally:
            self._deadline = inf
        self._seconds_left -= seconds  # the worker's own time, without that of the messages
        if self._seconds_left < 0:
            raise InputError(self._why_it_ended())
        if error is not None:
            raise InputError(error)
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        with suppress(OSError), self._process:  # closes the pipes
            pass

    def _enforce_deadline(self) -> None:
        while self._process.poll() is None and monotonic() < self._deadline:
            sleep(_SECONDS_BETWEEN_CHECKS)
        self.kill()

    def _why_it_ended(self) -> str:
        is_late = self._seconds_left < 0 or monotonic() >= self._deadline
        with suppress(subprocess.TimeoutExpired):  # its pipe closes a moment before it ends
            self._process.wait(0 if is_late else 5)
        self.kill()
        if is_late:
            return f"It took over the time limit of {self._time_limit:g} s."
        if (number := (status := self._process.wait()) - KILLED) in signal.valid_signals():
            return f"Its process was ended by a signal: {signal.strsignal(number)}."
        return f"It ended its process, with status {status}."


def _command(function: Callable[..., None], module_path: list[str]) -> list[str]:
    """Return a command line that calls the function, passing it any arguments appended later."""
    code = (
        f"import sys; sys.path[:] = {module_path!r}; "
        f"from {function.__module__} import {function.__name__} as main; main(*sys.argv[1:])"
    )
    return [sys.executable, "-P", "-c", code]


def _kill(guardian: subprocess.Popen[bytes], lifeline: int) -> None:
    """Kill the worker, by writing to the pipe that its supervising process watches, and wait."""
    # Closing the pipe is not enough if this process has been forked, as the fork has a copy.
    with suppress(OSError), os.fdopen(lifeline, "wb") as pipe:
        pipe.write(b"\n")
    guardian.wait()


def serve() -> None:
    """Run the worker's main loop, which answers the method calls that a `Subprocess` sends.

    The first request holds the pickled object whose methods are then called.
    """
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    for stream in (0, 1):  # so that the object's own input and output touch neither pipe
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    served = None
    while True:
        method, arguments = pickle.load(requests)
        result, error, start = None, None, monotonic()
        try:
            if served is None:
                served = pickle.loads(*arguments)
            else:
                result = getattr(served, method)(*arguments)
        except BaseException as raised:
            error = described(raised)
        replies.write(json.dumps([result, error, monotonic() - start]) + "\n")
        replies.flush()


def described(error: BaseException) -> str:
    """Return an error's message, with its type in front unless it is an `InputError`."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
