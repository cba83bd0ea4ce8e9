"""What the commands tell the user while they work. All of it goes to standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from noisylab.results.escaping import one_line

LINE_SECONDS = 20
"""In a log file, a line this often stands in for the progress bar."""


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self.warnings: list[str] = []

    def say(self, message: str) -> None:
        self._console.print(one_line(message))

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.say(f"Warning: {message}")

    @contextmanager
    def bar(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """A progress bar with the time left. Call what it gives with the count that is done."""
        if not total or not self._console.is_terminal:
            yield self._lines(title, total)
            return
        columns = TextColumn(title, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        with Progress(*columns, console=self._console, speed_estimate_period=3600) as progress:
            task = progress.add_task(title, total=total)
            yield lambda done: progress.update(task, completed=done)

    def _lines(self, title: str, total: int) -> Callable[[int], None]:
        first: tuple[float, int] | None = None
        due = time.monotonic() + LINE_SECONDS / 4

        def update(done: int) -> None:
            nonlocal first, due
            now = time.monotonic()
            first = first or (now, done)
            if now >= due and first[1] < done < total:
                left = (now - first[0]) / (done - first[1]) * (total - done)
                self.say(f"{title}: {done:,} of {total:,}, {duration(left)} left")
                due = now + LINE_SECONDS

        return update


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
