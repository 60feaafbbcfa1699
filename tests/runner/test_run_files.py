"""Run folders among other programs' files, on a full disk, after a kill, and when damaged."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from blackjack_env import InputError
from blackjack_env.files import reading_arrays, replacing, write_arrays
from blackjack_env.runs import writing
from blackjack_env.runs.run import find_run, run_folders
from train.__main__ import main as blackjack_train


@pytest.mark.parametrize("text", ['{"model": "bert", "format": 7}', "[1]", "not JSON", "[" * 9999])
def test_another_programs_config_is_not_the_latest_run(command, text):
    command("--steps 10")
    Path("runs/other").mkdir()
    Path("runs/other/config.json").write_text(text)
    assert find_run("latest").folder == Path("runs/tabular-twist-0")


def test_a_damaged_latest_run_is_not_passed_over(command):
    command("--steps 10")
    command("--steps 10 --seed 1")
    Path("runs/tabular-twist-1/config.json").write_text("{")
    with pytest.raises(InputError, match=r"tabular-twist-1.config\.json is damaged"):
        find_run("latest")


def test_a_config_that_makes_no_sense_is_named(command, refusal):
    command("--steps 10 --out run")
    path = Path("run/config.json")
    good = json.loads(path.read_text())
    changes = [{"seed": seed} for seed in (-1, 2**32, 0.5, True, None)]
    changes += [{"steps": steps} for steps in (-1, 0, 10**30, "many")]
    changes += [{"format": "1"}, {"format": 0}, {"algorithm": "ppp"}, {"rules": []}]
    changes += [{"seat": "dealer"}, {"settings": {"exploration": -1}}, {"settings": {"x": 1}}]
    texts = [json.dumps(good | change) for change in changes]
    texts += ["[" * 100_000, json.dumps(good).replace('"seed": 0', '"seed": ' + "9" * 5000)]
    for text in texts:
        path.write_text(text)
        assert str(path) in refusal("--resume run --steps 20")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_full_disk_names_the_file_and_leaves_the_run_as_it_was(command, refusal):
    import resource

    command("--steps 4000 --out run")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("run/table.npz").stat().st_size, limits[1]))
    try:
        said = refusal("--resume run --steps 50000")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert said == "error: run/table.npz: File too large."


def test_resuming_clears_away_the_drafts_of_a_killed_process(command):
    command("--steps 10 --out run")
    Path("run/.4242.table.npz").touch()
    Path("run/.notes").touch()
    command("--resume run --steps 20")
    assert {path.name for path in Path("run").glob(".*")} - {".lock"} == {".notes"}


def test_a_file_is_synced_before_it_takes_its_place(monkeypatch):
    path, existed = Path("file"), []
    monkeypatch.setattr(os, "fsync", lambda _: existed.append(path.exists()))
    with replacing(path) as draft:
        draft.write_text("whole")
    assert existed == [False]


def test_replacing_waits_for_a_reader_as_windows_demands(monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def replace_when_free(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_when_free)
    with replacing(Path("file")) as draft:
        draft.write_text("whole")
    assert Path("file").read_text() == "whole"


def test_no_flipped_byte_changes_an_array_unnoticed():
    path, values = Path("arrays.npz"), np.arange(20.0)
    write_arrays(path, values=values)
    whole, noticed = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            with reading_arrays(path) as arrays:
                read = arrays["values"]
        except InputError as error:
            noticed += "arrays.npz is damaged" in str(error)
        else:
            assert read.tolist() == values.tolist()
    assert noticed > values.nbytes


def test_a_run_that_is_half_unpacked_is_no_run_and_is_cleared_away(command):
    command("--steps 10 --out run")
    files = writing.pack(Path("run"))
    Path("runs").mkdir()
    Path("run").rename("runs/.seed=0.partial")
    assert run_folders() == []
    writing.unpack(files, Path("runs/seed=0"))
    assert list(Path("runs").iterdir()) == run_folders() == [Path("runs/seed=0")]


@pytest.mark.parametrize(
    ("sample", "file"), [("ppo-twist", "model.zip"), ("tabular-twist", "table.npz")]
)
def test_a_checkpoint_with_a_flipped_byte_is_not_resumed(sample, file):
    shutil.copytree(Path(__file__).parents[1] / "released" / "samples" / sample, "run")
    content = bytearray((path := Path("run", file)).read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(SystemExit, match=f"{file} is damaged"):
        blackjack_train([sample.split("-")[0], "--resume", "run", "--steps", "3000001"])
