"""Exact learning curves for your own Stable-Baselines3 training."""

from dataclasses import replace
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from agents.loading import named_matchup
from agents.sb3 import as_policy
from blackjack_env.errors import whole_number
from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike, as_matchup
from evaluate.scoring.scorer import Scorer

_USUAL_POINTS = 25  # on a curve; the run's length is not known here


class ExactScoreCallback(BaseCallback):
    """Logs `exact/regret` and the other scores at the start, every `every` steps and at the end.

    `rules` and `seat` are those of the env, and `rival` names the policy in the other seat. The
    model's greedy play is scored, or else `policy`, which may sample or have memory.
    `curve` keeps each point: its `step`, and the metrics by TensorBoard tag.
    """

    def __init__(
        self,
        rules: MatchupLike,
        every: int = 10_000,
        *,
        seat: Seat = "player",
        rival: str | None = None,
        policy: Any = None,
    ) -> None:
        super().__init__()
        self.curve: list[dict[str, float]] = []
        self._every = whole_number("every", every, 1, 10**15)
        self._matchup, self._policy = as_matchup(rules), policy
        if rival is not None or seat != "player":
            named = named_matchup(self._matchup.rules, seat, rival)
            self._matchup = replace(self._matchup, seat=seat, rival=named.rival)
        self._scorer = Scorer(self._matchup, steps=self._every * _USUAL_POINTS)

    def _on_training_start(self) -> None:
        self._record()

    def _on_step(self) -> bool:
        if self.num_timesteps >= self.curve[-1]["step"] + self._every:
            self._record()
        return True

    def _on_training_end(self) -> None:
        self._record(final=True)

    def _record(self, final: bool = False) -> None:
        policy = self._policy
        if policy is None:
            policy = as_policy(self.model, self._matchup)
        metrics = self._scorer.measure(policy, final)
        self.curve.append({"step": self.num_timesteps, **metrics})
        for tag, metric in metrics.items():
            self.logger.record(tag, metric)
        self.logger.dump(self.num_timesteps)
