"""Stable-Baselines3 models as policies."""

from dataclasses import replace
from functools import partial
from typing import Any

from gymnasium.spaces import Discrete
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from blackjack_env.errors import whole_number
from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import UnboundPolicy, adapt
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import PRESETS, Rules
from blackjack_env.runs.scorer import Scorer
from blackjack_env.sb3.models import knows_its_env, model_policy


def as_policy(
    model: BaseAlgorithm,
    rules: MatchupLike | None = None,
    seat: Seat | None = None,
    *,
    stochastic: bool = False,
) -> Any:
    """The model's best action, or if `stochastic` the probabilities that it explores with.

    The wrappers of its env are applied. An illegal choice becomes action 0, as at the table.
    `rules` are checked to fit. With neither those nor an env, it takes the env where it is used.
    """
    make = partial(model_policy, model, stochastic=stochastic, always_legal=True)
    if rules is not None:
        interface = as_matchup(rules).interface_for(seat)
        return adapt(make(interface), interface)
    if knows_its_env(model):
        return make(None)
    return UnboundPolicy(type(model).__name__, make, _likeliest_env(model))


def _likeliest_env(model: BaseAlgorithm) -> Interface:
    """For calling it by itself, where only the spaces matter."""
    envs = [Interface(Rules.preset(name)) for name in PRESETS]
    own = (model.observation_space, model.action_space)
    return next((it for it in envs if own == (it.space, Discrete(it.layout.actions))), envs[0])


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
