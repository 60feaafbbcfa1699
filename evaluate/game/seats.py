"""Who sits at the table: people and agents, and how sentences speak of them."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from blackjack_env import InputError
from blackjack_env.layout import DEALER
from blackjack_env.policies import AdaptedPolicy, Player, PolicyError
from blackjack_env.policies.answers import Answers
from evaluate.game import money
from evaluate.game.round import Situation
from evaluate.game.scores import ScoreRecord

YOU, THE_DEALER = "You", "The dealer"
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
        return self.name.lower() if self.name == YOU or self.name[:4] == "The " else self.name

    @property
    def whose(self) -> str:
        return "your" if self.name == YOU else f"{self.called}'s"

    @property
    def stake(self) -> Decimal | None:
        """The money that a reward of 1 stands for, if any."""
        return None

    def amount(self, bets: float) -> str:
        """`$15` or `1.5 bets`, without a sign."""
        if self.stake:
            return money.dollars(abs(money.winnings(self.stake, bets)))
        return f"{abs(bets):g} bet{'' if abs(bets) == 1 else 's'}"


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

    def can_pay(self, amount: Decimal | int) -> bool:
        return not self.has_money or amount <= self.balance

    def affordable(self, situation: Situation) -> list[int]:
        stakes = {a: Decimal(situation.table.stake_after(a)) for a in situation.offered}
        return [action for action, stake in stakes.items() if self.can_pay(self.chip * stake)]


@dataclass(eq=False)
class Agent(Participant):
    policy: AdaptedPolicy
    generator: np.random.Generator

    def __post_init__(self) -> None:
        self._player = Player(self.policy)
        self._starts = True

    def choose(self, situation: Situation) -> tuple[int, bool]:
        """The action that is played, and whether the policy had no legal answer of its own."""
        [probabilities], [illegal], [missing] = self.ask(situation)
        action = int(self.generator.choice(len(probabilities), p=probabilities))
        return action, situation.is_decision and bool(missing or illegal == 1)

    def start_episode(self, so_far: list[Situation]) -> None:
        """`so_far` is what a policy with memory is to remember of it."""
        self._starts = True
        for situation in so_far if self.policy.has_memory else ():
            self.ask(situation)

    def ask(self, situation: Situation) -> Answers:
        # A policy such as `perfect` has a `counting` of its own, whatever the rules show.
        counting = situation.matchup.shown_to(self.policy).rules.counting
        observation, mask = situation.table.observe(situation.seat, counting)
        starts, self._starts = np.array([self._starts]), False
        try:
            return self._player.ask(observation[None], mask[None], starts)
        except PolicyError as error:
            raise InputError(f"{self.name}: {error}") from None
