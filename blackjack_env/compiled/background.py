"""Runs a compile in a child process, which ends when this process does.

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

from filelock import FileLock

# The child's input closes when its parent ends, even if the parent is killed. Numba writes each
# cache file under a temporary name first, so the child can stop at any moment.
_CHILD = """
import gc, os, pickle, sys, threading
gc.disable()
sys.path[:], job = pickle.load(sys.stdin.buffer)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
pickle.loads(job)()
os._exit(0)
"""


class BackgroundJob:
    """A job that one process on the machine runs, however many processes want it done.

    If the child cannot be started or fails, nothing is raised: the caller can do the job itself.
    """

    def __init__(self, lock_file: Path) -> None:
        self._lock = FileLock(lock_file, blocking=False, thread_local=False)
        self._child: subprocess.Popen[bytes] | None = None

    def start(self, job: Callable[[], object]) -> None:
        """Start the job, unless this process has done so or another one holds the lock."""
        if self._child:
            return
        with suppress(OSError):  # which includes the lock being taken
            self._lock.acquire()
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # so that interrupting a notebook's cell spares it
            )
            atexit.register(self.stop)
            assert self._child.stdin
            pickle.dump((sys.path, pickle.dumps(job)), self._child.stdin)
            self._child.stdin.flush()

    def stop(self) -> None:
        """End the child, if it is still running and this process is its parent."""
        if self._child:
            with suppress(OSError), self._child:
                self._child.kill()
            self._lock.release(force=True)
