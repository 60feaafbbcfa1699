"""A progress bar on standard error, for work that may take long."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic
from typing import Protocol

SECONDS_BETWEEN_LINES = 10
_open_bars: list[object] = []


class ShowProgress(Protocol):
    def __call__(self, done: float, note: str = "") -> None: ...


@contextmanager
def progress_bar(doing: str, total: int, start: int = 0) -> Iterator[ShowProgress]:
    """Show a progress bar, and yield a function to call with how much is done.

    If standard error is not a terminal, a line is printed now and then instead.
    """
    from rich import progress  # late, as few programs that import the envs need it
    from rich.console import Console

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    last_line = monotonic()
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        refresh_per_second=4,
        transient=True,
        disable=not console.is_terminal or bool(_open_bars),  # two would draw over each other
    )
    task = bar.add_task(doing, total=total, completed=start, note="")

    def show(done: float, note: str = "") -> None:
        nonlocal last_line
        bar.update(task, completed=done, note=note)
        if bar.disable and monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            console.print(f"{doing}: {min(done / total, 1):.0%} {note}".rstrip())
            last_line = monotonic()

    _open_bars.append(bar)
    try:
        with nullcontext() if bar.disable else bar:  # rich 13 ends even a hidden bar with a line
            yield show
    finally:
        _open_bars.remove(bar)
