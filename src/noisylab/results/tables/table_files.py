"""A table's files, from its runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from noisylab.results.layout import Table
from noisylab.results.ranking import in_order_of_rank
from noisylab.results.rows import collect_rows
from noisylab.results.tables.csv_files import curves_csv, metrics_json, runs_csv, table_csv
from noisylab.results.tables.grid import lay_out
from noisylab.results.tables.latex import to_latex
from noisylab.results.tables.markup import to_markdown, to_text


@dataclass(frozen=True)
class Rendered:
    files: dict[str, str]
    """Text by file name."""
    text: str
    """For a terminal. It is plain text, and must not be read as markup."""


def render_table(table: Table, root: Path, copies: Mapping[str, Path | None] = {}) -> Rendered:
    """Render what is finished under the workspace `root`, and mark what is not. The same runs give the same bytes."""
    rows = in_order_of_rank(table, collect_rows(table, root, copies))
    page = lay_out(table, rows)
    files = {
        "csv": table_csv(table, rows),
        "md": to_markdown(page),
        "tex": to_latex(page),
        "runs.csv": runs_csv(table, rows),
        "metrics.json": metrics_json(table, rows),
        "curves.csv": curves_csv(table, rows),
    }
    return Rendered({f"{table.name}.{suffix}": text for suffix, text in files.items()}, to_text(page))
