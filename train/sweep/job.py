"""One run of a sweep, trained in a process of its own on any machine, and sent back.

Runs cannot share a process, as learners seed the generators that a process shares.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from blackjack_env import InputError
from blackjack_env.runs.writing import Files, pack
from evaluate.workers.process import Subprocess
from train.sweep.plan import Job


class Outcome(NamedTuple):
    files: Files
    error: str | None = None


def run_job(pickled_method: bytes, job: Job) -> Outcome:
    with TemporaryDirectory(prefix="blackjack-", ignore_cleanup_errors=True) as scratch:
        try:
            with Subprocess(pickled_method, Path(scratch), os.environ) as process:
                process.call("train", job, out := Path(scratch, "run"))
        except InputError as error:
            return Outcome({}, str(error))
        return Outcome(pack(out))
