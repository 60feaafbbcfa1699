"""Turns the name of a policy into the policy. Every command loads policies in this way."""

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
from blackjack_env.policies.answers import PROBABILITIES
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
    """Load a policy from a run, a file, a language model or a built-in name.

    A run brings its own rules and seat, and is refused if it does not fit those that you give.
    Any other policy that is loaded without `rules` takes the env in which it is scored.

    Args:
        name: A run folder, `latest`, a chart (`.csv`), a saved Q-table (`.npy`, `.npz`, `.json`),
            `file.py:name`, a language model (`hf:NAME`, `openai:NAME`), or a name such as `basic`.
        rules: A preset's name, a TOML file, a `Rules`, an env or an env's id.
        seat: `"player"` or `"dealer"`.
        allow_code: Load a bare Stable-Baselines3 `.zip`, which can run any code that it holds.
            Nothing else is ever unpickled.
        stochastic: Return the probabilities that the agent explores with, or the softmax of its
            logits, and not its best action.

    Returns:
        A policy that takes `(observations, masks)`.

    Example:
        >>> from agents.loading import load_policy
        >>> np.save("never_twists.npy", np.zeros((32, 11, 2), int))
        >>> round(bj.expected_return("Blackjack-v1", load_policy("never_twists.npy")), 4)
        -0.1829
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
    """Return the game in which `seat` plays against the policy named `rival`.

    If `rival` is None, the opponent is the scripted dealer, which follows the house rules.
    """
    if rival is None or is_baseline(rival):
        return Matchup(Interface(rules, seat), rival)
    make = partial(_rival, rival, allow_code)
    unbound = UnboundPolicy(rival, make, Interface(rules, other_seat(seat)))
    return Matchup(Interface(rules, seat), unbound)


def matchup_of(run: Run, rules: Rules | None = None) -> Matchup:
    """Return the game and env that a run was trained in, with other `rules` if they are given."""
    shown = replace(run.interface, rules=rules or run.config.rules)
    if run.config.rival_digest:
        return Matchup(shown, load_rival(run))
    return Matchup(shown, named_matchup(shown.rules, shown.seat, run.config.rival).rival)


def stored_rival(run: Run) -> str | None:
    """Return the name of the policy that a run was trained against, or None if there is none.

    Raise `InputError` if the run has no copy of that policy, and the name is that of code or of a
    language model. Opening someone else's run must never run code.
    """
    rival = run.config.rival
    if rival and not run.config.rival_digest and (names_code(rival) or names_model(rival)):
        role = "opponent" if run.config.seat == "dealer" else "dealer"
        raise InputError(
            f"{run.folder} was trained against the code {rival}. If you trust it, "
            f"name {rival} as the {role} yourself."
        )
    return rival


def _rival(name: str, allow_code: bool, interface: Interface) -> Any:
    return load_policy(name, seat=interface.seat, allow_code=allow_code)


def _in_seat(make: Maker, seat: Seat | None, interface: Interface) -> Any:
    return make(replace(interface, seat=seat or interface.seat))


def _maker(name: str, allow_code: bool, stochastic: bool) -> Maker:
    """Return a function that builds the named policy, once the env that it plays in is known.

    An unknown name or a missing file raises `InputError` now, before that function is called.
    """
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
        return partial(_users_own, name, read_table(path), nullcontext(), stochastic)
    if names_code(name):
        found, home = import_object(name)
        if not is_baseline(found):
            with _errors_of(name):
                require_policy(found)
        return partial(_users_own, name, found, home, stochastic)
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
    policy = trained_policy(run, saved, seat)
    read_as = "the answers that were recorded" if run.config.recorded else PROBABILITIES
    return replace(policy, read_as=read_as) if stochastic else policy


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


def _users_own(
    name: str, found: Any, home: Any, stochastic: bool, interface: Interface
) -> AdaptedPolicy:
    with _errors_of(name), home:
        return replace(adapt(found, interface, stochastic), home=home)


@contextmanager
def _errors_of(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
