"""The reset options that choose the cards: a stacked shoe, or an observation to start from."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import comb, factorial, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blackjack_env.arrays import Integers
from blackjack_env.compiled.jit import Kernel, Record, Records, inlined
from blackjack_env.engine import episodes, hands, observing, rounds, shoe
from blackjack_env.engine.compiled_rules import compile_rules
from blackjack_env.engine.episodes import Rival
from blackjack_env.engine.records import DEAL, MAX_CARDS, OVER
from blackjack_env.engine.shoe import uniform
from blackjack_env.env_arguments import checked_stack
from blackjack_env.errors import InputError
from blackjack_env.layout import (
    ACE,
    ACE_VALUE,
    BET,
    DEALER,
    PLAY,
    STICK,
    TEN,
    TWIST,
    Seat,
    cards_by_value,
    layout_of,
)
from blackjack_env.rules import Rules

KING = 13
MOST_TRIES = 10_000


def stack(tables: Records, ranks: Sequence[int], chosen: Any = ...) -> None:
    """Arrange for these ranks to be dealt first after the next shuffle, at each chosen table."""
    shoes = tables["shoe"]
    shoes["stack"][chosen, : len(ranks)] = ranks[::-1]
    shoes["stack_size"][chosen], shoes["stack_left"][chosen] = len(ranks), 0


def lay_hands(
    tables: Records, compiled_rules: Records, player: list[int], dealer: list[int]
) -> None:
    """Replace the player's and the dealer's hands with these card values, and ask for a move.

    The shoe must be endless, and the dealer must play last.
    """
    table = tables[0]
    seat = table.seats[0]
    table.laid_count = table.showdown = table.may_end = table.needs_reset = 0
    seat.hand_count = seat.bet = 1
    for number, hand, values in ((0, seat.hands[0], player), (DEALER, table.dealer, dealer)):
        hands.clear(hand)
        for value in values:
            hands.add(hand, value)
            laid = table.laid[table.laid_count]
            laid.card, laid.seat, laid.face_up = (
                value - 1,
                number,
                (number, hand.cards) != (DEALER, 2),
            )
            table.laid_count += 1
        hand.first, hand.opening_21 = values[0], (hand.cards, hand.total) == (2, 21)
    table.phase = rounds.ask(table, compiled_rules[0])


class Start(NamedTuple):
    """An observation to start from, and the hands that could have produced it."""

    observation: Integers
    hands: Integers  # a row of card values for each hand
    thresholds: NDArray[np.float64]  # the running sum of their probabilities


@Kernel
def deal_start(
    tables: Records,
    compiled_rules: Records,
    rival: episodes.Rival,
    chosen: Integers,
    start: Start,
    ranks: Integers,
    left: Integers,
) -> bool:
    """Deal each chosen table a round that shows the observation. Return False on giving up.

    The player is given one of the hands, card by card, and the dealer gets cards from the rest of
    the shoe. A round that ends early or looks different is thrown away, so that the hidden cards
    have their true probabilities.

    `ranks` is working space for the player's cards, and `left` for the shoe's count of each rank.
    """
    rules = compiled_rules[0]
    for at in chosen:
        table, tries, arrived = tables[at], 0, False
        if rules.goal:
            table.opening_chips = start.observation[rules.player_columns.chips]
        while not arrived and tries < MOST_TRIES:
            tries += 1
            upcard = _pick_cards(table, rules, start, ranks, left)
            arrived = _play_to(table, rules, rival, start, upcard, ranks, left)
        table.shoe.stack_left = table.opening_chips = 0
        if not arrived:
            return False
    return True


@inlined
def _pick_cards(table: Record, rules: Record, start: Start, ranks: Integers, left: Integers) -> int:
    """Choose random cards that fit the observation in `start`, and return the upcard's rank.

    The player's ranks are written into `ranks`, in a random order. `left` is set to the number of
    cards of each rank that remain.
    """
    shoe.shuffle(table, rules)
    for rank in range(1, KING + 1):
        left[rank] = rules.cards // KING
    row, luck = 0, uniform(table)
    while start.thresholds[row] <= luck:
        row += 1
    for place in range(len(ranks)):
        other = int(uniform(table) * (place + 1))
        ranks[place] = ranks[other]
        ranks[other] = _take(table, rules, left, start.hands[row][place])
    return _take(table, rules, left, start.observation[rules.player_columns.dealer_upcard])


@inlined
def _play_to(
    table: Record,
    rules: Record,
    rival: episodes.Rival,
    start: Start,
    upcard: int,
    ranks: Integers,
    left: Integers,
) -> bool:
    """Play a round in which the player is dealt `ranks` and the dealer shows `upcard`.

    Return True if the round reaches the observation in `start`, and False if it must be tried
    again.
    """
    pile, seat = table.shoe.stack, table.seats[0]
    if len(ranks):
        pile[3], pile[2], pile[1] = ranks[0], upcard, ranks[1]
        pile[0], table.shoe.stack_size = _take(table, rules, left, 0), 4
    table.needs_reset = True
    episodes.play_on(table, rules, rival, DEAL)
    if not len(ranks):  # the start is a bet, which comes before any card
        return True
    if rules.bet_count:
        bet = start.observation[rules.player_columns.bet]
        episodes.play_on(table, rules, rival, rounds.answer(table, rules, bet))
    while table.phase != OVER:
        held = seat.hands[0].cards
        if held == len(ranks) and _shows(table, rules, start.observation):
            return True
        if held == len(ranks) and seat.question == PLAY:
            return False
        if not table.shoe.stack_left:  # the next card of a dealer who takes turns
            pile[0], table.shoe.stack_left = _take(table, rules, left, 0), 1
        action = STICK  # which declines insurance
        if seat.question == ACE_VALUE:
            action = 1 if uniform(table) < 0.5 else 0
        elif seat.question == PLAY:
            pile[1], table.shoe.stack_left, action = ranks[held], 2, TWIST
        episodes.play_on(table, rules, rival, rounds.answer(table, rules, action))
    return False


@inlined
def _take(table: Record, rules: Record, left: Integers, value: int) -> int:
    """Draw a card of this value (0 for any) from the counts in `left`, and return its rank."""
    low, high = max(value, 1), value if 0 < value < TEN else KING
    while True:
        rank = low + int(uniform(table) * (high - low + 1))
        if uniform(table) * (rules.cards // KING) < left[rank]:
            left[rank] -= not rules.endless
            return rank


@inlined
def _shows(table: Record, rules: Record, observation: Integers) -> bool:
    observing.observe(table, rules, 0, table.rival_sees)
    column = 0
    while column < len(observation) and table.rival_sees[column] == observation[column]:
        column += 1
    return column == len(observation)


OPTIONS = ("cards", "observation")
_STEPS_IN_A_START = 20  # the work of dealing one start, failed tries included

Opening = tuple[list[int], Start | None]


def checked_opening(rules: Rules, seat: Seat, options: Mapping[str, Any]) -> Opening:
    """Check the reset options, and return (ranks to deal first, observation to start from).

    The observation is given as a `Start`, or is None if the options name none.
    """
    cards, observation = map(options.get, OPTIONS)
    if observation is None:
        return checked_stack(() if cards is None else cards, rules.decks, MAX_CARDS), None
    if cards is not None:
        raise InputError("Give the reset option 'cards' or 'observation', not both.")
    return [], checked_start(rules, seat, observation)


def checked_start(rules: Rules, seat: Seat, given: Any) -> Start:
    """Check that play can start from the observation `given`, and find the hands that fit it."""
    layout = layout_of(rules)
    if seat == "dealer" or not rules.solvable:
        raise InputError(
            "A round can start from an observation only in the player's seat, with "
            "penetration=None, and with bets=None unless there is a goal. "
            "Stack the shoe with the option 'cards' instead."
        )
    numbers = np.asarray(given, object)
    whole = numbers.shape == (len(layout.fields),) and all(
        isinstance(number, int | np.integer | np.bool_) and 0 <= number < size
        for number, size in zip(numbers, layout.sizes, strict=True)
    )
    if not whole:
        raise InputError(
            f"observation must be the integers {', '.join(layout.fields)}, each from 0 to below "
            f"{', '.join(map(str, layout.sizes))}; found {given!r}."
        )
    return _start(rules, tuple(map(int, numbers)))


def deal_to(start: Start, rules: Rules, rival: Rival, tables: Records, chosen: ArrayLike) -> None:
    """Start an episode from the observation in `start`, at each of the chosen card tables.

    The tables must have the dtype `FULL_TABLE`.
    """
    room = np.zeros(start.hands.shape[1], np.int64), np.zeros(KING + 1, np.int64)
    chosen = np.array(chosen, np.int64)
    deal = deal_start.for_steps(len(chosen) * _STEPS_IN_A_START)
    if not deal(tables, compile_rules(rules), rival, chosen, start, *room):
        seen = _named(rules, start.observation.tolist())
        raise InputError(
            f"{MOST_TRIES:,} rounds did not reach {seen}. "
            "A start must be a decision that can come up before any split."
        )


@lru_cache(maxsize=4096)
def _start(rules: Rules, observation: tuple[int, ...]) -> Start:
    seen = _named(rules, observation)
    if rules.goal and not rules.bet_sizes[seen.get("bet", 0)] <= seen["chips"] < rules.goal:
        raise InputError(
            f"No decision under {rules} looks like {seen}: the chips must cover the bet, and be "
            "fewer than the goal."
        )
    if rules.bets and seen["question"] == BET:
        if any(seen[field] for field in seen.keys() - {"chips", "question"}):
            raise InputError(f"Before a bet only chips and question are not 0, unlike in {seen}.")
        return Start(np.array(observation), np.zeros((1, 0), np.int64), np.ones(1))
    total, cards = seen["hand_value"], seen["twist_count"] + 2
    eleven = [hand for hand in _hands(total - 10, cards) if ACE in hand]
    hard = [*_hands(total, cards), *(eleven if rules.declare_aces else ())]
    hands = eleven if seen["usable_ace"] else hard
    if seen.get("pair"):
        hands = [hand for hand in hands if hand == (seen["pair"],) * 2]
    weights = np.array([_weight(rules, hand, seen["dealer_upcard"]) for hand in hands], float)
    upcard_fits = (seen["dealer_upcard"] == 0) == (rules.dealer_shows == "none")
    if total > 21 or not upcard_fits or not weights.any():
        raise InputError(f"No hand in play under {rules} looks like {seen}.")
    thresholds = weights.cumsum()
    return Start(np.array(observation), np.array(hands), thresholds / thresholds[-1])


def _hands(points: int, cards: int, lowest: int = ACE) -> Iterator[tuple[int, ...]]:
    """Yield every sorted tuple of this many card values that adds up to these points."""
    if cards == 0 and points == 0:
        yield ()
    for value in range(lowest, min(TEN, points // cards) + 1) if cards else ():
        yield from ((value, *rest) for rest in _hands(points - value, cards - 1, value))


def _weight(rules: Rules, hand: tuple[int, ...], upcard: int) -> float:
    """Return a number in proportion to the probability of this hand, among hands of its size."""
    shoe = cards_by_value(rules.decks or 1).tolist()
    held = Counter(hand).items()
    if rules.decks is None:
        return prod(shoe[value - 1] ** count / factorial(count) for value, count in held)
    return prod(comb(shoe[value - 1] - (value == upcard), count) for value, count in held)


def _named(rules: Rules, observation: Any) -> dict[str, int]:
    return dict(zip(layout_of(rules).fields, observation, strict=True))
