"""A progress bar on standard error, for work that may take long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich import progress

from evaluate.console.flags import plain_console

SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_bar(doing: str, total: int) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with how much is done. A log gets a line now and then instead."""
    console, last_line = plain_console(stderr=True), monotonic()
    bar = progress.Progress(console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(doing, total=total)

    def show(done: float) -> None:
        nonlocal last_line
        bar.update(task, completed=done)
        if bar.disable and monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            console.print(f"{doing}: {min(done / total, 1):.0%}")
            last_line = monotonic()

    with bar:
        yield show
