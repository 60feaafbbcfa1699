"""What a run has come to: its curve, its policy and that one's chart."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.curve import Point
from agents.loading import load_policy, named_matchup
from agents.runs.run import Run
from blackjack_env import InputError
from blackjack_env.matchup import Matchup


@dataclass(frozen=True, repr=False)
class Result:
    """A run, as far as it has come."""

    folder: Path
    curve: list[Point]
    """Each point's `step`, and its metrics by TensorBoard tag."""

    @property
    def steps(self) -> int:
        return int(self.curve[-1]["step"])

    @property
    def regret(self) -> float | None:
        """Exact; on a lasting shoe, an estimate; None where there is neither."""
        return self.curve[-1].get("exact/regret", self.curve[-1].get("shoe/regret"))

    @property
    def exploitability(self) -> float | None:
        """Of the pair that a self-play run has learned; None for any other run."""
        return self.curve[-1].get("exact/exploitability")

    @property
    def policy(self) -> Any:
        """The one in the folder, which is the latest."""
        return load_policy(self.folder)

    def __repr__(self) -> str:
        return f"Result(folder={str(self.folder)!r}, steps={self.steps}, regret={self.regret})"


def chart_png(run: Run, matchup: Matchup, policy: Any) -> bytes | None:
    """The strategy chart for TensorBoard. A policy with memory has none."""
    from evaluate.chart import saving  # late, as matplotlib is slow to import
    from evaluate.chart.strategy import picture

    if len(run.config.seats) > 1:  # self-play's player is judged against his own dealer
        matchup = named_matchup(matchup.rules, "player", str(run.folder))
    with suppress(InputError):
        return saving.picture_bytes(picture.strategy_figure(matchup.native, policy))
    return None
