"""Cards, totals, moves and situations, in words."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from blackjack_env.engine.table.view import Card, HandView
from blackjack_env.layout import (
    ACE_VALUE,
    ACTION_NAMES,
    BET,
    DOUBLE,
    INSURE,
    PLAY,
    STICK,
    TWIST,
    Seat,
    layout_of,
)
from blackjack_env.rules import Rules

MOVES = {name: action for action, name in enumerate(ACTION_NAMES)}
MOVES |= {"stand": STICK, "hit": TWIST, "double down": DOUBLE}

_RANKS = ("Ace", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten")
_RANKS_AND_FACES = (*_RANKS, "Jack", "Queen", "King")
_SUITS = ("Clubs", "Diamonds", "Hearts", "Spades")
_ANSWERS = {ACE_VALUE: ("count 1", "count 11"), INSURE: ("decline", "insure")}
_SHORT_ANSWERS = {
    PLAY: MOVES,
    ACE_VALUE: {"1": 0, "one": 0, "11": 1, "eleven": 1},
    INSURE: {"no": 0, "yes": 1},
}
_CASINO_WORDS = {
    "twist (hit)": "hit",
    "stick (stand)": "stand",
    "is stuck": "must stand",
    "twisted": "hit",
    "twist": "hit",
    "stick": "stand",
}


def listed(items: Iterable[str], last_joint: str = "and") -> str:
    """Join items as in a sentence: `a, b and c`."""
    *first, last = items
    return f"{', '.join(first)} {last_joint} {last}" if first else last


def counted(number: int, noun: str) -> str:
    """Return a number with its noun: `1 deck` or `6 decks`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    return {1: "once", 2: "twice", 3: "three times"}.get(number, f"{number} times")


def cards(held: Iterable[Card | None]) -> str:
    """Name the cards that lie face up: `an Eight of Clubs and a Four of Spades`."""
    return listed(f"{a_rank(card.rank)} of {_SUITS[card.suit]}" for card in held if card)


def total(hand: HandView) -> str:
    """Describe a total: `16`, `soft 17`, `24, bust`, or `6 or 16` before an ace is declared."""
    if hand.total is None:
        return ""
    if hand.ace_undeclared:
        return f"{hand.total} or {hand.total + 10}"
    if hand.bust:
        return f"{hand.total}, bust"
    return f"soft {hand.total}" if hand.soft and hand.total < 21 else str(hand.total)


def action(question: int, number: int, rules: Rules) -> str:
    """Return an action's name, such as "twist", "insure" or "bet 5".

    `question` is the kind of decision: a move, an ace's value, insurance or a bet.
    """
    if question == BET and rules.bets:
        return f"bet {rules.bets[number]}"
    return _ANSWERS.get(question, ACTION_NAMES)[number]


def action_names(question: int, rules: Rules) -> dict[str, int]:
    """Return a dict from each accepted name, such as "hit" or "twist", to its action.

    `question` is the kind of decision: a move, an ace's value, insurance or a bet.
    """
    if question == BET:
        short = {str(bet): number for number, bet in enumerate(rules.bets or ())}
    else:
        short = _SHORT_ANSWERS[question]
    return short | {action(question, number, rules): number for number in short.values()}


def in_casino_words(text: str) -> str:
    """Return the text with "hit" and "stand" in place of "twist" and "stick"."""
    return re.sub("|".join(map(re.escape, _CASINO_WORDS)), lambda it: _CASINO_WORDS[it[0]], text)


def situation(observation: NDArray[np.int64], rules: Rules, seat: Seat = "player") -> str:
    """Describe an observation: `hard 16 against a Ten, after 1 twist`."""
    seen = dict(zip(layout_of(rules, seat).fields, observation.tolist(), strict=True))
    if seen.get("question") == INSURE:
        return "insurance"
    chips = f", with {chips_and_bet(seen, rules)}" if rules.goal else ""
    if chips and seen.get("question") == BET:
        return f"the bet{chips}"
    text = own_hand(seen)
    if seat == "dealer":
        player = "stuck after" if seen["player_stuck"] else "on"
        text += f", player {player} {counted(seen['player_twists'], 'twist')}"
    elif "dealer_value" in seen:
        text += f" against {'soft ' * seen['dealer_usable_ace']}{seen['dealer_value']}"
    elif seen["dealer_upcard"]:
        text += f" against {a_rank(seen['dealer_upcard'])}"
    if (rules.max_twists or rules.charlie) and seen["twist_count"]:
        text += f", after {counted(seen['twist_count'], 'twist')}"
    return text + (", dealer stuck" if seen.get("dealer_stuck") else "") + chips


def chips_and_bet(seen: Mapping[str, int], rules: Rules) -> str:
    """Describe the chips in an observation: `8 chips`, or `8 chips, 2 of them bet`."""
    held = counted(seen["chips"], "chip")
    if "bet" not in seen or seen["question"] == BET:
        return held
    return f"{held}, {rules.bet_sizes[seen['bet']]:,} of them bet"


def own_hand(seen: Mapping[str, int]) -> str:
    """Describe the hand in an observation: `hard 16`, `a pair of Eights` or `6 or 16`."""
    if seen.get("question") == ACE_VALUE:
        return f"{seen['hand_value']} or {seen['hand_value'] + 10}"
    if seen.get("pair"):
        return f"a pair of {ranks(seen['pair'])}"
    return f"{'soft' if seen['usable_ace'] else 'hard'} {seen['hand_value']}"


def a_rank(rank: int) -> str:
    name = _RANKS_AND_FACES[rank - 1]
    return f"{'an' if name[0] in 'AE' else 'a'} {name}"


def ranks(value: int) -> str:
    return f"{_RANKS[value - 1].replace('x', 'xe')}s"
