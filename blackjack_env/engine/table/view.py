"""What lies on a table, as plain values with the hidden cards left out."""

from dataclasses import dataclass
from typing import NamedTuple

from blackjack_env.compiled.jit import Record
from blackjack_env.engine import payout
from blackjack_env.engine.compiled_rules import compile_rules
from blackjack_env.engine.dealer import peeked_a_natural
from blackjack_env.engine.payout import OUTCOMES, Outcome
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


class Count(NamedTuple):
    """The Hi-Lo card count: the running count, and the true count (per unseen deck)."""

    running: int
    true: int


@dataclass(frozen=True)
class HandView:
    cards: tuple[Card | None, ...]  # None lies face down
    total: int | None  # None while any card is face down
    soft: bool
    ace_undeclared: bool  # the total counts it as 1 for now
    natural: bool  # an opening 21 that the rules reward
    stuck: bool
    out_of_twists: bool  # stuck, as the rules allow it no more cards
    doubled: bool
    surrendered: bool
    split: bool
    # Of a player's hand, once the round is over:
    outcome: Outcome | None
    reward: float | None  # for each unit of the opening bet

    @property
    def bust(self) -> bool:
        return (self.total or 0) > 21


@dataclass(frozen=True)
class SeatView:
    hands: tuple[HandView, ...]
    playing: int  # which of the hands
    waiting: int  # split hands that have yet to get a second card
    bet: int
    chips: int | None  # when playing to a goal; the bet in play has not been taken from them
    insured: bool
    # Once the round is over, in the units of the bet:
    reward: float | None
    insurance_reward: float | None  # its share of the reward


@dataclass(frozen=True)
class TableView:
    dealer: HandView
    seats: tuple[SeatView, ...]
    over: bool
    peeked: bool  # the round is over because the dealer peeked and found a natural
    goal: int | None


def view_of(table: Record, rules: Rules, viewer: int = 0) -> TableView:
    """Return what the players see of a table, or what the dealer sees if `viewer` is `DEALER`.

    While bets are being taken, the cards of the previous round are still on the table, face up.
    """
    compiled, dealer = compile_rules(rules)[0], table.dealer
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
        undeclared = known and seat != DEALER and table.seats[seat].question == ACE_VALUE
        paid = settled and seat != DEALER
        full = len(cards) == compiled.max_cards and hand.total <= 21 and not hand.doubled
        return HandView(
            cards,
            total=int(hand.points if undeclared else hand.total) if known else None,
            soft=known and bool(hand.soft) and not undeclared,
            ace_undeclared=bool(undeclared),
            natural=known and bool(compiled.player_naturals and hand.opening_21) and not undeclared,
            stuck=bool(cards and hand.stuck) and not secret,
            out_of_twists=bool(full and hand.stuck),
            doubled=bool(hand.doubled),
            surrendered=bool(hand.surrendered),
            split=bool(hand.split),
            outcome=OUTCOMES[payout.outcome(compiled, hand, dealer)] if paid else None,
            reward=float(payout.hand_result(compiled, hand, dealer)) if paid else None,
        )

    def seat_view(number: int) -> SeatView:
        seat, paid = table.seats[number], settled and held
        places = range(seat.hand_count if held else 0)
        insurance = payout.insurance_result(compiled, seat, dealer) * int(seat.bet)
        return SeatView(
            tuple(hand_view(seat.hands[place], number, place) for place in places),
            playing=int(seat.hand),
            waiting=len(places[seat.hand + 1 :]),
            bet=int(seat.bet),
            chips=int(seat.chips) if rules.goal else None,
            insured=bool(seat.insured),
            reward=float(seat.reward) if paid else None,
            insurance_reward=insurance if paid else None,
        )

    return TableView(
        hand_view(dealer, DEALER, 0),
        tuple(map(seat_view, range(table.players))),
        over=bool(table.phase == OVER),
        peeked=bool(settled and held and peeked_a_natural(table, compiled)),
        goal=rules.goal,
    )
