"""Keeps each participant's results during a game, and writes the summary that ends the game."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from blackjack_env import Rules
from blackjack_env.text import words
from evaluate.game import money
from evaluate.game.coach import Judge
from evaluate.game.round import Move, SeatResult, stake_noun
from evaluate.game.scores import Totals
from evaluate.game.seats import YOU, Agent, Participant, Person
from evaluate.game.view_protocol import Event, Sentence, Sheet, Standing, Tone, Unit

_MISTAKES_SHOWN = 3
_LEVEL = 1e-9  # a smaller lead is a rounding error

_Mistake = tuple[str, str, str]  # the hand, the move played and the best move


@dataclass
class Tally:
    """One participant's running totals in this game: wins, winnings, decisions and mistakes.

    Repeats of a mistake share an entry, so a long game needs little memory.
    """

    who: Participant
    rules: Rules
    judge: Judge | None
    """None if decisions are not valued in this game."""
    totals: Totals = field(default_factory=Totals)
    net: float = 0.0
    expected_gain: float = 0.0
    decisions: int = 0
    given_away_on_bets: float = 0.0
    approximations: Counter[str] = field(default_factory=Counter)
    mistakes: Counter[_Mistake] = field(default_factory=Counter)
    costs: dict[_Mistake, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def given_away(self) -> float:
        return sum(self.costs.values())

    @property
    def standing(self) -> Standing:
        assert self.judge
        return Standing(self.judge.standing(self.net), self.judge.standing(0) + self.expected_gain)

    @property
    def chips(self) -> int:
        """The chips held, in a game that is played to a goal."""
        return round((self.rules.chips or 0) + self.net)

    @property
    def is_over(self) -> bool:
        """True if the goal has been reached, or the smallest bet cannot be paid."""
        return bool(self.rules.goal and not self.rules.bet_sizes[0] <= self.chips < self.rules.goal)

    def add(self, result: SeatResult, unseen: tuple[int, ...] | None = None) -> None:
        """Add a finished round to the totals.

        If the shoe lasts several rounds, `unseen` counts the cards that were left before the deal.
        """
        self.totals = self.totals.after(result)
        self.net += result.reward
        if self.judge:
            self.expected_gain += self.judge.expected_gain(result, unseen)
            for move in result.decisions:
                self._add_decision(move, self.judge)

    def rows(self) -> list[dict[str, str]]:
        """Return the scoreboard's row for this game, and an all-time row for a returning person."""
        who = self.who
        row = wins_row(who, self.totals, "Losses" if self.judge else "Dealer wins")
        if self.rules.goal:
            row["Chips"] = f"{self.chips:,}"
        elif self.judge:
            row[f"Net {stake_noun(self.rules)}s"] = f"{self.net:+,.1f}"
        if self.judge:
            row["Given away"] = self.judge.unit.number(self.given_away)
        if not isinstance(who, Person) or who.record.totals.hands == self.totals.hands:
            return [row]
        all_time = all_time_row(who, "Losses" if self.judge else "Dealer wins")
        all_time.pop("Balance", None)
        return [row | {"": f"{who.name}, this sitting"}, all_time]

    def progress(self) -> str:
        """Return a sentence that says how near the chips are to the goal, or how play ended."""
        who, rounds = self.who, words.counted(self.totals.hands, "round")
        if not self.is_over:
            return f"{who.does('have')} {self.chips:,} of the {self.rules.goal:,} chips needed."
        if self.chips < self.rules.bet_sizes[0]:
            return f"{who.name} ran out of chips in {rounds}."
        return f"{who.name} reached the goal in {rounds}."

    def summary(self) -> str:
        assert self.judge
        right = self.decisions - self.mistakes.total()
        text = (
            f"{self.who.name} got {right:,} of {words.counted(self.decisions, 'decision')} "
            f"right and gave away {self.judge.unit.amount(self.given_away)}"
        )
        if self.rules.has_many_rounds and self.rules.bets:
            on_bets, number = self.given_away_on_bets, self.judge.unit.number
            in_play = round(self.given_away - on_bets, 12)
            text += f": {number(on_bets)} in betting and {number(in_play)} in play"
        for approximation, count in self.approximations.items():
            text += f" ({words.counted(count, 'decision')} by {approximation} values)"
        return f"{text}."

    def costliest(self, unit: Unit) -> list[dict[str, str]]:
        worst = sorted(self.costs, key=lambda mistake: -self.costs[mistake])[:_MISTAKES_SHOWN]
        return [
            dict(zip(("Hand", "Played", "Best"), mistake, strict=True))
            | {"Times": f"{self.mistakes[mistake]:,}", "Cost": unit.number(self.costs[mistake])}
            for mistake in worst
        ]

    def _add_decision(self, move: Move, judge: Judge) -> None:
        situation, action = move
        values = judge.worth(situation)
        if values.approximation:
            if situation.is_bet:
                return
            self.approximations[values.approximation] += 1
        self.decisions += 1
        if cost := values.cost(action):
            hand = str(situation)
            self.given_away_on_bets += cost * situation.is_bet
            if situation.is_bet and self.rules.penetration:
                hand = f"a {'good' if values.best > action else 'bad'} shoe"
            mistake = hand, situation.name_of(action), situation.name_of(values.best)
            self.mistakes[mistake] += 1
            self.costs[mistake] += cost


def verdict(judged: Sequence[Tally], rival: Tally | None, judge: Judge) -> Iterator[Event]:
    """Yield the summary that ends a game: how well each of `judged` played, and the worst mistakes.

    In a match against an agent, `rival` is the agent's tally, and the summary also says who won.
    """
    tallies, rules = [*judged, *filter(None, [rival])], judge.rules
    tone: Tone = "plain" if tallies[1:] else "strong"
    yield from (Sentence(tally.summary(), tone) for tally in tallies)
    for who in (tally.who for tally in tallies):
        if isinstance(who, Agent) and (caveat := getattr(who.policy, "reply_caveat", None)):
            yield Sentence(f"A warning about {who.name}: {caveat}.", "aside")
    yield Sentence(judge.unit.given_away_means, "definition")
    if rules.penetration and any(tally.given_away_on_bets for tally in tallies):
        yield Sentence("A bet kept low for the sake of risk counts as given away.", "aside")
    if rival:
        own = judged[0]

        def outcome(measure: str, lead: float, margin: str) -> Sentence:
            winner = (own if lead > 0 else rival).who
            text = f"{winner.called} {winner.verb('win')} by {margin}"
            return Sentence(
                f"On {measure}, {'it is a draw' if abs(lead) < _LEVEL else text}.", "strong"
            )

        if not rules.goal:
            lead = own.net - rival.net
            yield outcome("results", lead, f"{abs(lead):,.1f} {judge.unit.name}")
        lead = rival.given_away - own.given_away
        yield outcome("decisions", lead, judge.unit.amount(abs(lead)))
    for tally in judged:
        if tally.costs:
            whose = "Your" if tally.who.name == YOU else f"{tally.who.name}'s"
            yield Sheet(
                tally.costliest(judge.unit), text_columns=3, title=f"{whose} costliest mistakes"
            )


def all_time_row(person: Person, losses: str = "Dealer wins") -> dict[str, str]:
    return wins_row(person, person.record.totals, losses) | {"": f"{person.name}, all time"}


def wins_row(who: Participant, totals: Totals, losses: str) -> dict[str, str]:
    """Return a row of the scoreboard. `losses` is the heading for the rounds that were lost."""
    counts = {"Hands": totals.hands, "Wins": totals.wins, "Draws": totals.draws}
    row = {"": who.name} | {name: f"{count:,}" for name, count in counts.items()}
    person = who if isinstance(who, Person) else None
    row["Losses" if person and person.deals else losses] = f"{totals.losses:,}"
    if person and person.has_money:
        row["Balance"] = money.dollars(person.balance)
    return row
