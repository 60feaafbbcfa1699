"""The terminal: saying things, and asking until the answer makes sense."""

import io
import os
import sys
import time
from collections.abc import Callable
from typing import TypeVar

from rich.console import Console, RenderableType
from rich.text import Text

from blackjack_env import InputError

Answer = TypeVar("Answer")

WIDTH = 80
_WORDS_TO_QUIT = ("q", "quit", "exit")
_RED_CARD = r"\w+ of (Hearts|Diamonds)"


class Quit(Exception):
    """The player typed q, or the input ended."""


class Terminal:
    def __init__(self, pause: float) -> None:
        # Under NO_COLOR rich would still send the codes for bold and dim.
        self._console = Console(
            color_system=None if os.environ.get("NO_COLOR") else "auto",
            markup=False,
            emoji=False,
            highlight=False,
        )
        self._console.width = min(self._console.width, WIDTH)
        self._pause = pause if sys.stdout.isatty() else 0
        sys.stdin = sys.stdin or io.StringIO()  # closed input is input that has ended
        if hasattr(sys.stdin, "reconfigure"):
            sys.stdin.reconfigure(errors="replace")

    @property
    def ascii_only(self) -> bool:
        return self._console.options.ascii_only

    def show(self, picture: RenderableType = "") -> None:
        self._console.print(picture)

    def say(self, sentence: str, style: str = "") -> None:
        text = Text(sentence, style)
        text.highlight_regex(_RED_CARD, "red")
        self.show(text)

    def warn(self, sentence: str) -> None:
        """Unwrapped, so that a path in it stays whole."""
        self._console.print(Text(sentence, "yellow"), soft_wrap=True)

    def linger(self) -> None:
        time.sleep(self._pause)

    def ask(self, question: str, read: Callable[[str], Answer], hint: Callable[[], str]) -> Answer:
        """`read` gets the answer in lower case, and raises InputError to have it asked again."""
        while (answer := self._answer(question)) not in _WORDS_TO_QUIT:
            try:
                if answer != "?":
                    return read(answer)
                self.say(hint(), "cyan")
            except InputError as error:
                self.say(str(error), "yellow")
        raise Quit

    def _answer(self, question: str) -> str:
        try:
            self._console.print(Text(question, "bold"), end=" ", soft_wrap=True)
            typed = input()
        except (EOFError, KeyboardInterrupt):
            self.show()
            raise Quit from None
        answer = "".join(filter(str.isprintable, " ".join(typed.split())))
        if not (sys.stdin.isatty() and sys.stdout.isatty()):  # no terminal has echoed it
            self._console.print(answer, soft_wrap=True)
        return answer.lower()
