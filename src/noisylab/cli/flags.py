"""The flags that mean the same in several photo commands."""

from pathlib import Path
from typing import Annotated

import typer

Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The text encoding of your CSV files, such as cp1252.", show_default="UTF-8"),
]
PathColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column of --labels with the paths or ids.")]
LabelColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column of --labels with the labels.")]
Cache = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="The folder that stores features, so that they are computed only once.",
        show_default="$NOISYLAB_CACHE or ~/.cache/noisylab",
    ),
]
RANGE_HELP = "For 16-bit, signed and float images: the pixel values that are read as black and as white."
ModelRange = Annotated[
    tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help=RANGE_HELP, show_default="the model's")
]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress and no warnings.")]
