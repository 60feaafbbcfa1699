"""The terminal's view of the game: it prints events and reads answers."""

import io
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from rich import box
from rich.columns import Columns
from rich.console import Console, Group, JustifyMethod
from rich.panel import Panel
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from blackjack_env import InputError
from blackjack_env.engine.table.view import RANKS, SUITS, Card
from evaluate.game.seats import YOU
from evaluate.game.view_protocol import (
    Advice,
    Event,
    Heading,
    Question,
    Replay,
    Result,
    Scene,
    Sentence,
    Sheet,
    ShownHand,
    StateMachine,
    Welcome,
)

_WIDTH = 80
_CARDS_IN_A_ROW = 12
_PATIENCE = 3  # seconds, after which slow work is announced
_RED_CARD = r"\w+ of (Hearts|Diamonds)"
_IN_ASCII = str.maketrans("╭╮╰╯─│░" + SUITS, "++++-|#CDHS")
_STYLES = {
    "strong": "bold",
    "draw": "bold",
    "win": "bold green",
    "loss": "bold magenta",
    "coach": "cyan",
    "right": "bold reverse green",
    "wrong": "bold reverse magenta",
    "aside": "dim",
    "definition": "dim",
    "warning": "yellow",
}


class Terminal:
    def __init__(self, pause: float) -> None:
        # Under NO_COLOR rich would still send the codes for bold and dim.
        self._console = Console(
            color_system=None if os.environ.get("NO_COLOR") else "auto",
            markup=False,
            emoji=False,
            highlight=False,
        )
        self._console.width = min(self._console.width, _WIDTH)
        self._pause = pause if sys.stdout.isatty() else 0
        sys.stdin = sys.stdin or io.StringIO()  # with no standard input, the game quits at once
        if hasattr(sys.stdin, "reconfigure"):
            sys.stdin.reconfigure(errors="replace")

    def play(self, game: StateMachine, opening: list[Event]) -> None:
        """Show the events from `game.start()`, then play until the game ends or Ctrl+C."""
        with suppress(KeyboardInterrupt):
            self.show(opening)
            while game.question:
                answer = "" if game.question.automatic else self._answer(game.question)
                try:
                    self.show(with_notice(partial(game.apply, answer)))
                except InputError as error:
                    if game.question is None:  # an agent failed
                        raise
                    self.show([Sentence(str(error), "warning")])
            return
        self.show(game.quit())

    def show(self, events: list[Event]) -> None:
        write = self._console.print
        for event in events:
            match event:
                case Welcome():
                    write(self._banner(event))
                case Heading(text):
                    write(Group("", Rule(Text(text, "bold"), style="green")))
                case Sentence(text, tone, lingers):
                    time.sleep(self._pause * lingers)
                    styled = Text(text, _STYLES.get(tone, ""))
                    styled.highlight_regex(_RED_CARD, "red")
                    write(styled, soft_wrap=tone == "warning")  # a path in it stays whole
                case Advice(text, _, values, unit, caveat):
                    each = ", ".join(f"{one.action} {unit.value(one.value)}" for one in values)
                    listed = f"\n  {unit.measure}{caveat}: {each}" if values else ""
                    write(Text(text + listed, "cyan"))
                case Scene():
                    write(Columns(map(self._hand, _hands_to_draw(event)), padding=(0, 4)))
                    if event.cards_left:
                        write(Text(event.cards_left, "dim"))
                case Sheet():
                    write(Group(*[f"{event.title}:"] * bool(event.title), _text_table(event)))
                case Replay(seed, rounds):
                    flags = f"--seed {seed}" + f" --rounds {rounds}" * bool(rounds)
                    write(Text(f"To play these deals again, add {flags}.", "dim"))

    def _answer(self, question: Question) -> str:
        prompt = f"{question.prompt} [{question.keys}]" if question.keys else question.prompt
        try:
            self._console.print(Text(prompt, "bold"), end=" ", soft_wrap=True)
            typed = input()
        except (EOFError, KeyboardInterrupt):
            self._console.print()
            return "q"
        answer = "".join(filter(str.isprintable, " ".join(typed.split())))
        if not (sys.stdin.isatty() and sys.stdout.isatty()):  # no terminal has echoed it
            self._console.print(answer, soft_wrap=True)
        return answer

    def _banner(self, welcome: Welcome) -> Panel:
        name = Text("B L A C K J A C K", "bold")
        if not self._console.options.ascii_only:
            name = Text.assemble("♠ ", ("♥", "red"), "  ", name, "  ", ("♦", "red"), " ♣")
        name.justify = "center"
        lines = Group(name, Text(welcome.title, justify="center"), "", Text(welcome.rules))
        keys = Text("? gives a hint, q quits")
        return Panel(lines, box.DOUBLE, subtitle=keys, border_style="green", padding=(0, 2))

    def _hand(self, hand: ShownHand) -> Text:
        lines = [Text(f"{hand.name}: {hand.total}" if hand.total else hand.name)]
        for first in range(0, len(hand.cards), _CARDS_IN_A_ROW):
            faces = map(self._face, hand.cards[first : first + _CARDS_IN_A_ROW])
            lines += (Text.assemble(*line) for line in zip(*faces, strict=True))
        return Text("\n").join(lines)

    def _face(self, card: Card | None) -> Iterator[tuple[str, str]]:
        """Yield the lines that draw a card, each with its style."""
        top, bottom, style = "░░░", "░░░", "blue"
        if card:
            top, bottom, style = RANKS[card.rank - 1], SUITS[card.suit], "red" * card.is_red
        for line in ("╭───╮", f"│{top:<3}│", f"│{bottom:^3}│", "╰───╯"):
            yield line.translate(_IN_ASCII) if self._console.options.ascii_only else line, style


def with_notice(step: Callable[[], Result]) -> Result:
    """Run `step`, and print a notice if it takes long, as when the solver is being compiled."""
    notice = "Working... Loading and compiling can take a minute the first time."
    # A progress bar replaces sys.stderr while it shows, so that is looked up late.
    timer = threading.Timer(_PATIENCE, lambda: print(notice, file=sys.stderr))
    timer.start()
    try:
        return step()
    finally:
        timer.cancel()


def _hands_to_draw(scene: Scene) -> list[ShownHand]:
    """Return the hands with the viewer's first. While one seat is asked, the others are hidden."""
    asked = [seat for seat in scene.seats if any(hand.in_play for hand in seat)]
    hands = [
        hand._replace(name=f"> {hand.name}") if hand.in_play and len(seat) > 1 else hand
        for seat in asked or scene.seats
        for hand in seat
    ]
    return [scene.dealer, *hands] if scene.dealer.name == YOU else [*hands, scene.dealer]


def _text_table(sheet: Sheet) -> Table:
    headings = list(dict.fromkeys(heading for row in sheet.rows for heading in row))
    table = Table(box=box.ROUNDED, border_style="dim")
    for place, heading in enumerate(headings):
        is_text = place < sheet.text_columns
        fits = all(len(row.get(heading, "")) <= _WIDTH // 3 for row in sheet.rows)
        justify: JustifyMethod = "left" if is_text else "right"
        stays_whole = fits if is_text else " " not in heading
        table.add_column(heading, justify=justify, overflow="fold", no_wrap=stays_whole)
    for row in sheet.rows:
        table.add_row(*(row.get(heading, "") for heading in headings))
    return table
