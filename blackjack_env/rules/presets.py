"""The named rule sets, each as its differences from `twist`, which is what `Rules()` gives."""

from typing import Any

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
