"""Whole games through a real pipe, against transcripts that have been read and kept.

After a change of wording, or of the cards that a seed deals, write them anew and read the diff:

    UPDATE_GOLDENS=1 python -m pytest tests/game/test_transcripts.py
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from blackjack_env.rules import PRESETS

GOLDEN = Path(__file__).parent / "golden"
GAMES = {
    **{name: f"--rules {name} --seed {seed} --rounds 3" for seed, name in enumerate(PRESETS)},
    "match": "--against optimal --coach --seed 20 --rounds 3",
    "dealing": "--rules twist-classic --opponent equilibrium --coach --seed 22 --rounds 3",
    "full-table": "--rules single-deck --players 2 --with basic --seed 21 --rounds 2",
}


@pytest.fixture
def typed(play, regular, scores):
    """What the regular player types in a game, found by a rehearsal that leaves no record."""

    def rehearse(flags):
        answers = []

        def noted(transcript):
            answers.append(regular(transcript))
            return answers[-1]

        play(flags, noted)
        scores.unlink()
        return "".join(f"{answer}\n" for answer in answers).encode()

    return rehearse


@pytest.mark.parametrize("name", GAMES)
def test_a_game_reads_as_its_golden_transcript(name, pipe, typed):
    shown = pipe(GAMES[name], typed(GAMES[name])).decode()
    transcript = "".join(f"{line.rstrip()}\n" for line in shown.splitlines())
    if os.environ.get("UPDATE_GOLDENS"):
        (GOLDEN / f"{name}.txt").write_text(transcript, "utf-8")
    assert transcript == (GOLDEN / f"{name}.txt").read_text("utf-8")
    assert "\x1b" not in shown
    assert max(map(len, transcript.splitlines())) <= 80


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_encoding_gets_plain_characters(encoding, pipe, typed, monkeypatch):
    answers = typed(match := "--against random --seed 0 --rounds 2")
    monkeypatch.setenv("PYTHONIOENCODING", encoding)
    shown = pipe(match, b"\x81\n" + answers).decode("ascii")
    _, shown = shown.split("Please answer", 1)  # the byte that neither encoding has
    assert "+---+" in shown
    assert "On decisions" in shown
    assert "\\" not in shown


def test_the_first_prompt_waits_for_no_slow_import(scores):
    script = (
        "import sys; from evaluate.play import main; main(sys.argv[1:]); "
        "print({'numba', 'scipy', 'PIL', 'blackjack_env.solver'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "--scores", scores, "--seed", "0"]
    shown = subprocess.check_output(command, input="", encoding="utf-8")
    assert "Stick or twist?" in shown
    assert shown.endswith("set()\n")


def test_torch_is_left_alone_without_a_neural_agent(scores):
    script = (
        "import sys; from evaluate.play import main; main(sys.argv[1:]); "
        "print({'torch', 'matplotlib'} & set(sys.modules))"
    )
    arguments = ["--watch", "random", "--against", "optimal", "--rounds", "1", "--scores", scores]
    shown = subprocess.check_output([sys.executable, "-c", script, *arguments], encoding="utf-8")
    assert "On results" in shown
    assert shown.endswith("set()\n")
