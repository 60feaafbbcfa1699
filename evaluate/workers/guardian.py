"""A small process that starts a worker, and makes sure that the worker is cleaned up.

A worker cannot be trusted to end itself: it may be stuck in C code, where no Python thread or
signal handler runs. Nor can the parent be relied on to end it, as the parent may be killed. So this
*guardian* process stands between them.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil

KILLED = 128  # as in a shell, a worker that was ended by signal N has the exit status KILLED + N
_PR_SET_CHILD_SUBREAPER = 36


def guard(scratch: str, *command: str) -> None:
    """Run the command on this process's stdin and stdout, and exit with the command's status.

    Here stderr is the reading end of a pipe from the parent. When the parent writes to it, or dies,
    the worker is killed. Whenever the worker ends, all its descendants are killed and the folder
    `scratch` is deleted.
    """
    if sys.platform == "linux":  # so that a descendant whose parent has died becomes our child
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    worker = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
    os.close(0)
    os.close(1)

    def stop_when_told() -> None:
        with suppress(OSError):
            os.read(2, 1)
        _kill_descendants()

    signal.signal(signal.SIGTERM, lambda *_: _kill_descendants())
    Thread(target=stop_when_told, daemon=True).start()
    status = worker.wait()
    if sys.platform != "win32":  # macOS adopts no orphans, but most stay in the worker's group
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.pid, signal.SIGKILL)
    while killed := _kill_descendants():  # again, as one may have started another meanwhile
        psutil.wait_procs(killed, timeout=1)
    os.chdir(Path(scratch).parent)  # Windows cannot delete the working folder
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(KILLED - status if status < 0 else status)


def _kill_descendants() -> list[psutil.Process]:
    killed = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
            killed.append(process)
    return killed
