"""The OpenEnv environment. It needs the `openenv` extra."""

import os
from functools import partial
from typing import Any, Literal, get_args
from uuid import uuid4

from blackjack_env.env import BlackjackEnv
from blackjack_env.errors import InputError, require_extra, suggestion
from blackjack_env.llm import rewards_by_action
from blackjack_env.matchup import MatchupLike, as_matchup
from blackjack_env.solver import solve

require_extra("openenv", "openenv")
os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")  # OpenEnv brings Gradio

from openenv.core import env_server  # noqa: E402

Reward = Literal["winnings", "exact"]
MAX_SESSIONS = 256


class BlackjackAction(env_server.Action):
    reply: str | dict[str, Any] | list[dict[str, Any]]
    """What the model wrote: text, or chat messages."""


class BlackjackObservation(env_server.Observation):
    prompt: str
    """The rules, the table and the legal moves. Empty once the episode is over."""
    observation: list[int]
    action_mask: list[bool]
    unreadable_reply: bool
    illegal_action: bool


class BlackjackEnvironment(env_server.Environment):
    """An episode is one round, or one shoe. An unreadable or illegal reply is played as action 0.

    The reward "winnings" is the round's. The reward "exact" is the solver's, for each move.
    """

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, rules: MatchupLike = "twist", reward: Reward = "winnings") -> None:
        super().__init__()
        if reward not in get_args(Reward):
            raise InputError(f"Unknown reward {reward!r}. {suggestion(reward, get_args(Reward))}")
        matchup = as_matchup(rules).native
        self._env, self._text = BlackjackEnv(matchup), matchup.text
        self._best = solve(matchup) if reward == "exact" else None
        self._state = env_server.State()
        self._observation: Any = None

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, **options: Any
    ) -> BlackjackObservation:
        """The options are those of `BlackjackEnv`: `cards` or `observation`."""
        self._observation, info = self._env.reset(seed=seed, options=options)
        self._state = env_server.State(episode_id=episode_id or str(uuid4()))
        return self._show(info)

    def step(
        self, action: BlackjackAction, timeout_s: float | None = None, **_: Any
    ) -> BlackjackObservation:
        asked_at = self._observation
        if asked_at is None:
            raise InputError("No episode is in play. Call reset first, in the same session.")
        move = self._text.read(action.reply, asked_at)
        self._observation, reward, done, _, info = self._env.step(move or 0)  # type: ignore[assignment]
        if self._best:
            rewards = rewards_by_action(self._best.action_values(asked_at))
            reward = rewards[-1 if move is None else move]
        self._state.step_count += 1
        shown = self._show(info, reward, done, unreadable=move is None)
        if done:
            self._observation = None
        return shown

    @property
    def state(self) -> env_server.State:
        """It holds no cards, so a client learns nothing hidden from it."""
        return self._state

    def _show(
        self,
        info: dict[str, Any],
        reward: float | None = None,
        done: bool = False,
        unreadable: bool = False,
    ) -> BlackjackObservation:
        return BlackjackObservation(
            prompt="" if done else self._text.prompt(self._observation),
            observation=self._observation.tolist(),
            action_mask=info["action_mask"].astype(bool).tolist(),
            unreadable_reply=unreadable,
            illegal_action=info["illegal_action"],
            reward=reward,
            done=done,
        )


def create_app(rules: MatchupLike = "twist", reward: Reward = "winnings") -> Any:
    """The FastAPI app, which gives each client a table of its own."""
    environment = partial(BlackjackEnvironment, rules, reward)
    environment().reset()  # refuse, solve and compile before the first client comes
    return env_server.create_app(
        environment, BlackjackAction, BlackjackObservation, "blackjack", MAX_SESSIONS
    )
