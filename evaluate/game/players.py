"""Who sits at the table: people, who may have money, and agents."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from blackjack_env import InputError, Policy, Rules
from blackjack_env.policies import PolicyError, answers
from blackjack_env.rules.layout import BET, DOUBLE, INSURE, PLAY, SPLIT
from evaluate.game import money
from evaluate.game.round import Choice, Result
from evaluate.game.scores import Record

YOU = "You"
_INSURANCE_COSTS = Decimal("0.5")  # of the bet
_FURTHER_BETS: dict[tuple[int, int], Decimal | int] = {
    (PLAY, DOUBLE): 1,
    (PLAY, SPLIT): 1,
    (INSURE, 1): _INSURANCE_COSTS,
}
_THIRD_PERSON = {"are": "is", "have": "has"}


@dataclass(eq=False)
class Player:
    name: str

    def does(self, verb: str) -> str:
        """`You twist` or `optimal twists`, to start a sentence."""
        return f"{self.name} {self.verb(verb)}"

    def verb(self, verb: str) -> str:
        return verb if self.name == YOU else _THIRD_PERSON.get(verb, f"{verb}s")

    @property
    def called(self) -> str:
        """The name in the middle of a sentence."""
        return "you" if self.name == YOU else self.name

    @property
    def whose(self) -> str:
        return "your" if self.name == YOU else f"{self.name}'s"

    @property
    def stake(self) -> Decimal | None:
        """The money that a reward of 1 stands for, if any."""
        return None


@dataclass(eq=False)
class Agent(Player):
    policy: Policy
    generator: np.random.Generator

    def chances(self, choice: Choice) -> NDArray[np.float64]:
        try:
            return (
                answers.Player(self.policy)
                .ask(choice.observation[None], choice.mask[None])
                .chances[0]
            )
        except PolicyError as error:
            raise InputError(f"{self.name}: {error}") from None

    def choose(self, choice: Choice) -> int:
        return int(self.generator.choice(len(choice.mask), p=self.chances(choice)))


@dataclass(eq=False)
class Person(Player):
    record: Record
    has_money: bool = False
    last_bet: Decimal | None = None
    chip: Decimal = Decimal(1)  # the bet, except where the rules list the bets on offer

    @property
    def balance(self) -> Decimal:
        return self.record.standing.balance

    @property
    def stake(self) -> Decimal | None:
        return self.chip if self.has_money else None

    def is_broke(self, rules: Rules) -> bool:
        return self.has_money and not covers_a_bet(self.balance, rules)

    def affordable(self, choice: Choice, rules: Rules) -> list[int]:
        return [
            action
            for action in choice.offered
            if not self.has_money or self.chip * _outlay(choice, action, rules) <= self.balance
        ]

    def settle(self, result: Result) -> None:
        """Money moves only here, so the stake of an unfinished round never left the balance."""
        self.record.add(result, money.winnings(self.stake or Decimal(0), result.reward))


def covers_a_bet(balance: Decimal, rules: Rules) -> bool:
    return balance >= rules.bets[0] if rules.bets else balance > 0


def _outlay(choice: Choice, action: int, rules: Rules) -> Decimal:
    """The chips that a seat has on the table after this action; 0 if it puts down no more."""
    if choice.question == BET and rules.bets:
        return Decimal(rules.bets[action])
    further = _FURTHER_BETS.get((choice.question, action))
    if not (further and choice.view):
        return Decimal(0)
    seat = choice.view.seats[choice.seat]
    down = sum(1 + hand.doubled for hand in seat.hands) + seat.insured * _INSURANCE_COSTS
    return seat.bet * (down + further)
