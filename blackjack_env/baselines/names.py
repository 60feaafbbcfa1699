"""Turns the name of a built-in policy, such as `"optimal"`, into that policy."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from blackjack_env.baselines.basic import BasicStrategy
from blackjack_env.baselines.counter import CountingStrategy, hi_lo_ramp
from blackjack_env.baselines.simple import MimicDealer, StickOn, random_play
from blackjack_env.errors import InputError, suggestion
from blackjack_env.layout import Seat, least_stake
from blackjack_env.matchup import Matchup
from blackjack_env.policies import AdaptedPolicy, PolicyError, UnboundPolicy, adapt
from blackjack_env.policies.interface import Interface
from blackjack_env.policies.protocols import USE_LOAD_POLICY
from blackjack_env.rules import Rules
from blackjack_env.solver import equilibrium, solve
from blackjack_env.solver.counting import FreshShoeAdvice, PerfectCounter

BASELINES = (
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


def baseline(name: str, interface: Interface) -> AdaptedPolicy:
    """Make the built-in policy of this name for the game and the seat in `interface`."""
    if not is_baseline(word := name.strip().lower()):
        known = [each.replace("-N", "-17") for each in BASELINES]
        is_a_path = word == "latest" or re.search(r"[./\\:]", word) or Path(name).exists()
        fixes = [suggestion(word, known)] * (not is_a_path) + [USE_LOAD_POLICY.format(name)]
        raise PolicyError(f"{name!r} is not a built-in policy. {' '.join(fixes)}")
    return replace(adapt(_script(word, interface), interface.native), name=word, repeatable=True)


def is_baseline(policy: object) -> bool:
    """Tell whether `policy` is the name of a built-in policy, whose play never changes."""
    name = policy.name if isinstance(policy, UnboundPolicy) else policy
    word = name.strip().lower() if isinstance(name, str) else ""
    return word in BASELINES or bool(_STICK_ON.fullmatch(word))


def baseline_note(policy: object, matchup: Matchup) -> str | None:
    """Return a few words to print beside a built-in policy's name if the name alone misleads.

    For example, "basic" always plays the chart for `vegas`, so in other games its note is "vegas
    chart". The result is None if no note is needed.
    """
    word = policy.strip().lower() if isinstance(policy, str) else None
    if word == "basic" and matchup.rules != Rules.preset("vegas"):
        return "vegas chart"
    if word != "optimal":
        return None
    if matchup.seat == "dealer":
        return None if matchup.rival_name == "optimal" else "v optimal"
    if matchup.rival is not None:
        return "v scripted"
    return None if matchup.exact else "fresh shoe"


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
            return CountingStrategy(rules, hi_lo_ramp(rules))
    total = 0 if word == "always-stick" else int(word.removeprefix("stick-on-"))
    return StickOn(layout, total, least_stake(rules))


def _optimal(rules: Rules, seat: Seat) -> Any:
    """Return the policy named "optimal" for this seat.

    For the player, it is best play against the scripted dealer. For the dealer, it is the best
    response to that player. A game with no exact solution is played as if each round were dealt
    from a fresh shoe.
    """
    if seat == "dealer":
        endless = rules.replace(decks=None)
        return solve(endless, seat="dealer", opponent=solve(endless).policy).policy
    return solve(rules).policy if rules.solvable else FreshShoeAdvice(rules)
