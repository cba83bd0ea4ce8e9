"""What the commands tell the user while they work. All of it goes to standard error."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from noisylab.progress import plain_console, show_progress
from noisylab.results.escaping import one_line


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self._console = plain_console(quiet)
        self.warnings: list[str] = []

    def say(self, message: str) -> None:
        self._console.print(one_line(message))

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.say(f"Warning: {message}")

    def bar(self, title: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return show_progress(self._console, one_line(title), total)
