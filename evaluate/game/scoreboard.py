"""How this sitting is going for each participant, and the verdict on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from blackjack_env.text import words
from evaluate.game import money
from evaluate.game.coach import Judge
from evaluate.game.machine import Event, Sentence, Sheet
from evaluate.game.round import Move, SeatResult
from evaluate.game.scores import Totals
from evaluate.game.seats import YOU, Participant, Person

_MISTAKES_SHOWN = 3
_LEVEL = 0.0005  # leads below this are printed as 0

_HandPlayedBest = tuple[str, str, str]


@dataclass
class Tally:
    """One participant's sitting. Like mistakes are kept together, so it does not grow."""

    who: Participant
    judge: Judge | None
    totals: Totals = field(default_factory=Totals)
    net: float = 0.0
    decisions: int = 0
    on_bets: float = 0.0
    stand_ins: Counter[str] = field(default_factory=Counter)
    mistakes: Counter[_HandPlayedBest] = field(default_factory=Counter)
    costs: dict[_HandPlayedBest, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def given_away(self) -> float:
        return sum(self.costs.values())

    def add(self, result: SeatResult) -> None:
        self.totals = self.totals.after(result)
        self.net += result.reward
        if self.judge:
            for move in result.decisions:
                self._add_decision(move, result.bet, self.judge)

    def row(self) -> dict[str, str]:
        """With a judge, of this sitting; else of a person's whole record."""
        if not self.judge:
            who = self.who
            return wins_row(who, who.record.totals if isinstance(who, Person) else self.totals)
        metrics = {"Net bets": f"{self.net:+,.1f}", "Given away": f"{self.given_away:,.3f}"}
        return wins_row(self.who, self.totals, losses="Losses") | metrics

    def summary(self) -> str:
        right = self.decisions - self.mistakes.total()
        text = (
            f"{self.who.name} got {right:,} of {words.counted(self.decisions, 'decision')} "
            f"right and gave away {self.given_away:,.3f} bets"
        )
        if self.judge and self.judge.rules.penetration and self.judge.rules.bets:
            in_play = self.given_away - self.on_bets
            text += f": {self.on_bets:,.3f} in betting and {in_play:z,.3f} in play"
        for stand_in, count in self.stand_ins.items():
            text += f" ({words.counted(count, 'decision')} by {stand_in} values)"
        return f"{text}."

    def costliest(self) -> list[dict[str, str]]:
        worst = sorted(self.costs, key=lambda mistake: -self.costs[mistake])[:_MISTAKES_SHOWN]
        return [
            dict(zip(("Hand", "Played", "Best"), mistake, strict=True))
            | {"Times": f"{self.mistakes[mistake]:,}", "Cost": f"{self.costs[mistake]:,.3f}"}
            for mistake in worst
        ]

    def _add_decision(self, move: Move, bet: int, judge: Judge) -> None:
        situation, action = move
        values = judge.values(situation.state, situation.offered)
        if values.stand_in:
            if situation.is_bet:
                return
            self.stand_ins[values.stand_in] += 1
        self.decisions += 1
        if cost := values.cost(action) * (1 if situation.is_bet else bet):
            hand = str(situation)
            if situation.is_bet:
                self.on_bets += cost
                hand = f"a {'good' if values.best > action else 'bad'} shoe"
            mistake = hand, situation.name_of(action), situation.name_of(values.best)
            self.mistakes[mistake] += 1
            self.costs[mistake] += cost


def verdict(leading: Sequence[Tally], rival: Tally | None) -> Iterator[Event]:
    """On the decisions of those `leading`, and on the match if there is one."""
    tallies = [*leading, *filter(None, [rival])]
    yield from (Sentence(tally.summary()) for tally in tallies)
    if any(tally.on_bets for tally in tallies):
        yield Sentence("A bet kept low for the sake of risk counts as given away.", "aside")
    if rival:
        own = leading[0]
        for measure, lead, places in (
            ("results", own.net - rival.net, 1),
            ("decisions", rival.given_away - own.given_away, 3),
        ):
            winner = (own if lead > 0 else rival).who
            outcome = f"{winner.called} {winner.verb('win')} by {abs(lead):,.{places}f} bets"
            outcome = "it is a draw" if abs(lead) < _LEVEL else outcome
            yield Sentence(f"On {measure}, {outcome}.", "strong")
    for tally in leading:
        if tally.costs:
            whose = "Your" if tally.who.name == YOU else f"{tally.who.name}'s"
            yield Sentence(f"{whose} costliest mistakes:")
            yield Sheet(tally.costliest(), text_columns=3)


def wins_row(who: Participant, totals: Totals, losses: str = "Dealer wins") -> dict[str, str]:
    counts = {"Hands": totals.hands, "Wins": totals.wins, "Draws": totals.draws}
    row = {"": who.name} | {name: f"{count:,}" for name, count in counts.items()}
    person = who if isinstance(who, Person) else None
    row["Losses" if person and person.deals else losses] = f"{totals.losses:,}"
    if person and person.has_money:
        row["Balance"] = money.dollars(person.balance)
    return row
