"""The reset options that choose the cards: a stacked shoe, or an observation to start from."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import comb, factorial, prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blackjack_env.compiled.records import Records
from blackjack_env.engine.arranging import KING, MOST_TRIES, Start, deal_start
from blackjack_env.engine.episodes import Rival
from blackjack_env.engine.records import MAX_CARDS
from blackjack_env.engine.rule_record import compile_rules
from blackjack_env.errors import InputError
from blackjack_env.layout import ACE, BET, TEN, Seat, cards_by_value, layout_of
from blackjack_env.rules import Rules
from blackjack_env.spaces import checked_stack

OPTIONS = ("cards", "observation")
_STEPS_IN_A_START = 20  # with its tries that fail

Opening = tuple[list[int], Start | None]


def checked_opening(rules: Rules, seat: Seat, options: Mapping[str, Any]) -> Opening:
    """The ranks to stack, and the start."""
    cards, observation = map(options.get, OPTIONS)
    if observation is None:
        return checked_stack(() if cards is None else cards, rules.decks, MAX_CARDS), None
    if cards is not None:
        raise InputError("Give the reset option 'cards' or 'observation', not both.")
    return [], checked_start(rules, seat, observation)


def checked_start(rules: Rules, seat: Seat, given: Any) -> Start:
    layout = layout_of(rules)
    if seat == "dealer" or not rules.solvable:
        raise InputError(
            "A round can start from an observation only in the player's seat, with "
            "penetration=None and bets=None. Stack the shoe with the option 'cards' instead."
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
    """Begin an episode at each of these full tables, in the given observation."""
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
    """Every rising run of so many card values that adds up to these points."""
    if cards == 0 and points == 0:
        yield ()
    for value in range(lowest, min(TEN, points // cards) + 1) if cards else ():
        yield from ((value, *rest) for rest in _hands(points - value, cards - 1, value))


def _weight(rules: Rules, hand: tuple[int, ...], upcard: int) -> float:
    """In proportion to the probability of these cards, among hands of as many."""
    shoe = cards_by_value(rules.decks or 1).tolist()
    held = Counter(hand).items()
    if rules.decks is None:
        return prod(shoe[value - 1] ** count / factorial(count) for value, count in held)
    return prod(comb(shoe[value - 1] - (value == upcard), count) for value, count in held)


def _named(rules: Rules, observation: Any) -> dict[str, int]:
    return dict(zip(layout_of(rules).fields, observation, strict=True))
