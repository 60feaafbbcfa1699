"""Sweeps a function of the user's, such as `learn(run, alpha=0.1)`. Its keywords become flags."""

import inspect
import traceback
from ast import literal_eval
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from agents.user_code import import_object
from blackjack_env import InputError
from blackjack_env.errors import suggestion
from blackjack_env.runs.recorder import Recorder, recorded_spec
from blackjack_env.runs.settings import has_type_alone, plain_settings, secrets_in, without_secrets
from blackjack_env.runs.user_files import code_digest, read_sources
from evaluate.cli import RuleFlags, flag_name, read_flags
from train.runner.command import RunFlags
from train.sweep.plan import Job, as_arguments

_GAME_FLAGS = {"seed", "seat", "opponent", "dealer", *vars(RuleFlags())}
_SWEEP_FLAGS = {"seeds", "out", "resume", "workers", "scheduler", "rounds", "json", "help"}
_PLAIN = bool | int | float | str | None
_TYPES = (bool, int, float, str, tuple)


class OwnFunction:
    """A user's function to sweep. `source` is `file.py:name` or `package.module:name`.

    If it is `portable`, it takes its code along when pickled, for a machine that cannot import it.
    """

    def __init__(self, source: str, portable: bool = False) -> None:
        found, home = import_object(source, "learn")
        if not inspect.isfunction(found):
            raise InputError(f"{source} must be a function, such as learn(run, alpha=0.1).")
        self._source, self._portable, self._home = source, portable, home
        self._function: Callable[..., object] = found
        self._file = Path(inspect.unwrap(found).__code__.co_filename)
        self.name = f"{self._file.stem}.{found.__name__}"
        named = Path(source.rpartition(":")[0] or source).absolute()  # it may import the function
        with home:
            self._sources = read_sources(filter(Path.is_file, [self._file, named]))
        self._keywords = _keywords(source, found)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return super().__reduce_ex__(protocol) if self._portable else (OwnFunction, (self._source,))

    def job(self, flags: dict[str, str]) -> Job:
        texts = {flag.replace("-", "_"): text for flag, text in flags.items()}
        for name in texts.keys() - self._keywords.keys() - _GAME_FLAGS:
            known = map(flag_name, [*self._keywords, "rules"])
            raise InputError(
                f"{self._source} has no keyword {name}. {suggestion(flag_name(name), known)}"
            )
        if "rules" not in texts:  # a function that made its own env would be scored in another
            raise InputError(
                "Say which game the function learns: --rules twist, or an id such as "
                "--rules Blackjack-v1."
            )
        of_game = {name: texts.pop(name) for name in texts.keys() & _GAME_FLAGS}
        game = read_flags(RunFlags, "python -m train.sweep", as_arguments(of_game))
        matchup, settings = game.matchup("twist"), self._settings(texts)
        # An object that would be stored as its type alone is told apart by what was typed.
        typed = {
            name: texts[name] for name in texts if has_type_alone(plain_settings(settings[name]))
        }
        digest = self._digest(settings)
        return Job(
            recorded_spec(self.name, matchup, game.seed or 0, settings | typed, digest), texts
        )

    def train(self, job: Job, out: Path) -> None:
        settings, callers_folder = self._settings(job.keywords), Path.cwd()
        secrets = secrets_in([settings, job.keywords])
        if self._digest(settings) != job.spec.config.code_digest:
            raise InputError(f"The code of {self._source} was edited after the sweep began.")
        if "seed" in inspect.signature(self._function).parameters:
            settings["seed"] = job.spec.config.seed
        with Recorder.for_sweep(job.spec, out) as run, self._home, chdir(callers_folder):
            try:
                self._function(run, **settings)
            except BaseException as error:
                message = str(error) if isinstance(error, InputError) else self._located(error)
                raise InputError(without_secrets(message, secrets)) from error

    def _digest(self, settings: dict[str, Any]) -> str:
        return code_digest(self._sources, secrets_in(settings))

    def _settings(self, texts: dict[str, str]) -> dict[str, Any]:
        settings = {}
        for name, keyword in self._keywords.items():
            if name in texts:
                settings[name] = self._typed(keyword, texts[name])
            elif keyword.default is keyword.empty:
                raise InputError(f"{self._source} needs a value for {flag_name(name)}.")
            elif isinstance(keyword.default, _PLAIN):
                settings[name] = keyword.default
        return settings

    def _typed(self, keyword: inspect.Parameter, given: str) -> Any:
        """Convert a flag's text to the type of the keyword's annotation, or of its default."""
        kind = next((kind for kind in _TYPES if isinstance(keyword.default, kind)), Any)
        with suppress(NameError, KeyError, TypeError, PydanticUserError):
            TypeAdapter(hint := get_type_hints(self._function)[keyword.name])
            kind = hint
        try:
            return TypeAdapter(kind).validate_python(given if kind is str else _literal(given))
        except ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input should", "It must")
            shown = plain_settings({keyword.name: given})[keyword.name]
            raise InputError(f"{flag_name(keyword.name)} cannot be {shown}. {reason}.") from None

    def _located(self, error: BaseException) -> str:
        """Return the error as one line, starting with where it arose in the user's file."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename) == self._file] or frames
        place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}"
        return " ".join(f"{place}: {type(error).__name__}: {error}".split())


def _keywords(source: str, function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    """Return the function's parameters that become flags: all but the recorder and the seed."""
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or parameters[0].name == "seed":
        raise InputError(f"{source} must take a Recorder first: learn(run, alpha=0.1).")
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    keywords = {it.name: it for it in parameters[1:] if it.kind in named and it.name != "seed"}
    for name in keywords.keys() & (_GAME_FLAGS | _SWEEP_FLAGS):
        raise InputError(
            f"{flag_name(name)} is a flag of the sweep. Rename that keyword of {source}."
        )
    return keywords


def _literal(text: str) -> Any:
    with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
        return literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    return text
