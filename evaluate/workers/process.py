"""Calls an object's methods in a fresh Python process, which never outlives its parent.

`multiprocessing` will not do: its children run the user's script again and inherit the environment,
and Dask's workers may not have any. Replies are JSON, so a child cannot make its parent run code.
"""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import inf
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from time import monotonic, sleep
from typing import Any, BinaryIO, Self

from blackjack_env import InputError

_ROOT = Path(__file__).parents[2]  # a checkout may not be installed
_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"
_SECONDS_BETWEEN_LOOKS = 0.1


class Subprocess:
    """`time_limit` is for all the calls together. What the child prints is dropped.

    `scratch` is a temporary folder, which the child removes if its parent is killed.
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
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD, scratch, *(module_path or sys.path), _ROOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**environment, "OMP_NUM_THREADS": "1"},
            cwd=folder,
            start_new_session=True,
        )
        self.kill = weakref.finalize(self, _kill, self._process)  # once, and at the latest on exit
        self._time_limit, self._seconds_left, self._deadline = time_limit, inf, inf
        self._unsent = [pickled_object]
        Thread(target=self._watch, daemon=True).start()

    def call(self, method: str, *arguments: object) -> Any:
        """Whatever goes wrong in the child is an `InputError` here."""
        if self._unsent:  # the clock starts once the child has made its imports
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
        self._seconds_left -= seconds  # not those that the messages took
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

    def _watch(self) -> None:
        while self._process.poll() is None and monotonic() < self._deadline:
            sleep(_SECONDS_BETWEEN_LOOKS)
        self.kill()

    def _why_it_ended(self) -> str:
        self.kill()
        if self._seconds_left < 0 or monotonic() >= self._deadline:
            return f"It took over {self._time_limit:g} s. See --time-limit."
        if (status := self._process.wait()) < 0:
            return f"Its process was ended by a signal: {signal.strsignal(-status)}."
        return f"It ended its process, with status {status}."


def _kill(process: subprocess.Popen[bytes]) -> None:
    _kill_group(process.pid)
    process.kill()


def _kill_group(leader: int) -> None:
    """With the processes that it started, where the system has groups."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def serve(scratch: str) -> None:
    """The child's side. Its first request brings the object."""
    pipe, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    for stream in (0, 1):  # so that the object's own input and output touch neither pipe
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    del sys.argv[1:]
    requests: SimpleQueue[tuple[str, tuple[Any, ...]]] = SimpleQueue()
    Thread(target=_listen, args=[pipe, requests, scratch], daemon=True).start()
    served = None
    while True:
        method, arguments = requests.get()
        result, error, start = None, None, monotonic()
        try:
            if served is None:
                served = pickle.loads(*arguments)
            else:
                result = getattr(served, method)(*arguments)
        except BaseException as raised:
            is_ours = isinstance(raised, InputError)
            error = str(raised) if is_ours else f"{type(raised).__name__}: {raised}"
        replies.write(json.dumps([result, error, monotonic() - start]) + "\n")
        replies.flush()


def _listen(pipe: BinaryIO, requests: SimpleQueue[Any], scratch: str) -> None:
    """The pipe ends when the parent does."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        _kill_group(os.getpid())
        os._exit(1)
