"""Plays a chart."""

import numpy as np
from numpy.typing import NDArray

from agents.chart_file.codes import Code
from agents.chart_file.grid import ANY_UPCARD
from agents.chart_file.labels import Label, Section
from agents.chart_file.reading import Chart
from agents.scripted.simple import with_plain_answers
from blackjack_env import InputError, Rules
from blackjack_env.layout import (
    ACE_VALUE,
    ACTION_NAMES,
    DOUBLE,
    INSURE,
    PLAY,
    SPLIT,
    STICK,
    SURRENDER,
    TEN,
    TWIST,
    Layout,
    Seat,
    layout_of,
    least_stake,
)
from blackjack_env.policies import Masks, Observations

Integers = NDArray[np.int64]

_NO_ACTION = -1
_CHOICES = len(ACTION_NAMES)
# Where two sections cover a hand, the later one decides.
_ORDER = (
    *(Section.HARD, Section.SOFT, Section.SURRENDER, Section.PAIR),
    *(Section.NEW_ACE, Section.INSURANCE),
)


class ChartPolicy:
    """Makes the first legal move of a cell, at the smallest bet.

    Unless the chart says otherwise, it counts a new ace as 11 and declines insurance.
    """

    repeatable = True

    def __init__(self, chart: Chart, rules: Rules, seat: Seat = "player") -> None:
        self.layout = layout_of(rules, seat)
        self._bet = least_stake(rules)
        _require_fit(chart, rules, seat)
        self._tables = {section: np.full((32, TEN + 1, _CHOICES), _NO_ACTION) for section in _ORDER}
        self._exceptions: list[tuple[Label, Integers]] = []
        for section in (Section.HARD, Section.SOFT):
            plain = [it.hands[0] for it in chart if it.section is section and not it.conditions]
            self._tables[section][: min(plain), :, 0] = TWIST
        for label, codes in chart.items():
            row = np.full((TEN + 1, _CHOICES), _NO_ACTION)
            for upcard, code in codes.items():
                actions = _preferences(code, label, rules)
                row[slice(None) if upcard == ANY_UPCARD else upcard, : len(actions)] = actions
            if label.conditions:
                self._exceptions.append((label, row))
            else:
                self._tables[label.section][label.hands[0]] = row

    def __call__(self, observations: Observations, masks: Masks) -> Integers:
        hands = hands_by_section(self.layout, observations)
        upcards = self.layout.column(observations, "dealer_upcard")
        legal = np.zeros((len(masks), max(_CHOICES, masks.shape[1]) + 1), bool)
        legal[:, : masks.shape[1]] = masks  # the last column, never legal, is that of _NO_ACTION
        sticks = np.full(len(masks), STICK)
        actions = with_plain_answers(self.layout, observations, sticks, self._bet)

        def play(rows: Integers, preferences: Integers) -> None:
            for choice in preferences.T[::-1]:
                actions[rows] = np.where(legal[rows, choice], choice, actions[rows])

        for section, table in self._tables.items():
            rows = np.flatnonzero(hands[section] >= 0)
            play(rows, table[hands[section][rows], upcards[rows]])
        for label, row in self._exceptions:
            rows = np.flatnonzero(hands[label.section] == label.hands[0])
            for field, values in label.conditions:
                rows = rows[np.isin(self.layout.column(observations[rows], field), values)]
            play(rows, row[upcards[rows]])
        return actions


def hands_by_section(layout: Layout, observations: Observations) -> dict[Section, Integers]:
    """The row of each section that covers each observation, or -1 if none does."""
    seen = dict(zip(layout.fields, observations.T, strict=True))
    total, soft = seen["hand_value"], seen["usable_ace"] == 1
    question, pair = (seen.get(field, np.zeros_like(total)) for field in ("question", "pair"))
    playing = question == PLAY
    return {
        Section.HARD: np.where(playing & ~soft, total, -1),
        Section.SOFT: np.where(playing & soft, total, -1),
        Section.SURRENDER: np.where(playing & ~soft, total, -1),
        Section.PAIR: np.where(playing & (pair > 0), pair, -1),
        Section.NEW_ACE: np.where(question == ACE_VALUE, total, -1),
        Section.INSURANCE: np.where(question == INSURE, 0, -1),
    }


def _preferences(code: Code, label: Label, rules: Rules) -> list[int]:
    actions = list(code.actions)
    if code.needs_double_after_split and not rules.double_after_split:
        actions.remove(SPLIT)
    elif code.needs_double_after_split:
        del actions[actions.index(SPLIT) + 1 :]  # with no split left, the total decides
    sticks_from = {Section.HARD: 17, Section.SOFT: 18}.get(label.section)
    if sticks_from and not label.conditions and actions[-1] in (DOUBLE, SURRENDER):
        actions.append(TWIST if label.hands[0] < sticks_from else STICK)
    return actions


def _require_fit(chart: Chart, rules: Rules, seat: Seat) -> None:
    by_upcard = any(upcard != ANY_UPCARD for codes in chart.values() for upcard in codes)
    if by_upcard and seat == "player" and rules.dealer_shows == "none":
        raise InputError(
            f"Its columns are upcards, and {rules} shows none. Give it one column, headed any."
        )
    fields = layout_of(rules, seat).fields
    for field in {field for label in chart for field, _ in label.conditions} - set(fields):
        raise InputError(f"{rules} has no field {field}. Choose from {', '.join(fields)}.")
