"""The commands on photos and models. Importing this loads no heavy library, so that `--help` is quick.

A command's parameters declare its flags, which go to the function of the same name in `api`.
"""

from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated

import typer

from noisylab.audit import api
from noisylab.audit.inputs import BACKBONE, REVIEW
from noisylab.cli.evaluate import print_classes
from noisylab.cli.flags import RANGE_HELP, Cache, Encoding, LabelColumn, ModelRange, PathColumn, Quiet
from noisylab.errors import NoisylabError
from noisylab.utils.text import one_line

AUDIT = Path("audit")
Images = Annotated[
    Path,
    typer.Argument(
        metavar="IMAGES", help="A folder of images, a ZIP or tar archive, WebDataset shards, or Parquet files."
    ),
]
Decisions = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The decisions.csv that you saved from the review page, report.html."),
]


def _shared_flags(
    *,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Take the labels from this file instead of the folder names. It lists image paths and labels, as CSV,"
            " JSON, Parquet or .xlsx, or it is an export of Label Studio, CVAT or COCO.",
        ),
    ] = None,
    test_labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A list of images under IMAGES, with labels that you trust. They are used only for testing.",
        ),
    ] = None,
    decisions: Decisions = None,
    backbone: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The pretrained network that computes the features: a timm model with its tag, a Hugging Face"
            " repository, or a local copy of such a repository.",
            show_default=BACKBONE,
        ),
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Load the timm model in --backbone from this file instead of downloading it."
        ),
    ] = None,
    image_size: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Resize the images to N × N pixels for the network.", show_default="the backbone's own"
        ),
    ] = None,
    encoding: Encoding = None,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    splits: Annotated[
        bool,
        typer.Option(help="Use the splits and groups that your columns or folders mark, such as train/ and test/."),
    ] = True,
    mirror: Annotated[
        bool,
        typer.Option(
            help="Whether a mirrored or rotated image keeps its class. Use --no-mirror for arrows or letters."
        ),
    ] = True,
    value_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help=RANGE_HELP, show_default="fitted to the images"),
    ] = None,
    cache: Cache = None,
    quiet: Quiet = False,
) -> None:
    """Its parameters declare the flags that both `audit` and `train` have."""


def _with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a command's flags from its signature, so the shared ones take the place of `**shared` there."""
    *own, _ = signature(command).parameters.values()
    vars(command)["__signature__"] = Signature([*own, *signature(_shared_flags).parameters.values()])
    return command


def _default_folder(images: Path) -> Path:
    """The folder for an audit without --out. An audit of other images is replaced only if --out names its folder."""
    from noisylab.audit.record import earlier_audit

    earlier = earlier_audit(AUDIT)
    if earlier is None and not (AUDIT / "issues.csv").exists():
        return AUDIT
    if earlier is not None and earlier.images.resolve() == images.resolve():
        return AUDIT
    raise NoisylabError(
        f"the folder {AUDIT} holds an audit of {earlier.images if earlier else 'unknown images'}. Choose another folder"
        f" with --out, or give --out {AUDIT} to replace that audit."
    )


@_with_shared_flags
def audit(
    context: typer.Context,
    images: Images,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder for the results, such as report.html and issues.csv.",
            show_default=str(AUDIT),
        ),
    ] = None,
    review: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Store up to N thumbnails inside the review page. It loads the other pictures from your folder.",
        ),
    ] = REVIEW,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="The images have no labels, so do not read folder names as classes.")
    ] = False,
    **shared: object,
) -> None:
    """Find wrong labels, bad images and duplicates in your photos.

    By default, each folder under IMAGES is a class. No photo is changed. Open report.html in the --out folder to
    review what was found.
    """
    context.params["out"] = out or _default_folder(images)
    result = api.audit(**context.params)
    rows = result.issues
    if result.verdict:
        _print("The features do not tell all classes apart, so some wrong labels may go unnoticed.")
    rate = "unknown"
    if result.noise_rate is not None and result.noise_interval is not None:
        low, high = result.noise_interval
        rate = f"{100 * result.noise_rate:.1f} %, plausibly {100 * low:.1f} to {100 * high:.1f}"
    _table(
        ("Images", f"{len(rows):,}, of which {result.computed:,} were not in the cache"),
        ("Estimated noise rate", rate),
        ("Suspect labels", f"{sum(row.label_issue for row in rows):,}"),
        ("Suspect images", f"{sum(row.image_issue for row in rows):,}"),
        ("Nearly certain", f"{sum(row.label_certain or row.image_certain for row in rows):,} of these suspects"),
        ("Duplicates", f"{sum(bool(row.duplicate_of) for row in rows):,}"),
        *([("  Across splits", f"{len(result.across_splits):,}")] if result.across_splits else []),
        ("Files not used", f"{len(result.rejected):,}"),
    )
    if truth := result.against_truth:
        shares = {name: f"{100 * share:.1f} %" for name, share in truth.items()}
        _print(
            f"Against {truth['images']:,} true labels, the noise rate is {shares['noise_rate']}. The suspect labels "
            f"have a precision of {shares.get('precision', '-')} and a recall of {shares.get('recall', '-')}."
        )
    for line in result.changes.lines() if result.changes else ():
        _print(line)
    _print(f"Open {result.report} to review the findings. Beside it are issues.csv, rejected.csv and summary.json.")


@_with_shared_flags
def train(
    context: typer.Context,
    images: Images,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model.")],
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Train with this method. `noisylab methods` lists the names.",
            show_default="the best of several logistic regressions",
        ),
    ] = None,
    plugins: Annotated[
        list[str] | None,
        typer.Option(
            "--plugin",
            metavar="FILE",
            help="A Python file that defines your own method. May be repeated.",
            show_default="`plugins` in params.yaml",
        ),
    ] = None,
    head_only: Annotated[
        bool | None,
        typer.Option(
            "--head-only/--fine-tune",
            help="Train only a classifier on the frozen features (the head), or also fine-tune the backbone.",
            show_default="--head-only",
        ),
    ] = None,
    use_suspects: Annotated[
        bool | None,
        typer.Option(
            "--use-suspects/--skip-suspects",
            help="Whether to train on images whose label or content is nearly certainly bad.",
            show_default="skip them, unless --method is given",
        ),
    ] = None,
    compare: Annotated[bool, typer.Option(help="Also train a plain baseline, and print both accuracies.")] = True,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", help="The number of epochs for --method or --fine-tune.")
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", help="The random seed for the validation split and for training.")
    ] = 0,
    **shared: object,
) -> None:
    """Train a classifier that withstands wrong labels and bad images.

    If training is interrupted, run the same command again to resume it.
    """
    result = api.train(**context.params)
    counts = result.images
    rows = [("Trained on", f"{counts['train']:,} images, with {counts['suspect']:,} suspects left out")]
    for split, accuracy in result.accuracy.items():
        figures = f"{accuracy:.1f} % by your model ({result.method})"
        if gain := result.difference.get(split):
            figures += f", {result.cross_entropy[split]:.1f} % by {result.baseline}"
        rows.append((f"{split.capitalize()} accuracy", f"{figures}, on {counts[split]:,} images"))
        if gain:
            rows.append(("  Difference", _verdict(**gain)))
        if split in result.balanced_accuracy:
            parts = "".join(f", the {part} alone {own[split]:.1f} %" for part, own in result.parts.items())
            rows.append(("  Balanced accuracy", f"{result.balanced_accuracy[split]:.1f} %{parts}"))
    _table(*rows)
    print_classes(
        {f"Recall, {split}": {name: one / 100 for name, one in own.items()} for split, own in result.recall.items()}
    )
    if result.recall.get("cross-validation"):
        _print("Cross-validation also scores the suspects, against your labels, so wrong labels lower its recall.")
    if "validation" in result.accuracy:
        _print("If the validation labels are as noisy as the rest, the true accuracy is higher.")
    elif not result.recall.get("cross-validation"):
        _print("The classes or groups are too few to hold out validation images, so the confidence is not calibrated.")
    if result.refitted:
        _print("After the validation images were scored, the model learnt from them too.")
    _print(f"Wrote the model to {out}. Use it with `noisylab predict`.")


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="The --out folder of `train` or `export`.")],
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="An image, or a folder with images at any depth.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="The CSV file to write, with the columns path, label, confidence and unknown."
        ),
    ],
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column with each class's probability.")
    ] = False,
    value_range: ModelRange = None,
    quiet: Quiet = False,
) -> None:
    """Label images with a trained model."""
    from noisylab.classifier.predicting import rejected_file

    result = api.predict(model, images, out, probabilities=probabilities, value_range=value_range, quiet=quiet)
    _print(f"Wrote {out}. Images labelled: {len(result.rows):,}.")
    if unknown := sum(bool(row.unknown) for row in result.rows):
        _print(f"Images marked as unknown, because they are unlike the training photos: {unknown:,}.")
    if result.rejected:
        _print(f"Files not used: {len(result.rejected):,}. The reasons are in {rejected_file(out)}.")


def clean(
    context: typer.Context,
    audited: Annotated[Path, typer.Argument(metavar="AUDIT_DIR", help="The --out folder of `noisylab audit`.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="LIST.csv|FOLDER",
            help="A file for the cleaned list of paths and labels, or a new folder to fill with class folders.",
        ),
    ],
    decisions: Decisions = None,
    keep_suspects: Annotated[
        bool,
        typer.Option(
            "--keep-suspects",
            help="Keep the images whose label or content is nearly certainly bad, unless you dropped them.",
        ),
    ] = False,
    copy: Annotated[
        bool, typer.Option("--copy", help="Copy the photos into the folder instead of linking them.")
    ] = False,
    shards: Annotated[bool, typer.Option("--shards", help="Fill the folder with WebDataset shards.")] = False,
    keep_columns: Annotated[
        bool, typer.Option("--keep-columns", help="Write a corrected copy of your own list, with all its columns.")
    ] = False,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The new place of the photos, if they moved after the audit.")
    ] = None,
    encoding: Encoding = None,
    quiet: Quiet = False,
) -> None:
    """Write a cleaned dataset from an audit and your decisions.

    Your original photos and label files are not changed.
    """
    result = api.clean(**context.params)
    _table(
        ("Kept", f"{len(result.labels):,}"),
        ("  Relabelled", f"{result.relabelled:,}"),
        ("Left out", f"{len(result.left_out):,}"),
    )
    kinds = {"duplicates" if kind == "copies" else kind: count for kind, count in result.counts.items()}
    _table(*((f"  {kind.capitalize()}", f"{count:,}") for kind, count in kinds.items()))
    _print(f"Wrote {out}. {result.report} has the reason for each file that was left out.")


def export(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL_DIR|RUN_DIR",
            help="The --out folder of `train`, or the folder of a run that was trained with `keep_weights: true`.",
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE.onnx|MODEL_DIR",
            help="The ONNX file to write. For a run, it can also be a folder, which `predict` can then read.",
        ),
    ],
    quiet: Quiet = False,
) -> None:
    """Export a model to ONNX, or turn a training run into a model."""
    api.export(source, out, quiet=quiet)
    _print(f"Wrote {out}.")


def _verdict(points: float, low: float, high: float) -> str:
    meaning = "it is better" if low > 0 else "it is worse" if high < 0 else "no clear difference"
    return f"{points:+.1f} points, 95 % interval {low:+.1f} to {high:+.1f}: {meaning}"


def _print(line: str) -> None:
    typer.echo(one_line(line))


def _table(*rows: tuple[str, str]) -> None:
    for name, value in rows:
        _print(f"{name:<22}{value}")
