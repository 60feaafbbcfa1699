"""Plain columns of text, for a terminal or a pipe."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from html import escape
from textwrap import fill

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

WIDTH = 80
_UNLIMITED = 10_000


def heading(words: str) -> Text:
    return Text(words, "bold underline")


def paragraph(words: str) -> Text:
    return Text(fill(words, WIDTH, break_on_hyphens=False))


def grid(titles: Sequence[str], lines: Iterable[Sequence[str]], words: int = 1) -> RenderableType:
    """Return a text table with these column titles and these lines of cells.

    The first `words` columns hold text, which may wrap. The rest hold numbers, aligned right.
    """
    columns = [Column(title, overflow="fold") for title in titles[:words]]
    columns += [Column(title, justify="right", no_wrap=True) for title in titles[words:]]
    table = Table(*columns, box=None, pad_edge=False)
    for line in lines:
        table.add_row(*map(Text, line))
    return Padding(table, (0, 0, 1, 0), expand=False)


def show(parts: Iterable[RenderableType]) -> None:
    """Print these headings, paragraphs and text tables.

    If the output is not a terminal, tables are not wrapped, so that long names stay whole.
    """
    console = plain_console()
    if console.is_terminal:
        console.print(*parts, sep="\n")
    else:
        print(as_text(parts))


def as_html(parts: Iterable[RenderableType]) -> str:
    """Return these headings, paragraphs and text tables as HTML, for a notebook to show."""

    def row(tag: str, cells: Iterable[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    blocks = []
    for part in parts:
        if isinstance(part, Padding) and isinstance(table := part.renderable, Table):
            lines = zip(*(column.cells for column in table.columns), strict=True)
            titles = row("th", (column.header for column in table.columns))
            blocks.append(f"<table>{titles}{''.join(row('td', line) for line in lines)}</table>")
        else:
            blocks.append(f"<p>{escape(as_text([part]))}</p>")
    return "\n".join(blocks)


def as_text(parts: Iterable[RenderableType]) -> str:
    console = Console(width=_UNLIMITED, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(*parts, sep="\n")
    return "\n".join(line.rstrip() for line in captured.get().rstrip().splitlines())


def percent(share: float) -> str:
    """Return a share as a percentage. A tiny share is "<0.01%", so that it does not read as 0."""
    return f"{share:.2%}" if share >= 1e-4 else "<0.01%"


def two_digits(number: float) -> str:
    """Return a number rounded to two significant digits, with no exponent, such as 0.00041."""
    return f"{Decimal(f'{number:z.2g}'):f}"


def with_note(name: str, note: str | None) -> str:
    return f"{name} ({note})" if note else name


def plain_console(stderr: bool = False) -> Console:
    """Return a console that prints text as it is given: brackets and colons are never markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
