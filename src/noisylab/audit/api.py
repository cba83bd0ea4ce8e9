"""The photo commands from Python. Each does what the command of its name does, and raises NoisylabError."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from noisylab.audit.inputs import REVIEW, Inputs
from noisylab.datasets.source import Reading
from noisylab.datasets.value_range import given_range
from noisylab.errors import NoisylabError

if TYPE_CHECKING:
    from pandas import DataFrame

    from noisylab.audit.auditing import Audit
    from noisylab.audit.outcome.cleaning import Cleaned
    from noisylab.audit.train.training import Training
    from noisylab.classifier.evaluating import Evaluation
    from noisylab.classifier.predicting import PhotoPredictions, Picture

__all__ = ["audit", "clean", "evaluate", "export", "predict", "score_labels", "train"]

Place = str | PathLike[str]


class PhotoOptions(TypedDict, total=False):
    """The keywords that both `audit` and `train` take. Each means what its flag does, and has that flag's default."""

    labels: Place | None
    decisions: Place | None
    backbone: str | None
    weights: Place | None
    image_size: int | None
    encoding: str | None
    path_column: str | None
    label_column: str | None
    splits: bool
    mirror: bool
    value_range: Sequence[float] | None
    cache: Place | None


def audit(
    images: Place,
    out: Place,
    *,
    review: int = REVIEW,
    unlabelled: bool = False,
    quiet: bool = False,
    **shared: Unpack[PhotoOptions],
) -> "Audit":
    """Find wrong labels, bad images and duplicates, and write issues.csv, rejected.csv and report.html to `out`.

    It also takes the keywords of `PhotoOptions`, such as `labels` and `backbone`.
    """
    from noisylab.audit.auditing import run_audit
    from noisylab.utils.progress import Reporter

    _at_least(0, review=review)
    if unlabelled and shared.get("labels") is not None:
        raise NoisylabError("give either --labels or --unlabelled")
    return run_audit(_inputs(images, shared), Path(out), review, unlabelled, Reporter(quiet))


def train(
    images: Place,
    out: Place,
    *,
    method: str | None = None,
    plugins: Sequence[Place] | Place | None = None,
    test_labels: Place | None = None,
    head_only: bool | None = None,
    use_suspects: bool | None = None,
    compare: bool = True,
    epochs: int | None = None,
    seed: int = 0,
    quiet: bool = False,
    **shared: Unpack[PhotoOptions],
) -> "Training":
    """Train a classifier, compare it with a plain baseline, and save it in `out`. The same call resumes.

    By default it leaves out the audit's certain findings, and stores the logistic regression on frozen features that
    does best on held-out labels. `method` or `epochs` trains a head by a method instead. `head_only=False` fine-tunes
    the backbone, as is the default for a CNN on a GPU. It also takes the keywords of `PhotoOptions`, such as `labels`.
    """
    from noisylab.audit.train.training import TrainOptions, run_training
    from noisylab.recipe import MAX_EPOCHS
    from noisylab.utils.progress import Reporter

    _at_least(0, seed=seed)
    _at_least(1, epochs=epochs)
    if epochs is not None and epochs > MAX_EPOCHS:
        raise NoisylabError(f"epochs is {epochs:,}, and the limit is {MAX_EPOCHS:,}")
    named = [plugins] if isinstance(plugins, str | PathLike) else plugins or []
    options = TrainOptions(method, head_only, use_suspects, compare, epochs, seed, list(map(str, named)))
    return run_training(_inputs(images, shared), _path(test_labels), options, Path(out), Reporter(quiet))


def predict(
    model: Place,
    images: "Picture | Iterable[Picture]",
    out: Place | None = None,
    *,
    probabilities: bool = False,
    value_range: Sequence[float] | None = None,
    quiet: bool = False,
) -> "PhotoPredictions":
    """Label an image, a folder, or a list of paths and PIL images, with the model that `train` saved.

    `out` is a CSV file to write. `value_range`, as (black, white), replaces the model's for 16-bit and float images.
    """
    from noisylab.classifier.predicting import run_prediction
    from noisylab.plugins.by_name import network_here
    from noisylab.utils.progress import Reporter

    given = given_range(value_range)
    return run_prediction(Path(model), images, _path(out), probabilities, Reporter(quiet), network_here, given)


def evaluate(
    model: Place,
    images: Place,
    out: Place | None = None,
    *,
    labels: Place | None = None,
    encoding: str | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    splits: bool = True,
    value_range: Sequence[float] | None = None,
    cache: Place | None = None,
    quiet: bool = False,
) -> "Evaluation":
    """Score the model in the folder `model` on labelled `images`, which are read as `train` reads them.

    `out` is a folder for metrics.json, the confusion matrix and the mistakes. The result has the same values, such as
    `evaluate("model", "test_photos").recall["cat"]`, a share from 0 to 1.
    """
    from noisylab.audit.output_folder import keep_out_of_git
    from noisylab.classifier.evaluating import PRIVATE, run_evaluation
    from noisylab.plugins.by_name import network_here
    from noisylab.utils.files import default_cache
    from noisylab.utils.progress import Reporter

    reading = Reading(
        encoding=encoding, path_column=path_column, label_column=label_column, splits=splits, value_range=value_range
    )
    folder, reporter = _path(cache) or default_cache(), Reporter(quiet)
    found = run_evaluation(
        Path(model), Path(images), _path(labels), reading, _path(out), folder, reporter, network_here
    )
    if out is not None:
        keep_out_of_git(Path(out), PRIVATE, reporter)
    return found


def clean(
    audited: Place,
    out: Place,
    *,
    decisions: Place | None = None,
    keep_suspects: bool = False,
    copy: bool = False,
    shards: bool = False,
    keep_columns: bool = False,
    images: Place | None = None,
    encoding: str | None = None,
    quiet: bool = False,
) -> "Cleaned":
    """Write what is left after an audit and its decisions: a list if `out` ends in .csv, else a folder of links.

    `decisions` replaces those that the audit was given. With `shards`, the folder gets WebDataset shards. With
    `keep_columns`, the list is a corrected copy of the one that was audited.
    """
    from noisylab.audit.outcome.cleaning import CleanOptions, run_cleaning
    from noisylab.utils.progress import Reporter

    options = CleanOptions(_path(decisions), keep_suspects, copy, _path(images), encoding, shards, keep_columns)
    return run_cleaning(Path(audited), Path(out), options, Reporter(quiet))


def export(source: Place, out: Place, *, quiet: bool = False) -> None:
    """Write a model as ONNX if `out` ends in .onnx, and otherwise a table's run as a model."""
    from noisylab.analysis.export import run_export
    from noisylab.utils.progress import Reporter

    run_export(Path(source), Path(out), Reporter(quiet))


def score_labels(
    labels: Any,
    *,
    embeddings: Any = None,
    probabilities: Any = None,
    classes: Sequence[Any] | None = None,
    votes: Any = None,
) -> "DataFrame":
    """The audit's label scores, in the order of `labels`, from (N, D) embeddings or (N, C) probabilities.

    Probabilities must come from a classifier that has not seen these labels. `classes` names their columns.
    `votes` holds, for each image, the label that each annotator chose: a list of lists, or a table with gaps.
    """
    from noisylab.audit.score_labels import score_table

    return score_table(labels, embeddings, probabilities, classes, votes)


def _inputs(images: Place, shared: PhotoOptions) -> Inputs:
    if unknown := [name for name in shared if name not in PhotoOptions.__annotations__]:
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    given_range(shared.get("value_range"))
    given: dict[str, Any] = dict(shared)
    given |= {name: _path(given.get(name)) for name in ("labels", "decisions", "weights", "cache")}
    reading = Reading(**{field.name: given.pop(field.name) for field in fields(Reading) if field.name in given})
    return Inputs(Path(images), reading=reading, **given)


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise NoisylabError(f"{name} must be {least} or more, not {value}")
