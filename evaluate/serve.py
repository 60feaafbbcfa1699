"""`python -m evaluate.serve`: serves the OpenEnv environment on this machine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from blackjack_env.errors import whole_number
from evaluate.cli import RuleFlags, flag, read_flags, short_errors


@dataclass(frozen=True)
class ServeFlags:
    """Serve the game to OpenEnv's clients, for training language models."""

    reward: Annotated[Literal["winnings", "exact"], flag("winnings|exact")] = "winnings"
    """The game's own reward (the default), or each move's value less that of the best move."""
    port: int = 8000
    """The port to listen on. With 0, any free port is taken."""
    rules: RuleFlags = field(default_factory=RuleFlags)


@short_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    flags = read_flags(ServeFlags, "python -m evaluate.serve", arguments)
    port, rules = whole_number("--port", flags.port, 0, 2**16 - 1), flags.rules.resolve()
    # Late, so that a missing extra is a short error, and the other commands start without these.
    import uvicorn

    from blackjack_env.openenv import create_app
    from evaluate.web.server import HOST, listen

    listener, app = listen(port), create_app(rules, flags.reward)
    print(f"Serving {rules} at http://{HOST}:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
