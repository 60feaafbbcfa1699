"""What the page may choose from. It picks by label, so it can name no file, code or model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from blackjack_env import InputError
from blackjack_env.rules import PRESETS
from blackjack_env.runs.run import RUNS, run_folders
from evaluate.cli import RuleFlags
from evaluate.game.flags import PlayFlags
from evaluate.game.setup import env_of

Option = TypeVar("Option")

RUNS_OWN_RULES = "the run's own"
# The flag that gives an agent its place, and the words for it.
PLACES = {
    "": ("Play alone", "You against the dealer."),
    "against": ("Play a match", "The agent gets the same deals as you."),
    "watch": ("Watch", "The agent takes your seat."),
    "with_": ("Share the table", "The agent sits beside you, in casino games."),
    "opponent": ("Take the dealer's chair", "You deal to the agent, in the twist games."),
    "dealer": ("Replace the dealer", "The agent deals to you, in the twist games."),
}
_NAMED = "optimal basic hi-lo perfect equilibrium stick-on-17 mimic-dealer always-stick random"


class Menu:
    """The presets, the named policies and the runs, and whatever the command line named."""

    def __init__(self, opening: PlayFlags) -> None:
        self._opening = opening
        self.rules = {name: rule_flags(name) for name in (*PRESETS, "Blackjack-v1")}
        env = env_of(opening)
        self.opening_rules = opening.rules.rules if opening.rules in self.rules.values() else ""
        if not self.opening_rules:
            self.opening_rules = str(env.rules) + f" ({env.encoding})" * (env != env.native)
            self.rules[self.opening_rules] = rule_flags(env)
        self.rules[RUNS_OWN_RULES] = RuleFlags()

    @property
    def policies(self) -> dict[str, str]:
        """By label. The runs are listed anew each time, the newest first."""
        runs = {
            f"{RUNS.name}/{run.relative_to(RUNS).as_posix()}": str(run) for run in run_folders()
        }
        given = [name for flag in PLACES if (name := agent_in(self._opening, flag))]
        return {name: name for name in (*given, *_NAMED.split())} | dict(reversed(runs.items()))

    def game(self, form: Mapping[str, str]) -> PlayFlags:
        chosen: dict[str, Any] = {
            "rules": pick(self.rules, form, "rules"),
            "scores": self._opening.scores,
            "run_code_from_zip": self._opening.run_code_from_zip,
            "coach": "coach" in form,
            "bankroll": form.get("bankroll", "").strip() or None,
            "rounds": _number(form, "rounds"),
            "seed": _number(form, "seed"),
        }
        if "drill" in form:
            chosen["drill"] = pick({"hands": "hands", "count": "count"}, form, "drill")
        elif place := pick({flag: flag for flag in PLACES}, form, "place"):
            policy = pick(self.policies, form, "policy")
            chosen[place] = [policy] if place == "with_" else policy
        return replace(PlayFlags(web=True), **chosen)

    @property
    def opening_form(self) -> dict[str, str]:
        """The choices of the command line, as the page's form would send them."""
        flags = self._opening
        place = next((flag for flag in PLACES if agent_in(flags, flag)), "opponent" * flags.dealing)
        form = {"rules": self.opening_rules, "place": place, "policy": agent_in(flags, place)}
        numbers = {"bankroll": flags.bankroll, "rounds": flags.rounds, "seed": flags.seed}
        form |= {name: str(value) for name, value in numbers.items() if value is not None}
        return form | ({"coach": "on"} if flags.coach else {})


def pick(options: Mapping[str, Option], form: Mapping[str, str], field: str) -> Option:
    if (label := form.get(field, "")) not in options:
        raise InputError(f"The {field} {label!r} is not on offer. Choose from the list.")
    return options[label]


def rule_flags(rules: Any) -> RuleFlags:
    """For a name, or for a matchup that the server itself has made."""
    return RuleFlags(rules=rules)  # type: ignore[call-arg]


def agent_in(flags: PlayFlags, place: str) -> str:
    named = getattr(flags, place, None) or ""
    return named[0] if isinstance(named, list) else named


def _number(form: Mapping[str, str], field: str) -> int | None:
    text = form.get(field, "").strip()
    try:
        return int(text) if text else None
    except ValueError:
        raise InputError(f"The {field} must be a whole number, not {text!r}.") from None
