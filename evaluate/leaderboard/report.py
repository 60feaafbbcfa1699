"""`Leaderboard`: the results, as text that fits 80 columns, JSON, CSV, Markdown or a DataFrame."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from rich.console import RenderableType

from blackjack_env import InputError
from blackjack_env.errors import require_extra
from blackjack_env.matchup import Matchup, game_name, time_limit_note
from blackjack_env.output.export import as_csv, as_markdown
from blackjack_env.output.text_tables import (
    as_html,
    as_text,
    grid,
    heading,
    paragraph,
    percent,
    with_note,
)
from blackjack_env.runs.scorer import Z_95
from blackjack_env.runs.seeds import FEWEST_SEEDS_FOR_AN_INTERVAL, SeedGroup
from blackjack_env.text.words import counted
from evaluate.game.record import FEWEST_SHOES
from evaluate.leaderboard.results import FEWEST_ROUNDS_FOR_AN_INTERVAL, PolicyResult

if TYPE_CHECKING:
    from pandas import DataFrame

Rows = Literal["policies", "groups"]
"""A row for each policy, or for each group of runs that differ only by seed."""

# Markdown is for people to read, so it has the main metrics only.
_NOT_IN_MARKDOWN = {"seat", "exact", "estimate", "unvalued_share", "rounds", "mean_per_unit_bet"}
_NOT_IN_MARKDOWN |= {"win_rate", "draw_rate", "loss_rate", "bust_rate", "seed_group"}
_NOT_IN_MARKDOWN |= {"mean_from_values"}

Writer = Callable[[PolicyResult], str]
Columns = list[tuple[str, Writer]]


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Ranked policies, as `leaderboard` returns them.

    Print it, loop over its rows, or look a row up by its policy's name, as in `board["optimal"]`.
    Each column is an attribute of a row, such as `rank`, `regret`, `mean` or `error`. The `to_...`
    methods give a row for each policy, or with `rows="groups"` for each group of seeds.
    """

    _rankings: list["Ranking"]

    def __iter__(self) -> Iterator[PolicyResult]:
        """Yield the rows game by game, the best policy first."""
        return (result for ranking in self._rankings for result in ranking.results)

    def __getitem__(self, policy: str) -> PolicyResult:
        return {result.policy: result for result in reversed(list(self))}[policy]

    def __repr__(self) -> str:
        return as_text(self.text())

    def _repr_html_(self) -> str:
        return as_html(self.text())

    def text(self) -> Iterator[RenderableType]:
        """Return the paragraphs and the text tables, for a console to print."""
        return (part for ranking in self._rankings for part in ranking.text())

    @property
    def pooling_notes(self) -> list[str]:
        """Notes that say why runs of the same name were not grouped, or that a seed is repeated."""
        return [note for ranking in self._rankings for note in ranking.pooling_notes]

    def to_json(self, rows: Rows = "policies") -> str:
        """Return the rows as JSON: a list with an object for each row.

        Args:
            rows: `"policies"`, or `"groups"` for a row for each group of seeds.

        Returns:
            The text.

        Example:
            >>> from evaluate.leaderboard import leaderboard
            >>> board = leaderboard(["optimal"], "Blackjack-v1", rounds=100)
            >>> import json
            >>> json.loads(board.to_json())[0]["policy"]
            'optimal'
        """
        records = [it.as_json() for it in self] if rows == "policies" else self._records(rows)
        return json.dumps(records, indent=2, allow_nan=False)

    def to_csv(self, rows: Rows = "policies") -> str:
        """Return the rows as CSV, for a spreadsheet.

        Args:
            rows: `"policies"`, or `"groups"` for a row for each group of seeds.

        Returns:
            The text.

        Example:
            >>> from evaluate.leaderboard import leaderboard
            >>> board = leaderboard(["optimal"], "Blackjack-v1", rounds=100)
            >>> board.to_csv()[:15]
            '"policy","note"'
        """
        return as_csv(self._records(rows))

    def to_markdown(self, rows: Rows = "policies") -> str:
        """Return the rows as a Markdown table of the main columns.

        Args:
            rows: `"policies"`, or `"groups"` for a row for each group of seeds.

        Returns:
            The text.

        Example:
            >>> from evaluate.leaderboard import leaderboard
            >>> board = leaderboard(["optimal"], "Blackjack-v1", rounds=100)
            >>> board.to_markdown()[:10]
            '| policy |'
        """
        records = self._records(rows)
        hidden = _NOT_IN_MARKDOWN - ({"seat"} if any(it["rival"] for it in records) else set())
        hidden |= {
            it
            for it in ("illegal_share", "missing_share")
            if not any(record.get(it) for record in records)
        }
        return as_markdown([{k: v for k, v in it.items() if k not in hidden} for it in records])

    def to_dataframe(self, rows: Rows = "policies") -> "DataFrame":
        """Return the rows as a pandas DataFrame, which needs the `pandas` extra.

        Args:
            rows: `"policies"`, or `"groups"` for a row for each group of seeds.

        Returns:
            The DataFrame.

        Example:
            >>> from evaluate.leaderboard import leaderboard
            >>> board = leaderboard(["optimal"], "Blackjack-v1", rounds=100)
            >>> board.to_dataframe()["rank"].tolist()
            [1]
        """
        require_extra("pandas", "pandas")
        from pandas import DataFrame

        return DataFrame(self._records(rows))

    def _records(self, rows: Rows) -> list[dict[str, Any]]:
        """Return the rows as flat dicts, with one value in each field."""
        if rows == "policies":
            return [
                it.as_json() | {"seed_group": it.seed_group and it.seed_group.name} for it in self
            ]
        if rows != "groups":
            raise InputError(f"rows must be 'policies' or 'groups', not {rows!r}.")
        records = [
            {"name": group.name, "rules": str(ranking.matchup.rules)}
            | {"seat": ranking.matchup.seat, "rival": ranking.matchup.rival_name}
            | {key: value for key, value in vars(group).items() if key != "beats"}
            | {"seeds": len(group.seeds)}
            | {f"beats {other}": probability for other, probability in group.beats.items()}
            for ranking in self._rankings
            for group in ranking.seed_groups
        ]
        if not records:
            notes = " ".join(self.pooling_notes) or "Try python -m train.sweep."
            raise InputError(f"No finished runs here differ only by seed. {notes}")
        return records


@dataclass(frozen=True)
class Ranking:
    """The results in one game, best first."""

    matchup: Matchup
    best_return: float | None
    bankroll: int
    results: list[PolicyResult]
    pooling_notes: list[str]

    @property
    def seed_groups(self) -> list[SeedGroup]:
        groups = {row.seed_group.name: row.seed_group for row in self.results if row.seed_group}
        return sorted(groups.values(), key=lambda group: -group.sign * group.iqm)

    def text(self) -> Iterator[RenderableType]:
        scored = [row for row in self.results if row.error is None]
        agents = [row for row in scored if not row.estimate]
        yield heading(game_name(self.matchup))
        if self.best_return is None:
            over = " Intervals are over whole shoes." if self.matchup.rules.penetration else ""
            yield paragraph(f"No exact value exists here: every metric is simulated.{over}")
        elif scored:
            yield from _exact(scored, self.best_return, self.matchup)
        if agents and not self.matchup.rules.solvable:
            yield from _betting(agents, self.bankroll)
        if self.best_return is None:
            yield from _shoe_regret([row for row in scored if row.regret is not None])
        yield from _how_read(agents)
        yield from _simulated(scored, self.matchup)
        yield from _illegal_and_missing(
            [row for row in agents if row.illegal_share or row.missing_share]
        )
        yield from _replies([row for row in agents if row.unreadable_share is not None])
        yield from (_person(row, self.matchup) for row in scored if row.estimate)
        yield from map(paragraph, self.pooling_notes)
        yield from _seeds(self.seed_groups)
        if failed := [row for row in self.results if row.error]:
            yield paragraph(f"Not scored: {len(failed)} of {len(self.results)}.")
            yield grid(["policy", "error"], [[it.policy, str(it.error)] for it in failed], words=2)


def _exact(
    rows: list[PolicyResult], best_return: float, matchup: Matchup
) -> Iterator[RenderableType]:
    words = f"Exact, for each round. Best play returns {best_return:+.6f}."
    if matchup.rules.goal:
        words = (
            f"Exact. A return is the probability of reaching {matchup.rules.goal:,} chips from "
            f"{matchup.rules.chips:,}{time_limit_note(matchup.time_limit)}. Best play returns "
            f"{best_return:.6f}."
        )
    inexact = [row for row in rows if not (row.exact or row.estimate)]
    if any(row.expected_return is not None for row in inexact):
        words += " A model that is not exact is scored on the replies that it gave."
    if any(row.expected_return is None for row in inexact):
        words += (
            " A policy that samples or has memory has no exact value: its rank and regret are "
            "simulated, as its paired difference from best play on the same deals."
        )
    yield paragraph(words)
    columns = [
        ("return", _number("expected_return", "+z.6f")),
        ("regret", _number("regret", "z.6f")),
        ("+/-", _number("regret_standard_error", ".6f", Z_95)),
        ("best moves", _number("best_share", ".2%")),
    ]
    against_the_worst = [
        ("exploitability", _number("exploitability", "z.6f")),
        ("worst dealer", _number("worst_dealer_return", "+.6f")),
    ]
    if any(row.worst_dealer_return is not None for row in rows):
        yield from (_grid(rows, columns), _grid(rows, against_the_worst))
    else:
        yield _grid(rows, columns + against_the_worst)


def _betting(rows: list[PolicyResult], bankroll: int) -> Iterator[RenderableType]:
    yield paragraph(
        "Ranked by SCORE, and losers by their mean. N0 is the rounds until the expected win equals "
        f"one deviation. Ruin is the risk of ever losing {bankroll:,} units."
    )
    columns = [
        ("SCORE", _number("score", ",.1f")),
        ("+/-", _score_interval),
        ("N0", _number("n0", ",.0f")),
        ("bet", _number("mean_bet", ".2f")),
        ("win/bet", _number("mean_per_unit_bet", "+.2%")),
        ("sd", _number("deviation", ".2f")),
        ("ruin", _number("risk_of_ruin", ".1%")),
    ]
    yield _grid(rows, columns)


def _shoe_regret(rows: list[PolicyResult]) -> Iterator[RenderableType]:
    if not rows:
        return
    words = (
        "Regret a round, against perfect bets and play for the unseen cards. A bet kept low for "
        "the sake of risk counts as bet regret, so regret is not the rank. It leaves out that a "
        "move changes how many rounds the shoe has left."
    )
    if unvalued := max(0 if row.estimate else row.unvalued_share or 0 for row in rows):
        words += f" Up to {percent(unvalued)} of rounds had too few cards left to be valued."
    yield paragraph(words)
    columns = [
        ("regret", _number("regret", "z.5f")),
        ("+/-", _number("regret_standard_error", ".5f", Z_95)),
        ("of bets", _number("bet_regret", "z.5f")),
        ("of play", _number("play_regret", "z.5f")),
    ]
    yield _grid(rows, columns)


def _how_read(rows: list[PolicyResult]) -> Iterator[RenderableType]:
    for reading in dict.fromkeys(row.read_as for row in rows if row.read_as):
        names = ", ".join(row.policy for row in rows if row.read_as == reading)
        yield paragraph(f"Read as {reading}: {names}.")


def _simulated(rows: list[PolicyResult], matchup: Matchup) -> Iterator[RenderableType]:
    agents = sorted((row for row in rows if not row.estimate), key=lambda row: -row.rounds)
    if agents and matchup.rules.goal:
        yield paragraph(
            f"Simulated: at least {agents[-1].rounds:,} rounds each, in whole episodes. The mean "
            "is the share of episodes that reached the goal. It and its difference from the best "
            "policy's have 95% intervals. The rates are in % of rounds."
        )
    elif agents:
        # Shoes are played to their end, so the rounds differ a little from policy to policy.
        short = [row for row in agents if row.mean_from_values or 2 * row.rounds < agents[0].rounds]
        rounds = min(row.rounds for row in agents if row not in short or short == agents)
        words = (
            f"Simulated: {rounds:,} rounds each, on the same deals. Each policy's mean winnings "
            "per round, and their difference from the best policy's, have 95% intervals. The rates "
            "are in %."
        )
        for row in short:
            words += f" {row.policy} played {row.rounds:,} rounds, and is not paired."
            if row.mean_from_values:
                words += " Its mean and SCORE come from the values of its bets, free of luck."
        yield paragraph(words)
    columns = [
        ("mean    +/-", _with_interval("mean", "standard_error")),
        ("v best    +/-", _with_interval("difference", "difference_standard_error")),
        (" win draw loss bust", _rates),
    ]
    if rows:
        yield _grid(rows, columns)


def _illegal_and_missing(rows: list[PolicyResult]) -> Iterator[RenderableType]:
    if not rows:
        return
    yield paragraph(
        "Warning: these shares of decisions were illegal moves, played as action 0 (stick), or "
        "were at observations for which the policy has no entry, or no readable reply."
    )
    columns: Columns = [
        ("illegal", lambda row: percent(row.illegal_share) if row.illegal_share else ""),
        ("missing", lambda row: percent(row.missing_share) if row.missing_share else ""),
    ]
    yield _grid(rows, columns)


def _replies(rows: list[PolicyResult]) -> Iterator[RenderableType]:
    if rows:
        yield paragraph(
            "Language models: the share of replies that name no move, which are played as action "
            "0, and the mean probability that a reply names one."
        )
        unreadable, on_a_move = (_number(it, ".2%") for it in ("unreadable_share", "move_share"))
        yield _grid(rows, [("unreadable", unreadable), ("on a move", on_a_move)])


def _person(row: PolicyResult, matchup: Matchup) -> RenderableType:
    played = counted(row.rounds, "attempt" if matchup.rules.goal else "round")
    words = f"{row.policy} is an estimate from {played} on record."
    if row.rounds < FEWEST_ROUNDS_FOR_AN_INTERVAL:
        words += f" An interval needs {FEWEST_ROUNDS_FOR_AN_INTERVAL} or more."
    if row.play_regret is not None and row.regret_standard_error is None:
        words += f" On a lasting shoe, the rounds of an interval must span {FEWEST_SHOES} shoes."
    if row.unvalued_share and matchup.rules.goal:
        words += (
            f" Best play completes {percent(row.unvalued_share)} of them, as they were abandoned "
            "with chips that were never played to an end. So the true regret may be higher."
        )
    elif row.unvalued_share:
        words += (
            f" {percent(row.unvalued_share)} of them have no exact values: their play is judged "
            "by fresh-shoe values, and their bets are not."
        )
    return paragraph(words)


def _seeds(groups: list[SeedGroup]) -> Iterator[RenderableType]:
    if not groups:
        return
    metric = groups[0].figure

    def written(*values: float | None) -> list[str]:
        form = ",.1f" if metric == "score" else "z.6f"
        return ["" if value is None else format(value, form) for value in values]

    words = (
        f"Runs that differ only by seed: their {metric.replace('score', 'SCORE')}. IQM is the mean "
        f"of the middle half. From {FEWEST_SEEDS_FOR_AN_INTERVAL} seeds on, it has a 95% interval."
    )
    if groups[1:]:
        words += " Beats next is the probability that a run beats one of the row below."
    yield paragraph(words)
    beats_next = [f"{group.beats[below.name]:.0%}" for group, below in pairwise(groups)]
    lines = [
        [group.name, *written(group.iqm, group.iqm_low, group.iqm_high), probability]
        for group, probability in zip(groups, [*beats_next, ""], strict=True)
    ]
    ends = ["from", "to"] if any(group.iqm_low is not None for group in groups) else ["", ""]
    yield grid(["runs", "IQM", *ends, "beats next" if groups[1:] else ""], lines)
    yield grid(
        ["runs", "seeds", "mean", "deviation", "best", "worst"],
        [
            [it.name, str(len(it.seeds)), *written(it.mean, it.deviation, it.best, it.worst)]
            for it in groups
        ],
    )


def _grid(rows: list[PolicyResult], columns: Columns) -> RenderableType:
    """Return a text table of the rows, without the columns that are empty."""
    used = [(title, write) for title, write in columns if any(map(write, rows))]
    lines = [[with_note(row.policy, row.note), *(write(row) for _, write in used)] for row in rows]
    return grid(["policy", *(title for title, _ in used)], lines)


def _number(name: str, form: str, scale: float = 1) -> Writer:
    return lambda row: "" if (value := getattr(row, name)) is None else format(value * scale, form)


def _with_interval(name: str, error: str) -> Writer:
    value, reach = _number(name, "+.4f"), _number(error, ".4f", Z_95)
    return lambda row: value(row) and f"{value(row)} {reach(row) or '?':>6}"


def _rates(row: PolicyResult) -> str:
    rates = ("win_rate", "draw_rate", "loss_rate", "bust_rate")
    return " ".join(_number(rate, "z4.1f", 100)(row) for rate in rates)


def _score_interval(row: PolicyResult) -> str:
    """Return the margin of error of a row's SCORE as text, or "" if it is not known.

    SCORE is 10⁶ × mean² / variance. The margin is how much it changes if the mean moves to the far
    end of its 95% interval.
    """
    if not row.deviation or row.mean is None or row.standard_error is None:
        return ""
    reach = Z_95 * row.standard_error
    return f"{1e6 * (2 * abs(row.mean) + reach) * reach / row.deviation**2:,.1f}"
