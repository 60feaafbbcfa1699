"""Cards, totals, moves and situations, in words."""

from collections.abc import Iterable

from blackjack_env import Rules
from blackjack_env.envs.view import Card, HandView
from blackjack_env.rules.layout import ACE_VALUE, ACTION_NAMES, BET, INSURE, layout_of
from evaluate.game.round import Choice

_RANKS = ("Ace", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten")
_RANKS_AND_FACES = (*_RANKS, "Jack", "Queen", "King")
_SUITS = ("Clubs", "Diamonds", "Hearts", "Spades")
_ANSWERS = {ACE_VALUE: ("count 1", "count 11"), INSURE: ("decline", "insure")}


def listed(items: Iterable[str], last_joint: str = "and") -> str:
    *first, last = items
    return f"{', '.join(first)} {last_joint} {last}" if first else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    return {1: "once", 2: "twice", 3: "three times"}.get(number, f"{number} times")


def cards(held: Iterable[Card | None]) -> str:
    """`an Eight of Clubs and a Four of Spades`. Those that lie face down are left out."""
    return listed(f"{_a_rank(card.rank)} of {_SUITS[card.suit]}" for card in held if card)


def total(hand: HandView, ace_is_open: bool = False) -> str:
    """`16`, `soft 17` or `24, bust`; `6 or 16` while an ace waits to be declared."""
    if hand.total is None:
        return ""
    if ace_is_open:
        return f"{hand.total} or {hand.total + 10}"
    if is_bust(hand):
        return f"{hand.total}, bust"
    return f"soft {hand.total}" if hand.soft and hand.total < 21 else str(hand.total)


def is_bust(hand: HandView) -> bool:
    return (hand.total or 0) > 21


def action(question: int, number: int, rules: Rules) -> str:
    if question == BET and rules.bets:
        return f"bet {rules.bets[number]}"
    return _ANSWERS.get(question, ACTION_NAMES)[number]


def situation(choice: Choice, rules: Rules) -> str:
    """What a decision rested on: `hard 16 against a Ten, after 1 twist`."""
    seen = dict(zip(layout_of(rules).fields, choice.observation.tolist(), strict=True))
    if choice.question == INSURE:
        return "insurance"
    if choice.question == ACE_VALUE:
        text = f"{seen['hand_value']} or {seen['hand_value'] + 10}"
    elif seen.get("pair"):
        text = f"a pair of {_RANKS[seen['pair'] - 1].replace('x', 'xe')}s"
    else:
        text = f"{'soft' if seen['usable_ace'] else 'hard'} {seen['hand_value']}"
    if "dealer_value" in seen:
        text += f" against {'soft ' * seen['dealer_usable_ace']}{seen['dealer_value']}"
    elif seen["dealer_upcard"]:
        text += f" against {_a_rank(seen['dealer_upcard'])}"
    if rules.max_twists and seen["twist_count"]:
        text += f", after {counted(seen['twist_count'], 'twist')}"
    return text + (", dealer stuck" if seen.get("dealer_stuck") else "")


def _a_rank(rank: int) -> str:
    name = _RANKS_AND_FACES[rank - 1]
    return f"{'an' if name[0] in 'AE' else 'a'} {name}"
