"""Pictures made of characters: the banner, cards and tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.columns import Columns
from rich.console import Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from blackjack_env.envs.view import RANKS, SUITS, Card

_IN_ASCII = str.maketrans("╭╮╰╯─│░" + SUITS, "++++-|#CDHS")
_CARDS_IN_A_ROW = 12


def banner(title: str, rules: str, ascii_only: bool) -> Panel:
    name = Text("B L A C K J A C K", "bold")
    if not ascii_only:
        name = Text.assemble("♠ ", ("♥", "red"), "  ", name, "  ", ("♦", "red"), " ♣")
    name.justify = "center"
    lines = Group(name, Text(title, justify="center"), "", Text(rules))
    keys = Text("? gives a hint, q quits")
    return Panel(lines, box.DOUBLE, subtitle=keys, border_style="green", padding=(0, 2))


def hands(captioned: Iterable[tuple[str, Sequence[Card | None]]], ascii_only: bool) -> Columns:
    """Hands side by side, each under its caption."""
    blocks = (
        Text("\n").join([Text(caption), *_rows_of_cards(cards, ascii_only)])
        for caption, cards in captioned
    )
    return Columns(blocks, padding=(0, 4))


def table(rows: Sequence[dict[str, str]], words_in: int = 1) -> Table:
    """Rows by heading. The first `words_in` columns hold words, and the rest numbers."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    drawn = Table(box=box.ROUNDED, border_style="dim")
    for place, heading in enumerate(headings):
        drawn.add_column(heading, justify="left" if place < words_in else "right", overflow="fold")
    for row in rows:
        drawn.add_row(*(row.get(heading, "") for heading in headings))
    return drawn


def _rows_of_cards(cards: Sequence[Card | None], ascii_only: bool) -> Iterable[Text]:
    for first in range(0, len(cards), _CARDS_IN_A_ROW):
        faces = [_face(card, ascii_only) for card in cards[first : first + _CARDS_IN_A_ROW]]
        yield from (Text.assemble(*line) for line in zip(*faces, strict=True))


def _face(card: Card | None, ascii_only: bool) -> list[tuple[str, str]]:
    """The card's lines, each with its style."""
    top, bottom, style = "░░░", "░░░", "blue"
    if card:
        top, bottom, style = RANKS[card.rank - 1], SUITS[card.suit], "red" if card.is_red else ""
    lines = ["╭───╮", f"│{top:<3}│", f"│{bottom:^3}│", "╰───╯"]
    return [(line.translate(_IN_ASCII) if ascii_only else line, style) for line in lines]
