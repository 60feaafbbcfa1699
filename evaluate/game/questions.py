"""What people are asked, and the ways in which they may answer."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial

from blackjack_env import InputError, Rules
from blackjack_env.layout import ACE_VALUE, INSURE, PLAY, TWIST
from blackjack_env.text import words
from evaluate.game import coach, money
from evaluate.game.coach import Judge
from evaluate.game.machine import Advice, Choice, Question
from evaluate.game.round import Situation
from evaluate.game.seats import YOU, Person

_CHIPS = 1, 5, 10, 25, 100  # suggested, where any bet will do
_KEYS = "stdpr"  # by action
_MOVE_KEYS = {key: action for action, key in enumerate(_KEYS)} | {"h": TWIST}

ANOTHER_ROUND = Question(
    "Another round?",
    lambda answer: _one_of({"y": 1, "yes": 1, "n": 0, "no": 0}, "y or n", answer),
    lambda: Advice("Enter deals; n stops."),
    (Choice("Deal", "y"), Choice("Stop", "n")),
    default="y",
    keys="Y/n",
)


def deposit(person: Person, rules: Rules) -> Question:
    def read(answer: str) -> Decimal:
        if not money.covers_a_bet(amount := money.read_amount(answer), rules):
            raise InputError("That would not cover the smallest bet.")
        return amount

    hint = partial(Advice, "Any amount, such as 100. It is not real.")
    return Question(_to(person, "How much will you deposit?"), read, hint, takes_a_number=True)


def bet(person: Person, judge: Judge, unseen: tuple[int, ...] | None) -> Question:
    """Any amount that the person has, or one of the bets that the rules list."""
    on_offer = list(filter(person.can_pay, judge.rules.bets or ()))
    likely = (person.last_bet, *filter(None, on_offer))
    usual = next((str(bet) for bet in likely if bet is not None and person.can_pay(bet)), "")
    listed = words.listed(map(str, on_offer), "or") if on_offer else ""

    def read_any(answer: str) -> Decimal:
        if not person.can_pay(amount := money.read_amount(answer)):
            raise InputError(f"You have only {money.dollars(person.balance)}.")
        return amount

    def read_listed(answer: str) -> Decimal:
        with suppress(InputError):
            if (amount := money.read_amount(answer, may_be_zero=True)) in on_offer:
                return amount
        raise InputError(f"You can bet {listed}.")

    chips = on_offer or filter(person.can_pay, _CHIPS)
    balance = f"You have {money.dollars(person.balance)}. " * person.has_money
    return Question(
        _to(person, f"{balance}Your bet{listed and ': '}{listed}?"),
        read_listed if on_offer else read_any,
        partial(coach.betting_hint, judge, unseen),
        tuple(Choice(str(bet) if bet else "Sit out", str(bet)) for bet in chips),
        default=usual,
        keys=usual,
        takes_a_number=not on_offer,
    )


def move(person: Person, judge: Judge, situation: Situation) -> Question:
    names = {action: situation.name_of(action) for action in range(2)}
    if situation.question == ACE_VALUE:
        prompt, default, shown, keys = "Your ace: 1 or 11?", "11", "11", {0: "1", 1: "11"}
    elif situation.question == INSURE:
        prompt, default, shown, keys = "Insurance, for half your bet?", "n", "y/N", {1: "y", 0: "n"}
    else:
        names = {action: situation.name_of(action) for action in situation.offered}
        default, keys = "", {a: "h" if name == "hit" else _KEYS[a] for a, name in names.items()}
        prompt = f"{words.listed(names.values(), 'or').capitalize()}?"
        shown = "/".join(keys.values())
    answers = words.action_names(situation.question, judge.rules)
    answers |= _MOVE_KEYS if situation.question == PLAY else {key: a for a, key in keys.items()}

    def read(answer: str) -> int:
        if (action := _one_of(answers, words.listed(keys.values(), "or"), answer)) not in keys:
            afford = "afford to " * bool(action < len(situation.mask) and situation.mask[action])
            raise InputError(f"You cannot {afford}{situation.name_of(action)} now.")
        return action

    choices = tuple(Choice(names[action].capitalize(), key) for action, key in keys.items())
    hint = partial(coach.hint, judge, situation)
    return Question(_to(person, prompt), read, hint, choices, default, shown)


def _one_of(answers: Mapping[str, int], expected: str, answer: str) -> int:
    if answer not in answers:
        raise InputError(f"Please answer {expected}; ? gives a hint and q quits.")
    return answers[answer]


def _to(person: Person, prompt: str) -> str:
    return prompt if person.name == YOU else f"{person.name}: {prompt}"
