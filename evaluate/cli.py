"""What the commands share: how flags are read, and how bad input ends."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field, make_dataclass, replace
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
    """A flag whose help text states its default in words."""
    return tyro.conf.arg(metavar=metavar, help_behavior_hint="", **details)


# A flag that takes no value, and is off unless given.
Switch = Annotated[bool, flag(), tyro.conf.FlagCreatePairsOff]


class _RuleChoice:
    """The rules: a preset or a file, and any changes to it."""

    rules: str

    @property
    def given(self) -> bool:
        return any(vars(self).values())

    def resolve(self, default: Rules | None = None) -> Rules:
        """The rules asked for. Without --rules the changes apply to `default`, or to twist."""
        return self.env(default).rules

    def env(self, default: MatchupLike | None = None) -> Matchup:
        """As `resolve`, with the encoding of the env that was named."""
        changes = {name: value for name, value in vars(self).items() if value and name != "rules"}
        named = as_matchup(self.rules or default or "twist")
        return replace(named, rules=named.rules.replace(**changes))


def _text_flag(name: str, metavar: str, description: str | None) -> tuple[str, object, object]:
    # Rules reads the text itself, so that a flag and a TOML file accept and refuse the same.
    details = flag(metavar, help=description, prefix_name=False)
    return name, Annotated[str, details], field(default="")


if TYPE_CHECKING:
    RuleFlags = _RuleChoice
else:
    RuleFlags = make_dataclass(
        "RuleFlags",
        [
            _text_flag(
                "rules", "NAME|FILE", f"A TOML file, an env's id, or {', '.join(NAMED_RULES)}."
            ),
            *(
                _text_flag(name, "true|false" if rule.annotation is bool else "X", rule.description)
                for name, rule in Rules.model_fields.items()
            ),
        ],
        bases=(_RuleChoice,),
        namespace={"__doc__": _RuleChoice.__doc__, "__module__": __name__},
        frozen=True,
    )


def read_flags(flags: type[Flags], command: str, arguments: Sequence[str] | None = None) -> Flags:
    return tyro.cli(flags, prog=command, args=arguments)


def command_line(*words: object) -> str:
    """A command to print, quoted for this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([str(word) for word in words])


@contextmanager
def short_errors() -> Iterator[None]:
    """Ends a command with one line in place of a traceback. Also works as a decorator."""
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
