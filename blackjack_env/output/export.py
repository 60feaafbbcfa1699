"""Writes records as CSV or Markdown, so that a user's text is never read as a formula or markup."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

Records = Sequence[Mapping[str, Any]]

_FORMULA_OR_NUMBER = re.compile(r"\s*[=+\-@]|[\t\r]|\d[\d\s.,:/%eE+-]*$")
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def as_csv(records: Records) -> str:
    """Return the records as CSV.

    An apostrophe goes before any text that a spreadsheet would run, or turn into a number or date.
    """

    def guarded(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA_OR_NUMBER.match(value) else value

    columns = _columns(records)
    rows = [[record.get(column) for column in columns] for record in records]
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(guarded, columns))
    writer.writerows(map(guarded, row) for row in rows)
    return text.getvalue()


def as_markdown(records: Records) -> str:
    """Return the records as a Markdown table, without the columns that are empty in all of them."""
    columns = [it for it in _columns(records) if any(row.get(it) is not None for row in records)]
    is_text = [any(isinstance(row.get(it), str) for row in records) for it in columns]
    lines = [
        list(map(_markdown_cell, columns)),
        ["---" if text else "---:" for text in is_text],
        *([_markdown_cell(record.get(column)) for column in columns] for record in records),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _columns(records: Records) -> list[str]:
    return list(dict.fromkeys(column for record in records for column in record))


def _markdown_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:z.6f}" if abs(value) < 10 else f"{value:,.1f}"
    return "" if value is None else _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
