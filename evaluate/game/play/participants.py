"""Who sits at the table, how sentences speak of them, and what a person can pay for."""

from dataclasses import dataclass
from decimal import Decimal

from blackjack_env import Rules
from blackjack_env.layout import BET, DEALER, DOUBLE, INSURE, PLAY, SPLIT
from evaluate.game.play import money
from evaluate.game.play.round import SeatResult, Situation
from evaluate.game.storage.records import ScoreRecord

YOU, THE_DEALER = "You", "The dealer"
_INSURANCE_COSTS = Decimal("0.5")  # of the bet
_FURTHER_BETS: dict[tuple[int, int], Decimal | int] = {
    (PLAY, DOUBLE): 1,
    (PLAY, SPLIT): 1,
    (INSURE, 1): _INSURANCE_COSTS,
}
_THIRD_PERSON = {"are": "is", "have": "has"}


@dataclass(eq=False)
class Participant:
    name: str

    def does(self, verb: str) -> str:
        """`You twist` or `optimal twists`, to start a sentence."""
        return f"{self.name} {self.verb(verb)}"

    def verb(self, verb: str) -> str:
        return verb if self.name == YOU else _THIRD_PERSON.get(verb, f"{verb}s")

    @property
    def called(self) -> str:
        """The name in the middle of a sentence."""
        return self.name.lower() if self.name in (YOU, THE_DEALER) else self.name

    @property
    def whose(self) -> str:
        return "your" if self.name == YOU else f"{self.called}'s"

    @property
    def stake(self) -> Decimal | None:
        """The money that a reward of 1 stands for, if any."""
        return None


@dataclass(eq=False)
class Person(Participant):
    record: ScoreRecord
    has_money: bool = False
    last_bet: Decimal | None = None
    chip: Decimal = Decimal(1)  # the bet, except where the rules list the bets on offer

    @property
    def deals(self) -> bool:
        return self.record.player == DEALER

    @property
    def balance(self) -> Decimal:
        return self.record.totals.balance

    @property
    def stake(self) -> Decimal | None:
        return self.chip if self.has_money else None

    def is_broke(self, rules: Rules) -> bool:
        return self.has_money and not covers_a_bet(self.balance, rules)

    def affordable(self, situation: Situation, rules: Rules) -> list[int]:
        return [
            action
            for action in situation.offered
            if not self.has_money or self.chip * _outlay(situation, action, rules) <= self.balance
        ]

    def settle(self, result: SeatResult, shoe: int | None) -> None:
        """Money moves only here, so the stake of an unfinished round never left the balance."""
        self.record.add(result, money.winnings(self.stake or Decimal(0), result.reward), shoe)


def covers_a_bet(balance: Decimal, rules: Rules) -> bool:
    return balance >= min(filter(None, rules.bets)) if rules.bets else balance > 0


def _outlay(situation: Situation, action: int, rules: Rules) -> Decimal:
    """The chips that a seat has on the table after this action; 0 if it puts down no more."""
    if situation.question == BET and rules.bets:
        return Decimal(rules.bets[action])
    further = _FURTHER_BETS.get((situation.question, action))
    if not (further and situation.view):
        return Decimal(0)
    seat = situation.view.seats[situation.seat]
    down = sum(1 + hand.doubled for hand in seat.hands) + seat.insured * _INSURANCE_COSTS
    return seat.bet * (down + further)
