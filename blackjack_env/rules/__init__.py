"""The rule sets, and what a seat observes under each."""

from blackjack_env.rules.rule_set import (
    DEALER_GAMBLES_UP_TO,
    DEALER_HIGH_ACE_TOTALS,
    DOUBLING_TOTALS,
    MAX_BETS,
    MAX_DECKS,
    MAX_HANDS,
    MOST_TWISTS,
    Rules,
    RulesLike,
    as_rules,
)

__all__ = [
    "DEALER_GAMBLES_UP_TO",
    "DEALER_HIGH_ACE_TOTALS",
    "DOUBLING_TOTALS",
    "MAX_BETS",
    "MAX_DECKS",
    "MAX_HANDS",
    "MOST_TWISTS",
    "Rules",
    "RulesLike",
    "as_rules",
]
