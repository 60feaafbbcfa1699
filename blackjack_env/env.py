"""The Gymnasium environment: one learner at one table."""

import os
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from blackjack_env import spaces
from blackjack_env.compiled.jit import BoundKernel, Records
from blackjack_env.engine import episodes, starts
from blackjack_env.engine.records import DEAL, FULL_TABLE, OVER, table_seeds
from blackjack_env.engine.table import rendering
from blackjack_env.engine.table.view import view_of
from blackjack_env.env_arguments import checked_action, checked_options
from blackjack_env.errors import InputError
from blackjack_env.layout import Seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import Policy
from blackjack_env.rules import Rules
from blackjack_env.solver.transitions import Model, State, TransitionTable, model_of


class _Fixed:
    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __set__(self, env: object, value: object) -> None:
        if self._name in vars(env):
            raise InputError(f"An env's {self._name} cannot be changed. Make a new env.")
        vars(env)[self._name] = value


def fixed() -> Any:
    """Return a class attribute that each env can set only once.

    The engine is given the rules when the env is made, so it would not notice a later change.
    """
    return _Fixed()


class BaseEnv:
    """The setup and rendering code that the single env and the vector env share."""

    matchup: Matchup = fixed()
    rules: Rules = fixed()
    encoding: spaces.Encoding = fixed()
    render_mode: str | None
    _spec: EnvSpec | None = None

    def __init__(
        self, matchup: Matchup, encoding: spaces.Encoding, render_mode: str | None
    ) -> None:
        self.matchup, self.rules, self.encoding = matchup, matchup.rules, encoding
        self.render_mode = rendering.checked_render_mode(render_mode)
        self._game = matchup.compiled()
        self._layout = matchup.layout
        self._text = matchup.text if encoding == "text" else None
        self.observation_fields = self._layout.fields

    @property
    def spec(self) -> EnvSpec | None:
        """The env's spec, with rules as dicts and paths as text so that `to_json` works."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and replace(spec, kwargs={k: _plain(v) for k, v in spec.kwargs.items()})

    def _rendered(self, table: Any) -> Any:
        view = view_of(table, self.rules, self._game.compiled_rules[0].learner)
        return rendering.render(view, self.render_mode)


def _plain(keyword: Any) -> Any:
    if isinstance(keyword, Rules):
        return keyword.model_dump(mode="json")
    if isinstance(keyword, os.PathLike):
        return str(Path(keyword).absolute())
    return keyword.value if isinstance(keyword, Enum) else keyword


_RESET, _LOOK = -1, -2  # passed as the action, to start an episode or only to observe

Step = tuple[Any, float, bool, bool, dict[str, Any]]
Moved = tuple[float, bool, bool, int]  # reward, episode over, action illegal, dealer's total


class BlackjackEnv(BaseEnv, gymnasium.Env[Any, Any]):
    """A Gymnasium env for one seat at a blackjack table. `gymnasium.make` builds it from an id.

    An episode is one round. With a lasting shoe it is one shoe, and with a goal it lasts until the
    goal or ruin.

    - Observation: the integers named by `observation_fields`, in the chosen `encoding`.
    - Actions: 0 stick, 1 twist, 2 double, 3 split and 4 surrender, as far as the rules have them.
      One that is not legal now is played as 0. One outside the space raises, and changes nothing.
      With `encoding="text"`, a move may be given by name.
    - Reward: the round's winnings, on the step that settles it. With a goal, it is instead 1 on
      reaching the goal and otherwise 0.
    - Info: `action_mask`, `illegal_action`, and `dealer_total`, which is 0 unless a round has just
      ended.
    - Reset options: `cards`, the ranks (1 to 13) to deal first, in dealing order; or `observation`,
      the integers to start from, with the hidden cards drawn to fit.

    Args:
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        encoding: The form of an observation: `"multi-discrete"` (integers), `"one-hot"`, `"tuple"`
            or `"text"`.
        render_mode: `"ansi"`, `"human"` or `"rgb_array"`.
        seat: `"player"`, or `"dealer"` in a game where the dealer takes turns.
        opponent: The player's policy, when the seat is the dealer's.
        dealer: A policy that replaces the scripted dealer, in a game where the dealer takes turns.
        strict_replies: With `encoding="text"`, raise for a reply that names no move. If False, play
            it as action 0 and set `info["unreadable_reply"]`.

    Example:
        >>> env = gymnasium.make("blackjack_env/Twist-v0")
        >>> observation, info = env.reset(options={"cards": [10, 9, 10, 9]})
        >>> observation.tolist()  # a hard 20 against a 9, with no twists yet
        [20, 0, 9, 0]
        >>> observation, reward, terminated, truncated, info = env.step(0)
        >>> reward, terminated
        (1.0, True)
    """

    metadata = {"render_modes": rendering.RENDER_MODES, "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        rules: MatchupLike = "twist",
        *,
        encoding: spaces.Encoding = "multi-discrete",
        render_mode: str | None = None,
        seat: Seat = "player",
        opponent: Policy | None = None,
        dealer: Policy | None = None,
        strict_replies: bool = True,
    ) -> None:
        super().__init__(as_matchup(rules, seat, opponent, dealer), encoding, render_mode)
        self.observation_space = spaces.observation_space(self._layout, encoding)
        self.action_space = gymnasium.spaces.Discrete(self._layout.actions)
        self._table = self._game.tables(np.zeros(1, np.uint64), FULL_TABLE)
        self._seeded_from: np.random.Generator | None = None
        self._observation = np.empty(len(self._layout.fields), np.int64)
        self._mask = np.empty(self._layout.actions, np.int8)
        arrays = self._table, self._game.compiled_rules, self._game.rival
        self._kernel = BoundKernel(_step, *arrays, self._observation, self._mask)
        self._dealt = self._playing = False
        self._strict_replies = strict_replies

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        opening = self._checked_opening(options)
        super().reset(seed=seed)
        if self._seeded_from is not self.np_random:
            self._seeded_from = self.np_random
            self._table["shoe"]["shuffles"] = table_seeds(self.np_random, 1)
        observation, _, _, _, info = self._shown(self._begin(opening))
        return observation, info

    def step(self, action: int | str) -> Step:
        if not (self._text and self._playing):
            return self._shown(self._act(action))
        move = self._text.action(action, self._observation, self._strict_replies)
        return self._shown(self._act(0 if move is None else move), unreadable=move is None)

    def action_masks(self) -> NDArray[np.bool_]:
        """Return which actions are legal now."""
        if not self._dealt:
            raise ResetNeeded("Call reset() before action_masks().")
        return self._mask.astype(bool)

    def render(self) -> Any:
        if not self._dealt:
            raise ResetNeeded("Call reset() before render().")
        return self._rendered(self._table[0])

    @property
    def P(self) -> TransitionTable:
        """`P[observation][action]` lists `(probability, next observation, reward, terminated)`."""
        return self._model().transitions

    @property
    def initial_state_distrib(self) -> dict[State, float]:
        """The probability of each first observation. Only games that have `P` have it."""
        return self._model().starts

    def _checked_opening(self, options: dict[str, Any] | None) -> starts.Opening:
        if not options:
            return [], None
        given = checked_options(options, *starts.OPTIONS)
        return starts.checked_opening(self.rules, self.matchup.seat, given)

    def _begin(self, opening: starts.Opening) -> Moved:
        """Start an episode, using the cards or the observation that the reset options chose."""
        ranks, start = opening
        if ranks:
            starts.stack(self._table, ranks)
        if start:
            self._dealt = self._playing = False
            starts.deal_to(start, self.rules, self._game.rival, self._table, [0])
        return self._advance(_LOOK if start else _RESET)

    def _act(self, action: Any) -> Moved:
        if not self._playing:
            raise ResetNeeded("No episode is in play. Call reset() before step().")
        return self._advance(checked_action(action, self._layout.actions))

    def _model(self) -> Model:
        rules = self.rules
        if rules.decks or rules.max_hands > 1 or not rules.solvable or len(self._game.rival):
            raise AttributeError(
                "P exists for an endless shoe and the scripted dealer, without splits, and with "
                "bets only if there is a goal: elsewhere the observation is not the whole state."
            )
        return model_of(rules)

    def _advance(self, action: int) -> Moved:
        """Step the engine, and return (reward, episode over, action illegal, dealer's total).

        In place of an action, `_RESET` starts a new episode and `_LOOK` only reads the observation.
        """
        _, over, _, _ = moved = self._kernel.step(action)
        self._dealt, self._playing = True, not over
        if self.render_mode == "human":
            self.render()
        return moved

    def _shown(self, moved: Moved, unreadable: bool = False) -> Step:
        """Convert the engine's results to the five values that Gymnasium's `step` returns."""
        reward, over, illegal, dealer_total = moved
        observation, mask = self._observation.copy(), self._mask.copy()
        info = {"action_mask": mask, "illegal_action": illegal, "dealer_total": dealer_total}
        if not self._strict_replies:
            info["unreadable_reply"] = unreadable
        if self._text:
            return self._text.encode(observation, mask), reward, over, False, info
        return spaces.encode(observation, self._layout, self.encoding), reward, over, False, info


def _step(
    tables: Records,
    compiled_rules: Records,
    rival: episodes.Rival,
    observation: NDArray[np.int64],
    mask: NDArray[np.int8],
    action: int,
) -> Moved:
    """Apply an action, and play on to the learner's next decision or the end of the episode.

    The learner's new observation and legal actions are written into `observation` and `mask`.
    """
    table, rules = tables[0], compiled_rules[0]
    phase, illegal, reward, dealer_total = DEAL, False, 0.0, 0
    if action == _RESET:
        table.needs_reset = True
    elif action == _LOOK:
        phase = table.phase
    else:
        phase, illegal = episodes.learner_answers(table, rules, action)
    while True:
        episodes.play_on(table, rules, rival, phase)
        if table.phase == OVER:
            reward, dealer_total = episodes.reward(table, rules), table.dealer.total
        if table.phase != OVER or table.needs_reset:
            break
        phase = DEAL
    episodes.show_learner(table, rules, observation, mask)
    return reward, table.needs_reset, illegal, dealer_total
