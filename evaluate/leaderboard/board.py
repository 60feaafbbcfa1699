"""`Leaderboard`: the results, as text, JSON, CSV, Markdown or a DataFrame."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from rich.console import RenderableType

from blackjack_env import InputError
from blackjack_env.errors import require_extra
from blackjack_env.output.export import as_csv, as_markdown
from blackjack_env.output.text_tables import as_html, as_text
from evaluate.leaderboard.results import PolicyResult
from evaluate.leaderboard.text import Ranking

if TYPE_CHECKING:
    from pandas import DataFrame

Rows = Literal["policies", "groups"]
"""A row for each policy, or for each group of runs that differ only by seed."""

# A table for reading has the main metrics only.
_NOT_IN_MARKDOWN = {"seat", "exact", "estimate", "unvalued_share", "rounds", "mean_per_unit_bet"}
_NOT_IN_MARKDOWN |= {"win_rate", "draw_rate", "loss_rate", "bust_rate", "seed_group"}
_NOT_IN_MARKDOWN |= {"mean_from_values"}


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Print it, loop over its results, or look one up by the policy's name."""

    _rankings: list[Ranking]

    def __iter__(self) -> Iterator[PolicyResult]:
        """Game by game, the best first."""
        return (result for ranking in self._rankings for result in ranking.results)

    def __getitem__(self, policy: str) -> PolicyResult:
        return {result.policy: result for result in reversed(list(self))}[policy]

    def __repr__(self) -> str:
        return as_text(self.text())

    def _repr_html_(self) -> str:
        return as_html(self.text())

    def text(self) -> Iterator[RenderableType]:
        return (part for ranking in self._rankings for part in ranking.text())

    def to_json(self, rows: Rows = "policies") -> str:
        records = [it.as_json() for it in self] if rows == "policies" else self._records(rows)
        return json.dumps(records, indent=2, allow_nan=False)

    def to_csv(self, rows: Rows = "policies") -> str:
        return as_csv(self._records(rows))

    def to_markdown(self, rows: Rows = "policies") -> str:
        records = self._records(rows)
        hidden = _NOT_IN_MARKDOWN - ({"seat"} if any(it["rival"] for it in records) else set())
        hidden |= {
            it
            for it in ("illegal_share", "missing_share")
            if not any(record.get(it) for record in records)
        }
        return as_markdown([{k: v for k, v in it.items() if k not in hidden} for it in records])

    def to_dataframe(self, rows: Rows = "policies") -> "DataFrame":
        require_extra("pandas", "pandas")
        from pandas import DataFrame

        return DataFrame(self._records(rows))

    def _records(self, rows: Rows) -> list[dict[str, Any]]:
        """Flat, with one value in each field."""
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
            raise InputError(
                "No finished runs here differ only by seed. Try python -m train.sweep."
            )
        return records
