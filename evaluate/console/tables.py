"""Plain columns of text, for a terminal or a pipe."""

from collections.abc import Iterable, Sequence
from textwrap import fill

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from evaluate.cli import plain_console

WIDTH = 80
_UNLIMITED = 10_000


def heading(words: str) -> Text:
    return Text(words, "bold underline")


def paragraph(words: str) -> Text:
    return Text(fill(words, WIDTH))


def grid(titles: Sequence[str], lines: Iterable[Sequence[str]], words: int = 1) -> RenderableType:
    """The first `words` columns hold words, which may fold. The figures after them never do."""
    columns = [Column(title, overflow="fold") for title in titles[:words]]
    columns += [Column(title, justify="right", no_wrap=True) for title in titles[words:]]
    table = Table(*columns, box=None, pad_edge=False)
    for line in lines:
        table.add_row(*map(Text, line))
    return Padding(table, (0, 0, 1, 0), expand=False)


def show(parts: Iterable[RenderableType]) -> None:
    """Through a pipe, long names stay whole."""
    console = plain_console()
    if console.is_terminal:
        console.print(*parts, sep="\n")
    else:
        print(as_text(parts))


def as_text(parts: Iterable[RenderableType]) -> str:
    console = Console(width=_UNLIMITED, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(*parts, sep="\n")
    return "\n".join(line.rstrip() for line in captured.get().rstrip().splitlines())
