"""How this sitting is going for each participant, and the verdict on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.console import RenderableType

from blackjack_env.text import words
from evaluate.game.play import money
from evaluate.game.play.judge import Judge
from evaluate.game.play.participants import YOU, Participant, Person
from evaluate.game.play.round import PlayedMove, SeatResult
from evaluate.game.screen import drawing
from evaluate.game.screen.terminal import Terminal
from evaluate.game.storage.records import Totals

_MISTAKES_SHOWN = 3
_LEVEL = 0.0005  # figures closer than this are printed alike


class Mistake(NamedTuple):
    situation: str
    played: str
    best: str


@dataclass
class Tally:
    """One participant's sitting. Like mistakes are kept together, so it does not grow."""

    totals: Totals = field(default_factory=Totals)
    net: float = 0.0
    decisions: int = 0
    on_bets: float = 0.0
    stand_ins: Counter[str] = field(default_factory=Counter)
    repeats: Counter[Mistake] = field(default_factory=Counter)
    costs: dict[Mistake, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def given_away(self) -> float:
        return sum(self.costs.values())

    def add(self, result: SeatResult, judge: Judge | None) -> None:
        self.totals = self.totals.after(result)
        self.net += result.reward
        if judge:
            for move in result.decisions:
                self._add_decision(move, 1 if move.is_bet else result.bet, judge)

    def _add_decision(self, move: PlayedMove, stake: int, judge: Judge) -> None:
        situation = move.situation
        values = judge.values(situation.position, situation.offered)
        if values.stand_in:
            if move.is_bet:
                return
            self.stand_ins[values.stand_in] += 1
        self.decisions += 1
        if cost := values.cost(move.action) * stake:
            where = words.situation(situation.observation, judge.rules, judge.matchup.seat)
            if move.is_bet:
                self.on_bets += cost
                where = f"a {'good' if values.best > move.action else 'bad'} shoe"
            played, best = (
                words.action(situation.question, action, judge.rules)
                for action in (move.action, values.best)
            )
            self.repeats[Mistake(where, played, best)] += 1
            self.costs[Mistake(where, played, best)] += cost


class Scoreboard:
    """With a `judge` it values every decision, and counts this sitting only."""

    def __init__(self, participants: Sequence[Participant], judge: Judge | None) -> None:
        self._judge = judge
        self._judges_bets = bool(judge and judge.rules.penetration and judge.rules.bets)
        self._tallies = {participant: Tally() for participant in participants}

    def add(self, results: Mapping[Participant, SeatResult]) -> None:
        for participant, tally in self._tallies.items():
            if participant in results:
                tally.add(results[participant], self._judge)

    def table(self) -> RenderableType:
        return drawing.table([self._row(*pair) for pair in self._tallies.items()])

    def give_verdict(
        self, terminal: Terminal, leading: Sequence[Participant], rival: Participant | None
    ) -> None:
        """On the decisions of those `leading`, and on the match if there is one."""
        if not self._judge:
            return
        for participant in (*leading, *filter(None, [rival])):
            terminal.say(self._summary(participant))
        if any(tally.on_bets for tally in self._tallies.values()):
            terminal.say("A bet kept low for the sake of risk counts as given away.", "dim")
        for sentence in self._verdicts(leading[0], rival) if rival else ():
            terminal.say(sentence, "bold")
        for participant in leading:
            if mistakes := _costliest(self._tallies[participant]):
                whose = "Your" if participant.name == YOU else f"{participant.name}'s"
                terminal.say(f"{whose} costliest mistakes:")
                terminal.show(drawing.table(mistakes, words_in=3))

    def _row(self, participant: Participant, tally: Tally) -> dict[str, str]:
        if not self._judge:
            kept = participant.record.totals if isinstance(participant, Person) else tally.totals
            return wins_row(participant, kept)
        figures = {"Net bets": f"{tally.net:+,.1f}", "Given away": f"{tally.given_away:,.3f}"}
        return wins_row(participant, tally.totals, losses="Losses") | figures

    def _summary(self, participant: Participant) -> str:
        tally = self._tallies[participant]
        right = tally.decisions - tally.repeats.total()
        text = (
            f"{participant.name} got {right:,} of {words.counted(tally.decisions, 'decision')} "
            f"right and gave away {tally.given_away:,.3f} bets"
        )
        if self._judges_bets:
            in_play = tally.given_away - tally.on_bets
            text += f": {tally.on_bets:,.3f} in betting and {in_play:z,.3f} in play"
        for stand_in, count in tally.stand_ins.items():
            text += f" ({words.counted(count, 'decision')} by {stand_in} values)"
        return f"{text}."

    def _verdicts(self, one: Participant, other: Participant) -> Iterator[str]:
        first, second = self._tallies[one], self._tallies[other]
        for measure, lead, places in (
            ("results", first.net - second.net, 1),
            ("decisions", second.given_away - first.given_away, 3),
        ):
            winner = one if lead > 0 else other
            outcome = f"{winner.called} {winner.verb('win')} by {abs(lead):,.{places}f} bets"
            yield f"On {measure}, {'it is a draw' if abs(lead) < _LEVEL else outcome}."


def wins_row(
    participant: Participant, totals: Totals, losses: str = "Dealer wins"
) -> dict[str, str]:
    counts = {"Hands": totals.hands, "Wins": totals.wins, "Draws": totals.draws}
    row = {"": participant.name} | {name: f"{count:,}" for name, count in counts.items()}
    person = participant if isinstance(participant, Person) else None
    row["Losses" if person and person.deals else losses] = f"{totals.losses:,}"
    if person and person.has_money:
        row["Balance"] = money.dollars(person.balance)
    return row


def _costliest(tally: Tally) -> list[dict[str, str]]:
    worst = sorted(tally.costs, key=lambda mistake: -tally.costs[mistake])[:_MISTAKES_SHOWN]
    return [
        dict(zip(("Hand", "Played", "Best"), mistake, strict=True))
        | {"Times": f"{tally.repeats[mistake]:,}", "Cost": f"{tally.costs[mistake]:,.3f}"}
        for mistake in worst
    ]
