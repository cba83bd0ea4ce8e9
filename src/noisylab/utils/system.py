"""What differs on Windows: its shells, its console and its way of starting processes."""

import io
import os
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from noisylab.errors import NoisylabError

NEEDS_WSL = (
    "the Snakemake workflow does not run on Windows itself. Run it in WSL, which `wsl --install` sets up. "
    "The commands audit, clean, train, evaluate, predict and export need no WSL."
)
_PLAIN = re.compile(r"[\w./\\:=+-]+")
_ACTIVE_IN_DOUBLE_QUOTES = re.compile(r'["“”„$`%!]|\\$|^$')
_SINGLE_QUOTE = re.compile("['‘’‚‛]")


def on_windows() -> bool:
    return sys.platform == "win32"


def command_line(words: Iterable[object]) -> str:
    """A command to print, quoted so that the user can paste it into this system's shell."""
    return " ".join(map(_quote_for_windows if on_windows() else shlex.quote, map(str, words)))


def _quote_for_windows(word: str) -> str:
    """Double quotes suit both PowerShell and cmd. A word that either would expand gets PowerShell's single quotes."""
    if _PLAIN.fullmatch(word):
        return word
    if not _ACTIVE_IN_DOUBLE_QUOTES.search(word):
        return f'"{word}"'
    return "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'"


def program_arguments() -> list[str]:
    """The arguments as typed. The shells of Windows leave `~` to the program, so it is expanded here.

    Typer would also expand patterns there, even quoted ones, and so take the folder `photos[1]` for `photos1`.
    """
    expand = os.path.expanduser if on_windows() else str
    return [expand(word) if re.match(r"~($|[/\\])", word) else word for word in sys.argv[1:]]


def print_any_name() -> None:
    """Print an escape code for a character that the output's encoding lacks, as that of a pipe on Windows may."""
    if isinstance(sys.stdout, io.TextIOWrapper) and (on_windows() or sys.stdout.errors == "strict"):
        sys.stdout.reconfigure(errors="backslashreplace")


def workers_would_rerun_script() -> bool:
    """Whether a worker process would start by running the user's script again, which may then start a second job."""
    import multiprocessing

    method = multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
    script = getattr(sys.modules["__main__"], "__file__", None)  # A notebook has none.
    return method != "fork" and script is not None and Path(script).stem not in ("noisylab", "__main__")


def require_workflow_support() -> None:
    if on_windows():
        raise NoisylabError(NEEDS_WSL)
