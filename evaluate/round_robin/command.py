"""The flags of `python -m evaluate.round_robin`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import tyro

from blackjack_env import InputError
from blackjack_env.layout import Seat
from blackjack_env.output.saving import file_format
from blackjack_env.output.text_tables import show
from blackjack_env.runs.run import find_run
from evaluate.cli import RuleFlags, Switch, flag, read_flags, short_errors
from evaluate.round_robin.results import FORMATS
from evaluate.round_robin.tournament import built_in, env_of, round_robin


@dataclass(frozen=True, kw_only=True)
class RoundRobinFlags:
    """Play every player against every dealer of a twist game, exactly, and draw a heat map."""

    policies: Annotated[tyro.conf.Positional[tuple[str, ...]], flag("POLICY...")] = ()
    """More entrants. A run takes the seats that it was trained in, and any other policy both."""
    players: Annotated[tuple[str, ...], flag("POLICY...")] = ()
    """The players, in place of the built-in ones."""
    dealers: Annotated[tuple[str, ...], flag("POLICY...")] = ()
    """The dealers, in place of the built-in ones."""
    out: Annotated[Path | None, flag("FILE")] = None
    """The .png, .svg, .pdf or .csv to write: else round-robin-RULES.png, or none with --json."""
    json: Switch = False
    """Print the returns for a script."""
    rules: RuleFlags = field(default_factory=RuleFlags)

    def extras(self, seat: Seat) -> list[str]:
        return [
            name
            for name in self.policies
            if not (run := find_run(name)) or seat in run.config.seats
        ]


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(RoundRobinFlags, "python -m evaluate.round_robin", arguments)
    if flags.out:
        file_format(flags.out, FORMATS)
    players, dealers = flags.extras("player"), flags.extras("dealer")
    env = flags.rules.env(env_of([*players, *flags.players], [*dealers, *flags.dealers]))
    rules = env.rules
    players += flags.players or built_in(rules, "player")
    dealers += flags.dealers or built_in(rules, "dealer")
    if flags.out and flags.out.resolve() in [Path(name).resolve() for name in players + dealers]:
        raise InputError(f"--out would overwrite the entrant {flags.out}. Name another file.")
    with redirect_stdout(sys.stderr):  # a user's policy may print
        results = round_robin(players, dealers, env)
    if flags.json:
        print(results.to_json())
    else:
        show(results.text())
    if flags.out or not flags.json:
        results.save(path := flags.out or Path(f"round-robin-{rules.name}.png"))
        print(f"\nSaved {path}", file=sys.stderr if flags.json else sys.stdout)
