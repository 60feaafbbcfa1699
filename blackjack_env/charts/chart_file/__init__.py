"""Loads a strategy chart from a text file, such as a CSV, and plays it as a policy.

`labels` reads single labels and cells, `reading` reads a whole file, and `writing` writes one.
"""

import csv
from pathlib import Path

import numpy as np

from blackjack_env import layout as game
from blackjack_env.arrays import Integers, Masks, Observations
from blackjack_env.baselines.simple import with_plain_answers
from blackjack_env.charts.chart_file.labels import ANY_UPCARD, ChartHand, Code, Section
from blackjack_env.charts.chart_file.reading import Cells, read_chart
from blackjack_env.errors import InputError
from blackjack_env.layout import Seat
from blackjack_env.rules import Rules

# An .xlsx file cannot be read. It is listed so that its error can say to save it as CSV.
CHART_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".xlsx")
MAX_BYTES, MAX_LINES = 1_000_000, 10_000
_NO_ACTION = -1


class ChartPolicy:
    """Plays a strategy chart that was read from a file.

    A cell can list several moves, and the first legal one is played. It always bets the least.
    """

    repeatable = True

    def __init__(self, chart: Cells, rules: Rules, seat: game.Seat = "player") -> None:
        self.layout, self._bet = game.layout_of(rules, seat), game.least_stake(rules)
        by_upcard = any(ANY_UPCARD not in codes for codes in chart.values())
        if by_upcard and seat == "player" and rules.dealer_shows == "none":
            raise InputError(f"It has upcards, and {rules} shows none. Head one column any.")
        fields = self.layout.fields
        for field in {field for hand in chart for field, _ in hand.conditions} - set(fields):
            raise InputError(f"{rules} has no field {field}. Choose from {', '.join(fields)}.")
        plain = sorted(hand for hand in chart if not hand.conditions)
        usual = [hand for section in Section for hand in plain if hand.section is section]
        # An array of actions for each section, indexed by the total, the upcard and the order of
        # preference. Where two apply, the later one decides.
        self._tables: dict[tuple, Integers] = {}
        for hand in usual + [hand for hand in chart if hand.conditions]:
            if (key := (hand.section, hand.conditions)) not in self._tables:
                self._tables[key] = np.full((32, 11, 5), _NO_ACTION)
                if key in [(Section.HARD, ()), (Section.SOFT, ())]:
                    self._tables[key][: hand.value, :, 0] = game.TWIST
            for upcard, code in chart[hand].items():
                actions = _preferences(code, hand, rules)
                self._tables[key][hand.value, upcard or slice(None), : len(actions)] = actions

    def __call__(self, observations: Observations, masks: Masks) -> Integers:
        hands = hands_by_section(self.layout, observations)
        upcards = self.layout.column(observations, "dealer_upcard")
        # The padding makes _NO_ACTION illegal, as well as any move that these rules lack.
        legal = np.pad(masks, [(0, 0), (0, 5)])
        actions = with_plain_answers(self.layout, observations, np.array(game.STICK), self._bet)
        for (section, conditions), table in self._tables.items():
            rows = np.flatnonzero(hands[section] >= 0)
            for field, values in conditions:
                rows = rows[np.isin(self.layout.column(observations[rows], field), values)]
            for choice in table[hands[section][rows], upcards[rows]].T[::-1]:
                actions[rows] = np.where(legal[rows, choice], choice, actions[rows])
        return actions


def hands_by_section(layout: game.Layout, observations: Observations) -> dict[Section, Integers]:
    """Return the chart row that each observation falls in, for each section (hard, soft, ...).

    A row is given by its total, or for a pair by the value of one card. It is -1 where the section
    does not apply.
    """
    fields = "hand_value", "usable_ace", "question", "pair"
    total, soft, question, pair = (layout.column(observations, field) for field in fields)
    hard = np.where((question == game.PLAY) & (soft == 0), total, -1)
    return {
        Section.HARD: hard,
        Section.SOFT: np.where((question == game.PLAY) & (soft == 1), total, -1),
        Section.SURRENDER: hard,
        Section.PAIR: np.where((question == game.PLAY) & (pair > 0), pair, -1),
        Section.NEW_ACE: np.where(question == game.ACE_VALUE, total, -1),
        Section.INSURANCE: np.where(question == game.INSURE, 0, -1),
    }


def _preferences(code: Code, hand: ChartHand, rules: Rules) -> list[int]:
    actions = list(code.actions)
    if code.needs_double_after_split and not rules.double_after_split:
        actions.remove(game.SPLIT)
    elif code.needs_double_after_split:
        del actions[actions.index(game.SPLIT) + 1 :]  # if it cannot split, its total decides
    sticks_from = {Section.HARD: 17, Section.SOFT: 18}.get(hand.section)
    if sticks_from and not hand.conditions and actions[-1] in (game.DOUBLE, game.SURRENDER):
        actions.append(game.TWIST if hand.value < sticks_from else game.STICK)
    return actions


def load_chart(path: Path, rules: Rules, seat: Seat = "player") -> ChartPolicy:
    """Read a chart file, in any common text encoding, as a policy for these rules."""
    from bs4 import UnicodeDammit  # late, as it is slow to import

    if not path.is_file():
        raise InputError(f"There is no chart file {path}.")
    if path.stat().st_size > MAX_BYTES or len(path.read_bytes().splitlines()) > MAX_LINES:
        raise InputError(f"{path} is too big for a chart, at over 1 MB or {MAX_LINES:,} lines.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    try:
        return ChartPolicy(read_chart(text or ""), rules, seat)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
