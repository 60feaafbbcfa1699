"""The game as an OpenEnv environment, for language models. It needs the `openenv` extra."""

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
    """What a client sends with each step."""

    reply: str | dict[str, Any] | list[dict[str, Any]]
    """What the model wrote: text, or chat messages."""


class BlackjackObservation(env_server.Observation):
    """What a client gets back from each reset and step."""

    prompt: str
    """The rules, the table and the legal moves. Empty once the episode is over."""
    observation: list[int]
    """The same facts as the integers that the Gymnasium env shows."""
    action_mask: list[bool]
    unreadable_reply: bool
    """Whether the last reply named no move."""
    illegal_action: bool
    """Whether the last reply named a move that was not legal."""


class BlackjackEnvironment(env_server.Environment):
    """One client's game on the OpenEnv server. It has the same episodes as the Gymnasium env.

    The arguments are those of `create_app`. An unreadable or illegal reply is played as action 0.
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
        """Start an episode. The options are those of `BlackjackEnv`: `cards` or `observation`."""
        self._observation, info = self._env.reset(seed=seed, options=options)
        self._state = env_server.State(episode_id=episode_id or str(uuid4()))
        return self._show(info)

    def step(
        self, action: BlackjackAction, timeout_s: float | None = None, **_: Any
    ) -> BlackjackObservation:
        """Play the move that the reply names."""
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
        """The episode's id and its step count. No cards are here, as any client may read it."""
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
    """Return a FastAPI app that serves the game to OpenEnv's clients, each at a table of its own.

    It needs the `openenv` extra. `python -m evaluate.serve` runs this app on your own machine.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        reward: `"winnings"` for the Gymnasium env's reward, or `"exact"` for the value of each
            move less that of the best move.

    Returns:
        The app, for a server such as uvicorn.

    Example:
        >>> import uvicorn
        >>> from blackjack_env.openenv import create_app  # doctest: +SKIP
        >>> uvicorn.run(create_app("vegas", "exact"), host="127.0.0.1")  # doctest: +SKIP
    """
    environment = partial(BlackjackEnvironment, rules, reward)
    environment().reset()  # so that bad rules fail here, and the first client waits for nothing
    return env_server.create_app(
        environment, BlackjackAction, BlackjackObservation, "blackjack", MAX_SESSIONS
    )
