"""Scoring a Stable-Baselines3 model: as a policy, and while it trains."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gymnasium.spaces import Discrete
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from blackjack_env.errors import whole_number
from blackjack_env.layout import Seat
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.policies import UnboundPolicy, adapt, name_of
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import PRESETS, Rules
from blackjack_env.runs.scorer import Scorer
from blackjack_env.sb3.models import is_model, knows_its_env, model_policy

_USUAL_POINTS = 25  # the number of scores to assume, as the length of the run is not known here


def as_policy(
    model: Any,
    rules: MatchupLike | None = None,
    seat: Seat | None = None,
    *,
    stochastic: bool = False,
) -> Any:
    """Turn a Stable-Baselines3 model, or any other network, into a policy.

    The scoring functions also take a model directly. Use `as_policy` to call it on batches, or
    to make a rival that samples. The wrappers of the model's env are applied, such as
    `VecNormalize`. If the model chooses an illegal action, action 0 is returned, as the env would
    play it.

    Args:
        model: A Stable-Baselines3 model, a torch module, or a policy in any other form.
        rules: The game to play, as a preset's name, a TOML file, a `Rules`, an env or an env's id.
            By default it is the model's env, or if it has none, whichever env it is scored in.
        seat: `"player"` or `"dealer"`, if it is not the seat of the env in `rules`.
        stochastic: Return the probabilities that the model explores with, and not its best action.

    Returns:
        A policy that takes `(observations, masks)`.

    Example:
        >>> from stable_baselines3 import PPO
        >>> model = PPO("MlpPolicy", bj.BlackjackVecEnv(8), n_steps=8, seed=0)
        >>> bj.solve("twist").assess(bj.as_policy(model, stochastic=True)).read_as
        'probabilities'
    """
    make: Callable[..., Any] = partial(adapt, model, stochastic=stochastic)
    if is_model(model):
        make = partial(model_policy, model, stochastic=stochastic, always_legal=True)
    if rules is not None:
        interface = as_matchup(rules).interface_for(seat)
        return adapt(make(interface), interface)
    if not is_model(model):
        return UnboundPolicy(name_of(model), make, None)
    if knows_its_env(model):
        return make(None)
    return UnboundPolicy(name_of(model), make, _preset_with_spaces_of(model))


def _preset_with_spaces_of(model: BaseAlgorithm) -> Interface | None:
    """Return the first preset game with the model's observation and action spaces, or None.

    This is the env assumed when a user calls the policy of a model that has no env. Any matching
    preset will do, as the observations reach the model unchanged.
    """
    envs = (Interface(Rules.preset(name)) for name in PRESETS)
    own = (model.observation_space, model.action_space)
    return next((it for it in envs if own == (it.space, Discrete(it.layout.actions))), None)


class ExactScoreCallback(BaseCallback):
    """Score a Stable-Baselines3 model exactly while it trains.

    It logs `exact/regret` and the other scores at the start, every `every` steps, and at the end.
    The attribute `curve` keeps each point as a dict of `step` and the scores by TensorBoard tag.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        every: The number of steps between scores.
        seat: The model's seat, `"player"` or `"dealer"`.
        rival: The policy in the other seat, if it is not the scripted dealer.
        policy: A policy to score in place of the model. It may sample or have memory.
        stochastic: Score the probabilities that the model explores with, and not its best action.

    Example:
        >>> from stable_baselines3 import PPO
        >>> callback = bj.ExactScoreCallback("twist", every=1000)
        >>> model = PPO("MlpPolicy", bj.BlackjackVecEnv(8), n_steps=8).learn(64, callback)
        >>> [point["step"] for point in callback.curve]
        [0, 64]
    """

    def __init__(
        self,
        rules: MatchupLike,
        every: int = 10_000,
        *,
        seat: Seat = "player",
        rival: Any = None,
        policy: Any = None,
        stochastic: bool = False,
    ) -> None:
        super().__init__()
        self.curve: list[dict[str, float]] = []
        self._every = whole_number("every", every, 1, 10**15)
        self._matchup, self._policy = as_matchup(rules), policy
        self._stochastic = stochastic
        if rival is not None or seat != "player":
            rivals = (rival, None) if seat == "dealer" else (None, rival)
            unseated = self._matchup.with_seats("player", None)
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
        scored = self.model if self._policy is None else self._policy
        policy = as_policy(scored, self._matchup, stochastic=self._stochastic)
        metrics = self._scorer.measure(policy, final)
        self.curve.append({"step": self.num_timesteps, **metrics})
        for tag, metric in metrics.items():
            self.logger.record(tag, metric)
        self.logger.dump(self.num_timesteps)
