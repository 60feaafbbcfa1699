"""A strategy chart in a text file, as a policy."""

import csv
from pathlib import Path

from blackjack_env.charts.chart_file.policy import ChartPolicy
from blackjack_env.charts.chart_file.reading import read_chart
from blackjack_env.errors import InputError
from blackjack_env.layout import Seat
from blackjack_env.rules import Rules

CHART_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".xlsx")  # the last is told to save as CSV
MAX_BYTES, MAX_LINES = 1_000_000, 10_000


def load_chart(path: Path, rules: Rules, seat: Seat = "player") -> ChartPolicy:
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
