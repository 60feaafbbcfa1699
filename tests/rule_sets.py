"""Rule sets of every kind, for tests that must hold under any rules."""

import numpy as np
from hypothesis import strategies as st

from blackjack_env import Rules

# Hypothesis shrinks a failure towards the first of each list, which is the plainest.
ANY_GAME = {
    "decks": [None, None, 1, 2, 5],
    "max_twists": [None, 1, 2, 3, 5],
    "twist_on_21": ["never", "drawn", "always"],
    "naturals": ["none", "player", "both"],
    "natural_pays": [1, 1.2, 1.5, 2],
    "ties": ["draw", "dealer", "player"],
    "dealer_shows": ["first", "first", "none", "both"],
    "dealer_sticks_on": [17, 17, 15, 18],
    "dealer_hits_soft_17": [False, True],
    "dealer_gambles": [0, 0, 0.3],
    "dealer_fixes_aces": [False, True],
    "charlie": [None, None, 5, 6],
}
CASINO = {
    "double_on": ["none", "any", "9-11", "10-11"],
    "double_after_split": [False, True],
    "max_hands": [1, 2, 3, 4],
    "resplit_aces": [False, True],
    "hit_split_aces": [False, True],
    "surrender": ["none", "late", "early"],
    "peek": [False, True],
}
EITHER = [False, True]
KINDS = {
    "turns": {"declare_aces": EITHER, "dealer_announces": EITHER},
    "pub": {
        "dealer_takes_turns": [False],
        "declare_aces": EITHER,
        "naturals": ["none", "player", "both", "bonus"],
    },
    "casino": CASINO | {"dealer_takes_turns": [False], "naturals": ["both"]},
}
KINDS["no peek"] = KINDS["casino"] | {"peek": [False], "naturals": ["bonus", "none", "player"]}
KINDS["bets"] = KINDS["no peek"] | {"bets": [(0, 2), (1, 3)]}
KINDS["insured"] = KINDS["casino"] | {"insurance": [True], "dealer_shows": ["first"]}
KINDS["shoe"] = KINDS["insured"] | {
    "decks": [1, 2, 8],
    "insurance": EITHER,
    "penetration": [0.3, 0.75, 1],
    "bets": [None, (1, 3), (0, 2), (1, 2, 3, 4, 5, 6, 7)],
    "counting": ["hi-lo", "unseen", "revealed"],
}
TO_A_GOAL = {"chips": [4, 6, 7], "goal": [8, 11, 16], "natural_pays": [1, 2]}
KINDS["goal, turns"] = KINDS["turns"] | TO_A_GOAL
KINDS["goal, doubles"] = KINDS["casino"] | TO_A_GOAL | {"max_hands": [1], "surrender": ["none"]}
KINDS["goal, bets"] = KINDS["goal, doubles"] | {"bets": [(1, 3), (2, 3, 5, 9, 20)]}
KINDS["goal, even bets"] = KINDS["goal, doubles"] | {
    "bets": [(2,), (2, 4, 6)],
    "natural_pays": [1.5],
    "surrender": CASINO["surrender"],
}
GOALS = tuple(kind for kind in KINDS if kind.startswith("goal"))
ONE_ROUND = ("turns", "pub", "casino", "insured", "no peek")


@st.composite
def rule_sets(draw, *kinds, **narrowed):
    """Rules of one of the kinds named, or of any. A keyword lists the values of one field."""
    choices = ANY_GAME | KINDS[draw(st.sampled_from(kinds or tuple(KINDS)))] | narrowed
    return Rules(**{name: draw(st.sampled_from(values)) for name, values in choices.items()})


def seeded_rules(seed, *kinds):
    """For a statistical test, which cannot shrink: a search would find an unlucky sample."""
    kinds = kinds or tuple(kind for kind in KINDS if kind not in GOALS)
    choices = ANY_GAME | KINDS[kinds[seed % len(kinds)]]
    rng = np.random.default_rng(seed)
    return Rules(**{name: values[rng.integers(len(values))] for name, values in choices.items()})
