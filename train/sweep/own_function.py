"""Sweeps a function of the user's, such as `learn(run, alpha=0.1)`. Its keywords become flags."""

import inspect
import traceback
from ast import literal_eval
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from agents.user_code import import_object
from blackjack_env import InputError
from blackjack_env.errors import suggestion
from blackjack_env.matchup import Matchup, as_matchup
from evaluate.cli import RuleFlags, read_flags
from train.learner import flag_name
from train.runner.flags import Flags
from train.runner.recorder import Recorder, recorded_spec
from train.runner.spec import RunSpec
from train.sweep.plan import as_arguments

_GAME_FLAGS = {"seed", "seat", "opponent", "dealer", *vars(RuleFlags())}
_SWEEP_FLAGS = {"seeds", "out", "resume", "workers", "scheduler", "rounds", "json", "help"}
_PLAIN = bool | int | float | str | None
_TYPES = (bool, int, float, str, tuple)


@dataclass(frozen=True)
class OwnFunction:
    source: str
    """As `file.py:name` or `package.module:name`."""
    carried: Callable[..., object] | None = None
    """The function itself, for a machine that cannot import it."""

    @property
    def function(self) -> Callable[..., object]:
        if not inspect.isfunction(found := self.carried or import_object(self.source, "learn")[0]):
            raise InputError(f"{self.source} must be a function, such as learn(run, alpha=0.1).")
        return found

    @property
    def name(self) -> str:
        """Such as `sarsa.learn`, for sarsa.py:learn."""
        return f"{self._file.stem}.{self.function.__name__}"

    def spec(self, flags: dict[str, str]) -> RunSpec:
        keywords = self._keywords()
        texts = {flag.replace("-", "_"): text for flag, text in flags.items()}
        for name in texts.keys() - keywords.keys() - _GAME_FLAGS:
            known = map(flag_name, [*keywords, "rules"])
            raise InputError(
                f"{self.source} has no keyword {name}. {suggestion(flag_name(name), known)}"
            )
        settings = {}
        for name, keyword in keywords.items():
            if name in texts:
                settings[name] = self._typed(keyword, texts.pop(name))
            elif keyword.default is keyword.empty:
                raise InputError(f"{self.source} needs a value for {flag_name(name)}.")
            elif isinstance(keyword.default, _PLAIN):
                settings[name] = keyword.default
        game = read_flags(Flags, "python -m train.sweep", as_arguments(texts))
        spec = recorded_spec(self.name, _matchup(game), game.seed or 0, settings)
        return spec.with_config(code_digest=sha256(self._file.read_bytes()).hexdigest())

    def __call__(self, spec: RunSpec, out: Path) -> None:
        keywords, settings = self._keywords(), dict(spec.config.settings)
        for name, value in settings.items():
            if isinstance(value, list) and not isinstance(keywords[name].default, list):
                settings[name] = tuple(value)  # which JSON made a list
        if "seed" in inspect.signature(self.function).parameters:
            settings["seed"] = spec.config.seed
        with Recorder.of(spec, out) as run:
            try:
                self.function(run, **settings)
            except (InputError, OSError):
                raise
            except (Exception, SystemExit) as error:
                raise InputError(self._located(error)) from error

    @property
    def _file(self) -> Path:
        return Path(inspect.unwrap(self.function).__code__.co_filename)

    def _keywords(self) -> dict[str, inspect.Parameter]:
        """Its parameters after the recorder, but for the seed."""
        parameters = list(inspect.signature(self.function).parameters.values())
        if not parameters or parameters[0].name == "seed":
            raise InputError(f"{self.source} must take a Recorder first: learn(run, alpha=0.1).")
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        keywords = {p.name: p for p in parameters[1:] if p.kind in named and p.name != "seed"}
        for name in keywords.keys() & (_GAME_FLAGS | _SWEEP_FLAGS):
            raise InputError(
                f"{flag_name(name)} is a flag of the sweep. Rename that keyword of {self.source}."
            )
        return keywords

    def _typed(self, keyword: inspect.Parameter, given: str) -> Any:
        """A flag's value, as the type of the keyword's annotation or else of its default."""
        kind = self._type_of(keyword)
        value = given if kind is str else _literal(given)
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            fault = error.errors()[0]["msg"].replace("Input should", "It must")
            raise InputError(f"{flag_name(keyword.name)} cannot be {given}. {fault}.") from None

    def _type_of(self, keyword: inspect.Parameter) -> Any:
        with suppress(NameError, KeyError, TypeError, PydanticUserError):
            TypeAdapter(hint := get_type_hints(self.function)[keyword.name])
            return hint
        return next((kind for kind in _TYPES if isinstance(keyword.default, kind)), Any)

    def _located(self, error: BaseException) -> str:
        """The error, with the last line of the user's file that it passed through."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename) == self._file] or frames
        place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}"
        return " ".join(f"{place}: {type(error).__name__}: {error}".split())


def _literal(text: str) -> Any:
    with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
        return literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    return text


def _matchup(flags: Flags) -> Matchup:
    """There is no usual game, as a function that made its own env would be scored in another."""
    if not (asked := flags.rules.rules):
        raise InputError(
            "Say which game the function learns: --rules twist, or an id such as "
            "--rules Blackjack-v1."
        )
    given = as_matchup(asked)
    return replace(flags.matchup(given.rules), encoding=given.encoding)
