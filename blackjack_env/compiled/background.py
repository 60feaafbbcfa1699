"""Runs a compile in a child process, which finishes it even if this process ends first.

A thread would not do: Numba's compiler is mostly Python, so it would take turns with the caller,
and a fork during the compile would inherit locks that nobody releases.
"""

import atexit
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from blackjack_env.compiled.threads import available_cores

# The child begins its job when its input closes, which happens even if the parent is killed. Numba
# writes each cache file under a temporary name first, so the child can be stopped at any moment.
_CHILD = """
import gc, os, pickle, sys
gc.disable()
sys.path[:], lock_file, job = pickle.loads(sys.stdin.buffer.read())
from filelock import FileLock
with FileLock(lock_file, blocking=False):
    pickle.loads(job)()
os._exit(0)
"""


class BackgroundJob:
    """Runs a function in a child process, unless another process already holds `lock_file`.

    With only one core the job would slow this process down, so it waits until this process ends.
    If the child cannot be started or fails, nothing is raised: the caller can do the job itself.
    """

    def __init__(self, job: Callable[[], object], lock_file: Path) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # so that Ctrl+C spares it
            )
            atexit.register(self._leave_running)
            assert self._child.stdin
            self._child.stdin.write(pickle.dumps((sys.path, lock_file, pickle.dumps(job))))
            self._child.stdin.flush()
            if available_cores() > 1:
                self._child.stdin.close()

    def stop(self) -> None:
        """End the child, if it is still running and this process is its parent."""
        if self._child:
            with suppress(OSError), self._child:
                self._child.kill()

    def _leave_running(self) -> None:
        assert self._child and self._child.stdin
        self._child.returncode = 0  # or Popen would warn that the child is still running
        with suppress(OSError):
            self._child.stdin.close()
