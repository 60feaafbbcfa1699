"""What people are asked, and the ways in which they may answer."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import TypeVar

from blackjack_env import InputError
from blackjack_env.layout import ACE_VALUE, ACTION_NAMES, BET, INSURE, TWIST
from blackjack_env.text import words
from evaluate.game.play import money
from evaluate.game.play.participants import YOU, Person, covers_a_bet
from evaluate.game.play.round import Situation
from evaluate.game.screen.coach import Coach
from evaluate.game.screen.terminal import Terminal

Answer = TypeVar("Answer")

_KEYS = "stdpr"  # by action
_MOVES = words.MOVES | {key: action for action, key in enumerate(_KEYS)} | {"h": TWIST}
_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}
_ACE_VALUES = {"1": 0, "one": 0, "11": 1, "eleven": 1, "": 1}


class Questions:
    def __init__(self, terminal: Terminal, coach: Coach) -> None:
        self._terminal, self._coach, self._rules = terminal, coach, coach.rules

    def another_round(self) -> bool:
        read = _one_of(_YES_OR_NO | {"": True}, "y or n")
        return self._terminal.ask("Another round? [Y/n]", read, lambda: "Enter deals; n stops.")

    def deposit(self, person: Person) -> Decimal:
        def read(answer: str) -> Decimal:
            if not covers_a_bet(amount := money.read_amount(answer), self._rules):
                raise InputError("That would not cover the smallest bet.")
            return amount

        question = _to(person, "How much will you deposit?")
        return self._terminal.ask(
            question, read, lambda: "Any amount, such as 100. It is not real."
        )

    def bet(self, person: Person, unseen: tuple[int, ...] | None) -> Decimal:
        """Any amount that the person has, or one of the bets that the rules list."""
        on_offer = [bet for bet in self._rules.bets or () if self._can_pay(person, bet)]
        likely = (person.last_bet, *filter(None, on_offer))
        usual = next((bet for bet in likely if self._can_pay(person, bet)), None)
        choices = words.listed(map(str, on_offer), "or") if on_offer else ""

        def read(answer: str) -> Decimal:
            amount = money.read_amount(answer or str(usual), may_be_zero=0 in on_offer)
            if not self._can_pay(person, amount):
                raise InputError(f"You have only {money.dollars(person.balance)}.")
            if on_offer and amount not in on_offer:
                raise InputError(f"This table takes bets of {choices}.")
            return amount

        balance = f"You have {money.dollars(person.balance)}. " if person.has_money else ""
        question = f"{balance}Your bet{f': {choices}' if choices else ''}?"
        default = "" if usual is None else f" [{usual}]"
        hint = partial(self._coach.betting_hint, unseen)
        person.last_bet = self._terminal.ask(_to(person, question) + default, read, hint)
        return person.last_bet

    def choose(self, person: Person, situation: Situation) -> int:
        if situation.question == BET and self._rules.bets:
            return self._rules.bets.index(int(self.bet(person, situation.unseen)))
        question, read = _question_for(situation)
        return int(
            self._terminal.ask(_to(person, question), read, lambda: self._coach.hint(situation))
        )

    @staticmethod
    def _can_pay(person: Person, bet: Decimal | int | None) -> bool:
        return bet is not None and (not person.has_money or bet <= person.balance)


def _question_for(situation: Situation) -> tuple[str, Callable[[str], int]]:
    if situation.question == ACE_VALUE:
        return "Your ace: 1 or 11? [11]", _one_of(_ACE_VALUES, "1 or 11")
    if situation.question == INSURE:
        return "Insurance, for half your bet? [y/N]", _one_of(_YES_OR_NO | {"": False}, "y or n")
    names = words.listed((ACTION_NAMES[action] for action in situation.offered), "or")
    keys = [_KEYS[action] for action in situation.offered]

    def read(answer: str) -> int:
        action = _one_of(_MOVES, words.listed(keys, "or"))(answer)
        if action not in situation.offered:
            unpaid = action < len(situation.mask) and situation.mask[action]
            raise InputError(f"You cannot {'afford to ' * bool(unpaid)}{ACTION_NAMES[action]} now.")
        return action

    return f"{names.capitalize()}? [{'/'.join(keys)}]", read


def _one_of(answers: Mapping[str, Answer], expected: str) -> Callable[[str], Answer]:
    def read(answer: str) -> Answer:
        if answer not in answers:
            raise InputError(f"Please answer {expected}; ? gives a hint and q quits.")
        return answers[answer]

    return read


def _to(person: Person, question: str) -> str:
    return question if person.name == YOU else f"{person.name}: {question}"
