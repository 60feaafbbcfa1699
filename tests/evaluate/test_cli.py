from dataclasses import dataclass, field
from pathlib import Path

import pytest

from blackjack_env import InputError, Rules
from blackjack_env.output.text_tables import plain_console
from evaluate.cli import Count, RuleFlags, read_flags, short_errors


@dataclass
class Flags:
    steps: Count = 1
    rules: RuleFlags = field(default_factory=RuleFlags)


def read(*words):
    return read_flags(Flags, "test", words)


@pytest.mark.parametrize("typed", ["2500000", "2.5e6", "2,500,000", "2_500_000"])
def test_a_count_is_read_as_people_type_it(typed):
    assert read("--steps", typed).steps == 2_500_000


@pytest.mark.parametrize("typed", ["1.5", "nan", "inf", "many", "", "1e999999999"])
def test_what_is_no_count_is_refused(typed, capsys):
    with pytest.raises(SystemExit) as ending:
        read("--steps", typed)
    assert ending.value.code == 2
    assert "whole number" in " ".join(capsys.readouterr().err.replace("│", "").split())


def test_rule_flags_change_a_preset_a_file_or_the_default():
    vegas = Rules.preset("vegas")
    changed = read("--rules", "Vegas", "--decks", "2", "--natural-pays", "6:5", "--peek", "false")
    assert changed.rules.resolve() == vegas.replace(decks=2, natural_pays=1.2, peek=False)
    assert read("--decks", "endless").rules.resolve(vegas) == vegas.replace(decks=None)
    Path("house.toml").write_text('preset = "vegas"\ndecks = 4')
    assert read("--rules", "house.toml").rules.resolve(Rules()) == vegas.replace(decks=4)
    assert (read().rules.resolve(), read().rules.given, changed.rules.given) == (
        Rules(),
        False,
        True,
    )


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (InputError("Too many."), "error: Too many."),
        (PermissionError(13, "Permission denied", "x"), "error: x: Permission denied."),
        (BrokenPipeError(), 1),
        (KeyboardInterrupt(), 130),
    ],
)
def test_a_command_ends_without_a_traceback(error, ending):
    with pytest.raises(SystemExit) as caught, short_errors():
        raise error
    assert caught.value.code == ending


def test_a_bug_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError), short_errors():
        raise ZeroDivisionError


def test_text_is_never_markup(capsys):
    plain_console().print("[red]x :smile:")
    assert capsys.readouterr().out == "[red]x :smile:\n"
