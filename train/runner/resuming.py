"""What may change when a run is resumed: its length, and nothing else."""

import sys
from math import isclose

from agents.curve import read_curve
from agents.loading import find_run, matchup_of, stored_rival
from agents.runs.run import FORMAT, Run
from agents.runs.snapshot import Snapshot, load_rival
from blackjack_env import InputError
from blackjack_env.matchup import Matchup
from blackjack_env.solver import solve
from train.learner import Algorithm, flag_name
from train.runner.flags import Flags
from train.runner.spec import (
    RunSpec,
    chosen_rival,
    matchup_against,
    snapshot_of_rival,
    with_usual_counting,
)

_NO_CHANGE = "Resume it without that change, or start a new run."


def run_to_resume(algorithm: Algorithm, flags: Flags) -> Run:
    if not (run := find_run(flags.resume or "")):
        raise InputError(f"There is no run folder {flags.resume} to resume.")
    if run.config.recorded:
        raise InputError(f"{run.folder} was recorded from other code, and cannot be resumed.")
    if run.config.algorithm != algorithm.name:
        raise InputError(f"Resume {run.folder} with python -m train.{run.config.algorithm}.")
    if flags.out and flags.out.resolve() != run.folder.resolve():
        raise InputError("A resumed run stays in its folder. Drop --out, or resume a copy.")
    return run


def resumed_spec(algorithm: Algorithm, run: Run, flags: Flags) -> RunSpec:
    """The run at any new length. Other flags may only repeat what it has."""
    config = run.config
    try:
        settings = algorithm.settings.checked(config.settings | {"steps": config.steps})
    except InputError as error:
        raise run.damaged(str(error).rstrip(".")) from None
    had = settings.model_dump() | {"seed": config.seed, "seat": config.seat, "rules": config.rules}
    given = algorithm.settings.checked(flags.chosen_settings)
    asked = {name: getattr(given, name) for name in flags.chosen_settings}
    steps = asked.pop("steps", config.steps)
    if "defaults" in asked:  # which stands for a value of every other setting
        usual = algorithm.settings.defaults_for(Matchup(config.rules), had | asked)
        asked = usual | asked | {"steps": config.steps, "loop": asked.get("loop", had["loop"])}
    asked |= {name: value for name in ("seed", "seat") if (value := vars(flags)[name]) is not None}
    asked["rules"] = rules = flags.rules.resolve(config.rules)
    if rules != config.rules and not vars(flags.rules)["counting"]:
        asked["rules"] = with_usual_counting(algorithm, Matchup(rules)).rules
    for name, value in had.items():
        if asked.get(name, value) != value:
            raise InputError(
                f"{run.folder} was trained with {flag_name(name)} {value}, not {asked[name]}. "
                + _NO_CHANGE
            )
    rival = _same_rival(run, chosen_rival(config.seat, flags.opponent, flags.dealer))
    digest = rival.digest if rival else None
    spec = RunSpec(config, rival).with_points(flags.points)
    return spec.with_config(format=FORMAT, steps=steps, rival_digest=digest)


def _same_rival(run: Run, named: str | None) -> Snapshot | None:
    config = run.config
    flag = "--opponent" if config.seat == "dealer" else "--dealer"
    if config.rival_digest:
        rival = load_rival(run)
        today = named and snapshot_of_rival(matchup_against(config.rules, config.seat, named))
        if named and not (today and today.digest == rival.digest):
            raise InputError(
                f"{named} does not play as the rival of {run.folder} did. "
                f"Drop {flag} to go on against him as he was."
            )
        return rival
    if (named or stored_rival(run)) != config.rival:
        had = f"{flag} {config.rival}" if config.rival else f"no {flag}"
        raise InputError(f"{run.folder} was trained with {had}, not {named}. {_NO_CHANGE}")
    matchup = matchup_of(run)
    if found := snapshot_of_rival(matchup):
        _require_same_optimum(run, matchup)
    return found


def _require_same_optimum(run: Run, matchup: Matchup) -> None:
    """Format 1 has only a rival's name. The best return against him shows whether he changed."""
    tag, name = "exact/optimal_return", run.config.rival
    optima = [point[tag] for point in read_curve(run.folder) if tag in point]
    if not optima:
        notice = f"{run.folder} has no record of how {name} played, so he is taken as he is now."
        print(notice, file=sys.stderr)
    elif not isclose(today := solve(matchup).expected_return, optima[-1], abs_tol=1e-9):
        raise InputError(
            f"{name} has changed since {run.folder} was trained: the best return against him was "
            f"{optima[-1]:+.6f}, and is {today:+.6f}. Restore him, or start a new run."
        )
