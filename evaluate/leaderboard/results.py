"""One row of a leaderboard."""

from dataclasses import dataclass, field, fields
from math import exp, inf, isfinite
from typing import Any

from blackjack_env import Simulation
from blackjack_env.matchup import Matchup
from blackjack_env.runs.scorer import simulated_metrics
from blackjack_env.runs.seeds import SeedGroup
from evaluate.game.record import HumanEstimate
from evaluate.leaderboard.contests import Contest, Entry
from evaluate.leaderboard.simulations import Played
from evaluate.leaderboard.submissions import Failure

FEWEST_ROUNDS_FOR_AN_INTERVAL = 30
_LONGEST_ERROR = 800


@dataclass(frozen=True, kw_only=True)
class PolicyResult:
    """One row: a policy in one game. A metric is None where it does not exist.

    Metrics are per round. In a game with a goal, returns, regrets and means are per episode.
    """

    policy: str
    note: str | None = None
    rules: str
    seat: str
    rival: str | None
    rank: int | None = None
    error: str | None = None
    """Why a submission could not be scored."""
    read_as: str | None = None
    """How the outputs of a network or a table were interpreted, such as "probabilities"."""
    exact: bool = False
    """Whether the return, the regret and the shares are from the solver, and are repeatable."""
    estimate: bool = False
    """True for a person, whose metrics are estimated from the rounds in the score file."""
    expected_return: float | None = None
    regret: float | None = None
    regret_standard_error: float | None = None
    bet_regret: float | None = None
    play_regret: float | None = None
    unvalued_share: float | None = None
    """The share of rounds that the solver could not value, as when too few cards were left."""
    best_share: float | None = None
    illegal_share: float | None = None
    missing_share: float | None = None
    unreadable_share: float | None = None
    """The share of a language model's replies that name no move."""
    move_share: float | None = None
    """The mean probability that a language model puts on naming a move."""
    exploitability: float | None = None
    worst_dealer_return: float | None = None
    rounds: int = 0
    mean: float | None = None
    standard_error: float | None = None
    mean_from_values: bool = False
    """Whether the mean comes from the solver's values of its bets and moves, not from winnings."""
    difference: float | None = None
    """This policy's mean minus the best-ranked policy's, on the same deals."""
    difference_standard_error: float | None = None
    win_rate: float | None = None
    draw_rate: float | None = None
    loss_rate: float | None = None
    bust_rate: float | None = None
    mean_bet: float | None = None
    mean_per_unit_bet: float | None = None
    deviation: float | None = None
    score: float | None = None
    n0: float | None = None
    """The rounds until the expected win equals one standard deviation. None if the policy loses."""
    risk_of_ruin: float | None = None
    seed_group: SeedGroup | None = None
    seed_note: str | None = None
    """Why a run was not pooled with others of the same name, or that its seed is repeated."""
    simulation: Simulation | None = field(default=None, repr=False, compare=False)

    def as_json(self) -> dict[str, Any]:
        metrics = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "simulation"}
        return metrics | {"seed_group": self.seed_group and vars(self.seed_group)}


def agent_result(contest: Contest, entry: Entry, played: Played) -> PolicyResult:
    """Return the row of a policy that has been simulated."""
    matchup, (simulation, shoe) = contest.matchup, played
    metrics: dict[str, Any] = simulated_metrics(simulation, betting=not matchup.rules.solvable)
    metrics |= {name: getattr(simulation, name) for name in ("illegal_share", "missing_share")}
    metrics |= {it: getattr(entry.policy, it, None) for it in ("unreadable_share", "move_share")}
    if shoe:
        metrics |= {name: getattr(shoe, name) for name in ("regret", "bet_regret", "play_regret")}
        metrics["regret_standard_error"] = shoe.standard_error
        metrics["unvalued_share"] = shoe.left_out_share
    if shoe and entry.solves_each_move and shoe.return_standard_error < simulation.standard_error:
        metrics |= {"mean": shoe.expected_return, "standard_error": shoe.return_standard_error}
        metrics |= {"deviation": shoe.deviation, "mean_from_values": True}
    if not matchup.rules.solvable:
        of_a_round = (metrics[name] for name in ("mean", "deviation", "mean_bet"))
        metrics |= _betting_metrics(*of_a_round, bankroll=contest.options.bankroll)
    is_exact = bool(entry.exact_metrics) and not getattr(entry.policy, "why_not_exact", None)
    metrics |= entry.exact_metrics | {"exact": is_exact}
    metrics |= {"rounds": simulation.rounds, "simulation": simulation}
    note = ", ".join(_notes(entry, matchup, simulation)) or None
    return _result(
        entry.candidate.name, matchup, note=note, read_as=entry.policy.read_as, **metrics
    )


def person_result(contest: Contest, name: str, record: HumanEstimate) -> PolicyResult:
    """Return the row of a person, estimated from the rounds in the score file."""
    metrics = {
        it.name: vars(record)[it.name] for it in fields(PolicyResult) if it.name in vars(record)
    }
    if contest.best:
        metrics["expected_return"] = contest.best.expected_return - record.regret
    if contest.matchup.rules.penetration:
        metrics["unvalued_share"] = record.fresh_shoe_rounds / record.rounds
    if contest.matchup.rules.goal:
        metrics["unvalued_share"] = record.unplayed_share
    for error in ("standard_error", "regret_standard_error"):
        if record.rounds < FEWEST_ROUNDS_FOR_AN_INTERVAL or not metrics[error]:
            del metrics[error]
    return _result(name, contest.matchup, note="estimate", estimate=True, **metrics)


def error_result(matchup: Matchup, failure: Failure) -> PolicyResult:
    """Return the leaderboard row of a policy that failed, with its error message.

    The message is shortened and made printable, as a student's code may have written it.
    """
    text = " ".join(failure.reason.split())[:_LONGEST_ERROR]
    printable = "".join(letter if letter.isprintable() else "?" for letter in text)
    return _result(failure.name, matchup, error=printable or "It failed, and gave no reason.")


def _betting_metrics(
    mean: float, deviation: float, mean_bet: float, *, bankroll: int
) -> dict[str, float]:
    """Return a card counter's metrics. The risk of ruin treats winnings as a Brownian motion."""
    if not deviation:  # it never bets, or there was only one round
        return {}
    return {
        "score": 1e6 * mean * abs(mean) / deviation**2,
        "mean_per_unit_bet": mean / (mean_bet or inf),
        "n0": (deviation / mean) ** 2 if mean > 0 else inf,
        "risk_of_ruin": exp(-2 * max(mean, 0) * bankroll / deviation**2),
    }


def _result(name: str, matchup: Matchup, **metrics: Any) -> PolicyResult:
    known = {k: v for k, v in metrics.items() if not isinstance(v, float) or isfinite(v)}
    rules, seat, rival = str(matchup.rules), matchup.seat, matchup.rival_name
    return PolicyResult(policy=name, rules=rules, seat=seat, rival=rival, **known)


def _notes(entry: Entry, matchup: Matchup, simulation: Simulation) -> list[str]:
    remembers = entry.policy.has_memory
    samples = simulation.sampled or (matchup.exact and not entry.exact_metrics and not remembers)
    varies = "samples or remembers" if entry.policy.plays_in_order else "samples"
    notes = [
        *entry.notes,
        "sees unseen" if matchup.shown_to(entry.policy) != matchup else None,
        varies if samples else None,
        "memory" if remembers else None,
        getattr(entry.policy, "reply_caveat", None),
    ]
    return [note for note in notes if note]
