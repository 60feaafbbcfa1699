"""Turns the name of a policy into the policy. Every command names them this way."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from agents.chart_file import CHART_SUFFIXES, load_chart
from agents.hi_lo import HiLo
from agents.llm.policy import ModelPolicy, names_model, open_model
from agents.runs.run import RUNS, Run, run_folders
from agents.runs.snapshot import load_recorded, load_rival
from agents.runs.trainers import TRAINERS
from agents.scripted.basic import BasicStrategy
from agents.scripted.simple import MimicDealer, StickOn, random_play
from agents.table_file import TABLE_SUFFIXES, read_table
from agents.user_code import import_object, names_code
from blackjack_env import InputError, Rules
from blackjack_env.errors import suggestion
from blackjack_env.interface import Interface
from blackjack_env.layout import Seat, least_stake, other_seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import AdaptedPolicy, UnboundPolicy, adapt
from blackjack_env.policies.forms import require_policy
from blackjack_env.policies.sb3 import model_policy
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
Maker = Callable[[Interface], Any]


def load_policy(
    name: PolicyName,
    rules: MatchupLike | None = None,
    *,
    seat: Seat | None = None,
    allow_code: bool = False,
    stochastic: bool = False,
) -> Any:
    """A scripted policy, a run folder, `latest`, a chart, a saved table, or `file.py:name`.

    `hf:NAME` and `openai:NAME` are language models.

    A run brings its own rules and seat, and is refused if it does not fit those given. With no
    rules, the others take the env in which they are used. Nothing is unpickled, except a bare
    Stable-Baselines3 `.zip` under `allow_code`. With `stochastic`, a trained agent gives the
    probabilities that it explores with, in place of its best action.
    """
    matchup = as_matchup("twist" if rules is None else rules)
    seat = seat or (matchup.seat if matchup.rival else None)
    if run := find_run(name, seat):
        policy = _trained(run, seat or run.config.seat, stochastic)
        return (
            policy if rules is None else adapt(policy, matchup.interface_for(policy.interface.seat))
        )
    name, interface = os.fspath(name), matchup.interface_for(seat)
    make = _maker(name, allow_code, stochastic)
    unbound = UnboundPolicy(name.strip(), partial(_in_seat, make, seat), interface)
    return unbound if rules is None else adapt(unbound, interface)


def named_matchup(
    rules: Rules, seat: Seat = "player", rival: str | None = None, allow_code: bool = False
) -> Matchup:
    """The matchup against the policy of this name, loaded when it is needed, or the script."""
    if rival is None:
        return Matchup(rules, seat)
    make = partial(_rival, rival, allow_code)
    return Matchup(rules, seat, UnboundPolicy(rival, make, Interface(rules, other_seat(seat))))


def matchup_of(run: Run, rules: Rules | None = None) -> Matchup:
    """The game and the env that a run was trained in, or its seat and rival under other rules."""
    config, shown = run.config, run.interface
    if config.rival_digest:
        seated = Matchup(rules or config.rules, config.seat, load_rival(run))
    else:
        seated = named_matchup(rules or config.rules, config.seat, config.rival)
    return replace(seated, encoding=shown.encoding, wrappers=shown.wrappers)


def is_scripted(policy: object) -> bool:
    """Whether this is named as one of the package's own policies, which never change."""
    return isinstance(policy, UnboundPolicy) and _is_scripted_name(policy.name.strip().lower())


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
    if _is_scripted_name(word):
        return None
    return Run.open(name) if Path(name).is_dir() else None


def stored_rival(run: Run) -> str | None:
    """Whom a run was trained against. A stranger's config must not choose code to import."""
    rival = run.config.rival
    if rival and not run.config.rival_digest and (names_code(rival) or names_model(rival)):
        flag = "--opponent" if run.config.seat == "dealer" else "--dealer"
        raise InputError(
            f"{run.folder} was trained against the code {rival}. If you trust it, "
            f"add {flag} {rival}."
        )
    return rival


def _is_scripted_name(word: str) -> bool:
    return word in SCRIPTED or bool(_STICK_ON.fullmatch(word))


def _rival(name: str, allow_code: bool, interface: Interface) -> Any:
    return load_policy(name, seat=interface.seat, allow_code=allow_code)


def _in_seat(make: Maker, seat: Seat | None, interface: Interface) -> Any:
    return make(replace(interface, seat=seat or interface.seat))


def _maker(name: str, allow_code: bool, stochastic: bool) -> Maker:
    """Reads what needs no env now, so that a bad name or file is known at once."""
    word, path = name.strip().lower(), Path(name)
    if names_model(name):
        return partial(ModelPolicy, open_model(name))
    if word.endswith(".zip"):
        return _bare_model(path, allow_code, stochastic)
    if word.endswith(CHART_SUFFIXES):
        if not path.is_file():
            raise InputError(f"There is no chart file {path}.")
        return partial(_chart, path)
    if word.endswith(TABLE_SUFFIXES):
        return partial(_users_own, name, read_table(path), nullcontext())
    if names_code(name):
        found, home = import_object(name)
        with _errors_of(name):
            require_policy(found)
        return partial(_users_own, name, found, home)
    if _is_scripted_name(word):
        return partial(_scripted, word)
    if len(path.parts) > 1:
        raise InputError(f"There is no run folder {name}.")
    names = [known.replace("-N", "-17") for known in (*SCRIPTED, "latest")]
    raise InputError(
        f"Unknown policy {name!r}. {suggestion(word, names)} "
        "A run folder, a chart.csv, a table.npy, file.py:name or hf:NAME will also do."
    )


def _trained(run: Run, seat: Seat, stochastic: bool) -> AdaptedPolicy:
    if seat not in run.config.seats:
        raise InputError(f"{run.folder} was trained as the {run.config.seat}, not the {seat}.")
    if run.config.recorded:
        saved = load_recorded(run)
    else:
        saved = resolve_name(TRAINERS[run.config.algorithm].loader)(run, seat, stochastic)
    policy = adapt(saved, Interface(run.config.rules, seat))
    return replace(policy, name=str(run.folder), is_fitted=True)


def _bare_model(path: Path, allow_code: bool, stochastic: bool) -> Maker:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    if not allow_code:
        raise InputError(
            f"Loading {path} runs code from the file. If you trust it, add --run-code-from-zip "
            "(allow_code=True in Python). A run folder loads without running any."
        )
    from agents.sb3.files import load_bare_model

    return partial(model_policy, load_bare_model(path), stochastic=stochastic, always_legal=True)


def _chart(path: Path, interface: Interface) -> AdaptedPolicy:
    return adapt(load_chart(path, interface.rules, interface.seat), interface.native)


def _users_own(name: str, found: Any, home: Any, interface: Interface) -> AdaptedPolicy:
    with _errors_of(name), home:
        return replace(adapt(found, interface), home=home)


@contextmanager
def _errors_of(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None


def _scripted(word: str, interface: Interface) -> AdaptedPolicy:
    return replace(adapt(_script(word, interface), interface.native), name=word, repeatable=True)


def _script(word: str, interface: Interface) -> Any:
    rules, seat, layout = interface.rules, interface.seat, interface.layout
    if word in ("basic", "hi-lo") and (seat == "dealer" or rules.dealer_shows == "none"):
        raise InputError(f"{word} is for a player who sees the dealer's upcard. Try optimal.")
    match word:
        case "random":
            return random_play
        case "mimic-dealer":
            return MimicDealer(layout, rules)
        case "optimal":
            return _optimal(rules, seat)
        case "equilibrium":
            return getattr(equilibrium(rules), seat)
        case "basic":
            return BasicStrategy(layout, least_stake(rules))
        case "perfect":
            return PerfectCounter(rules)
        case "hi-lo":
            return HiLo(rules)
    total = 0 if word == "always-stick" else int(word.removeprefix("stick-on-"))
    return StickOn(layout, total, least_stake(rules))


def _optimal(rules: Rules, seat: Seat) -> Any:
    """The best player against the scripted dealer, or the best dealer against that player."""
    if seat == "dealer":
        endless = rules.replace(decks=None)
        return solve(endless, seat="dealer", opponent=solve(endless).policy).policy
    return solve(rules).policy if rules.solvable else FreshShoeAdvice(rules)
