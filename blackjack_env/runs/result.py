"""What a run has come to: its curve, its policy and that one's chart."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from blackjack_env.errors import InputError
from blackjack_env.layout import Seat
from blackjack_env.matchup import Matchup
from blackjack_env.policies import AdaptedPolicy, adapt
from blackjack_env.policies.interface import Interface
from blackjack_env.runs.curve import Point
from blackjack_env.runs.run import Run
from blackjack_env.runs.snapshot import load_recorded


@dataclass(frozen=True, repr=False)
class RunResult:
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
    def policy(self) -> Any:
        """The one in the folder, which is the latest."""
        run = Run.open(self.folder)
        return trained_policy(run, load_recorded(run), run.config.seat)

    def __repr__(self) -> str:
        fields = f"folder={str(self.folder)!r}, steps={self.steps}, regret={self.regret}"
        return f"{type(self).__name__}({fields})"


def chart_png(matchup: Matchup, policy: Any) -> bytes | None:
    """The strategy chart for TensorBoard. A policy with memory has none."""
    from blackjack_env.charts import picture
    from blackjack_env.output import saving  # late, as matplotlib is slow to import

    with suppress(InputError):
        return saving.picture_bytes(picture.strategy_figure(matchup.native, policy))
    return None


def trained_policy(run: Run, saved: Any, seat: Seat) -> AdaptedPolicy:
    """Mark what a run saved as a policy that was trained in the run's game."""
    policy = adapt(saved, Interface(run.config.rules, seat))
    return replace(policy, name=str(run.folder), is_fitted=True)
