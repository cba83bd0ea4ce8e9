"""The `evaluate` command, and how it and `train` print each class's results."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from noisylab.audit import api
from noisylab.cli.flags import Cache, Encoding, LabelColumn, ModelRange, PathColumn, Quiet
from noisylab.utils.text import one_line

if TYPE_CHECKING:
    from noisylab.classifier.metrics import Metrics

MOST_ROWS = 100
"""Of more classes than this, the ones with the lowest recall are printed."""


def evaluate(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="The --out folder of `train` or `export`.")],
    images: Annotated[
        Path,
        typer.Argument(
            metavar="IMAGES", help="A folder of class folders, or the folder that the paths in --labels start from."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for metrics.json and the other results.")],
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A list of paths and labels, as for `train`.")
    ] = None,
    encoding: Encoding = None,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    splits: Annotated[
        bool, typer.Option(help="If your columns or folders mark splits, score only the test split.")
    ] = True,
    value_range: ModelRange = None,
    cache: Cache = None,
    quiet: Quiet = False,
) -> None:
    """Measure a trained model's accuracy on labelled images."""
    result = api.evaluate(**context.params)
    _print_accuracies(result)
    typer.echo(f"{'Mean confidence':<22}{100 * result.mean_confidence:.1f} %")
    print_classes({"Recall": result.recall, "Precision": result.precision})
    if seen := result.seen_in_training:
        typer.echo(f"The model was trained on {len(seen):,} of these images, which seen_in_training.csv names.")
    if result.fair is not None:
        left_out = ["the training images"] * bool(seen) + ["the classes that it lacks"] * bool(result.missing_classes)
        typer.echo(f"Without {' and '.join(left_out)}:")
        _print_accuracies(result.fair)
    if result.rejected:
        typer.echo(f"Files not used: {len(result.rejected):,}. The reasons are in rejected.csv.")
    typer.echo(one_line(f"Wrote {out / 'metrics.json'}. Beside it are confusion.png and mistakes.csv."))


def print_classes(columns: Mapping[str, Mapping[str, float]]) -> None:
    """Prints a row for each class. A column maps classes to shares, and its key is its heading."""
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    if not names:
        return
    first = next(iter(columns.values()))
    lowest = set(sorted(names, key=lambda name: first.get(name, 1))[:MOST_ROWS])
    rows = [["Class", *columns]]
    for name in filter(lowest.__contains__, names):
        shares = (f"{100 * column[name]:.1f} %" if name in column else "-" for column in columns.values())
        rows.append([f"  {one_line(name)}", *shares])
    width = max(20, *(len(row[0]) for row in rows))
    for name, *cells in rows:
        padded = (cell.rjust(max(7, len(heading))) for cell, heading in zip(cells, columns, strict=True))
        typer.echo("  ".join([name.ljust(width), *padded]))
    if len(names) > MOST_ROWS:
        typer.echo(f"The other {len(names) - MOST_ROWS:,} classes do no worse in the first column.")


def _print_accuracies(metrics: "Metrics") -> None:
    typer.echo(f"{'Images':<22}{metrics.images:,}")
    for name, share, (low, high) in (
        ("Accuracy", metrics.accuracy, metrics.accuracy_interval),
        ("Balanced accuracy", metrics.balanced_accuracy, metrics.balanced_accuracy_interval),
    ):
        typer.echo(f"{name:<22}{100 * share:.1f} %, 95 % interval {100 * low:.1f} to {100 * high:.1f}")
