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
    test_labels: Place | None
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
    """Find wrong labels, bad images and duplicates, and write a page on which you can review them.

    Args:
        images: A folder with a subfolder for each class, a ZIP or tar archive, WebDataset shards or Parquet files.
        out: The folder for report.html, issues.csv, rejected.csv and summary.json.
        review: How many thumbnails the review page holds. It loads further pictures from the folder.
        unlabelled: The subfolders are not classes, so only bad images and duplicates are sought.
        quiet: Show no progress and no warnings.
        labels: A list of paths and labels, such as a CSV file, that takes the place of the class folders.
        test_labels: A list of test images under `images`, with trusted labels. They are never trained on.
        decisions: The decisions that you saved from report.html.
        backbone: The pretrained network that computes the features. It is a timm model with its tag, a Hugging Face
            repository or a local copy of one. The default is DINOv2-small.
        weights: A local weights file for the timm model in `backbone`, in place of a download.
        image_size: The side of the network's input in pixels. The default is the backbone's own.
        encoding: The encoding of the lists, such as `cp1252`. The default is UTF-8.
        path_column: The column of `labels` that holds the paths or ids.
        label_column: The column of `labels` that holds the labels.
        splits: Whether to follow the columns and folders that mark splits or groups. The default is True.
        mirror: Whether a mirrored or turned picture shows the same class. The default is True.
        value_range: The two values that become black and white in 16-bit, signed and float images. By default
            they are fitted to the images.
        cache: The folder in which features are kept. The default is `$NOISYLAB_CACHE` or `~/.cache/noisylab`.

    Returns:
        An `Audit`. Its `issues` has a row for each readable image, worst first, `rejected` lists the other files,
        and `noise_rate` is the estimated share of wrong labels. A notebook shows it as tables, and
        `show(kind, limit, label=None)` draws its `suspects`, `labels`, `images` or `duplicates` as pictures.

    Example:
        >>> result = audit("photos", "audit")
        >>> [row.path for row in result.issues if row.label_issue]
        >>> result.show("labels", 12)
    """
    from noisylab.audit.auditing import run_audit
    from noisylab.utils.progress import Reporter

    _at_least(0, review=review)
    if unlabelled and (shared.get("labels") is not None or shared.get("test_labels") is not None):
        raise NoisylabError("--unlabelled cannot be combined with --labels or --test-labels.")
    return run_audit(_inputs(images, shared), Path(out), review, unlabelled, Reporter(quiet))


def train(
    images: Place,
    out: Place,
    *,
    method: str | None = None,
    plugins: Sequence[Place] | Place | None = None,
    head_only: bool | None = None,
    use_suspects: bool | None = None,
    compare: bool = True,
    epochs: int | None = None,
    seed: int = 0,
    quiet: bool = False,
    **shared: Unpack[PhotoOptions],
) -> "Training":
    """Train a classifier, compare it with a plain baseline, and save it. After an interruption, the same call resumes.

    By default, it leaves out the audit's nearly certain findings. It then stores the logistic regression on frozen
    features that does best on held-out labels.

    Args:
        images: The labelled images, in any form that `audit` takes.
        out: The folder for the model.
        method: A method from `noisylab methods`, which then trains in place of the logistic regression.
        plugins: One or more Python files that define your own method.
        head_only: By default only a head is trained, on frozen features. False also fine-tunes the backbone,
            and keeps the result unless held-out images show that it harms the head.
        use_suspects: Whether to train on the images that an audit would leave out. By default they are used only
            if `method` is given.
        compare: Whether to train a plain baseline too, and report both.
        epochs: The length of a method's schedule, or of fine-tuning. With it, a method trains the head.
        seed: The seed for the split and the training.
        quiet: Show no progress and no warnings.
        **shared: The keywords from `labels` to `cache` that `audit` takes, with the same meanings.

    Returns:
        A `Training`. Its `accuracy`, `balanced_accuracy` and `recall` are percentages for each split that was scored,
        and `difference` compares the model with the baseline. A notebook shows it as tables.

    Example:
        >>> result = train("photos", "model", decisions="audit/decisions.csv")
        >>> result.accuracy["validation"]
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
    return run_training(_inputs(images, shared), options, Path(out), Reporter(quiet))


def predict(
    model: Place,
    images: "Picture | Iterable[Picture]",
    out: Place | None = None,
    *,
    probabilities: bool = False,
    value_range: Sequence[float] | None = None,
    quiet: bool = False,
) -> "PhotoPredictions":
    """Label images with a trained model.

    Args:
        model: The folder that `train` or `export` wrote.
        images: An image file, a folder with images at any depth, a PIL image, or a list of paths and PIL images.
        out: A CSV file to write. Without it, nothing is written.
        probabilities: Whether to give the probability of every class too.
        value_range: The two values that become black and white in 16-bit, signed and float images. The default is
            the model's range.
        quiet: Show no progress and no warnings.

    Returns:
        A `PhotoPredictions`. Each of its `rows` has a `path`, a `label`, a `confidence`, and `unknown`, which is True
        for an image unlike all the model's classes. `rejected` lists the unreadable files, and `to_frame()` gives a
        pandas data frame. A notebook shows it as a table.

    Example:
        >>> predict("model", "new_photos").to_frame()
        >>> predict("model", "cat.jpg").rows[0].label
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
    """Measure how well a trained model does on labelled images.

    Args:
        model: The folder that `train` or `export` wrote.
        images: The labelled images, in any form that `audit` takes. If they have a test split, only that is scored.
        out: A folder for metrics.json, the confusion matrix and the mistakes. Without it, these are not written.
        labels: A list of paths and labels that takes the place of the class folders.
        encoding: The encoding of that list, such as `cp1252`. The default is UTF-8.
        path_column: The column of `labels` that holds the paths or ids.
        label_column: The column of `labels` that holds the labels.
        splits: Whether to follow the columns and folders that mark splits or groups.
        value_range: The two values that become black and white in 16-bit, signed and float images. The default is
            the model's range.
        cache: The folder for what is kept between calls. The default is `$NOISYLAB_CACHE` or `~/.cache/noisylab`.
        quiet: Show no progress and no warnings.

    Returns:
        An `Evaluation`. Its `accuracy`, `balanced_accuracy`, `recall` and `precision` are shares from 0 to 1. It also
        has the `confusion` matrix, the `mistakes`, and in `seen_in_training` the images that the model was trained on.
        A notebook shows it as tables.

    Example:
        >>> result = evaluate("model", "test_photos")
        >>> result.accuracy, result.accuracy_interval, result.recall["cat"]
    """
    from noisylab.audit.output_folder import keep_out_of_git
    from noisylab.audit.scan.model_features import find_features
    from noisylab.classifier.evaluating import PRIVATE, run_evaluation
    from noisylab.plugins.by_name import network_here
    from noisylab.utils.files import default_cache
    from noisylab.utils.progress import Reporter

    reading = Reading(
        encoding=encoding, path_column=path_column, label_column=label_column, splits=splits, value_range=value_range
    )
    folder, reporter = _path(cache) or default_cache(), Reporter(quiet)
    found = run_evaluation(
        Path(model), Path(images), _path(labels), reading, _path(out), folder, reporter, network_here, find_features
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
    """Write the images that remain after an audit and your decisions. No original file is changed.

    Args:
        audited: The folder that `audit` wrote.
        out: A name that ends in .csv for a list of labels, or else a new folder, which gets a subfolder of links for
            each class. Where the system allows no links, it gets copies.
        decisions: The decisions that you saved from report.html. They replace those that the audit was given.
        keep_suspects: Keep even the nearly certain suspects that nobody has decided on.
        copy: Fill the folder with copies in place of links.
        shards: Fill the folder with WebDataset shards.
        keep_columns: Write a corrected copy of the list that was audited, with all its columns.
        images: Where the images are now, if they have moved since the audit.
        encoding: The encoding of the decisions file, such as `cp1252`. The default is the one that the audit used.
        quiet: Show no progress and no warnings.

    Returns:
        A `Cleaned`. Its `labels` has the label of each image that is kept, by path, and `left_out` has the path and
        the reason for each other file. A notebook shows it as tables.

    Example:
        >>> result = clean("audit", "clean.csv", decisions="audit/decisions.csv")
        >>> len(result.labels), result.relabelled
    """
    from noisylab.audit.outcome.cleaning import CleanOptions, run_cleaning
    from noisylab.utils.progress import Reporter

    options = CleanOptions(_path(decisions), keep_suspects, copy, _path(images), encoding, shards, keep_columns)
    return run_cleaning(Path(audited), Path(out), options, Reporter(quiet))


def export(source: Place, out: Place, *, quiet: bool = False) -> None:
    """Write a model as an ONNX file, or turn a table's run into a model.

    Args:
        source: The folder of a model, or of a run that kept its weights.
        out: A name that ends in .onnx, or else a folder for the run's model, which `predict` can then use.
        quiet: Show no progress and no warnings.

    Returns:
        Nothing. The result is in `out`.

    Example:
        >>> export("model", "model.onnx")
    """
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
    """Score labels as the audit does, from your own embeddings or predicted probabilities. Give one of the two.

    Args:
        labels: The N given labels, as a list, an array, a tensor or a pandas series.
        embeddings: An array of shape (N, D), with a feature vector for each sample.
        probabilities: An array of shape (N, C). Each row must come from a classifier that has not seen that sample's
            label, as in cross-validation.
        classes: The class of each column of `probabilities`.
        votes: For each sample, the label that each annotator chose. It is a list of lists, or a table with gaps.

    Returns:
        A pandas data frame in the order of `labels`. A low `label_score` means that the label is probably wrong,
        `label_issue` flags such rows, and `suggested_label` gives the likelier class. The estimated share of wrong
        labels is in `attrs["noise_rate"]`.

    Example:
        >>> table = score_labels(labels, embeddings=vectors)
        >>> table[table.label_issue].sort_values("label_score")
    """
    from noisylab.audit.score_labels import score_table

    return score_table(labels, embeddings, probabilities, classes, votes)


def _inputs(images: Place, shared: PhotoOptions) -> Inputs:
    if unknown := [name for name in shared if name not in PhotoOptions.__annotations__]:
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    given_range(shared.get("value_range"))
    given: dict[str, Any] = dict(shared)
    given |= {name: _path(given.get(name)) for name in ("labels", "test_labels", "decisions", "weights", "cache")}
    reading = Reading(**{field.name: given.pop(field.name) for field in fields(Reading) if field.name in given})
    return Inputs(Path(images), reading=reading, **given)


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise NoisylabError(f"{name} must be {least} or more, not {value}")
