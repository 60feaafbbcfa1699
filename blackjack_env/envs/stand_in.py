"""A stand-in for Gymnasium's `Blackjack-v1`, so that tutorials written for it run unchanged."""

from typing import Any

import gymnasium
from gymnasium.spaces import Discrete, Tuple

from blackjack_env.envs.single import BlackjackEnv
from blackjack_env.rules import Rules
from blackjack_env.solver.transitions import State, Transitions, blackjack_v1_model

Observation = tuple[int, int, int]


class BlackjackV1StandIn(gymnasium.Env[Any, Any]):
    """The observation is (player's total, dealer's upcard, usable ace).

    With `sab`, the rules are `sutton-barto`. Without it a natural is an ordinary 21, which pays
    1.5 when it wins if `natural` is set. As in Gymnasium, `sab` overrides `natural`.
    """

    metadata = BlackjackEnv.metadata

    def __init__(
        self, render_mode: str | None = None, natural: bool = False, sab: bool = True
    ) -> None:
        rules = Rules.preset("sutton-barto", naturals="player" if sab else "none")
        self._env = BlackjackEnv(rules, encoding="tuple", render_mode=render_mode)
        self.render_mode, self.natural, self.sab = render_mode, natural, sab
        self.observation_space = Tuple([Discrete(32), Discrete(11), Discrete(2)])
        self.action_space = Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.np_random = self.np_random
        (total, usable_ace, upcard, _), _ = self._env.reset(options=options)
        return (total, upcard, usable_ace), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        (total, usable_ace, upcard, twists), reward, over, _, _ = self._env.step(action)
        if self.natural and not self.sab and (total, twists, reward) == (21, 0, 1):
            reward = 1.5
        return (total, upcard, usable_ace), reward, over, False, {}

    @property
    def P(self) -> Transitions:
        """As `BlackjackEnv.P`. Where naturals count, a drawn soft 21 is `(11, upcard, 1)`."""
        return blackjack_v1_model(self._env.rules).transitions

    @property
    def initial_state_distrib(self) -> dict[State, float]:
        return blackjack_v1_model(self._env.rules).starts

    def render(self) -> Any:
        return self._env.render()
