"""What the page's forms offer, and the game that a filled-in form asks for.

A form sends back only the labels of choices that are listed here. So it cannot name a file, code
or a model, and it cannot ask for a combination that would not work.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from agents.loading import stored_rival
from blackjack_env import InputError, Rules
from blackjack_env.baselines.names import BASELINES
from blackjack_env.layout import Seat
from blackjack_env.matchup import Matchup, as_matchup
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import PRESETS
from blackjack_env.runs.curve import CURVE_FILE
from blackjack_env.runs.run import CONFIG_FILE, RUNS, Run, find_run, run_folders
from evaluate.cli import RuleFlags
from evaluate.game.flags import MAX_ROUNDS, MAX_SEED, PlayFlags
from evaluate.game.money import Bankroll
from evaluate.game.record import played_rules
from evaluate.game.setup import env_of

Form = dict[str, str]
Option = TypeVar("Option")

HUMAN = "human"
_USUAL_AGENT = "optimal"
_DESCRIPTIONS = {
    "twist": "Stick or twist.",
    "twist-classic": "No card is shown, and you declare your aces.",
    "classroom": "One deck, with both of the dealer's cards face up.",
    "console": "One deck, for money, against a dealer who sometimes gambles.",
    "open-hand": "Both of the dealer's cards are face up, but the dealer wins ties.",
    "sutton-barto": "The textbook's game: stick or twist, and then the dealer plays.",
    "vegas": "Six decks, with doubles, splits and surrender.",
    "single-deck": "A one-deck casino game. The dealer hits soft 17.",
    "european": "Six decks. The dealer does not peek, and you double only on 9 to 11.",
    "vegas-shoe": "vegas with bets, from a shoe that lasts, so counting cards pays.",
    "gambler": "Turn 5 chips into 10 at twist.",
    "gambler-bets": "Turn 8 chips into 25 at sutton-barto, choosing each bet.",
}


class Place(NamedTuple):
    """A mode of play that the menu offers, such as playing alone or watching an agent.

    Its key in `PLACES` is the field of `PlayFlags` that it sets.
    """

    name: str
    meaning: str
    agents_seat: Seat = "player"
    needs_turns: bool | None = None
    """Whether the dealer must take turns (True), must play last (False), or may do either."""
    takes_money: bool = True

    def obstacle(self, rules: Rules) -> str:
        """Return why this mode of play is not possible under these rules, or "" if it is."""
        if self.needs_turns is not None and rules.goal:
            return "Not in a game with a goal."
        if self.needs_turns in (None, rules.dealer_takes_turns):
            return ""
        return f"Only where the dealer {'takes turns' if self.needs_turns else 'plays last'}."


PLACES = {
    "": Place("Play alone", "You against the dealer."),
    "against": Place("Play a match", "The agent gets the same deals as you."),
    "watch": Place("Watch", "The agent takes your seat.", takes_money=False),
    "with_": Place("Share the table", "The agent sits beside you.", needs_turns=False),
    "opponent": Place(
        "Be the dealer", "You deal to the agent.", needs_turns=True, takes_money=False
    ),
    "dealer": Place(
        "The agent deals", "It replaces the scripted dealer.", "dealer", needs_turns=True
    ),
}


class Offer(NamedTuple):
    """A web form ready to be shown: its current values, and the games and agents to list in it."""

    form: Form
    games: dict[str, Matchup]
    agents: list[str]
    run: Run | None
    """The run that was chosen as the agent. Its own rules are then the only game."""

    @property
    def env(self) -> Matchup:
        return self.games[self.form["rules"]]

    @property
    def takes_money(self) -> bool:
        return PLACES[self.form["place"]].takes_money and not self.env.rules.goal


def description(env: Matchup) -> str:
    """Return a line that says what a game is."""
    rules, preset = env.rules, env.rules.nearest_preset
    line = _DESCRIPTIONS.get(str(rules), f"House rules, nearest to {preset}.")
    if env.interface.encoding == "blackjack-v1":
        line = "Gymnasium's env, which has the rules of sutton-barto."
    return line + " The dealer takes turns with the player." * rules.dealer_takes_turns


class Menu:
    """Decides which games and agents the browser's forms list, and reads the forms sent back.

    It offers the presets, the built-in policies, the runs, and whatever the command line named.
    """

    def __init__(self, opening: PlayFlags) -> None:
        self._opening = opening
        self.games = {name: as_matchup(name) for name in (*PRESETS, "Blackjack-v1")}
        self._opening_game = self._label_of(env := env_of(opening))
        self.games.setdefault(self._opening_game, env)

    @property
    def opening_form(self) -> Form:
        """The choices of the command line, as the form would send them."""
        flags = self._opening
        place = next((it for it in PLACES if _agent_in(flags, it)), "opponent" * flags.dealing)
        form = {"rules": self._opening_game, "place": place, "policy": _agent_in(flags, place)}
        numbers = {"bankroll": flags.bankroll, "rounds": flags.rounds, "seed": flags.seed}
        form |= {name: str(value) for name, value in numbers.items() if value is not None}
        return form | ({"coach": "on"} if flags.coach else {})

    def new_game(self, form: Form) -> Offer:
        """Return the form for a new game. A value that cannot work is replaced by one that can."""
        key = form.get("place", "") if form.get("place") in PLACES else ""
        place = PLACES[key]
        runs = {
            label: run
            for label, run in self._runs().items()
            if key
            and _has_saved_a_policy(run)
            and place.agents_seat in run.config.seats
            and not place.obstacle(run.config.rules)
        }
        offer = self._offer(form | {"place": key}, self.games, runs, place.agents_seat)
        return self.new_game(form | {"place": ""}) if place.obstacle(offer.env.rules) else offer

    def chart(self, form: Form) -> Offer:
        """Return the chart's form. A person is offered only the games that they have played."""
        played = {}
        with suppress(InputError):  # the game itself reports a damaged score file
            for rules in played_rules(self._opening.scores, drills=True):
                played[self._label_of(as_matchup(rules))] = as_matchup(rules)
        runs = {label: run for label, run in self._runs().items() if _has_a_known_rival(run)}
        offer = self._offer(form, self.games, runs, "player")
        if not played:
            return offer
        if form.get("policy") == HUMAN:
            rules_label = form["rules"] if form.get("rules") in played else next(iter(played))
            offer = Offer({"policy": HUMAN, "rules": rules_label}, played, offer.agents, None)
        return offer._replace(agents=[HUMAN, *offer.agents])

    def drill_games(self, drill: str) -> dict[str, Matchup]:
        return {
            label: env
            for label, env in self.games.items()
            if not env.rules.goal and (drill == "hands" or env.rules.penetration)
        }

    def flags(self, form: Form) -> PlayFlags:
        """Turn a submitted form into the flags of a game or a drill.

        A bad value raises an `InputError` that names the form's field, not a command-line flag.
        """
        chosen: dict[str, Any] = {
            "scores": self._opening.scores,
            "run_code_from_zip": self._opening.run_code_from_zip,
        }
        if "drill" in form:
            chosen["drill"] = _pick({"hands": "hands", "count": "count"}, form, "drill", "drill")
            rules = rule_flags(_pick(self.drill_games(form["drill"]), form, "rules", "game"))
            return PlayFlags(web=True, rules=rules, **chosen)
        offer, place = self.new_game(form), _pick(PLACES, form, "place", "place")
        if not offer.run:
            chosen["rules"] = rule_flags(_pick(self.games, form, "rules", "game"))
        if obstacle := place.obstacle(offer.env.rules):
            raise InputError(f"{place.name} is not on offer in {offer.form['rules']}. {obstacle}")
        if key := form.get("place"):
            _pick(dict.fromkeys(offer.agents), form, "policy", "agent")
            policy = str(offer.run.folder) if offer.run else form["policy"]
            chosen[key] = [policy] if key == "with_" else policy
        if offer.takes_money and (bankroll := form.get("bankroll", "").strip()):
            Bankroll.of(bankroll, offer.env.rules, 1, "The bankroll")
            chosen["bankroll"] = bankroll
        chosen["rounds"] = _number(form.get("rounds", ""), "The number of rounds", 1, MAX_ROUNDS)
        chosen["seed"] = _number(form.get("seed", ""), "The seed", 0, MAX_SEED)
        return PlayFlags(web=True, coach="coach" in form, **chosen)

    def _offer(
        self, form: Form, games: dict[str, Matchup], runs: dict[str, Run], seat: Seat
    ) -> Offer:
        policy, label = form.get("policy", ""), form.get("rules", "")
        if run := runs.get(policy):
            env = Matchup(Interface(run.config.rules, encoding=run.config.encoding))
            games = games | {(label := self._label_of(env)): env}
        label = label if label in games else self._opening_game
        given = [
            name for name in self._given() if name not in self._runs() and name not in BASELINES
        ]
        agents = [*_built_in_agents(games[label].rules, seat), *given, *runs]
        policy = policy if policy in agents else _USUAL_AGENT
        return Offer(form | {"rules": label, "policy": policy}, games, agents, run)

    def _given(self) -> list[str]:
        return [name for place in PLACES if (name := _agent_in(self._opening, place))]

    def _runs(self) -> dict[str, Run]:
        """Return the runs that can be opened, by label, the newest first."""
        found = [f"{RUNS.name}/{it.relative_to(RUNS).as_posix()}" for it in run_folders()]
        runs = {}
        for name in (*self._given(), *reversed(found)):
            with suppress(InputError):
                if run := find_run(name):
                    runs[name] = run
        return runs

    def _label_of(self, env: Matchup) -> str:
        is_gymnasiums = env.interface.encoding == "blackjack-v1"
        if is_gymnasiums and env.rules == self.games["Blackjack-v1"].rules:
            return "Blackjack-v1"
        return str(env.rules) + " as Blackjack-v1" * is_gymnasiums


def rule_flags(env: Matchup) -> RuleFlags:
    return RuleFlags(rules=env)  # type: ignore[call-arg]


def _built_in_agents(rules: Rules, seat: Seat) -> list[str]:
    sees_an_upcard = seat == "player" and rules.dealer_shows != "none"
    works = {
        "optimal": True,
        "basic": sees_an_upcard,
        "hi-lo": sees_an_upcard and rules.penetration,
        "perfect": rules.penetration,
        "equilibrium": rules.dealer_takes_turns and not (rules.decks or rules.goal),
        **dict.fromkeys(["stick-on-17", "mimic-dealer", "always-stick", "random"], True),
    }
    return [name for name in works if works[name]]


def _has_saved_a_policy(run: Run) -> bool:
    """Return False for a run that holds only its config and its curve, as a new one does."""
    return any(file.name not in (CONFIG_FILE, CURVE_FILE) for file in run.folder.glob("*"))


def _has_a_known_rival(run: Run) -> bool:
    """Return False if loading the run's opponent would run code or ask a language model."""
    try:
        stored_rival(run)
    except InputError:
        return False
    return True


def _agent_in(flags: PlayFlags, place: str) -> str:
    named = getattr(flags, place, None) or ""
    return named[0] if isinstance(named, list) else named


def _pick(options: Mapping[str, Option], form: Form, field: str, noun: str) -> Option:
    if (label := form.get(field, "")) not in options:
        raise InputError(f"The {noun} {label!r} is not on offer here. Choose from the list.")
    return options[label]


def _number(text: str, name: str, least: int, most: int) -> int | None:
    if not text.strip():
        return None
    with suppress(ValueError):
        if least <= (number := int(text.replace(",", ""))) <= most:
            return number
    raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {text!r}.")
