"""The installed command `blackjack-train ALGORITHM`, which runs `python -m train.ALGORITHM`."""

import sys
from collections.abc import Sequence
from importlib import import_module

from blackjack_env import InputError
from blackjack_env.errors import suggestion
from blackjack_env.runs.run import TRAINERS
from evaluate.cli import short_errors

COMMANDS = (*TRAINERS, "sweep")
USAGE = f"""usage: blackjack-train {{{",".join(COMMANDS)}}} [FLAGS]

Train an agent to play blackjack. For the flags, try blackjack-train ppo --help."""


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    name, *flags = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(USAGE)
    elif name.lower() in COMMANDS:
        import_module(f"train.{name.lower()}").main(flags)
    else:
        raise InputError(f"Unknown algorithm {name!r}. {suggestion(name.lower(), COMMANDS)}")


if __name__ == "__main__":
    main()
