"""`Rules`, the named presets, and the reading of rules from TOML files and flags."""

import os
import re
import reprlib
import tomllib
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from unicodedata import normalize

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.fields import FieldInfo

from blackjack_env.errors import InputError, suggestion

# Each preset is given by its differences from `twist`, which is what `Rules()` makes.
_DEALER_PLAYS_LAST: dict[str, Any] = {
    "dealer_takes_turns": False,
    "dealer_sticks_on": 17,
    "dealer_fixes_aces": False,
    "max_twists": None,
    "twist_on_21": "never",
}
_OPEN_CARDS = _DEALER_PLAYS_LAST | {"dealer_shows": "both", "naturals": "none"}
_SUTTON_BARTO = _DEALER_PLAYS_LAST | {"twist_on_21": "always"}
_CASINO = _DEALER_PLAYS_LAST | {"naturals": "both", "natural_pays": 1.5, "max_hands": 2}
_VEGAS = _CASINO | {
    "decks": 6,
    "peek": True,
    "double_on": "any",
    "double_after_split": True,
    "max_hands": 4,
    "surrender": "late",
}

PRESETS: dict[str, dict[str, Any]] = {
    "twist": {},
    "twist-classic": {"dealer_shows": "none", "dealer_announces": True, "declare_aces": True},
    "classroom": _OPEN_CARDS | {"decks": 1},
    "console": _DEALER_PLAYS_LAST | {"decks": 1, "dealer_shows": "none", "dealer_gambles": 0.25},
    "open-hand": _OPEN_CARDS | {"ties": "dealer", "twist_on_21": "always"},
    "sutton-barto": _SUTTON_BARTO,
    "vegas": _VEGAS,
    "single-deck": _CASINO
    | {"decks": 1, "dealer_hits_soft_17": True, "peek": True, "double_on": "any"},
    "european": _CASINO | {"decks": 6, "double_on": "9-11", "double_after_split": True},
    "vegas-shoe": _VEGAS
    | {"resplit_aces": True, "insurance": True, "penetration": 0.75, "bets": (1, 2, 4, 8, 12)},
    "gambler": {"chips": 5, "goal": 10},
    "gambler-bets": _SUTTON_BARTO | {"bets": (1, 2, 4, 8), "chips": 8, "goal": 25},
}

# The levels of the memory benchmark. They are chosen by name like the presets, but are described
# as what they are: changes to vegas-shoe.
_REVEALED = PRESETS["vegas-shoe"] | {"counting": "revealed"}
MEMORY_LEVELS: dict[str, dict[str, Any]] = {
    "memory-easy": _REVEALED | {"decks": 1, "penetration": 0.5},
    "memory-medium": _REVEALED | {"decks": 2},
    "memory-hard": _REVEALED,
}

NAMED_RULES = PRESETS | MEMORY_LEVELS


MAX_DECKS = 8
MAX_HANDS = 4
MAX_BETS = 16
MAX_GOAL = 1000
MOST_TWISTS = 20  # twenty-one aces, and one card more
DOUBLING_TOTALS = {"any": (2, 21), "9-11": (9, 11), "10-11": (10, 11), "none": (0, 0)}
DEALER_GAMBLES_UP_TO = 19
DEALER_HIGH_ACE_TOTALS = (8, 10)

_CARDS_IN_A_ROUND = 5
_Bet = Annotated[int, Field(ge=0, le=1000)]


class Rules(BaseModel):
    """A set of blackjack rules, as one checked value that cannot be changed.

    `Rules()` is the preset `twist`. To start from any other, use `Rules.preset`. Rules that cannot
    be played raise `InputError`, which names the fix.

    Args:
        **fields: The rules that differ from `twist`, such as `decks=6` or `natural_pays="3:2"`.
            docs/games.md lists them all.

    Example:
        >>> print(bj.Rules(max_twists=2, ties="dealer"))
        twist (max_twists=2, ties=dealer)
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    decks: Annotated[int, Field(ge=1, le=MAX_DECKS)] | None = None
    """Decks in the shoe, 1 to 8, or endless."""
    max_twists: Annotated[int, Field(ge=1, le=MOST_TWISTS)] | None = 3
    """The most twists that any hand may take, even the dealer's; or none for no limit."""
    twist_on_21: Literal["never", "drawn", "always"] = "drawn"
    """When a hand of 21 may twist: never, drawn (only with three or more cards) or always."""
    declare_aces: bool = False
    """The player fixes each ace at 1 or 11 as it arrives."""
    naturals: Literal["none", "player", "both", "bonus"] = "player"
    """Whose opening 21 beats a drawn 21: none, player, both; or bonus, which only pays more."""
    natural_pays: Annotated[float, Field(ge=1, le=10)] = 1.0
    """What the player's natural wins, such as 3:2, 6:5 or 1.5."""
    ties: Literal["draw", "dealer", "player"] = "draw"
    """Who takes equal hands: draw, dealer or player."""
    charlie: Annotated[int, Field(ge=5, le=10)] | None = None
    """A player's hand of this many cards, 5 to 10, wins unless it is bust; or none."""

    dealer_shows: Literal["none", "first", "both"] = "first"
    """Which of the dealer's opening cards lie face up: none, first or both."""
    dealer_sticks_on: Annotated[int, Field(ge=12, le=21)] = 18
    """The dealer twists below this total."""
    dealer_hits_soft_17: bool = False
    """The dealer also twists on soft 17."""
    dealer_gambles: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The probability that the dealer twists anyway on a total of 19 or less."""
    dealer_fixes_aces: bool = True
    """Each of the dealer's aces is fixed at 1 or 11 when it is dealt."""
    dealer_takes_turns: bool = True
    """The dealer makes one move after each of the player's."""
    dealer_announces: bool = False
    """A dealer who takes turns says whether it twists or sticks."""

    double_on: Literal["any", "9-11", "10-11", "none"] = "none"
    """The two-card hands that may double: any, hard 9-11, hard 10-11 or none."""
    double_after_split: bool = False
    """A hand may double after a split, unless aces were split."""
    max_hands: Annotated[int, Field(ge=1, le=MAX_HANDS)] = 1
    """The most hands that splitting may make, up to 4; 1 forbids splits."""
    resplit_aces: bool = False
    """Split aces may be split again."""
    hit_split_aces: bool = False
    """Split aces may twist."""
    surrender: Literal["none", "late", "early"] = "none"
    """Giving up for half the bet: none, late (a dealer natural still takes it all) or early."""
    peek: bool = False
    """The dealer checks for a natural first, so that it takes only the opening bet."""
    insurance: bool = False
    """When the dealer shows an ace, half a bet may be staked at 2:1 on a dealer natural."""

    penetration: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the shoe dealt before a shuffle; or none to shuffle every round."""
    bets: Annotated[tuple[_Bet, ...], Field(min_length=1, max_length=MAX_BETS)] | None = None
    """The bets on offer, in rising order, such as 1,2,4 (0 sits out); or none to always bet 1."""
    counting: Literal["hi-lo", "unseen", "revealed"] = "hi-lo"
    """What is observed of a lasting shoe: the hi-lo true count, unseen or revealed cards."""

    chips: Annotated[int, Field(ge=1, le=MAX_GOAL - 1)] | None = None
    """The chips with which the player starts, when playing to a goal; or none."""
    goal: Annotated[int, Field(ge=2, le=MAX_GOAL)] | None = None
    """Play round after round until the chips reach this number, up to 1000, or run out; or none."""

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(_explain(error, Rules.model_fields)) from None
        self._refuse_unplayable()
        if self.chips or self.goal:
            self._refuse_unplayable_goal()

    @classmethod
    def preset(cls, name: str, /, **overrides: Any) -> Self:
        """Return a named rule set, with any of its rules changed.

        Args:
            name: A preset such as `"vegas"` or `"gambler"`, or a level of the memory benchmark.
            **overrides: The rules to change.

        Returns:
            The `Rules`.

        Example:
            >>> print(bj.Rules.preset("vegas", decks=2))
            vegas (decks=2)
        """
        key = str(name).strip().lower().replace("_", "-")
        if key not in NAMED_RULES:
            raise InputError(f"Unknown preset {name!r}. The presets are {', '.join(NAMED_RULES)}.")
        return cls(**NAMED_RULES[key] | overrides)

    def replace(self, **changes: Any) -> Self:
        """Return a copy of these rules with some of them changed.

        Args:
            **changes: The rules to change.

        Returns:
            The new `Rules`.

        Example:
            >>> print(bj.Rules().replace(chips=5, goal=10))
            gambler
        """
        return type(self)(**self.model_dump() | changes)

    @property
    def name(self) -> str:
        """The preset or memory level that these rules equal, or else "house"."""
        return next((name for name in NAMED_RULES if Rules.preset(name) == self), "house")

    @property
    def has_casino_moves(self) -> bool:
        """True if the player can ever double, split or surrender."""
        return self.double_on != "none" or self.max_hands > 1 or self.surrender != "none"

    @property
    def solvable(self) -> bool:
        """True if the game can be solved exactly: it is one round at a bet of 1, or has a goal."""
        return self.goal is not None or (self.penetration is None and self.bets is None)

    @property
    def has_many_rounds(self) -> bool:
        """True if an episode goes on after a round: to the end of a shoe, or to a goal or ruin."""
        return self.penetration is not None or self.goal is not None

    @property
    def rounds_in_an_episode(self) -> float:
        """A rough guess at an episode's rounds, for sizing jobs. Never report it as a result."""
        if self.chips and self.goal:  # as in a fair random walk at the smallest bet
            return max(self.chips * (self.goal - self.chips) / self.bet_sizes[0] ** 2, 1)
        return max(52 * (self.decks or 0) * (self.penetration or 0) / _CARDS_IN_A_ROUND, 1)

    @property
    def one_round(self) -> Self:
        """The same game as a single round, dealt from a full shoe at a bet of 1."""
        return self.replace(penetration=None, bets=None, chips=None, goal=None)

    @property
    def bet_sizes(self) -> tuple[int, ...]:
        """The bets on offer, or `(1,)` where the player is not asked to bet."""
        return self.bets or (1,)

    @property
    def nearest_preset(self) -> str:
        """The name of the preset that differs from these rules in the fewest fields."""
        return min(PRESETS, key=lambda name: len(self.differences(Rules.preset(name))))

    def __str__(self) -> str:
        """Return the nearest preset and what differs from it, such as `vegas (decks=2)`."""
        nearest = self.nearest_preset
        changes = self.differences(Rules.preset(nearest))
        listed = ", ".join(f"{field}={value}" for field, value in changes.items())
        return f"{nearest} ({listed})" if listed else nearest

    def differences(self, other: "Rules") -> dict[str, Any]:
        """Return the fields that affect play here and differ from those of `other`."""
        return {
            field: value for field, value in self.in_force.items() if value != getattr(other, field)
        }

    @property
    def in_force(self) -> dict[str, Any]:
        """The fields that can affect play. Two `Rules` are equal if these fields are."""
        matters = {
            "natural_pays": self.naturals != "none",
            "charlie": 0 < (self.charlie or 0) <= 2 + (self.max_twists or MOST_TWISTS),
            "dealer_hits_soft_17": self.dealer_sticks_on <= 17 and not self.dealer_fixes_aces,
            "dealer_gambles": self.dealer_sticks_on <= DEALER_GAMBLES_UP_TO,
            "double_after_split": self.double_on != "none" and self.max_hands > 1,
            "resplit_aces": self.max_hands > 2,
            "hit_split_aces": self.max_hands > 1,
            "counting": self.penetration is not None,
        }
        return {field: value for field, value in vars(self).items() if matters.get(field, True)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self.in_force == other.in_force

    def __hash__(self) -> int:
        return hash(frozenset(self.in_force.items()))

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: Any) -> Any:
        return _tidy(value, info.field_name, cls.model_fields[info.field_name])

    def _refuse_unplayable(self) -> None:
        casino = ("double_on", "max_hands", "surrender", "peek", "insurance", "penetration", "bets")
        needs: list[tuple[str, str, Any]] = [
            *((field, "dealer_takes_turns", False) for field in casino),
            *((field, "declare_aces", False) for field in casino),
            ("peek", "naturals", "both"),
            ("insurance", "naturals", "both"),
            ("insurance", "dealer_shows", "first"),
            ("dealer_announces", "dealer_takes_turns", True),
        ]
        for field, other, needed in needs:
            value, off = getattr(self, field), Rules.model_fields[field].default
            if value != off and getattr(self, other) != needed:
                raise InputError(
                    f"{field}={value} cannot be played with {other}={getattr(self, other)}. "
                    f"Set {other}={needed} or {field}={off}."
                )
        if self.penetration is not None and self.decks is None:
            raise InputError(
                f"An endless shoe has no penetration. Set decks to 1 to {MAX_DECKS}, "
                "or penetration=None."
            )
        if self.naturals == "bonus" and self.dealer_takes_turns:
            raise InputError("naturals=bonus needs dealer_takes_turns=False.")
        if self.bets and not any(self.bets):
            raise InputError("A bet of 0 sits a round out. Offer a real bet too, as in bets=0,1.")
        if self.bets and list(self.bets) != (rising := sorted(set(self.bets))):
            raise InputError(f"bets must rise, with no repeats. Try {rising}.")

    def _refuse_unplayable_goal(self) -> None:
        if self.chips is None or self.goal is None:
            raise InputError(
                "chips and goal go together. Set both, as in chips=5 and goal=10, or neither."
            )
        if self.chips >= self.goal:
            raise InputError(
                f"chips={self.chips} has already reached goal={self.goal}. "
                "Set a higher goal or fewer chips."
            )
        if obstacles := dict(self._obstacles_to_a_goal()):
            raise InputError(
                f"These rules cannot be played to a goal: {'; '.join(obstacles)}. "
                f"Set {', '.join(obstacles.values())}."
            )
        if self.chips < self.bet_sizes[0]:
            raise InputError(
                f"chips={self.chips} cannot pay the smallest bet, {self.bet_sizes[0]}. "
                "Set more chips or a smaller bet."
            )

    def _obstacles_to_a_goal(self) -> Iterator[tuple[str, str]]:
        """Yield each rule that cannot be played to a goal, with the change that allows it."""
        bets = self.bet_sizes
        if self.max_hands > 1:
            yield f"max_hands={self.max_hands} allows splits", "max_hands=1"
        if self.insurance:
            yield "insurance=True is a side bet", "insurance=False"
        if self.penetration:
            yield f"penetration={self.penetration} makes the shoe last", "penetration=None"
        if not bets[0]:
            yield "a bet of 0 could go on for ever", f"bets={list(bets[1:])}"
        odds = Fraction(self.natural_pays).limit_denominator()
        if self.naturals != "none" and any(bet % odds.denominator for bet in bets):
            yield (
                f"natural_pays={odds.numerator}:{odds.denominator} pays part of a chip",
                f"natural_pays=1 (or bets that are multiples of {odds.denominator})",
            )
        if self.surrender != "none" and any(bet % 2 for bet in bets):
            yield (
                f"surrender={self.surrender} returns half a chip",
                'surrender="none" (or bets that are even)',
            )


RulesLike = Rules | str | os.PathLike[str]


def as_rules(rules: RulesLike) -> Rules:
    """Return the `Rules` for a preset's name, the path of a TOML file, or a `Rules`."""
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, dict):  # as in an env's spec
        return Rules(**{str(field): value for field, value in rules.items()})
    if not isinstance(rules, str | os.PathLike):
        raise InputError(f"rules must be a preset, a TOML path or a Rules, not {rules!r}.")
    path = Path(rules)
    if isinstance(rules, str) and not path.suffix and len(path.parts) <= 1:
        return Rules.preset(rules)
    overrides = _read_toml(path)
    try:
        for key in overrides.keys() - (known := ["preset", *Rules.model_fields]):
            raise InputError(f"Unknown key {key!r}. {suggestion(key, known)}")
        if "preset" not in overrides:
            raise InputError('Name the rules to start from, with a line such as preset = "vegas".')
        return Rules.preset(overrides.pop("preset"), **overrides)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


MAX_FILE_BYTES = 100_000
_WORDS_FOR_NONE = ("none", "endless", "infinite", "unlimited")
_ODDS = r"(\d{1,6})\s*(?::|/|to)\s*([1-9]\d{0,5})"  # such as 3:2
_SHARES = ("penetration", "dealer_gambles")


def _read_toml(path: Path) -> dict[str, Any]:
    """Return a file's settings, with their keys spelt as the fields of `Rules` are."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise OSError(0, f"it is over {MAX_FILE_BYTES:,} bytes, too big for rules")
        # Normalising turns the no-break spaces of a pasted file into plain ones.
        settings = tomllib.loads(normalize("NFKC", path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read the rules file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write one key = value a line, with words and "
            'odds in straight quotes ("late", "3:2") and true or false in lower case.'
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{path} has a value nested too deep or a number too long. Write one plain "
            "key = value a line."
        ) from None
    fields = {re.sub(r"[-\s]", "_", key.lower()): value for key, value in settings.items()}
    if len(fields) < len(settings):
        raise InputError(f"{path} gives one key twice, in two spellings. Keep one.")
    return fields


def _tidy(value: Any, name: str, field: FieldInfo) -> Any:
    """Convert a rule's value, as a person typed it, to the form that pydantic reads.

    Case and spaces are forgiven. Words such as "endless", odds, percentages and lists are
    converted.
    """
    if isinstance(value, bool) and field.annotation is not bool:
        return str(value).lower()  # pydantic would take True for the number 1
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if text in _WORDS_FOR_NONE and type(None) in get_args(field.annotation):
        return None
    if name in _SHARES and (found := re.fullmatch(r"(\d{1,3}(?:\.\d*)?) ?%", text)):
        return float(found[1]) / 100
    if name == "natural_pays" and (found := re.fullmatch(_ODDS, text)):
        return int(found[1]) / int(found[2])
    return text.strip("[]()").replace(",", " ").split() if name == "bets" else text


def _explain(error: ValidationError, fields: Mapping[str, FieldInfo]) -> str:
    """Return a message about the first error that pydantic found, with the nearest valid value."""
    first = error.errors()[0]
    name, value, context = str(first["loc"][0]), first["input"], first.get("ctx", {})
    if name not in fields:
        return f"Unknown rule {name!r}. {suggestion(name, fields)}"
    if first["type"] == "literal_error":
        fix = suggestion(_shown(value).strip("'"), get_args(fields[name].annotation))
    elif name in _SHARES and first["type"] == "less_than_equal" and float(value) <= 100:
        fix = f'For {float(value):g}%, write {float(value) / 100:g} or "{float(value):g}%".'
    elif (bound := context.get("ge", context.get("le"))) is not None:
        fix = f"The nearest valid value is {bound:g}."
    else:
        fix = f"{first['msg']}."
    return f"{name} cannot be {_shown(value)}. {fix} ({name}: {fields[name].description})"


def _shown(value: Any) -> str:
    """Return a short text for a value, however long the value is."""
    return "so large" if isinstance(value, int) and abs(value) > 10**30 else reprlib.repr(value)
