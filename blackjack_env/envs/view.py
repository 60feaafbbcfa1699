"""What lies on a table, as plain values with the hidden cards left out."""

from dataclasses import dataclass
from typing import NamedTuple

from blackjack_env.compiled.records import Record
from blackjack_env.engine.records import OVER
from blackjack_env.layout import ACE_VALUE, BET, DEALER
from blackjack_env.rules import Rules

RANKS = ("A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K")
SUITS = "♣♦♥♠"


class Card(NamedTuple):
    rank: int  # 1 (ace) to 13 (king)
    suit: int  # clubs, diamonds, hearts, spades

    @property
    def is_red(self) -> bool:
        return self.suit in (1, 2)

    def __str__(self) -> str:
        return RANKS[self.rank - 1] + SUITS[self.suit]


@dataclass(frozen=True)
class HandView:
    cards: tuple[Card | None, ...]  # None lies face down
    total: int | None  # None while any card is face down
    soft: bool
    stuck: bool
    doubled: bool
    surrendered: bool
    split: bool
    reward: float | None  # for each unit of the opening bet, once the round is over

    @property
    def opening_21(self) -> bool:
        return self.total == 21 and len(self.cards) == 2 and not self.split


@dataclass(frozen=True)
class SeatView:
    hands: tuple[HandView, ...]
    playing: int  # which of the hands
    bet: int
    insured: bool
    reward: float | None  # once the round is over


@dataclass(frozen=True)
class TableView:
    dealer: HandView
    seats: tuple[SeatView, ...]
    over: bool


def view_of(table: Record, rules: Rules, viewer: int = 0) -> TableView:
    """A full table as the players see it, or as the dealer does.

    While bets are taken, the last round of the shoe is still lying there, face up.
    """
    settled = table.phase == OVER or table.seats[0].question == BET
    hears_dealer = settled or viewer == DEALER or rules.dealer_announces
    held: dict[tuple[int, int], list[Card | None]] = {}
    for card, seat, hand, face_up in table.laid[: table.laid_count].tolist():
        visible = settled or (seat == DEALER if viewer == DEALER else face_up)
        shown = Card(card % 13 + 1, card // 13) if visible else None
        held.setdefault((seat, hand), []).append(shown)

    def hand_view(hand: Record, seat: int, place: int) -> HandView:
        cards = tuple(held.get((seat, place), ()))
        secret = seat == DEALER and not hears_dealer
        cards = cards[:2] if secret else cards
        known = bool(cards) and None not in cards and not (secret and rules.dealer_takes_turns)
        undeclared = seat != DEALER and table.seats[seat].question == ACE_VALUE
        return HandView(
            cards,
            total=int(hand.points if undeclared else hand.total) if known else None,
            soft=known and bool(hand.soft) and not undeclared,
            stuck=bool(cards and hand.stuck) and not secret,
            doubled=bool(hand.doubled),
            surrendered=bool(hand.surrendered),
            split=bool(hand.split),
            reward=float(table.seats[seat].hand_rewards[place])
            if settled and seat != DEALER
            else None,
        )

    def seat_view(number: int) -> SeatView:
        seat = table.seats[number]
        places = range(seat.hand_count if held else 0)
        hands = tuple(hand_view(seat.hands[place], number, place) for place in places)
        reward = float(seat.reward) if settled and held else None
        return SeatView(hands, int(seat.hand), int(seat.bet), bool(seat.insured), reward)

    seats = tuple(map(seat_view, range(table.players)))
    return TableView(hand_view(table.dealer, DEALER, 0), seats, over=bool(table.phase == OVER))
