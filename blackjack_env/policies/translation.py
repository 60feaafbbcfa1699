"""Between two games: observations by the names of their fields, and actions by their meaning."""

from dataclasses import dataclass

import numpy as np

from blackjack_env.arrays import Floats, Masks, Observations
from blackjack_env.layout import BET, DOUBLE, SPLIT, STICK, SURRENDER, TWIST
from blackjack_env.policies.interface import Interface
from blackjack_env.rules import Rules

_SHOWN_BY = {DOUBLE: "can_double", SPLIT: "pair", SURRENDER: "can_surrender"}
_QUESTIONS = {"bets": "a bet", "insurance": "insurance", "declare_aces": "an ace's value"}


@dataclass(frozen=True)
class Translation:
    """Lets a policy that was made for the game `own` play at `table`."""

    own: Interface
    table: Interface

    @property
    def is_needed(self) -> bool:
        own, table = self.own, self.table
        return (own.layout.fields, _moves(own.rules), own.rules.bets, _observed(own)) != (
            (table.layout.fields, _moves(table.rules), table.rules.bets, _observed(table))
        )

    def obstacle(self, is_fitted: bool) -> str | None:
        """Why it cannot play there. One that is fitted to its game must meet nothing new."""
        own, table = self.own, self.table
        had, given = _observed(own), _observed(table)
        if unseen := [field for field in had if field not in (*given, "question")]:
            return f"it observes {', '.join(unseen)}, which these rules do not show"
        for rule, question in _QUESTIONS.items():
            if getattr(table.rules, rule) and not getattr(own.rules, rule):
                return f"it has no answer when asked for {question}"
        if table.rules.bets and (absent := set(own.rules.bets or ()) - set(table.rules.bets)):
            return f"it may bet {min(absent)}, which is not on offer"
        if table.rules.goal and own.rules.bets != table.rules.bets:
            return "it was made for other bets, and its chips may not cover them"
        if not is_fitted:
            return None
        if new := [field for field in given if field not in had]:
            return f"it observes {', '.join(had)}; these rules add {', '.join(new)}"
        if _moves(table.rules) - _moves(own.rules):
            return "these rules have a move that it has never met"
        wider = [field for field, size in given.items() if size > had[field]]
        return f"{wider[0]} goes higher here than it has ever seen" if wider else None

    def unknown_opening(self) -> str | None:
        """A two-card decision here that its own game never shows, as where doubling differs."""
        own, table = self.own, self.table
        if own.rules == table.rules or not own.rules.has_casino_moves:
            return None
        if not (known := own.every_observation()) or not (met := table.every_observation()):
            return None
        seen, masks = self.inward(*met)
        openings = seen[(own.layout.column(seen, "twist_count") == 0) & (masks.sum(axis=1) > 1)]
        strides = own.layout.strides
        for new in openings[~np.isin(openings @ strides, known[0] @ strides)][:1]:
            return f"it has no entry for {dict(zip(own.layout.fields, new.tolist(), strict=True))}"
        return None

    def inward(self, observations: Observations, masks: Masks) -> tuple[Observations, Masks]:
        """The table's as its own game's. A move that its own game lacks is hidden from it."""
        own, column = self.own.layout, self.table.layout.column
        moves = sorted(_moves(self.own.rules) & _moves(self.table.rules))
        hidden = {field for move, field in _SHOWN_BY.items() if move not in moves}
        shown = _observed(self.own).keys() - hidden
        fields = [column(observations, field) * (field in shown) for field in own.fields]
        legal = np.zeros((len(masks), own.actions), bool)
        legal[:, moves] = masks[:, moves]
        bets = np.arange(own.actions) < len(self.own.rules.bets or ())
        betting = column(observations, "question") == BET
        legal[betting] = masks[betting, : own.actions] if self.table.rules.goal else bets
        return np.column_stack(fields), legal

    def outward(self, probabilities: Floats, observations: Observations) -> Floats:
        """Its own legal actions as the table's: a move keeps its number, and a bet its amount."""
        layout, offered = self.table.layout, self.table.rules.bets
        moves = probabilities @ np.eye(probabilities.shape[1], layout.actions)
        if not offered:
            return moves
        actions = [offered.index(bet) for bet in self.own.rules.bets or ()]
        bets = probabilities[:, : len(actions)] @ np.eye(layout.actions)[actions]
        return np.where(layout.column(observations, "question")[:, None] == BET, bets, moves)


def _observed(interface: Interface) -> dict[str, int]:
    """The fields that tell the seat something, and how many values each takes."""
    sizes = dict(zip(interface.layout.fields, interface.layout.sizes, strict=True))
    if interface.seat == "player" and interface.rules.dealer_shows == "none":
        del sizes["dealer_upcard"]
    return sizes


def _moves(rules: Rules) -> set[int]:
    allowed = {
        DOUBLE: rules.double_on != "none",
        SPLIT: rules.max_hands > 1,
        SURRENDER: rules.surrender != "none",
    }
    return {STICK, TWIST, *(move for move in allowed if allowed[move])}
