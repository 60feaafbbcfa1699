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
from evaluate.game.round import Situation
from evaluate.game.seats import YOU, Person
from evaluate.game.view_protocol import Advice, Choice, Question

_CHIPS = 1, 5, 10, 25, 100  # the amounts suggested where any bet is allowed
_KEYS = "stdpr"  # the key of each action, in order
_MOVE_KEYS = {key: action for action, key in enumerate(_KEYS)} | {"h": TWIST}

DEAL = Choice("Deal", "y")


def another_round(rules: Rules, automatic: bool) -> Question:
    """Return the question "Another round?".

    In a game with insurance only `q` stops, so that an extra `n` meant for the insurance question
    does not end the game.
    """
    answers = {"y": 1, "yes": 1} | ({} if rules.insurance else {"n": 0, "no": 0})
    expected, stop = ("y", "q") if rules.insurance else ("y or n", "n")
    read, hint = partial(_one_of, answers, expected), partial(Advice, f"Enter deals; {stop} stops.")
    return Question("Another round?", read, hint, (DEAL,), "y", f"Y/{stop}", automatic=automatic)


def deposit(person: Person, rules: Rules) -> Question:
    def read(answer: str) -> Decimal:
        if not money.covers_a_bet(amount := money.read_amount(answer), rules):
            raise InputError("That would not cover the smallest bet.")
        return amount

    hint = partial(Advice, "Any amount, such as 100. It is not real.")
    return Question(_to(person, "How much will you deposit?"), read, hint, takes_a_number=True)


def any_bet(person: Person, judge: Judge, unseen: tuple[int, ...] | None) -> Question:
    """Return a question that asks for a bet of any size, for rules that have no list of bets."""

    def read(answer: str) -> Decimal:
        if not person.can_pay(amount := money.read_amount(answer)):
            raise InputError(f"You have only {money.dollars(person.balance)}.")
        return amount

    last = person.last_bet
    usual = str(last) if last is not None and person.can_pay(last) else ""
    prompt = _to(person, f"You have {money.dollars(person.balance)}. Your bet?")
    choices = tuple(Choice(str(bet), str(bet)) for bet in filter(person.can_pay, _CHIPS))
    hint = partial(coach.betting_hint, judge, unseen)
    return Question(prompt, read, hint, choices, usual, usual, takes_a_number=True)


def listed_bet(person: Person, judge: Judge, situation: Situation) -> Question:
    """Ask for one of the bets that the rules list and the person can pay."""
    on_offer = [judge.rules.bet_sizes[action] for action in situation.offered]
    listed = words.listed(map(str, on_offer), "or")

    def read(answer: str) -> Decimal:
        with suppress(InputError):
            if (amount := money.read_amount(answer, may_be_zero=True)) in on_offer:
                return amount
        raise InputError(f"You can bet {listed}.")

    usual = str(next(bet for bet in (person.last_bet, *filter(None, on_offer)) if bet in on_offer))
    balance = f"You have {money.dollars(person.balance)}. " * person.has_money
    choices = tuple(Choice(str(bet) if bet else "Sit out", str(bet)) for bet in on_offer)
    hint = partial(coach.betting_hint, judge, situation.state.unseen)
    if judge.rules.goal:
        hint = partial(coach.hint, judge, situation)
    prompt = _to(person, f"{balance}Your bet: {listed}?")
    return Question(prompt, read, hint, choices, usual, usual, takes_a_number=True)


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
    hint, is_ace = partial(coach.hint, judge, situation), situation.question == ACE_VALUE
    return Question(_to(person, prompt), read, hint, choices, default, shown, is_ace)


def _one_of(answers: Mapping[str, int], expected: str, answer: str) -> int:
    if answer not in answers:
        raise InputError(f"Please answer {expected}; ? gives a hint and q quits.")
    return answers[answer]


def _to(person: Person, prompt: str) -> str:
    return prompt if person.name == YOU else f"{person.name}: {prompt}"
