"""Who sits at the table: people and agents, and how sentences speak of them."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from blackjack_env import InputError
from blackjack_env.layout import DEALER
from blackjack_env.policies import AdaptedPolicy, Player, PolicyError
from blackjack_env.policies.answers import Answers
from blackjack_env.policies.protocols import without_policy_warnings
from evaluate.game import money
from evaluate.game.round import Situation
from evaluate.game.scores import ScoreRecord

YOU, THE_DEALER = "You", "The dealer"
_THIRD_PERSON = {"are": "is", "have": "has"}


@dataclass(eq=False)
class Participant:
    name: str

    def does(self, verb: str) -> str:
        """Return the start of a sentence, such as `You twist` or `optimal twists`."""
        return f"{self.name} {self.verb(verb)}"

    def verb(self, verb: str) -> str:
        return verb if self.name == YOU else _THIRD_PERSON.get(verb, f"{verb}s")

    @property
    def called(self) -> str:
        """The name as it is written in the middle of a sentence."""
        return self.name.lower() if self.name == YOU or self.name[:4] == "The " else self.name

    @property
    def whose(self) -> str:
        return "your" if self.name == YOU else f"{self.called}'s"

    @property
    def stake(self) -> Decimal | None:
        """The money that a reward of 1 stands for, if any."""
        return None

    def amount(self, reward: float, noun: str) -> str:
        """Return a reward in words and without its sign, such as `$15` or `1.5 bets`."""
        if self.stake:
            return money.dollars(abs(money.winnings(self.stake, reward)))
        return f"{abs(reward):g} {noun}{'' if abs(reward) == 1 else 's'}"


@dataclass(eq=False)
class Person(Participant):
    record: ScoreRecord
    has_money: bool = False
    last_bet: Decimal | None = None
    chip: Decimal = Decimal(1)  # the money on a reward of 1; it stays $1 where the rules list bets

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
        """Ask the policy for an action. Return it, and whether a default had to be played.

        The default replaces an answer that is illegal or missing.
        """
        [probabilities], [illegal], [missing] = self.ask(situation)
        action = int(self.generator.choice(len(probabilities), p=probabilities))
        return action, situation.is_decision and bool(missing or illegal == 1)

    def start_episode(self, so_far: list[Situation]) -> None:
        """Clear the policy's memory, then show it the episode's earlier situations, `so_far`."""
        self._starts = True
        for situation in so_far if self.policy.has_memory else ():
            self.ask(situation)

    def ask(self, situation: Situation) -> Answers:
        # A policy such as `perfect` sets its own `counting`, which decides what it observes.
        counting = situation.matchup.shown_to(self.policy).rules.counting
        observation, mask = situation.table.observe(situation.seat, counting)
        starts, self._starts = np.array([self._starts]), False
        try:
            with without_policy_warnings():  # the game says these things in its own words
                return self._player.ask(observation[None], mask[None], starts)
        except PolicyError as error:
            raise InputError(f"{self.name}: {error}") from None
