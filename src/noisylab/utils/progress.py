"""Progress with the time left: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
    TransferSpeedColumn,
)

from noisylab.utils.text import duration, one_line

LINE_SECONDS = 20


def plain_console(quiet: bool = False) -> Console:
    """Standard error, with text printed as it is."""
    return Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def show_progress(
    console: Console, title: str, total: int, *, in_bytes: bool = False
) -> Iterator[Callable[[int], None]]:
    """Call what it gives with the count that is done."""
    if not total or not console.is_terminal:
        yield _lines(console, title, total, " bytes" if in_bytes else "")
        return
    counts = (DownloadColumn(), TransferSpeedColumn()) if in_bytes else (MofNCompleteColumn(),)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), *counts, TimeRemainingColumn()
    # A step may be an epoch of many minutes, while a network's speed changes by the second.
    with Progress(*columns, console=console, speed_estimate_period=30 if in_bytes else 3600) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)


def _lines(console: Console, title: str, total: int, unit: str) -> Callable[[int], None]:
    first: tuple[float, int] | None = None
    next_line, last = time.monotonic() + LINE_SECONDS / 4, 0

    def update(done: int) -> None:
        nonlocal first, next_line, last
        now = time.monotonic()
        if first is None or done < last:  # A download may start over.
            first = now, done
        last = done
        if now >= next_line and first[1] < done < total:
            left = (now - first[0]) / (done - first[1]) * (total - done)
            console.print(f"{title}: {done:,} of {total:,}{unit}, {duration(left)} left")
            next_line = now + LINE_SECONDS

    return update


class Reporter:
    """What a command tells the user while it works."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = plain_console(quiet)
        self.warnings: list[str] = []

    def say(self, message: str) -> None:
        self._console.print(one_line(message))

    def warn(self, *messages: str) -> None:
        for message in messages:
            if message not in self.warnings:
                self.warnings.append(message)
                self.say(f"Warning: {message}")

    def bar(self, title: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return show_progress(self._console, one_line(title), total)
