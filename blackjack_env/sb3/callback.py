"""Exact learning curves for your own Stable-Baselines3 training."""

from dataclasses import replace
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from blackjack_env.errors import whole_number
from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.runs.scorer import Scorer
from blackjack_env.sb3.as_policy import as_policy

_USUAL_POINTS = 25  # on a curve; the run's length is not known here


class ExactScoreCallback(BaseCallback):
    """Logs `exact/regret` and the other scores at the start, every `every` steps and at the end.

    `rules` and `seat` are those of the env, and `rival` is the policy in the other seat. The
    model's greedy play is scored, or else `policy`, which may sample or have memory.
    `curve` keeps each point: its `step`, and the metrics by TensorBoard tag.
    """

    def __init__(
        self,
        rules: MatchupLike,
        every: int = 10_000,
        *,
        seat: Seat = "player",
        rival: Any = None,
        policy: Any = None,
    ) -> None:
        super().__init__()
        self.curve: list[dict[str, float]] = []
        self._every = whole_number("every", every, 1, 10**15)
        self._matchup, self._policy = as_matchup(rules), policy
        if rival is not None or seat != "player":
            rivals = (rival, None) if seat == "dealer" else (None, rival)
            unseated = replace(self._matchup, seat="player", rival=None)
            self._matchup = as_matchup(unseated, seat, *rivals)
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
