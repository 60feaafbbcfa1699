"""The interactive game, from the welcome, through its rounds, to the closing summary."""

import secrets
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial

from blackjack_env.engine.table.table import Table
from blackjack_env.layout import DEALER
from blackjack_env.matchup import Matchup
from blackjack_env.text.rules import describe
from evaluate.game import coach, money, questions, scores
from evaluate.game.coach import Judge
from evaluate.game.commentary import Commentary
from evaluate.game.round import Move, SeatResult, Situation, seat_result, worded
from evaluate.game.scoreboard import Tally, all_time_row, verdict
from evaluate.game.scores import ScoreRecord
from evaluate.game.seats import Agent, Participant, Person
from evaluate.game.view_protocol import Flow, Heading, Replay, Settled, Sheet, StateMachine, Welcome

Results = dict[Participant, SeatResult]


@dataclass(eq=False)
class Game(StateMachine):
    """Plays round after round, asking people and agents for their moves in turn.

    The cards are shown as `matchup.seat` sees them. The coach's advice assumes that the other side
    plays as `matchup.rival` does.
    """

    matchup: Matchup
    seated: list[Participant]
    seed: int
    dealer: Participant | None = None
    """The agent or person who deals, or None for the scripted dealer."""
    rival: Agent | None = None
    """In a match, the agent that plays a copy of each deal."""
    bankroll: money.Bankroll = field(default_factory=money.Bankroll)
    rounds: int | None = None
    coached: bool = False
    judged: bool = False
    """Whether each decision is compared with best play, so that mistakes can be reported."""

    def __post_init__(self) -> None:
        super().__init__()
        self.rules, self.judge = self.matchup.rules, Judge(self.matchup)
        seats, decides = len(self.seated), self.dealer is not None
        self.table = Table(self.rules, seats, self.seed, dealer_decides=decides, ends_at_deal=True)
        scored = [self.dealer] if isinstance(self.dealer, Person) else self.seated
        self.people = [one for one in scored if isinstance(one, Person)]
        judge = self.judge if self.judged else None
        self.tallies = {one: Tally(one, self.rules, judge) for one in (*scored, self.rival) if one}
        self._viewer = DEALER if self.matchup.seat == "dealer" else 0
        self._episode_number: int | None = None
        self._episode: list[Situation] = []  # what a rival with memory is shown of a lasting shoe
        self._opened = self._finished = 0

    def _run(self) -> Flow[None]:
        if self.judged:
            self.judge.prepare()
        self._welcome()
        for person in self.people:
            if self.bankroll.opening and not person.has_money:
                yield from self._fund(person)
        while True:
            yield from self._play_round()
            if not (yield from self._goes_on()):
                return

    def _welcome(self) -> None:
        title = f"{self.rules}, against {self.rival.name}" if self.rival else str(self.rules)
        if self._viewer == DEALER:
            title += f", dealing to {self.seated[0].name}"
        dealer = self.dealer.name if self.dealer else None
        rules = describe(self.rules, self.matchup.seat, dealer)
        self._events.append(Welcome(title, rules if dealer else worded(self.matchup, rules)))
        self._greet()

    def _greet(self) -> None:
        if not self.people:
            self._say(f"You are watching {self.seated[0].name}. No score is kept.")
        self._load_records()
        for person in self.people:
            person.has_money = self.bankroll.keeps(person.balance, self.rules)
        if len(self.people) == 1 and not self.dealer and self.rules == scores.OLD_GAMES_RULES:
            self._events += list(scores.carry_over_old_wins(self.people[0].record))
        if rows := [all_time_row(person) for person in self.people if person.record.totals.hands]:
            self._say("Welcome back.")
            self._events.append(Sheet(rows))

    def _own_records(self) -> list[ScoreRecord]:
        return [person.record for person in self.people]

    def _load_records(self) -> None:
        for record in self._own_records():
            record.file.warn = partial(self._say, tone="warning")
            record.load()

    def _fund(self, person: Person) -> Flow[None]:
        amount, kept = self.bankroll.opening, person.balance
        if not isinstance(amount, Decimal):
            amount = yield questions.deposit(person, self.rules)
        opened = partial(self.bankroll.opened, amount=amount, rules=self.rules)
        person.record.change(lambda totals: totals.replace(balance=opened(totals.balance)))
        person.has_money = True
        replaced = f", in place of the {money.dollars(kept)} kept"
        replaced *= self.bankroll.asked_for and kept > 0
        self._say(f"{person.does('start')} with {money.dollars(person.balance)}{replaced}.")

    def _play_round(self) -> Flow[None]:
        self._events.append(Heading(f"Round {self._finished + 1:,}"))
        unseen = self.judge.full_shoe if self.table.shuffle_due else self.table.unseen
        if self.table.shuffle_due:
            self._start_episode()
        if not self.rules.bets:
            yield from self._take_free_bets(unseen)
        same_deal, same_dealer = self.table.copy(), self.dealer
        if isinstance(self.dealer, Agent):
            same_dealer = replace(self.dealer, generator=deepcopy(self.dealer.generator))
        if self.rival and self.rules.penetration:
            # The rival's own earlier cards went back into the shoe, so it remembers yours instead.
            self.rival.start_episode(self._episode)
        self._opened += 1
        self._open_round()
        outcomes = yield from self._play_out(self.table, self.seated, self.dealer)
        for one, result in outcomes.items():
            if isinstance(one, Person):  # money moves only here, so an unfinished round costs none
                winnings = money.winnings(one.stake or Decimal(0), result.reward)
                one.record.add(result, winnings, self._episode_number)
        self._finished += 1
        if self.rival:
            outcomes |= yield from self._rival_plays(same_deal, same_dealer)
        self._score(outcomes, unseen)

    def _rival_plays(self, same_deal: Table, same_dealer: Participant | None) -> Flow[Results]:
        assert self.rival
        self._say(f"\n{self.rival.name} plays the same deal.", "strong")
        same_deal.open_round()
        self.table.mix()  # otherwise the cards that the rival draws would be your next ones
        return (yield from self._play_out(same_deal, [self.rival], same_dealer))

    def _start_episode(self) -> None:
        self._episode = []
        for one in (*self.seated, self.dealer, self.rival):
            if isinstance(one, Agent):
                one.start_episode([])
        if self.rules.has_many_rounds:
            self._episode_number = secrets.randbits(62)  # random, as games share the score file
        if self.rules.penetration:
            self._say("The shoe is shuffled.", "shuffle")

    def _take_free_bets(self, unseen: tuple[int, ...] | None) -> Flow[None]:
        """Ask each person for a bet of any amount, under rules that have no list of bets.

        The engine always plays for a bet of 1, and its reward is later multiplied by the amount.
        """
        bettors = [person for person in self._still_playing() if person.has_money]
        if bettors and self.coached and not self.table.shuffle_due:
            self._events += coach.count(self.table)
        for person in bettors:
            person.chip = person.last_bet = yield questions.any_bet(person, self.judge, unseen)

    def _open_round(self) -> None:
        self.table.open_round()

    def _play_out(
        self, table: Table, players: Sequence[Participant], dealer: Participant | None
    ) -> Flow[Results]:
        """Play a dealt round to its end, and return each participant's result.

        In a match, the agent plays a copy of the same deal, which is described more briefly.
        """
        in_full, commentary = table is self.table, Commentary(self.matchup, players)
        seats = dict(enumerate(players)) | ({DEALER: dealer} if dealer else {})
        moves: list[Move] = []
        now = Situation(table, self.matchup)
        while True:
            if in_full and not now.is_bet:
                self._events += commentary.of_table(moves[-1] if moves else None, now.view)
            if now.view.over:
                break
            asked = seats[now.seat]
            coached = in_full and (isinstance(asked, Person) or now.seat == self._viewer)
            moves.append(move := Move(now, (yield from self._ask(asked, now, commentary, coached))))
            table.act(move.action)
            now = Situation(table, self.matchup)
            self._events += commentary.of_move(move, now.view)
            if coached and self.coached and move.situation.is_decision:
                rival = self.rival if isinstance(asked, Person) else None
                self._events.append(coach.remark(self.judge, move, rival))
        if in_full:
            self._episode += [move.situation for move in moves]
        self._events += [commentary.scene(now, not in_full), *commentary.results(now.view)]
        return {one: seat_result(seat, now, moves) for seat, one in seats.items()}

    def _ask(
        self, asked: Participant, now: Situation, commentary: Commentary, coached: bool
    ) -> Flow[int]:
        count = coach.count(now.table) if coached and self.coached else []
        if isinstance(asked, Agent):
            self._events += count
            action, is_by_default = asked.choose(now)
            if is_by_default:
                self._say(f"{asked.name} names no legal move, so it gets the default.", "aside")
            return action
        assert isinstance(asked, Person)
        now.offered = asked.affordable(now)
        if len(now.offered) == 1:
            return now.offered[0]
        if now.is_bet and self.rules.bets:
            self._events += count
            asked.last_bet = bet = yield questions.listed_bet(asked, self.judge, now)
            return self.rules.bets.index(bet)
        self._events += [commentary.scene(now), *count]
        return (yield questions.move(asked, self.judge, now))

    def _score(self, outcomes: Results, unseen: tuple[int, ...] | None) -> None:
        sat_out = SeatResult(bet=0, reward=0.0, bust=False, decisions=[])
        scored = [outcomes.get(one, sat_out) for one in self.tallies]
        for tally, result in zip(self.tallies.values(), scored, strict=True):
            tally.add(result, unseen)
        standings = [tally.standing for tally in self.tallies.values() if self.judged]
        self._events.append(Settled([result.reward for result in scored], standings))
        self._events.append(Sheet([row for tally in self.tallies.values() for row in tally.rows()]))

    def _still_playing(self) -> list[Person]:
        return [person for person in self.people if person in (*self.seated, self.dealer)]

    def _goes_on(self) -> Flow[bool]:
        broke = [
            person
            for person in self._still_playing()
            if person.has_money and not money.covers_a_bet(person.balance, self.rules)
        ]
        for person in broke:
            self._say(f"{person.does('are')} out of money.", "strong")
        self.seated = [one for one in self.seated if one not in broke]
        playing = self._still_playing()
        if self._finished == self.rounds or (broke and not playing):
            return False
        if broke:
            self.table.reseat(len(self.seated))
            if any(isinstance(one, Agent) and one.policy.has_memory for one in self.seated):
                self.table.shuffle()  # an agent that moves seat could no longer trust its memory
        return (yield questions.another_round(self.rules, bool(self.rounds and not playing)))

    def _end(self) -> None:
        self._events.append(Heading("Thanks for playing"))
        with_money = [person for person in self.people if person.has_money]
        if self._opened > self._finished:
            returned = ", and its stake is returned" if with_money else ""
            self._say(f"The unfinished round counts for nobody{returned}.")
        for person in with_money:
            self._say(f"{person.does('leave')} with {money.dollars(person.balance)}.")
        for tally in self.tallies.values() if self.rules.goal else ():
            self._say(tally.progress(), "strong")
        if self._finished and self.judged:
            judged = [self.tallies[one] for one in self.people or self.seated[:1]]
            rival = self.tallies[self.rival] if self.rival else None
            self._events += verdict(judged, rival, self.judge)
        if self._finished:
            self._say_how_to_replay()
        for record in self._own_records():
            record.file.close()

    def _say_how_to_replay(self) -> None:
        self._events.append(Replay(self.seed, self._finished))
