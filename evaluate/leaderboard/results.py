"""The figures on a leaderboard."""

from dataclasses import dataclass, field, fields, replace
from math import exp, isfinite
from typing import Any

from blackjack_env import Simulation
from blackjack_env.matchup import Matchup
from blackjack_env.solver import solve
from evaluate.game.record import HumanEstimate
from evaluate.leaderboard.entries import Contest, Entry
from evaluate.leaderboard.options import Options
from evaluate.leaderboard.seeds import SeedGroup, seed_groups
from evaluate.metrics import simulated_figures
from evaluate.sources import caveat


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One policy in one game. Figures are for each round, and None where there is none."""

    policy: str
    note: str | None = None
    rules: str
    seat: str
    rival: str | None
    rank: int | None = None
    estimate: bool = False
    """True for a person, whose return, regret and best share come from the record."""
    expected_return: float | None = None
    regret: float | None = None
    regret_standard_error: float | None = None
    best_share: float | None = None
    worst_dealer_return: float | None = None
    rounds: int
    mean: float
    standard_error: float
    difference: float | None = None
    """The mean less that of the best-ranked policy, which had the same deals."""
    difference_standard_error: float | None = None
    win_rate: float
    draw_rate: float
    loss_rate: float
    bust_rate: float
    mean_bet: float | None = None
    mean_per_unit_bet: float | None = None
    deviation: float | None = None
    score: float | None = None
    risk_of_ruin: float | None = None
    seed_group: SeedGroup | None = None
    simulation: Simulation | None = field(default=None, repr=False, compare=False)

    @property
    def merit(self) -> float:
        """What it is ranked by: the exact return, or else SCORE, or else the mean."""
        return next(x for x in (self.expected_return, self.score, self.mean) if x is not None)

    def as_json(self) -> dict[str, Any]:
        figures = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "simulation"}
        unknown = [
            k for k, value in figures.items() if isinstance(value, float) and not isfinite(value)
        ]
        return (
            figures
            | dict.fromkeys(unknown)
            | {"seed_group": self.seed_group and vars(self.seed_group)}
        )


@dataclass(frozen=True)
class Table:
    """The standings in one game, best first."""

    matchup: Matchup
    best_return: float | None
    standings: list[Standing]

    @classmethod
    def of(cls, contest: Contest, played: list[Simulation], options: Options) -> "Table":
        rows = [
            _agent(contest, *pair, options) for pair in zip(contest.entries, played, strict=True)
        ]
        rows = _with_seed_groups(contest, _with_differences(rows))
        rows += [_person(contest, name, record) for name, record in contest.people.items()]
        best_return = contest.best.expected_return if contest.best else None
        return cls(contest.matchup, best_return, _ranked(rows))


def has_worst_dealer(matchup: Matchup) -> bool:
    return matchup.seat == "player" and matchup.rules.dealer_takes_turns and not matchup.rules.decks


def risk_of_ruin(played: Simulation, bankroll: int) -> float:
    """The chance of ever losing the bankroll, taking winnings as a Brownian motion."""
    if played.mean <= 0:
        return 1.0
    return exp(-2 * played.mean * bankroll / played.deviation**2) if played.deviation else 0.0


def _agent(contest: Contest, entry: Entry, played: Simulation, options: Options) -> Standing:
    matchup, exact = contest.matchup, entry.assessment
    figures: dict[str, Any] = simulated_figures(played, betting=not matchup.rules.solvable)
    if exact:
        figures |= {
            name: getattr(exact, name) for name in ("expected_return", "regret", "best_share")
        }
    if not matchup.rules.solvable:
        figures["risk_of_ruin"] = risk_of_ruin(played, options.bankroll)
    if options.worst_dealer and has_worst_dealer(matchup):
        dealer = solve(matchup.rules, seat="dealer", opponent=entry.policy)
        figures["worst_dealer_return"] = -dealer.expected_return
    heading = _heading(entry.candidate.name, matchup, _note(entry, matchup))
    return Standing(**heading, **figures, rounds=played.rounds, simulation=played)


def _person(contest: Contest, name: str, record: HumanEstimate) -> Standing:
    figures = {figure: value for figure, value in vars(record).items() if figure != "decisions"}
    if contest.best:
        figures["expected_return"] = contest.best.expected_return - record.regret
    return Standing(**_heading(name, contest.matchup, "estimate"), **figures, estimate=True)


def _heading(name: str, matchup: Matchup, note: str | None) -> dict[str, Any]:
    game = {"rules": str(matchup.rules), "seat": matchup.seat, "rival": matchup.rival_name}
    return {"policy": name, "note": note, **game}


def _note(entry: Entry, matchup: Matchup) -> str | None:
    if entry.run and not entry.run.finished:
        return "unfinished"
    return caveat(entry.candidate.source, entry.run, matchup)


def _with_differences(rows: list[Standing]) -> list[Standing]:
    leader = max(rows, key=lambda row: row.merit).simulation if rows else None
    gaps = (row.simulation.difference(leader) for row in rows if row.simulation and leader)
    return [
        replace(row, difference=gap, difference_standard_error=error)
        for row, (gap, error) in zip(rows, gaps, strict=True)
    ]


def _with_seed_groups(contest: Contest, rows: list[Standing]) -> list[Standing]:
    figure = "regret" if contest.best else "mean" if contest.matchup.rules.solvable else "score"
    runs = [entry.run for entry in contest.entries]
    groups = seed_groups(runs, figure, [getattr(row, figure) for row in rows])
    return [replace(row, seed_group=group) for row, group in zip(rows, groups, strict=True)]


def _ranked(rows: list[Standing]) -> list[Standing]:
    """A person's winnings are mostly luck, so without an exact value he comes last, unranked."""
    lucky = [row for row in rows if row.estimate and row.expected_return is None]
    ranked = sorted((row for row in rows if row not in lucky), key=lambda row: -row.merit)
    return [replace(row, rank=rank) for rank, row in enumerate(ranked, 1)] + lucky
