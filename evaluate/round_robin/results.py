"""A round robin's returns, as a table, JSON, CSV or a heat map."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from rich.console import RenderableType

from blackjack_env import Rules
from blackjack_env.arrays import Floats
from blackjack_env.output.export import as_csv
from blackjack_env.output.saving import PICTURES, FilePath, file_format, save_figure, save_text
from blackjack_env.output.text_tables import WIDTH, as_text, grid, heading, paragraph

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BEST_REPLY = "best reply"
_CORNER = "player \\ dealer"
FORMATS = (*PICTURES, ".csv")


@dataclass(frozen=True, eq=False, repr=False)
class RoundRobin:
    """Every number is the player's exact return in a round."""

    rules: Rules
    players: tuple[str, ...]
    dealers: tuple[str, ...]
    returns: Floats
    """A row for each player and a column for each dealer."""
    floors: Floats | None
    """What the best reply holds each player to; None where the rules have no equilibrium."""
    ceilings: Floats | None
    """What the best reply takes from each dealer."""
    notes: tuple[str, ...]

    def __getitem__(self, pair: tuple[str, str]) -> float:
        """The return of `[player, dealer]`."""
        cells = {
            (player, dealer): float(self.returns[row, column])
            for row, player in enumerate(self.players)
            for column, dealer in enumerate(self.dealers)
        }
        return cells[pair]

    def __repr__(self) -> str:
        return as_text(self.text())

    @property
    def title(self) -> str:
        return f"{self.rules}: the player's exact return in a round"

    def text(self) -> list[RenderableType]:
        """The table, in as many blocks of dealers as it takes to fit a terminal."""
        players, dealers, cells = self._with_best_replies()
        margin = max(map(len, (_CORNER, *players)))
        parts: list[RenderableType] = [heading(self.title)]
        for block in _blocks([max(len(dealer), 7) + 2 for dealer in dealers], WIDTH - margin):
            lines = [
                [player, *map(_rounded, row[block])]
                for player, row in zip(players, cells, strict=True)
            ]
            parts.append(grid([_CORNER, *dealers[block]], lines))
        return [*parts, *map(paragraph, self.notes)]

    def to_json(self) -> str:
        arrays = {"returns": self.returns, "floors": self.floors, "ceilings": self.ceilings}
        lists = {key: None if array is None else array.tolist() for key, array in arrays.items()}
        names = {"rules": str(self.rules), "players": self.players, "dealers": self.dealers}
        return json.dumps(names | lists | {"notes": self.notes}, indent=2)

    def to_csv(self) -> str:
        players, dealers, cells = self._with_best_replies()
        rows = np.ma.masked_invalid(cells).tolist()
        return as_csv(
            [
                {_CORNER: player} | dict(zip(dealers, row, strict=True))
                for player, row in zip(players, rows, strict=True)
            ]
        )

    def figure(self) -> "Figure":
        """The heat map."""
        from evaluate.round_robin.heat_map import heat_map  # late, as matplotlib is slow to import

        return heat_map(self.title, *self._with_best_replies())

    def save(self, path: FilePath) -> None:
        """Write the heat map, or the table if the name ends in .csv."""
        if file_format(path, FORMATS) == ".csv":
            save_text(self.to_csv(), path)
        else:
            save_figure(self.figure(), path)

    def _with_best_replies(self) -> tuple[tuple[str, ...], tuple[str, ...], Floats]:
        if self.floors is None or self.ceilings is None:
            return self.players, self.dealers, self.returns
        cells = np.block([[self.returns, self.floors[:, None]], [self.ceilings, np.nan]])
        return (*self.players, BEST_REPLY), (*self.dealers, BEST_REPLY), cells


def _blocks(widths: list[int], room: int) -> list[slice]:
    starts = [0]
    for at in range(1, len(widths)):
        if sum(widths[starts[-1] : at + 1]) > room:
            starts.append(at)
    return list(map(slice, starts, [*starts[1:], len(widths)]))


def _rounded(value: float) -> str:
    return "" if np.isnan(value) else f"{value:+z.4f}"
