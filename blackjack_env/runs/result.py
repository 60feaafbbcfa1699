"""The result of a run: its learning curve, its policy and the policy's strategy chart."""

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
    """The result of a run so far, as `Recorder.record` returns it.

    Attributes:
        folder: The run folder.
        curve: A dict for each point so far, with its `"step"` and its metrics by TensorBoard tag.
        read_as: How the numbers of the last policy were played, such as `"probabilities"`. It is
            None for a policy that chooses its own action.
    """

    folder: Path
    curve: list[Point]
    read_as: str | None = None

    @property
    def steps(self) -> int:
        """How many decisions the learner had made when it was last scored."""
        return int(self.curve[-1]["step"])

    @property
    def regret(self) -> float | None:
        """The latest regret, or None if it could not be measured.

        It is exact, except that it is estimated when the shoe lasts for several rounds.
        """
        return self.curve[-1].get("exact/regret", self.curve[-1].get("shoe/regret"))

    @property
    def policy(self) -> Any:
        """The latest policy, loaded from the run's folder."""
        run = Run.open(self.folder)
        return trained_policy(run, load_recorded(run), run.config.seat)

    def __repr__(self) -> str:
        fields = f"folder={str(self.folder)!r}, steps={self.steps}, regret={self.regret}"
        fields += f", read_as={self.read_as!r}" if self.read_as else ""
        return f"{type(self).__name__}({fields})"


def chart_png(matchup: Matchup, policy: Any) -> bytes | None:
    """Return the strategy chart for TensorBoard, or None if the policy cannot be charted."""
    from blackjack_env.charts import picture
    from blackjack_env.output import saving  # late, as matplotlib is slow to import

    with suppress(InputError):
        return saving.picture_bytes(picture.strategy_figure(matchup.native, policy))
    return None


def trained_policy(run: Run, saved: Any, seat: Seat) -> AdaptedPolicy:
    """Wrap a run's saved policy, so that it knows which rules and seat it was trained for."""
    policy = adapt(saved, Interface(run.config.rules, seat))
    return replace(policy, name=str(run.folder), is_fitted=True)
