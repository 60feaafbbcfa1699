"""The flags of every training command, and the run that they ask for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, make_dataclass
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Annotated, Any

import tyro
from pydantic.fields import FieldInfo

from agents.loading import find_run, named_matchup, stored_rival
from agents.runs.run import MAX_SEED, Run, RunConfig
from blackjack_env import InputError
from blackjack_env.errors import whole_number
from blackjack_env.rules import as_rules
from blackjack_env.rules.layout import Seat, other_seat
from evaluate.console.flags import OptionalCount, RuleFlags, read_flags
from train.learner import Algorithm, Settings, flag_name

_LIBRARIES = (
    *("blackjack-env", "gymnasium", "numpy", "numba"),
    *("torch", "stable-baselines3", "sb3-contrib"),
)


def _flag(default: object = None, **details: Any) -> Any:
    # A flag that is left out is None, which tells it from one set to its default.
    hint = "" if default is None else f"(default: {default})"
    return tyro.conf.arg(help_behavior_hint=hint, prefix_name=False, **details)


@dataclass(frozen=True)
class Flags:
    seed: Annotated[OptionalCount, _flag(0)] = None
    """The same seed gives the same policy."""
    out: Annotated[Path | None, _flag("runs/ALGORITHM-RULES-SEED", metavar="DIR")] = None
    """A new or empty folder for the run."""
    resume: Annotated[str | None, _flag(metavar="DIR")] = None
    """A run, or latest, to go on with from its last checkpoint. --steps lengthens it."""
    seat: Annotated[Seat | None, _flag("player", metavar="player|dealer")] = None
    """The seat to learn. An agent can be the dealer in the twist games."""
    opponent: Annotated[str | None, _flag("optimal", metavar="POLICY")] = None
    """The player whom a learning dealer faces."""
    dealer: Annotated[str | None, _flag(metavar="POLICY")] = None
    """An agent to play against in place of the scripted dealer."""
    settings: Any = None
    rules: RuleFlags = field(default_factory=RuleFlags)

    @property
    def chosen_settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self.settings).items() if value is not None}


def read_training_flags(algorithm: Algorithm, arguments: Sequence[str]) -> Flags:
    settings = make_dataclass(
        "SettingFlags",
        [(name, _setting(info), None) for name, info in algorithm.settings.model_fields.items()],
        namespace={"__doc__": "The defaults are those for twist; other games have their own."},
        frozen=True,
    )
    flags = make_dataclass(
        "Flags",
        [("settings", settings, settings())],
        bases=(Flags,),
        namespace={"__doc__": algorithm.description},
        frozen=True,
    )
    return read_flags(flags, f"python -m train.{algorithm.name}", arguments)


def new_config(algorithm: Algorithm, flags: Flags, arguments: Sequence[str]) -> RunConfig:
    if algorithm.both_seats and (flags.seat or flags.opponent or flags.dealer):
        raise InputError(
            f"{algorithm.name} learns both seats. Drop --seat, --opponent and --dealer."
        )
    seat = flags.seat or "player"
    rival = _rival(flags, seat) or ("optimal" if seat == "dealer" else None)
    rivals_run = find_run(rival) if rival else None
    rules = flags.rules.resolve(
        rivals_run.config.rules if rivals_run else as_rules(algorithm.rules)
    )
    chosen = flags.chosen_settings
    defaults = algorithm.settings.defaults(named_matchup(rules, seat, rival), chosen.get("steps"))
    settings = algorithm.settings.checked(defaults | chosen)
    return RunConfig(
        algorithm=algorithm.name,
        rules=rules,
        seat=seat,
        rival=rival,
        seed=whole_number("--seed", flags.seed or 0, 0, MAX_SEED),
        steps=settings.steps,
        settings=settings.model_dump(mode="json", exclude={"steps"}),
        versions={"python": python_version()} | {name: version(name) for name in _LIBRARIES},
        command=["python", "-m", f"train.{algorithm.name}", *arguments],
    )


def resumed_run(algorithm: Algorithm, flags: Flags) -> Run:
    """The run to go on with, at any new length. Other flags may only repeat what it has."""
    if not (run := find_run(flags.resume or "")):
        raise InputError(f"There is no run folder {flags.resume} to resume.")
    config = run.config
    if config.algorithm != algorithm.name:
        raise InputError(f"Resume {run.folder} with python -m train.{config.algorithm}.")
    if flags.out and flags.out.resolve() != run.folder.resolve():
        raise InputError("A resumed run stays in its folder. Drop --out, or resume a copy.")
    had = {"seed": config.seed, "seat": config.seat, "rules": config.rules, **config.settings}
    asked = flags.chosen_settings | {"seed": flags.seed, "seat": flags.seat}
    asked["rules"] = flags.rules.resolve(config.rules)
    rival_flag = "opponent" if config.seat == "dealer" else "dealer"
    had[rival_flag] = config.rival
    asked[rival_flag] = _rival(flags, flags.seat or config.seat) or stored_rival(run)
    for name, value in had.items():
        if asked.get(name) not in (None, value):
            raise InputError(
                f"{run.folder} was trained with {flag_name(name)} {value}, not {asked[name]}. "
                "Resume it without that change, or start a new run."
            )
    return Run(run.folder, config.model_copy(update={"steps": asked.get("steps", config.steps)}))


def settings_of(algorithm: Algorithm, config: RunConfig) -> Settings:
    return algorithm.settings.checked(config.settings | {"steps": config.steps})


def _setting(info: FieldInfo) -> Any:
    kind: Any = info.annotation
    shown = f"{info.default:,}" if kind is int else info.default
    flag = _flag(shown, help=info.description)
    return Annotated[OptionalCount if kind is int else kind | None, flag, tyro.conf.DisallowNone]


def _rival(flags: Flags, seat: Seat) -> str | None:
    """The policy in the other seat, by a name that will still find it from any folder."""
    if seat == "player" and flags.opponent:
        raise InputError("--opponent goes with --seat dealer. To replace the dealer, use --dealer.")
    if seat == "dealer" and flags.dealer:
        raise InputError("With --seat dealer, name the player with --opponent, not --dealer.")
    if not (name := flags.opponent or flags.dealer):
        return None
    if name.lower().endswith(".zip"):
        raise InputError(f"To train against {name}, name its run folder or a package.module:name.")
    run = find_run(name, other_seat(seat))
    return str(run.folder.resolve()) if run else name
