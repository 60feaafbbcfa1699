"""A strategy chart in a text file, as a policy."""

from pathlib import Path

from agents.chart_file.policy import ChartPolicy
from agents.chart_file.reading import read_chart
from blackjack_env import InputError, Rules
from blackjack_env.layout import Seat

CHART_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".xlsx")  # the last is told to save as CSV
MAX_CHART_BYTES = 1_000_000


def load_chart(path: Path, rules: Rules, seat: Seat = "player") -> ChartPolicy:
    if not path.is_file():
        raise InputError(f"There is no chart file {path}.")
    if path.stat().st_size > MAX_CHART_BYTES:
        raise InputError(f"{path} is over {MAX_CHART_BYTES:,} bytes: too big for a chart.")
    try:
        return ChartPolicy(read_chart(path.read_text("utf-8-sig", "replace")), rules, seat)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
