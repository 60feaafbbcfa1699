"""Turns the name of a policy into the policy. Every command names them this way."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from agents.llm.policy import ModelPolicy, names_model, open_model
from agents.table_file import TABLE_SUFFIXES, read_table
from agents.user_code import import_object, names_code
from blackjack_env import InputError, Rules
from blackjack_env.baselines.names import BASELINES, baseline, is_baseline
from blackjack_env.charts.chart_file import CHART_SUFFIXES, load_chart
from blackjack_env.errors import suggestion
from blackjack_env.layout import Seat, other_seat
from blackjack_env.matchup import Matchup, MatchupLike, as_matchup
from blackjack_env.policies import AdaptedPolicy, UnboundPolicy, adapt
from blackjack_env.policies.forms import require_policy
from blackjack_env.policies.interface import Interface
from blackjack_env.runs.result import trained_policy
from blackjack_env.runs.run import Run, find_run
from blackjack_env.runs.snapshot import load_recorded, load_rival
from blackjack_env.sb3.models import model_policy

# For each trainer, the function that makes a policy from its run. Most import torch, which is slow.
_LOADERS = {
    "ppo": "agents.learned.sb3.models:load_network",
    "a2c": "agents.learned.sb3.models:load_network",
    "dqn": "agents.learned.sb3.models:load_network",
    "tabular": "agents.learned.tabular:load_table",
    "recurrent": "agents.learned.recurrent:load_recurrent",
    "selfplay": "agents.learned.selfplay:load_strategy",
}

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
    if rival is None or is_baseline(rival):
        return Matchup(rules, seat, rival)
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
    if is_baseline(word):
        return partial(baseline, word)
    if len(path.parts) > 1:
        raise InputError(f"There is no run folder {name}.")
    names = [known.replace("-N", "-17") for known in (*BASELINES, "latest")]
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
        saved = resolve_name(_LOADERS[run.config.algorithm])(run, seat, stochastic)
    return trained_policy(run, saved, seat)


def _bare_model(path: Path, allow_code: bool, stochastic: bool) -> Maker:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    if not allow_code:
        raise InputError(
            f"Loading {path} runs code from the file. If you trust it, add --run-code-from-zip "
            "(allow_code=True in Python). A run folder loads without running any."
        )
    from agents.learned.sb3.models import load_bare_model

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
