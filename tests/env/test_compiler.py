"""The cache of compiled code, and the private parts of Numba that the compiler leans on."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core.codegen import CPUCodeLibrary

from blackjack_env.compiled.jit import ROW_WIDTH, inlined, kernel, rowwise

HELPER = "from blackjack_env.compiled import jit\n\n@jit.inlined\ndef payout():\n    return {}\n"
MAIN = """
from blackjack_env.compiled.jit import kernel
import helper
from stakes import BET

@kernel
def play(compiled_rules):
    return helper.payout() * BET

print(play(0))
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"


def play(folder, payout=1.5, bet=1, first=""):
    """What a fresh process prints, and whether it says that it compiles."""
    (folder / "helper.py").write_text(HELPER.format(payout))
    (folder / "stakes.py").write_text(f"BET = {bet}")
    if not (folder / "main.py").exists():
        (folder / "main.py").write_text(MAIN)
    done = subprocess.run(
        [sys.executable, "-B", "-c", f"{first}\nimport main"],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder)},
        capture_output=True,
        text=True,
        check=True,
    )
    return float(done.stdout), done.stderr.removeprefix("Compiling the blackjack engine; ")


def test_an_edit_to_a_callee_or_a_constant_in_another_file_compiles_again(tmp_path):
    notice = "later runs use the cache.\n"
    runs = [play(tmp_path, *edit) for edit in ((1.5, 1), (1.5, 1), (1.2, 1), (1.2, 2))]
    assert runs == [(1.5, notice), (1.5, ""), (1.2, notice), (2.4, notice)]


def test_a_full_disk_after_an_edit_stops_neither_that_run_nor_the_next(tmp_path):
    pytest.importorskip("resource")
    play(tmp_path)
    (tmp_path / "main.py").write_text(MAIN.replace("play(0)", "play(0.0)"))
    assert play(tmp_path, first=FULL_DISK) == (1.5, "set NUMBA_CACHE_DIR to a free folder.\n")
    assert play(tmp_path)[0] == 1.5


def test_a_cached_kernel_loads_without_what_compiling_needs(tmp_path):
    play(tmp_path)
    assert play(tmp_path, first="import sys; sys.modules['numba.np.arraymath'] = None") == (1.5, "")


def test_a_kernel_has_no_reference_counts_and_so_cannot_allocate():
    @kernel
    def allocate():
        return np.empty(3)

    with pytest.raises(Exception, match="Only accept returning of array"):
        allocate()


@inlined
def _doubled(number):
    return 2 * number


def test_a_helper_is_optimised_only_as_part_of_its_kernel(monkeypatch):
    optimised, usual = [], CPUCodeLibrary._optimize_final_module
    monkeypatch.setattr(
        CPUCodeLibrary, "_optimize_final_module", lambda it: optimised.append(it.name) or usual(it)
    )
    monkeypatch.setattr("blackjack_env.compiled.compiler._usable_cache", lambda _: None)
    assert kernel(lambda number: _doubled(number))(21) == 42
    assert [name[:8] for name in optimised if name != "nrt"] == ["test_a_h"]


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
    done = subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True)
    assert done == "False\n"
