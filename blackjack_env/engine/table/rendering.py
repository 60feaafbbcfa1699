"""Draws a table as text or as a picture."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from blackjack_env.engine.table.view import RANKS, Card, HandView, TableView
from blackjack_env.errors import InputError, suggestion

RENDER_MODES = ["ansi", "human", "rgb_array"]

_WIDTH, _HEIGHT, _MARGIN = 640, 400, 20
_CARD_WIDTH, _CARD_HEIGHT = 70, 100
_FELT, _RED, _BLACK, _CARD_BACK = "#14633a", "#c8102e", "#161616", "#27408b"


def checked_render_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in RENDER_MODES:
        raise InputError(f"Unknown render_mode {mode!r}. {suggestion(str(mode), RENDER_MODES)}")
    return mode


def render(view: TableView, mode: str | None) -> str | NDArray[np.uint8] | None:
    """Return what Gymnasium's `render` gives in this mode."""
    if mode == "human":
        print(as_text(view))
    elif mode == "ansi":
        return as_text(view)
    elif mode == "rgb_array":
        return as_picture(view)
    return None


def as_text(view: TableView) -> str:
    lines = [
        f"{name:<8} {' '.join(str(card or '??') for card in hand.cards)}  {_caption(hand)}".rstrip()
        for name, hand in [("Dealer", view.dealer), *_player_hands(view)]
    ]
    return "\n".join([*lines, *_results(view), ""])


def as_picture(view: TableView) -> NDArray[np.uint8]:
    image = Image.new("RGB", (_WIDTH, _HEIGHT), _FELT)
    pen = ImageDraw.Draw(image)
    _draw_row(pen, [("Dealer", view.dealer)], top=_MARGIN)
    _draw_row(pen, list(_player_hands(view)), top=190)
    pen.text((_MARGIN, _HEIGHT - 40), "   ".join(_results(view)), "gold", _font(20))
    return np.array(image)


def _player_hands(view: TableView) -> Iterator[tuple[str, HandView]]:
    for number, seat in enumerate(view.seats, 1):
        for hand in seat.hands:
            yield ("Player" if len(view.seats) == 1 else f"Seat {number}"), hand


def _caption(hand: HandView) -> str:
    if not hand.total:
        return ""
    notes = {"bust": hand.bust, "doubled": hand.doubled, "surrendered": hand.surrendered}
    total = f"soft {hand.total}" if hand.soft else str(hand.total)
    return f"({', '.join([total, *(note for note in notes if notes[note])])})"


def _results(view: TableView) -> list[str]:
    rewards = " ".join(f"{seat.reward:+g}" for seat in view.seats if seat.reward is not None)
    if view.goal:  # the reward is then not the round's winnings
        chips = f"Chips    {view.seats[0].chips} of {view.goal}"
        return [f"Won      {rewards}", chips] if rewards else [chips]
    return [f"Reward   {rewards}"] if rewards else []


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _draw_row(pen: ImageDraw.ImageDraw, hands: list[tuple[str, HandView]], top: int) -> None:
    room = (_WIDTH - _MARGIN) / max(len(hands), 1)
    for place, (name, hand) in enumerate(hands):
        left = _MARGIN + place * room
        label = f"{name} {_caption(hand)}" if len(hands) < 3 else _caption(hand)
        pen.text((left, top), label, "white", _font(18))
        spare = max(room - _MARGIN - _CARD_WIDTH, 0)
        spacing = min(_CARD_WIDTH + 8, spare / max(len(hand.cards) - 1, 1))
        for position, card in enumerate(hand.cards):
            _draw_card(pen, card, left + position * spacing, top + 30)


def _draw_card(pen: ImageDraw.ImageDraw, card: Card | None, left: float, top: float) -> None:
    outline = (left, top, left + _CARD_WIDTH, top + _CARD_HEIGHT)
    pen.rounded_rectangle(outline, 7, "white" if card else _CARD_BACK, _BLACK)
    if card:
        ink = _RED if card.is_red else _BLACK
        pen.text((left + 5, top + 3), RANKS[card.rank - 1], ink, _font(20))
        _draw_suit(pen, card.suit, left + _CARD_WIDTH / 2, top + 60, ink)


# Pillow's own font has no suits. Each is circles (x, y, radius) and polygons around its centre.
_STEM = [(0, 0), (-7, 20), (7, 20)]
_SUIT_SHAPES: tuple[tuple[list[tuple[int, int, int]], list[list[tuple[int, int]]]], ...] = (
    ([(0, -10, 9), (-10, 4, 9), (10, 4, 9), (0, 0, 4)], [_STEM]),
    ([], [[(0, -21), (16, 0), (0, 21), (-16, 0)]]),
    ([(-9, -8, 9), (9, -8, 9)], [[(-17, -3), (0, -8), (17, -3), (0, 19)]]),
    ([(-9, 5, 9), (9, 5, 9)], [[(-17, 0), (0, 5), (17, 0), (0, -21)], _STEM]),
)


def _draw_suit(pen: ImageDraw.ImageDraw, suit: int, x: float, y: float, ink: str) -> None:
    circles, polygons = _SUIT_SHAPES[suit]
    for dx, dy, radius in circles:
        pen.ellipse((x + dx - radius, y + dy - radius, x + dx + radius, y + dy + radius), ink)
    for corners in polygons:
        pen.polygon([(x + dx, y + dy) for dx, dy in corners], ink)
