"""What the commands share: reading flags, and reporting bad input as a one-line error."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, make_dataclass
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import tyro

from blackjack_env import InputError, Rules
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.rules import NAMED_RULES

Flags = TypeVar("Flags")


def _read_count(words: list[str]) -> int:
    try:
        number = Decimal(words[0].replace(",", ""))
        if number.adjusted() < 40 and number == number.to_integral_value():
            return int(number)
    except (InvalidOperation, OverflowError):
        pass
    raise ValueError(f"expected a whole number such as 5000 or 1e6, found {words[0]!r}")


_COUNT: Any = tyro.constructors.PrimitiveConstructorSpec(
    nargs=1,
    metavar="N",
    instance_from_str=_read_count,
    is_instance=lambda value: True,
    str_from_instance=lambda value: [str(value)],
)

# Whole numbers, which may be typed as 1e6.
Count = Annotated[int, _COUNT]
OptionalCount = Annotated[int | None, _COUNT]


def flag(metavar: str | None = None, **details: Any) -> Any:
    """Return the annotation that makes a dataclass field a command-line flag.

    The parser, tyro, will not add the default to the help, so the field's docstring should state
    it.
    """
    return tyro.conf.arg(metavar=metavar, help_behavior_hint="", **details)


def flag_name(name: str) -> str:
    """Return the flag for a keyword, such as --time-limit for time_limit."""
    return f"--{name.replace('_', '-')}"


# A flag that takes no value, and is off unless given.
Switch = Annotated[bool, flag(), tyro.conf.FlagCreatePairsOff]


def _text_flag(name: str, metavar: str, description: str | None) -> tuple[str, object, object]:
    # `Rules` parses the text itself, so that a flag and a TOML file accept the same values.
    details = flag(metavar, help=description, prefix_name=False)
    return name, Annotated[str, details], field(default="")


if TYPE_CHECKING:

    class _RuleFields:
        rules: str

else:
    _RuleFields = make_dataclass(
        "_RuleFields",
        [
            _text_flag(
                "rules", "NAME|FILE", f"A TOML file, an env's id, or {', '.join(NAMED_RULES)}."
            ),
            *(
                _text_flag(name, "true|false" if rule.annotation is bool else "X", rule.description)
                for name, rule in Rules.model_fields.items()
            ),
        ],
        namespace={"__module__": __name__},
        frozen=True,
    )


@dataclass(frozen=True)
class RuleFlags(_RuleFields):
    """The rules: a preset or a file, and any changes to it.

    Example:
        As a field of a command's dataclass, this gives it `--rules` and a flag for each rule.

        >>> from evaluate.cli import RuleFlags
        >>> RuleFlags(rules="vegas", decks="2").resolve().decks
        2
    """

    @property
    def given(self) -> bool:
        """Whether any of these flags was typed."""
        return any(vars(self).values())

    def resolve(self, default: Rules | None = None) -> Rules:
        """Return the rules asked for. Without --rules, the changes apply to `default` or twist."""
        return self.env(default).rules

    def env(self, default: MatchupLike | None = None) -> Matchup:
        """Return the game that the flags ask for, with the named env's observation format."""
        changes = {name: value for name, value in vars(self).items() if value and name != "rules"}
        named = as_matchup(self.rules or default or "twist")
        try:
            rules = named.rules.replace(**changes)
        except InputError as error:
            if not (advice := re.search(r"Set (\w+)=([\w.]+)", str(error))):
                raise
            typed = f"{flag_name(advice[1])} {advice[2]}"
            raise InputError(f"{error} Each is a flag here, as in {typed}.") from None
        return named.with_rules(rules)


def read_flags(flags: type[Flags], command: str, arguments: Sequence[str] | None = None) -> Flags:
    """Read a command line into a dataclass, each of whose fields is a flag.

    The docstrings of the class and of its fields become the text of `--help`.

    Args:
        flags: The dataclass.
        command: The command's name, as `--help` should show it.
        arguments: The words to read. By default, those that the program was started with.

    Returns:
        An instance of the dataclass.

    Example:
        >>> from evaluate.cli import RuleFlags, read_flags
        >>> read_flags(RuleFlags, "edge", ["--rules", "vegas", "--decks", "2"]).resolve().decks
        2
    """
    return tyro.cli(flags, prog=command, args=arguments)


def command_line(*words: object) -> str:
    """Return a command to print, quoted for this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([str(word) for word in words])


@contextmanager
def short_errors() -> Iterator[None]:
    """End a command with one line in place of a traceback, if its input or a file is at fault.

    Returns:
        A context manager, which also works as a decorator of the command's `main`.

    Example:
        >>> from evaluate.cli import short_errors
        >>> try:
        ...     with short_errors():
        ...         raise bj.InputError("There is no such game.")
        ... except SystemExit as ending:
        ...     print(ending.code)
        error: There is no such game.
    """
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        yield
    except InputError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}"
        )
    except KeyboardInterrupt:
        sys.exit(130)
