"""The command line of every trainer: reading its flags, then starting a run or resuming one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from agents.loading import matchup_of, named_matchup, stored_rival
from blackjack_env import InputError
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, as_matchup, seat_and_rival
from blackjack_env.rules import RulesLike
from blackjack_env.runs.curve import read_curve
from blackjack_env.runs.run import Run, find_run, is_run
from blackjack_env.runs.snapshot import Snapshot, load_rival
from blackjack_env.runs.writing import RunSpec, locked, new_run, require_empty, snapshot_of_rival
from evaluate.cli import OptionalCount, RuleFlags, flag_name, read_flags, short_errors
from evaluate.scoring import MatchupFlags, require_same_rival
from train.learner import Algorithm, SettingError, Settings
from train.runner import display
from train.runner.api import absolute_name, trainer_spec, training_matchup, with_usual_counting
from train.runner.loop import Training

_NO_CHANGE = "Resume it without that change, or start a new run."

# Flags are passed on as text for `Settings` to parse, so a flag and a keyword take the same values.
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
    # A flag that is left out is None, so that it can be told apart from one given its default.
    hint = "" if default is None else f"(default: {default})"
    return tyro.conf.arg(help_behavior_hint=hint, prefix_name=False, **details)


@dataclass(frozen=True)
class RunFlags:
    seed: Annotated[OptionalCount, _flag(0)] = None
    """The random seed. The same seed gives the same policy."""
    out: Annotated[Path | None, _flag("runs/ALGORITHM-RULES-SEED", metavar="DIR")] = None
    """A new or empty folder for the run."""
    resume: Annotated[str | None, _flag(metavar="DIR")] = None
    """Continue this run, or latest, from its last checkpoint. A larger --steps lengthens it."""
    points: Annotated[OptionalCount, _flag(25)] = None
    """The number of evenly spaced points on the learning curve, at most one for each update."""
    seat: Annotated[Seat | None, _flag("player", metavar="player|dealer")] = None
    """The seat to learn. An agent can be the dealer in the twist games."""
    opponent: Annotated[str | None, _flag("optimal", metavar="POLICY")] = None
    """The player that a learning dealer faces."""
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


@contextmanager
def _settings_named_as_flags() -> Iterator[None]:
    """Rewrite a `SettingError` for the command line: `loop='sb3'` becomes --loop sb3."""

    def as_flag(keyword: re.Match[str]) -> str:
        name, _, value = keyword[1].replace("'", "").partition("=")
        return f"{flag_name(name)} {value.lower()}".strip()

    try:
        yield
    except SettingError as error:
        raise InputError(re.sub("`(.+?)`", as_flag, str(error))) from None


def command(algorithm: Algorithm) -> Callable[..., None]:
    """Return the `main` function of an algorithm's command."""

    @short_errors()
    def main(arguments: Sequence[str] | None = None) -> None:
        flags = read_training_flags(algorithm, arguments)
        if flags.resume is None:
            start(algorithm, new_spec(algorithm, flags), flags.out)
        else:
            _resume(algorithm, flags)

    return main


@_settings_named_as_flags()
def start(algorithm: Algorithm, spec: RunSpec, out: Path | None) -> None:
    """Train a new run, in `out` or else under runs/."""
    if out and is_run(out):
        raise InputError(f"{out} already holds a run. Go on with --resume, or change --out.")
    if out:
        require_empty(out)
    training = Training(algorithm, spec)
    with new_run(spec.config, out) as run:
        _train(training, run)


def read_training_flags(algorithm: Algorithm, arguments: Sequence[str] | None) -> RunFlags:
    """Parse the command line, with a flag for each of the algorithm's settings."""
    kind = algorithm.settings
    settings = make_dataclass(
        "SettingFlags",
        [(name, _flag_type(kind, name), None) for name in kind.model_fields],
        namespace={
            "__doc__": f"The defaults shown are for {algorithm.rules}. Other games have their own."
        },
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


@_settings_named_as_flags()
def new_spec(algorithm: Algorithm, flags: RunFlags) -> RunSpec:
    """Describe the new run that the flags ask for."""
    counting = vars(flags.rules)["counting"]  # this flag makes sense only on a lasting shoe
    matchup = flags.matchup("vegas-shoe" if counting else algorithm.rules)
    if not counting:
        matchup = with_usual_counting(algorithm, matchup)
    spec = trainer_spec(algorithm, matchup, flags.seed or 0, flags.chosen_settings)
    return spec.with_points(flags.points)


def _flag_type(settings: type[Settings], name: str) -> Any:
    """Return the type of a setting's flag, whose help shows our default and Stable-Baselines3's."""
    info = settings.model_fields[name]
    kind: Any = float if info.default is None else info.annotation
    defaults = [info.default, settings.sb3_defaults.get(name, info.default)]
    shown = (str(value).lower() for value in defaults)
    description = (info.description or "").replace("\n", " ")
    flag = _flag("; with --defaults sb3: ".join(dict.fromkeys(shown)), help=description)
    return Annotated[_FLAG_TYPES.get(kind, kind | None), flag, tyro.conf.DisallowNone]


@_settings_named_as_flags()
def _resume(algorithm: Algorithm, flags: RunFlags) -> None:
    run = _run_to_resume(algorithm, flags)
    spec = _resumed_spec(algorithm, run, flags)
    with locked(run.folder):
        training = Training(algorithm, spec)
        training.learner.restore(run.folder)
        made, wanted = training.learner.steps, spec.config.steps
        scored = any(point["step"] == made for point in read_curve(run.folder))
        if made >= wanted and (scored or wanted < run.config.steps):
            raise InputError(
                f"{run.folder} has already made {made:,} steps. "
                "To train it further, give --steps a larger total."
            )
        _train(training, Run(run.folder, spec.config))


def _run_to_resume(algorithm: Algorithm, flags: RunFlags) -> Run:
    if not (run := find_run(flags.resume or "")):
        raise InputError(f"There is no run folder {flags.resume} to resume.")
    if run.config.recorded:
        raise InputError(f"{run.folder} was recorded from other code, and cannot be resumed.")
    if run.config.algorithm != algorithm.name:
        raise InputError(f"Resume {run.folder} with python -m train.{run.config.algorithm}.")
    if flags.out and flags.out.resolve() != run.folder.resolve():
        raise InputError("A resumed run stays in its folder. Drop --out, or resume a copy.")
    return run


def _resumed_spec(algorithm: Algorithm, run: Run, flags: RunFlags) -> RunSpec:
    """Return the description of the run to resume, after checking the flags against it.

    Only `--steps` and `--points` may differ from what the run was started with.
    """
    config = run.config
    try:
        settings = algorithm.settings.parse(config.settings | {"steps": config.steps})
    except InputError as error:
        raise run.damaged(str(error).rstrip(".")) from None
    had = settings.model_dump() | {"seed": config.seed, "seat": config.seat, "rules": config.rules}
    given = algorithm.settings.parse(flags.chosen_settings)
    asked = {name: getattr(given, name) for name in flags.chosen_settings}
    steps = asked.pop("steps", config.steps)
    if "defaults" in asked:  # this flag implies a value for every other setting
        usual = algorithm.settings.defaults_for(as_matchup(config.rules), had | asked)
        asked = usual | asked | {"steps": config.steps, "loop": asked.get("loop", had["loop"])}
    asked |= {name: value for name in ("seed", "seat") if (value := vars(flags)[name]) is not None}
    asked["rules"] = rules = flags.rules.resolve(config.rules)
    if rules != config.rules and not vars(flags.rules)["counting"]:
        asked["rules"] = with_usual_counting(algorithm, as_matchup(rules)).rules
    for name, value in had.items():
        if asked.get(name, value) != value:
            raise InputError(
                f"{run.folder} was trained with {flag_name(name)} {value}, not {asked[name]}. "
                + _NO_CHANGE
            )
    _, named = seat_and_rival(config.seat, flags.opponent, flags.dealer)
    rival = _same_rival(run, absolute_name(named, other_seat(config.seat)))
    digest = rival.digest if rival else None
    spec = RunSpec.resuming(run, rival).with_points(flags.points)
    return spec.with_config(steps=steps, rival_digest=digest)


def _same_rival(run: Run, named: str | None) -> Snapshot | None:
    """Return the saved copy of the policy that the run was trained against, or None.

    Raise `InputError` if the policy `named` on the command line plays differently.
    """
    config = run.config
    flag = "--opponent" if config.seat == "dealer" else "--dealer"
    if config.rival_digest:
        rival = load_rival(run)
        today = named and snapshot_of_rival(named_matchup(config.rules, config.seat, named))
        if named and not (today and today.digest == rival.digest):
            raise InputError(
                f"{named} does not play as the rival of {run.folder} did. "
                f"Drop {flag} to go on against the copy in the run."
            )
        return rival
    if (named or stored_rival(run)) != config.rival:
        had = f"{flag} {config.rival}" if config.rival else f"no {flag}"
        raise InputError(f"{run.folder} was trained with {had}, not {named}. {_NO_CHANGE}")
    require_same_rival(run)
    return snapshot_of_rival(matchup_of(run))


def _train(training: Training, run: Run) -> None:
    display.announce(run, training.learner.steps)
    result = training.run(run.folder)
    display.summarise(run, result.curve[-1])
    if result.steps < run.config.steps:
        raise KeyboardInterrupt
