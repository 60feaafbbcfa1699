"""What may change when a run is resumed: its length, and nothing else."""

from agents.loading import matchup_of, named_matchup, stored_rival
from blackjack_env import InputError
from blackjack_env.layout import other_seat
from blackjack_env.matchup import Matchup, seat_and_rival
from blackjack_env.runs.run import FORMAT, Run, find_run
from blackjack_env.runs.snapshot import Snapshot, load_rival
from blackjack_env.runs.spec import RunSpec, snapshot_of_rival
from evaluate.scoring import require_same_rival
from train.learner import Algorithm, flag_name
from train.runner.flags import RunFlags
from train.runner.new_run import lasting_name, with_usual_counting

_NO_CHANGE = "Resume it without that change, or start a new run."


def run_to_resume(algorithm: Algorithm, flags: RunFlags) -> Run:
    if not (run := find_run(flags.resume or "")):
        raise InputError(f"There is no run folder {flags.resume} to resume.")
    if run.config.recorded:
        raise InputError(f"{run.folder} was recorded from other code, and cannot be resumed.")
    if run.config.algorithm != algorithm.name:
        raise InputError(f"Resume {run.folder} with python -m train.{run.config.algorithm}.")
    if flags.out and flags.out.resolve() != run.folder.resolve():
        raise InputError("A resumed run stays in its folder. Drop --out, or resume a copy.")
    return run


def resumed_spec(algorithm: Algorithm, run: Run, flags: RunFlags) -> RunSpec:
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
    _, named = seat_and_rival(config.seat, flags.opponent, flags.dealer)
    rival = _same_rival(run, lasting_name(named, other_seat(config.seat)))
    digest = rival.digest if rival else None
    spec = RunSpec(config, rival).with_points(flags.points)
    return spec.with_config(format=FORMAT, steps=steps, rival_digest=digest)


def _same_rival(run: Run, named: str | None) -> Snapshot | None:
    config = run.config
    flag = "--opponent" if config.seat == "dealer" else "--dealer"
    if config.rival_digest:
        rival = load_rival(run)
        today = named and snapshot_of_rival(named_matchup(config.rules, config.seat, named))
        if named and not (today and today.digest == rival.digest):
            raise InputError(
                f"{named} does not play as the rival of {run.folder} did. "
                f"Drop {flag} to go on against him as he was."
            )
        return rival
    if (named or stored_rival(run)) != config.rival:
        had = f"{flag} {config.rival}" if config.rival else f"no {flag}"
        raise InputError(f"{run.folder} was trained with {had}, not {named}. {_NO_CHANGE}")
    require_same_rival(run)
    return snapshot_of_rival(matchup_of(run))
