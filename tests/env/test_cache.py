"""Compiled code is cached, and never outlives the source that it came from."""

import os
import subprocess
import sys

HELPER = (
    "from blackjack_env.compiled.jit import inlined\n\n@inlined\ndef payout():\n    return {}\n"
)
MAIN = """
from blackjack_env.compiled.jit import kernel
from helper import payout

@kernel
def play():
    return payout()

print(play())
"""


def test_an_edit_to_a_callee_in_another_file_compiles_again(tmp_path):
    def run():
        done = subprocess.run(
            [sys.executable, "-B", "main.py"],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        return done.stdout.strip(), "Compiling" in done.stderr

    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "helper.py").write_text(HELPER.format(1.5))
    assert [run(), run()] == [("1.5", True), ("1.5", False)]
    (tmp_path / "helper.py").write_text(HELPER.format(1.2))
    assert run() == ("1.2", True)
