"""Exact learning curves for your own Stable-Baselines3 training."""

from stable_baselines3.common.callbacks import BaseCallback

from agents.learned.sb3 import as_policy
from agents.loading import named_matchup
from blackjack_env.errors import whole_number
from blackjack_env.rules import RulesLike, as_rules
from blackjack_env.rules.layout import Seat
from evaluate.metrics import Scorer


class ExactScoreCallback(BaseCallback):
    """Logs `exact/regret` and the other scores at the start, every `every` steps and at the end.

    `rules` and `seat` are those of the env, and `rival` names the policy in the other seat.
    `curve` keeps each point: its `step`, and the figures by TensorBoard tag.
    """

    def __init__(
        self,
        rules: RulesLike,
        every: int = 10_000,
        *,
        seat: Seat = "player",
        rival: str | None = None,
    ) -> None:
        super().__init__()
        self.curve: list[dict[str, float]] = []
        self._every = whole_number("every", every, 1, 10**15)
        self._matchup = named_matchup(as_rules(rules), seat, rival)
        self._scorer = Scorer(self._matchup)

    def _on_training_start(self) -> None:
        self._record()

    def _on_step(self) -> bool:
        if self.num_timesteps >= self.curve[-1]["step"] + self._every:
            self._record()
        return True

    def _on_training_end(self) -> None:
        self._record()

    def _record(self) -> None:
        policy = as_policy(self.model, self._matchup.rules, self._matchup.seat)
        figures = self._scorer.measure(policy)
        self.curve.append({"step": self.num_timesteps, **figures})
        for tag, figure in figures.items():
            self.logger.record(tag, figure)
        self.logger.dump(self.num_timesteps)
