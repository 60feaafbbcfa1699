"""A sitting at the table, from the banner to the verdict."""

import secrets
from collections.abc import Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from rich.rule import Rule
from rich.text import Text

from blackjack_env.envs.table import Table
from blackjack_env.layout import DEALER, cards_by_value
from blackjack_env.text.rules import describe
from evaluate.game.bankroll import Bankroll
from evaluate.game.flags import PlayFlags
from evaluate.game.play import money
from evaluate.game.play.agent import Agent
from evaluate.game.play.judge import Judge
from evaluate.game.play.participants import Participant, Person
from evaluate.game.play.round import PlayedMove, Round, SeatResult, Situation
from evaluate.game.screen import drawing
from evaluate.game.screen.coach import Coach, count_sentence
from evaluate.game.screen.narrator import Narrator
from evaluate.game.screen.questions import Questions
from evaluate.game.screen.scoreboard import Scoreboard, wins_row
from evaluate.game.screen.terminal import Quit, Terminal
from evaluate.game.storage import old_wins
from evaluate.game.storage.records import ScoreFile


class _FinishedRound(NamedTuple):
    """A finished round whose end has yet to be told."""

    results: dict[Participant, SeatResult]
    narrator: Narrator


@dataclass
class Session:
    flags: PlayFlags
    seed: int
    terminal: Terminal
    scores: ScoreFile
    bankroll: Bankroll
    judge: Judge
    table: Table
    seated: list[Participant]
    rival: Agent | None
    """The other side of a match."""
    dealer: Participant | None
    """None is the scripted dealer."""

    def __post_init__(self) -> None:
        self._rules = self.table.rules
        scored = [self.dealer] if isinstance(self.dealer, Person) else self.seated
        self._people = [one for one in scored if isinstance(one, Person)]
        self._leading: Sequence[Participant] = self._people or self.seated[:1]
        self._coach = Coach(self.judge, self.rival)
        self._questions = Questions(self.terminal, self._coach)
        judge = self.judge if self.flags.judged else None
        self._scoreboard = Scoreboard([*scored, *filter(None, [self.rival])], judge)
        self._last_asked: dict[Participant, Situation | None] = {}
        self._shoe: int | None = None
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
        if self.flags.dealing:
            title += f", dealing to {self.seated[0].name}"
        rules = describe(
            self._rules, self.judge.matchup.seat, self.dealer.name if self.dealer else None
        )
        self.terminal.show(drawing.banner(title, rules, self.terminal.ascii_only))
        if not self._people:
            self.terminal.say(f"You are watching {self.seated[0].name}. No score is kept.")
        for person in self._people:
            person.record.load()
            person.has_money = self.bankroll.carries_on(person)
        if len(self._people) == 1 and not self.dealer and self._rules == old_wins.RULES:
            old_wins.carry_over(self._people[0].record, self.terminal)
        if returning := [person for person in self._people if person.record.totals.hands]:
            self.terminal.say("Welcome back.")
            self.terminal.show(drawing.table([wins_row(p, p.record.totals) for p in returning]))
        for person in self._people:
            self.bankroll.fund(person, self.terminal, self._questions)

    def _play_round(self, number: int) -> None:
        self._divide(f"Round {number:,}")
        if self.table.shuffle_due:
            self._start_shoe()
        if not self._rules.bets:
            self._take_free_bets()
        same_deal, same_dealer = self.table.copy(), self.dealer
        if isinstance(self.dealer, Agent):
            same_dealer = replace(self.dealer, generator=deepcopy(self.dealer.generator))
        self._opened, asked_before = number, self._last_asked.get(self.seated[0])
        coach = self._coach if self.flags.coach else None
        own = self._play_out(self.table, self.seated, self.dealer, coach)
        # Saved before its end is told, so that no result that was shown can be lost.
        for player, result in own.results.items():
            if isinstance(player, Person):
                player.settle(result, self._shoe)
        self._finished = number
        rivals = None
        if self.rival:
            self._last_asked[self.rival] = asked_before  # it goes on from this seat's shoe
            rivals = self._play_out(same_deal, [self.rival], same_dealer)
        self._scoreboard.add(own.results | (rivals.results if rivals else {}))
        own.narrator.finish()
        if self.rival and rivals:
            self.terminal.say(f"\n{self.rival.name} plays the same deal.", "bold")
            rivals.narrator.recap()
            self.table.mix()  # or the cards that the rival drew would be the next of a lasting shoe
        self.terminal.show(self._scoreboard.table())

    def _start_shoe(self) -> None:
        self._last_asked.clear()
        if self._rules.penetration:
            self._shoe = secrets.randbits(62)  # not a count, as other games share the score file
            self.terminal.say("The shoe is shuffled.")

    def _take_free_bets(self) -> None:
        """Where the rules list no bets the engine plays for one chip, of any value."""
        bettors = [person for person in self._still_playing() if person.has_money]
        unseen = self.table.unseen
        if unseen and self.table.shuffle_due:
            unseen = tuple(cards_by_value(self._rules.decks or 0).tolist())
        elif unseen and bettors and self.flags.coach:
            self.terminal.say(count_sentence(self._rules, unseen), "cyan")
        for person in bettors:
            person.chip = self._questions.bet(person, unseen)

    def _still_playing(self) -> list[Person]:
        return [person for person in self._people if person in (*self.seated, self.dealer)]

    def _play_out(
        self,
        table: Table,
        players: Sequence[Participant],
        dealer: Participant | None,
        coach: Coach | None = None,
    ) -> _FinishedRound:
        round_ = Round(table, DEALER if self.flags.dealing else 0)
        narrator = Narrator(self.terminal, self._rules, round_, players, coach)
        seats = dict(enumerate(players)) | ({DEALER: dealer} if dealer else {})
        while situation := round_.situation:
            round_.play(self._ask(seats[situation.seat], situation, narrator))
        return _FinishedRound({one: round_.result(seat) for seat, one in seats.items()}, narrator)

    def _ask(self, asked: Participant, situation: Situation, narrator: Narrator) -> PlayedMove:
        situation = replace(situation, previous=self._last_asked.get(asked))
        if isinstance(asked, Person):
            situation = replace(situation, offered=asked.affordable(situation, self._rules))
        self._last_asked[asked] = situation
        if isinstance(asked, Agent):
            return PlayedMove(situation, asked.choose(situation))
        if isinstance(asked, Person) and len(situation.offered) > 1:
            narrator.set_the_scene(situation)
            return PlayedMove(situation, self._questions.choose(asked, situation))
        return PlayedMove(situation, situation.offered[0])

    def _goes_on(self) -> bool:
        broke = [person for person in self._still_playing() if person.is_broke(self._rules)]
        for person in broke:
            self.terminal.say(f"{person.does('are')} out of money.", "bold")
            self.seated.remove(person)
        playing = self._still_playing()
        if self._finished == self.flags.rounds or (broke and not playing):
            return False
        if broke:
            self.table.reseat(len(self.seated))
            if any(isinstance(one, Agent) and one.has_memory for one in self.seated):
                self.table.shuffle()  # its new seat has been shown other cards than it has
        return bool(self.flags.rounds and not playing) or self._questions.another_round()

    def _say_goodbye(self) -> None:
        self._divide("Thanks for playing")
        with_money = [person for person in self._people if person.has_money]
        if self._opened > self._finished:
            returned = ", and its stake is returned" if with_money else ""
            self.terminal.say(f"The unfinished round counts for nobody{returned}.")
        for person in with_money:
            self.terminal.say(f"{person.does('leave')} with {money.dollars(person.balance)}.")
        if self._finished:
            self._scoreboard.give_verdict(self.terminal, self._leading, self.rival)
            replay = f"--seed {self.seed} --rounds {self._finished}"
            self.terminal.say(f"To play these deals again, add {replay}.", "dim")

    def _divide(self, title: str) -> None:
        self.terminal.show()
        self.terminal.show(Rule(Text(title, "bold"), style="green"))
