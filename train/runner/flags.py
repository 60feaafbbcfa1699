"""The flags of every training command, and the run that they ask for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from blackjack_env.layout import Seat
from blackjack_env.matchup import Matchup
from blackjack_env.rules import RulesLike
from blackjack_env.runs.spec import RunSpec
from evaluate.cli import OptionalCount, RuleFlags, read_flags
from evaluate.scoring import MatchupFlags
from train.learner import Algorithm, Settings
from train.runner.new_run import trainer_spec, training_matchup, with_usual_counting

# Settings read the text themselves, so that a flag and a keyword accept and refuse the same.
_TRUE_OR_FALSE: Any = tyro.constructors.PrimitiveConstructorSpec(
    nargs="*",
    metavar="[true|false]",
    instance_from_str=lambda words: " ".join(words) or "true",
    is_instance=lambda value: True,
    str_from_instance=lambda value: [str(value)],
)
_FLAG_TYPES: dict[Any, Any] = {
    int: OptionalCount,
    float: Annotated[str | None, tyro.conf.arg(metavar="X")],
    bool: Annotated[str | None, _TRUE_OR_FALSE],
}


def _flag(default: object = None, **details: Any) -> Any:
    # A flag that is left out is None, which tells it from one set to its default.
    hint = "" if default is None else f"(default: {default})"
    return tyro.conf.arg(help_behavior_hint=hint, prefix_name=False, **details)


@dataclass(frozen=True)
class RunFlags:
    seed: Annotated[OptionalCount, _flag(0)] = None
    """The same seed gives the same policy."""
    out: Annotated[Path | None, _flag("runs/ALGORITHM-RULES-SEED", metavar="DIR")] = None
    """A new or empty folder for the run."""
    resume: Annotated[str | None, _flag(metavar="DIR")] = None
    """A run, or latest, to go on with from its last checkpoint. --steps lengthens it."""
    points: Annotated[OptionalCount, _flag(25)] = None
    """Points on the curve, evenly spaced, with at most one for each update."""
    seat: Annotated[Seat | None, _flag("player", metavar="player|dealer")] = None
    """The seat to learn. An agent can be the dealer in the twist games."""
    opponent: Annotated[str | None, _flag("optimal", metavar="POLICY")] = None
    """The player whom a learning dealer faces."""
    dealer: Annotated[str | None, _flag(metavar="POLICY")] = None
    """An agent to play against in place of the scripted dealer."""
    settings: tyro.conf.Suppress[Any] = None  # each algorithm puts its own here
    rules: RuleFlags = field(default_factory=RuleFlags)

    @property
    def chosen_settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self.settings).items() if value is not None}

    def matchup(self, usual_rules: RulesLike) -> Matchup:
        asked = {name: vars(self)[name] for name in ("seat", "opponent", "dealer", "rules")}
        return training_matchup(MatchupFlags(**asked), usual_rules)


def read_training_flags(algorithm: Algorithm, arguments: Sequence[str] | None) -> RunFlags:
    kind = algorithm.settings
    settings = make_dataclass(
        "SettingFlags",
        [(name, _setting(kind, name), None) for name in kind.model_fields],
        namespace={"__doc__": f"Defaults are for {algorithm.rules}; other games have their own."},
        frozen=True,
    )
    flags = make_dataclass(
        "RunFlags",
        [("settings", settings, settings())],
        bases=(RunFlags,),
        namespace={"__doc__": algorithm.description},
        frozen=True,
    )
    return read_flags(flags, f"python -m train.{algorithm.name}", arguments)


def new_spec(algorithm: Algorithm, flags: RunFlags) -> RunSpec:
    counting = vars(flags.rules)["counting"]
    matchup = flags.matchup("vegas-shoe" if counting else algorithm.rules)  # it needs a shoe
    if not counting:
        matchup = with_usual_counting(algorithm, matchup)
    spec = trainer_spec(algorithm, matchup, flags.seed or 0, flags.chosen_settings)
    return spec.with_points(flags.points)


def _setting(settings: type[Settings], name: str) -> Any:
    """Its help sets our default beside the library's."""
    info = settings.model_fields[name]
    kind: Any = float if info.default is None else info.annotation
    defaults = [info.default, settings.library_defaults.get(name, info.default)]
    shown = (str(value).lower() for value in defaults)
    flag = _flag("; sb3: ".join(dict.fromkeys(shown)), help=info.description)
    return Annotated[_FLAG_TYPES.get(kind, kind | None), flag, tyro.conf.DisallowNone]
