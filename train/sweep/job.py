"""One run of a sweep, trained in a process of its own on any machine, and sent back.

Runs cannot share a process, as learners seed the generators that a process shares.
"""

import os
import pickle
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple

from agents.runs.files import naming
from agents.runs.folders import Files, pack
from evaluate.cli import short_errors
from train.runner.spec import RunSpec

_JOB, _RUN, _ERRORS = "job.pickle", "run", "errors.txt"


class Outcome(NamedTuple):
    files: Files
    fault: str | None = None


def run_job(pickled_method: bytes, spec: RunSpec) -> Outcome:
    with TemporaryDirectory(prefix="blackjack-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        with naming(scratch / _JOB):
            (scratch / _JOB).write_bytes(pickle.dumps((pickled_method, spec)))
        if not (status := _run_process(scratch)):
            return Outcome(pack(scratch / _RUN))
        said = (scratch / _ERRORS).read_text("utf-8", "replace").strip().splitlines()
        last = said[-1].removeprefix("error: ") if said and status == 1 else None
        return Outcome({}, last or f"Its process ended with status {status}.")


def _run_process(scratch: Path) -> int:
    with (
        (scratch / _ERRORS).open("wb") as errors,
        subprocess.Popen(
            # -P, so that a train.py in the working folder is not taken for this package.
            [sys.executable, "-P", "-m", __name__, scratch],
            env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process,
    ):
        assert process.stdout
        while process.stdout.read(4096):
            pass
        return process.wait()


def _end_with_parent(scratch: Path) -> None:
    """Only the parent reads standard output, so writing to it fails once the parent is gone.

    Waiting on standard input would be simpler, but on Windows that blocks imports of native code.
    """
    with suppress(OSError):
        while True:
            os.write(1, b"\n")
            time.sleep(0.5)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


@short_errors()
def _train_here(scratch: Path) -> None:
    Thread(target=_end_with_parent, args=[scratch], daemon=True).start()
    pickled_method, spec = pickle.loads((scratch / _JOB).read_bytes())
    pickle.loads(pickled_method)(spec, scratch / _RUN)


if __name__ == "__main__":
    _train_here(Path(sys.argv[1]))
