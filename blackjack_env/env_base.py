"""What the single env and the vector env have in common."""

import os
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from blackjack_env import spaces
from blackjack_env.errors import InputError
from blackjack_env.matchup import Matchup
from blackjack_env.rules import Rules
from blackjack_env.table import rendering
from blackjack_env.table.view import view_of


class _Fixed:
    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __set__(self, env: object, value: object) -> None:
        if self._name in vars(env):
            raise InputError(f"An env's {self._name} cannot be changed. Make a new env.")
        vars(env)[self._name] = value


def fixed() -> Any:
    """An attribute that is set once, as the env would play on as before if it were changed."""
    return _Fixed()


class BaseEnv:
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
        """It is kept fit for `to_json`: rules as their fields, paths and modes as text."""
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
