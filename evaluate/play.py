"""The terminal game: `python -m evaluate.play`, also installed as `blackjack`."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress


def main(arguments: Sequence[str] | None = None) -> None:
    with _leaving_at_once():
        # Imported late: this takes a moment, in which Ctrl+C must already work.
        from evaluate.cli import read_flags, short_errors
        from evaluate.game.flags import PlayFlags

        with short_errors():
            flags = read_flags(PlayFlags, "python -m evaluate.play", arguments)
            from evaluate.game.setup import open_session  # which --help does without

            session = open_session(flags)
    with short_errors(), suppress(KeyboardInterrupt):
        session.play()


@contextmanager
def _leaving_at_once() -> Iterator[None]:
    """Ctrl+C ends the process. Imports and the compiler would garble a KeyboardInterrupt."""
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


if __name__ == "__main__":
    main()
