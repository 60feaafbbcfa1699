"""The wins that an older stick-or-twist game keeps in the working folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from blackjack_env import Rules
from evaluate.game.machine import Sentence
from evaluate.game.scores import ScoreRecord, Totals

OLD_WINS = Path("blackjack-wins.txt")
RULES = Rules.preset("twist-classic")  # those of the older game
MAX_BYTES = 1000
_TWO_NUMBERS = re.compile(r"\s*([0-9]{1,9})\s+([0-9]{1,9})\s*")


def carry_over(record: ScoreRecord) -> Iterator[Sentence]:
    """Add them to the record, unless that was done before. The file is only ever read."""
    if record.totals.carried_from or not OLD_WINS.is_file():
        return
    try:
        wins, losses = _read_wins()
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        yield Sentence(f"No wins were carried over from {OLD_WINS}: {reason}.", "warning")
        return

    def with_old_wins(totals: Totals) -> Totals:
        if totals.carried_from:  # by another game, just now
            return totals
        return totals.replace(
            wins=totals.wins + wins,
            losses=totals.losses + losses,
            carried_from=OLD_WINS.absolute().as_uri(),
        )

    record.change(with_old_wins)
    yield Sentence(f"Carried over from {OLD_WINS}: your {wins} wins and the dealer's {losses}.")


def _read_wins() -> tuple[int, int]:
    if OLD_WINS.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES:,} bytes, too big for two numbers")
    found = _TWO_NUMBERS.fullmatch(OLD_WINS.read_text("utf-8-sig", errors="replace"))
    if not found:
        raise ValueError(
            "it is damaged.\nIt should be UTF-8 text with two whole numbers, your wins and the "
            "dealer's: 12 7"
        )
    return int(found[1]), int(found[2])
