"""Turns the name of a policy into the policy. Every command names them this way."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from agents.chart_file import CHART_SUFFIXES, load_chart
from agents.runs.run import RUNS, Run, run_folders
from agents.runs.snapshot import load_recorded, load_rival
from agents.scripted.basic import BasicStrategy
from agents.scripted.simple import MimicDealer, StickOn, random_play
from agents.user_code import import_object, names_code
from blackjack_env import InputError, Policy, Rules
from blackjack_env.errors import suggestion
from blackjack_env.layout import Seat, layout_of, least_stake, other_seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import AnyPolicy, Masks, NoExactValue, Observations, has_memory
from blackjack_env.policies.encoder import Encoder
from blackjack_env.policies.forms import adapt
from blackjack_env.solver import equilibrium, solve
from blackjack_env.solver.shoe.fresh import FreshShoeAdvice
from blackjack_env.solver.shoe.perfect import PerfectCounter

SCRIPTED = (
    "random",
    "always-stick",
    "stick-on-N",
    "mimic-dealer",
    "basic",
    "hi-lo",
    "perfect",
    "optimal",
    "equilibrium",
)
_STICK_ON = re.compile(r"stick-on-(\d{1,3})")

PolicyName = str | os.PathLike[str]


@dataclass(frozen=True)
class NamedPolicy:
    """A policy that is loaded when it is first asked. Two of one name and game are equal."""

    name: str
    rules: Rules
    seat: Seat
    allow_code: bool = field(default=False, compare=False)

    @cached_property
    def policy(self) -> Any:
        return load_policy(self.name, self.rules, seat=self.seat, allow_code=self.allow_code)

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, observations: Observations, masks: Masks) -> ArrayLike:
        if has_memory(self.policy):
            raise NoExactValue(f"{self.name} has memory, so it cannot be asked out of turn.")
        return self.policy(observations, masks)


def named_matchup(
    rules: Rules, seat: Seat = "player", rival: str | None = None, allow_code: bool = False
) -> Matchup:
    """The matchup against the policy of this name, or against the scripted dealer."""
    named = None if rival is None else NamedPolicy(rival, rules, other_seat(seat), allow_code)
    return Matchup(rules, seat, named)


def matchup_of(run: Run, rules: Rules | None = None) -> Matchup:
    """The game that a run was trained in, or its seat and rival under other rules."""
    config = run.config
    if config.rival_digest:
        return Matchup(rules or config.rules, config.seat, load_rival(run))
    return named_matchup(rules or config.rules, config.seat, config.rival)


def is_scripted(policy: object) -> bool:
    """Whether this is named as one of the package's own policies, which never change."""
    word = policy.name.strip().lower() if isinstance(policy, NamedPolicy) else ""
    return word in SCRIPTED or bool(_STICK_ON.fullmatch(word))


def load_policy(
    name: PolicyName,
    rules: MatchupLike | None = None,
    *,
    seat: Seat | None = None,
    allow_code: bool = False,
    stochastic: bool = False,
) -> Any:
    """A scripted policy, a run folder, `latest`, or your own as `module:name` or `file.py:name`.

    A run brings its own rules and seat, and is refused if it does not fit those given. The others
    default to the player in `twist`. Nothing is unpickled, except a bare Stable-Baselines3 `.zip`
    under `allow_code`. With `stochastic`, a trained agent gives the probabilities that it explores
    with, in place of its best action.
    """
    matchup = as_matchup("twist" if rules is None else rules)
    seat = seat or (matchup.seat if matchup.rival else None)
    if run := find_run(name, seat):
        fitted = run.config.rules if rules is None else matchup.rules
        _require_fit(run, fitted, seat or run.config.seat)
        return _trained(run, seat or run.config.seat, stochastic)
    name, rules, seat = os.fspath(name), matchup.rules, seat or "player"
    encoder = matchup.encoder if seat == matchup.seat else Encoder(layout_of(rules, seat))
    if name.lower().endswith(".zip"):
        return _bare_model(Path(name), encoder, allow_code, stochastic)
    if name.lower().endswith(CHART_SUFFIXES):
        return load_chart(Path(name), rules, seat)
    if names_code(name):
        return _imported(name, encoder)
    return _scripted(name, rules, seat)


def find_run(name: PolicyName, seat: Seat | None = None) -> Run | None:
    """The run that this names, if it names one. `latest` is the newest for the seat, if given."""
    word = name.strip().lower() if isinstance(name, str) else ""
    if word == "latest":
        for folder in reversed(run_folders()):
            if seat in (None, *(run := Run.open(folder)).config.seats):
                return run
        raise InputError(
            f"There is no latest {seat or 'run'} in {RUNS}/. Train one with python -m train.ppo."
        )
    if word in SCRIPTED or _STICK_ON.fullmatch(word):
        return None
    return Run.open(name) if Path(name).is_dir() else None


def stored_rival(run: Run) -> str | None:
    """Whom a run was trained against. A stranger's config must not choose code to import."""
    rival = run.config.rival
    if rival and not run.config.rival_digest and names_code(rival):
        flag = "--opponent" if run.config.seat == "dealer" else "--dealer"
        raise InputError(
            f"{run.folder} was trained against the code {rival}. If you trust it, "
            f"add {flag} {rival}."
        )
    return rival


def _require_fit(run: Run, rules: Rules, seat: Seat) -> None:
    trained = run.config
    if seat not in trained.seats:
        raise InputError(f"{run.folder} was trained as the {trained.seat}, not the {seat}.")
    had, needs = layout_of(trained.rules, seat), layout_of(rules, seat)
    if had.fields != needs.fields:
        reason = f"it observes {', '.join(had.fields)}; these rules give {', '.join(needs.fields)}"
    elif had.actions != needs.actions:
        reason = f"it has {had.actions} actions; these rules have {needs.actions}"
    elif wider := [f for f, a, b in zip(had.fields, had.sizes, needs.sizes, strict=True) if a < b]:
        reason = f"{wider[0]} goes higher here than it has ever seen"
    else:
        return
    raise InputError(
        f"{run.folder} was trained on {trained.rules} and does not fit {rules}: {reason}."
    )


def _trained(run: Run, seat: Seat, stochastic: bool) -> AnyPolicy:
    if stochastic and run.config.algorithm == "recurrent" and not run.config.recorded:
        raise InputError(f"{run.folder} gives only its best actions. Load it without stochastic.")
    if run.config.recorded:
        return load_recorded(run)
    # Imported late, so that only a neural agent brings torch in.
    if run.config.algorithm == "tabular":
        from agents.learned.tabular import load_table

        return load_table(run, stochastic)
    if run.config.algorithm == "recurrent":
        from agents.learned.recurrent import load_recurrent

        return load_recurrent(run)
    if run.config.algorithm == "selfplay":
        from agents.learned.selfplay import load_strategy

        return load_strategy(run, seat)
    from agents.sb3 import load_network

    return load_network(run, stochastic)


def _bare_model(path: Path, encoder: Encoder, allow_code: bool, stochastic: bool) -> Policy:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    if not allow_code:
        raise InputError(
            f"Loading {path} runs code from the file. If you trust it, add --run-code-from-zip "
            "(allow_code=True in Python). A run folder loads without running any."
        )
    from agents.sb3 import load_bare_model

    return load_bare_model(path, encoder, stochastic)


def _imported(name: str, encoder: Encoder) -> AnyPolicy:
    found = import_object(name)
    try:
        return adapt(found, encoder)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _scripted(name: str, rules: Rules, seat: Seat) -> Policy:
    word = name.strip().lower()
    layout, bet = layout_of(rules, seat), least_stake(rules)
    if found := _STICK_ON.fullmatch(word):
        return StickOn(layout, int(found[1]), bet)
    match word:
        case "random":
            return random_play
        case "always-stick":
            return StickOn(layout, 0, bet)
        case "mimic-dealer":
            return MimicDealer(layout, rules)
        case "optimal":
            return _optimal(rules, seat)
        case "equilibrium":
            return getattr(equilibrium(rules), seat)
        case "basic":
            _require_upcard(word, rules, seat)
            return BasicStrategy(layout, bet)
        case "perfect":
            return PerfectCounter(rules)
        case "hi-lo":
            from agents.hi_lo import HiLo

            _require_upcard(word, rules, seat)
            return HiLo(rules)
    if len(Path(name).parts) > 1:
        raise InputError(f"There is no run folder {name}.")
    names = [known.replace("-N", "-17") for known in (*SCRIPTED, "latest")]
    raise InputError(
        f"Unknown policy {name!r}. {suggestion(word, names)} "
        "A run folder, a chart.csv or file.py:name will also do."
    )


def _optimal(rules: Rules, seat: Seat) -> Policy:
    """The best player against the scripted dealer, or the best dealer against that player."""
    if seat == "dealer":
        endless = rules.replace(decks=None)
        return solve(endless, seat="dealer", opponent=solve(endless).policy).policy
    return solve(rules).policy if rules.solvable else FreshShoeAdvice(rules)


def _require_upcard(name: str, rules: Rules, seat: Seat) -> None:
    if seat == "dealer" or rules.dealer_shows == "none":
        raise InputError(f"{name} is for a player who sees the dealer's upcard. Try optimal.")
