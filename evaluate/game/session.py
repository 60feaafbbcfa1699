"""A sitting at the table, from the banner to the verdict."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from rich.rule import Rule
from rich.text import Text

from blackjack_env.envs.table import Table
from blackjack_env.rules.layout import DEALER
from evaluate.game import drawing, house_rules, money, old_wins
from evaluate.game.bankroll import Bankroll
from evaluate.game.coach import Coach
from evaluate.game.flags import PlayFlags
from evaluate.game.narrator import Narrator
from evaluate.game.players import Agent, Person, Player
from evaluate.game.questions import Questions
from evaluate.game.round import Choice, Move, Result, Round
from evaluate.game.scoreboard import Scoreboard, wins_row
from evaluate.game.scores import ScoreFile
from evaluate.game.screen import Quit, Screen


class _Played(NamedTuple):
    """A finished round whose end has yet to be told."""

    results: dict[Player, Result]
    narrator: Narrator


@dataclass
class Session:
    flags: PlayFlags
    seed: int
    screen: Screen
    scores: ScoreFile
    bankroll: Bankroll
    coach: Coach
    table: Table
    seated: list[Player]
    rival: Agent | None
    dealer: Agent | None

    def __post_init__(self) -> None:
        self._rules = self.table.rules
        self._people = [player for player in self.seated if isinstance(player, Person)]
        self._leading: Sequence[Player] = self._people or self.seated[:1]
        self._questions = Questions(self.screen, self.coach)
        everyone = [*self.seated, *filter(None, [self.rival])]
        self._scoreboard = Scoreboard(everyone, self.coach if self.flags.judged else None)
        self._opened = self._finished = 0

    def play(self) -> None:
        with closing(self.scores), suppress(Quit, KeyboardInterrupt):
            self._welcome()
            for number in count(1):
                self._play_round(number)
                if not self._goes_on():
                    break
        self._say_goodbye()

    def _welcome(self) -> None:
        title = f"{self._rules}, against {self.rival.name}" if self.rival else str(self._rules)
        rules = house_rules.describe(self._rules, self.dealer.name if self.dealer else None)
        self.screen.show(drawing.banner(title, rules, self.screen.ascii_only))
        if not self._people:
            self.screen.say(f"You are watching {self.seated[0].name}. No score is kept.")
        for person in self._people:
            person.record.load()
            person.has_money = self.bankroll.carries_on(person)
        if len(self._people) == 1 and not self.dealer and self._rules == old_wins.RULES:
            old_wins.carry_over(self._people[0].record, self.screen)
        if returning := [person for person in self._people if person.record.standing.hands]:
            self.screen.say("Welcome back.")
            self.screen.show(drawing.table([wins_row(p, p.record.standing) for p in returning]))
        for person in self._people:
            self.bankroll.fund(person, self.screen, self._questions)

    def _play_round(self, number: int) -> None:
        self._divide(f"Round {number:,}")
        if self._rules.penetration and self.table.shuffle_due:
            self.screen.say("The shoe is shuffled.")
        if not self._rules.bets:
            self._take_free_bets()
        same_deal = self.table.copy()
        self._opened = number
        own = self._play_out(self.table, self.seated, self.coach if self.flags.coach else None)
        # Saved before its end is told, so that no result that was shown can be lost.
        for player, result in own.results.items():
            if isinstance(player, Person):
                player.settle(result)
        self._finished = number
        rivals = self._play_out(same_deal, [self.rival]) if self.rival else None
        self._scoreboard.add(own.results | (rivals.results if rivals else {}))
        own.narrator.finish()
        if self.rival and rivals:
            self.screen.say(f"\n{self.rival.name} plays the same deal.", "bold")
            rivals.narrator.recap()
            self.table.mix()  # or the cards that the rival drew would be the next of a lasting shoe
        self.screen.show(self._scoreboard.table())

    def _take_free_bets(self) -> None:
        """Where the rules list no bets the engine plays for one chip, of any value."""
        table = self.table
        bettors = [person for person in self._still_playing() if person.has_money]
        if bettors and self.flags.coach and not table.shuffle_due:
            self.screen.say(self.coach.count(table.count, table.observe()[0]), "cyan")
        for person in bettors:
            person.chip = self._questions.bet(person)

    def _still_playing(self) -> list[Person]:
        return [person for person in self._people if person in self.seated]

    def _play_out(
        self, table: Table, players: Sequence[Player], coach: Coach | None = None
    ) -> _Played:
        round_ = Round(table)
        narrator = Narrator(self.screen, self._rules, round_, players, coach)
        while choice := round_.choice:
            player = self.dealer if choice.seat == DEALER else players[choice.seat]
            if isinstance(player, Agent):
                round_.play(Move(choice, player.choose(choice)))
            elif isinstance(player, Person):
                round_.play(self._ask(player, choice, narrator))
        results = {player: round_.result(seat) for seat, player in enumerate(players)}
        return _Played(results, narrator)

    def _ask(self, person: Person, choice: Choice, narrator: Narrator) -> Move:
        choice = replace(choice, offered=person.affordable(choice, self._rules))
        if len(choice.offered) == 1:
            return Move(choice, choice.offered[0])
        narrator.set_the_scene(choice)
        return Move(choice, self._questions.choose(person, choice))

    def _goes_on(self) -> bool:
        broke = [person for person in self._still_playing() if person.is_broke(self._rules)]
        for person in broke:
            self.screen.say(f"{person.does('are')} out of money.", "bold")
            self.seated.remove(person)
        playing = self._still_playing()
        if self._finished == self.flags.rounds or (broke and not playing):
            return False
        if broke:
            self.table.reseat(len(self.seated))
        return bool(self.flags.rounds and not playing) or self._questions.another_round()

    def _say_goodbye(self) -> None:
        self._divide("Thanks for playing")
        with_money = [person for person in self._people if person.has_money]
        if self._opened > self._finished:
            returned = ", and its stake is returned" if with_money else ""
            self.screen.say(f"The unfinished round counts for nobody{returned}.")
        for person in with_money:
            self.screen.say(f"{person.does('leave')} with {money.dollars(person.balance)}.")
        if self._finished:
            self._scoreboard.give_verdict(self.screen, self._leading, self.rival)
            replay = f"--seed {self.seed} --rounds {self._finished}"
            self.screen.say(f"To play these deals again, add {replay}.", "dim")

    def _divide(self, title: str) -> None:
        self.screen.show()
        self.screen.show(Rule(Text(title, "bold"), style="green"))
