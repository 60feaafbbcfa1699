"""The game: `python -m evaluate.play`, also installed as `blackjack`."""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial


def main(arguments: Sequence[str] | None = None) -> None:
    with _leaving_at_once():
        # Imported late: this takes a moment, in which Ctrl+C must already work.
        from evaluate.cli import read_flags, short_errors
        from evaluate.game.flags import PlayFlags

        with short_errors():
            flags = read_flags(PlayFlags, "python -m evaluate.play", arguments)
            from evaluate.game.setup import open_game  # later still, as --help does not need it
            from evaluate.game.terminal import Terminal, with_notice

            if flags.web:
                from evaluate.web.pages import Pages
                from evaluate.web.server import listen, serve

                flags.check()
                listener = listen(flags.port)
                play = partial(serve, with_notice(partial(Pages, flags)), listener)
            else:
                game = with_notice(partial(open_game, flags))
                play = partial(Terminal(flags.pause).play, game, with_notice(game.start))
    with short_errors():
        play()


@contextmanager
def _leaving_at_once() -> Iterator[None]:
    """Make Ctrl+C end the process at once, inside the `with` block.

    A `KeyboardInterrupt` in the middle of an import or a compile can turn into a confusing error.
    """
    if threading.current_thread() is not threading.main_thread():  # only it can handle signals
        yield
        return
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


if __name__ == "__main__":
    main()
