"""`python -m evaluate.serve`: the OpenEnv environment, on this machine."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from blackjack_env import InputError
from blackjack_env.errors import whole_number
from evaluate.cli import RuleFlags, flag, read_flags, short_errors

_HOST = "127.0.0.1"


@dataclass(frozen=True)
class Flags:
    """Serve the game to OpenEnv's clients, for training language models."""

    reward: Annotated[Literal["winnings", "exact"], flag("winnings|exact")] = "winnings"
    """What each round wins (the default), or each move's value less that of the best move."""
    port: int = 8000
    """With 0, any free port."""
    rules: RuleFlags = field(default_factory=RuleFlags)


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(Flags, "python -m evaluate.serve", arguments)
    port, rules = whole_number("--port", flags.port, 0, 2**16 - 1), flags.rules.resolve()
    from blackjack_env.openenv import create_app  # late, so that a missing extra is a short error

    app = create_app(rules, flags.reward)
    import uvicorn

    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(f"Cannot listen: {error.strerror}. Choose another --port.") from None
    print(f"Serving {rules} at http://{_HOST}:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
