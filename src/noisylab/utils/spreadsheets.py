"""CSV whose text stays text in a spreadsheet, and reads back as it was."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_ESCAPED = re.compile(r"['\s]*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")


def path_cell(path: str) -> str:
    """`./` keeps a spreadsheet from running a path as a formula, and it still names the same file."""
    return f"./{path}" if _FORMULA.match(path) else path


def text_cell(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula. `cell_text` takes it off again.

    Text that already looks escaped gets one more: `+ve` is written as `'+ve`, and `'+ve` as `''+ve`.
    """
    return f"'{text}" if _needs_escape(text) else text


def cell_text(cell: str) -> str:
    """The inverse of `text_cell`. Any other apostrophe, as in `'s-Hertogenbosch`, is part of the text."""
    return cell[1:] if cell.startswith("'") and _needs_escape(cell[1:]) else cell


def _needs_escape(text: str) -> bool:
    return bool(_ESCAPED.match(text)) and not _NUMBER.fullmatch(text.lstrip("'"))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    file = io.StringIO()
    plain = csv.writer(file, lineterminator="\n")
    quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
    plain.writerow(header)
    for row in rows:
        # Where the list separator is a semicolon or a tab, either would start a new cell outside quotes.
        # A lone carriage return would start a new row, and the plain writer quotes it only from Python 3.13.
        (quoted if re.search(r"[;\t\r]", "".join(row)) else plain).writerow(row)
    return file.getvalue()


def rejected_csv(rejected: Iterable[tuple[str, str]]) -> str:
    return csv_text(("path", "reason"), ((path_cell(name), text_cell(reason)) for name, reason in sorted(rejected)))
