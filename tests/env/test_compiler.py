"""The cache of compiled code, and the private parts of Numba that the compiler leans on."""

import os
import subprocess
import sys

import numpy as np
import pytest

from blackjack_env.compiled.jit import ROW_WIDTH, kernel, rowwise

HELPER = "from blackjack_env.compiled import jit\n\n@jit.{}\ndef payout():\n    return {}\n"
MAIN = """
from blackjack_env.compiled.jit import kernel
from helper import payout

@kernel
def play():
    return payout()

print(play())
"""


def play(folder, payout, kind="shared"):
    if payout:
        (folder / "helper.py").write_text(HELPER.format(kind, payout))
    return subprocess.run(
        [sys.executable, "-B", "main.py"],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder)},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(("kind", "announced"), [("shared", True), ("inlined", False)])
def test_an_edit_to_a_callee_in_another_file_compiles_again(tmp_path, kind, announced):
    (tmp_path / "main.py").write_text(MAIN)
    runs = [play(tmp_path, payout, kind) for payout in (1.5, None, 1.2)]
    told = [(done.stdout.strip(), "Compiling" in done.stderr) for done in runs]
    assert told == [("1.5", announced), ("1.5", False), ("1.2", announced)]


def test_a_full_disk_names_the_cache(tmp_path):
    pytest.importorskip("resource")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    (tmp_path / "main.py").write_text(limit + MAIN)
    assert f"File too large: '{tmp_path}" in play(tmp_path, 1.5).stderr.splitlines()[-1]


def test_a_kernel_has_no_reference_counts_and_so_cannot_allocate():
    @kernel
    def allocate():
        return np.empty(3)

    with pytest.raises(Exception, match="Only accept returning of array"):
        allocate()


@rowwise
def _blend(out, share, first, second):
    out[:] = first * share + second - out


@kernel
def _blend_rows(rows):
    _blend(rows[0], 0.25, rows[1], rows[2])


def test_rowwise_arithmetic_is_numpys():
    rows = np.random.default_rng(0).normal(size=(3, ROW_WIDTH))
    expected = [rows[1] * 0.25 + rows[2] - rows[0], *rows[1:].copy()]
    _blend_rows(rows)
    np.testing.assert_allclose(rows, expected, atol=1e-15)


def test_a_small_job_does_not_import_numba():
    script = (
        "import sys, gymnasium, blackjack_env\n"
        "env = gymnasium.make('blackjack_env/Vegas-v0'); env.reset(seed=0); env.step(0)\n"
        "blackjack_env.simulate('twist', lambda seen, masks: seen[:, 0] < 17, 1000, 0)\n"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
