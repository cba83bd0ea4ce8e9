"""`noisylab evaluate`: how well a stored model does on labelled images."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol

import numpy as np

from noisylab.classifier.figures import confusion_picture, mistakes_picture
from noisylab.classifier.metrics import Metrics, compute_metrics
from noisylab.classifier.model import FindNetwork, ModelCard, read_card
from noisylab.classifier.predicting import PhotoPredictions, predict_images
from noisylab.classifier.trained_on import TRAINED_ON, WeightsFile, find_training_images, read_trained_on
from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.images.decoder import decode
from noisylab.datasets.source import Reading, UnreadableImage
from noisylab.datasets.user.held_out import only_in_test, require_shared_class
from noisylab.datasets.user.leakage import number_groups
from noisylab.datasets.user.listing import Listing, list_images, require_some
from noisylab.datasets.user.packed.unpacking import Photos, open_photos
from noisylab.datasets.value_range import ValueRange, given_range
from noisylab.errors import abbreviate
from noisylab.features.pixels import squeezed
from noisylab.outputs import Output, refuse_class_folder
from noisylab.training.data.hold_out import joined
from noisylab.utils import notebook
from noisylab.utils.files import json_text
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell, rejected_csv, text_cell

FORMAT = 1
METRICS, MISTAKES, SEEN, REJECTED = "metrics.json", "mistakes.csv", "seen_in_training.csv", "rejected.csv"
CONFUSION, CONFUSION_PICTURE, MISTAKES_PICTURE = "confusion.csv", "confusion.png", "mistakes.png"
PRIVATE = MISTAKES, MISTAKES_PICTURE, SEEN, REJECTED
"""The files that name or show images."""
WRITTEN = METRICS, CONFUSION, CONFUSION_PICTURE, *PRIVATE
MISTAKES_SHOWN = 24


class CachedFeatures(Protocol):
    """The features of a model's frozen backbone, for the images under one folder."""

    def scan(
        self, paths: Sequence[str], value_range: ValueRange | None
    ) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        """The features of each readable image, and the reason for each other."""

    def group_copies(self, labels: Mapping[str, str], mirror: bool, value_range: ValueRange | None) -> dict[str, int]:
        """A number for each readable path of `labels`, which the audit's duplicates share."""


FindFeatures = Callable[[ModelCard, WeightsFile, Path, Path, Reporter], CachedFeatures | None]
"""Takes the folder of the images and that of the cache. It gives None if the cache cannot serve this model."""


class Mistake(NamedTuple):
    """A row of mistakes.csv."""

    path: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Evaluation(Metrics):
    """The results of `evaluate`. Accuracies, recalls and precisions are shares from 0 to 1."""

    mean_confidence: float
    """The model's mean confidence, which is close to the accuracy if the model is well calibrated."""
    classes: list[str]
    """The rows and columns of `confusion`: the model's classes, followed by the `missing_classes`."""
    confusion: np.ndarray = field(compare=False, repr=False)
    """Counts of images, with a row for each label and a column for each prediction."""
    mistakes: list[Mistake] = field(repr=False)
    """The `path`, `label`, `predicted` class and `confidence` of each mistake, the most confident first."""
    missing_classes: list[str]
    """The labels that the model has no class for. Their images count as mistakes."""
    seen_in_training: dict[str, str] | None = field(repr=False)
    """For each image that the model was trained on, its path in the training set. This is None if the model's folder
    does not say what it was trained on."""
    fair: Metrics | None
    """The same metrics without the training images and the missing classes. It is None if there are no such images, or
    no others."""
    rejected: list[tuple[str, str]] = field(repr=False)
    """The path of each file that could not be used, with the reason."""
    warnings: list[str]
    """The warnings of this call, also under `quiet`."""

    def _repr_html_(self) -> str:
        percent, names = notebook.percent, sorted(self.recall, key=self.recall.__getitem__)
        totals = [
            ("Images", self.images),
            ("Accuracy", percent(self.accuracy, self.accuracy_interval)),
            ("Balanced accuracy", percent(self.balanced_accuracy, self.balanced_accuracy_interval)),
        ]
        if self.fair:
            fair = percent(self.fair.accuracy, self.fair.accuracy_interval)
            totals.append(("Accuracy without training images and missing classes", fair))
        recalls = {name: percent(self.recall[name], self.recall_interval[name]) for name in names}
        classes = ((name, self.support[name], recalls[name], percent(self.precision[name])) for name in names)
        mistakes = ((*one[:3], percent(one.confidence)) for one in self.mistakes)
        return notebook.section(
            notebook.facts("Evaluation, with 95 % intervals", totals),
            notebook.table("Lowest recall first", ("Class", "Images", "Recall", "Precision"), classes, len(names)),
            notebook.table("Mistakes", ("Path", "Label", "Predicted", "Confidence"), mistakes, len(self.mistakes)),
            notebook.paragraphs(self.warnings),
        )


def run_evaluation(
    model: Path,
    images: Path,
    labels: Path | None,
    reading: Reading,
    out: Path | None,
    cache: Path,
    reporter: Reporter,
    find_network: FindNetwork,
    find_features: FindFeatures,
) -> Evaluation:
    card, value_range = read_card(model), given_range(reading.value_range)
    trained_on = read_trained_on(model, card.sha256)
    root = (photos := open_photos(images, cache, reading)).root
    listing, given = _read_labels(photos, labels, reading, reporter)
    require_shared_class(str(labels or images), sorted(set(given.values())), card.classes)
    only_in_test(given.items(), card.classes)  # It refuses a misspelt class.
    output = None
    if out is not None:
        refuse_class_folder(out, images, listing.paths, listing.classes)
        output = Output("evaluate", out, WRITTEN, [labels, *photos.files], reporter)
        output.require_writable()
    named = [(path, root / path) for path in given]
    weights = trained_on and trained_on.backbone
    features = find_features(card, weights, root, cache, reporter) if weights else None
    scan = partial(features.scan, list(given)) if features else None
    predictions = predict_images(model, named, False, reporter, find_network, value_range, scan)
    require_some(images, predictions.rows, predictions.rejected)
    paths = [row.path for row in predictions.rows]
    digests = {path: one for path, one in zip(paths, file_digests(root, paths, cache), strict=True) if one}
    value_range, group_copies = value_range or card.preprocessing.value_range, None
    if features and trained_on:
        group_copies = partial(features.group_copies, mirror=trained_on.mirror, value_range=value_range)
    scored = {path: given[path] for path in digests}
    seen, duplicates = find_training_images(trained_on, root, digests, scored, group_copies, cache, reporter)
    if trained_on is None:
        reporter.warn(
            f"{model} has no {TRAINED_ON} for this model, so noisylab cannot check whether the model was trained"
            " on these images."
        )
    elif features is None:
        reporter.warn(
            "The backbone's file is no longer where it was in training, so cropped, mirrored and brightened duplicates"
            " of training images are not recognised."
        )
    if seen:
        reporter.warn(
            f"The model was trained on {len(seen):,} of the {len(paths):,} images or on duplicates of them, so the "
            f"results are too good: {abbreviate(list(seen))}."
        )
    groups = _independent_groups(paths, duplicates, listing.groups)
    rejected = sorted([*listing.rejected, *predictions.rejected])
    result = _evaluation(predictions, given, groups, None if trained_on is None else seen, rejected, reporter)
    if output is not None:
        files = _tables(result) | _pictures(result, root, value_range)
        output.write(files, private=[MISTAKES_PICTURE])
    return result


def _read_labels(
    photos: Photos, labels: Path | None, reading: Reading, reporter: Reporter
) -> tuple[Listing, dict[str, str]]:
    """Also gives the labels to score, by path. Where there are splits, these are those of the strictest one."""
    with photos.in_messages():
        listing = list_images(photos.root, photos.inside(labels), reading, expect_all=False, is_test=True)
    for note in listing.summary:
        reporter.say(photos.shown(note))
    reporter.warn(*map(photos.shown, listing.warnings))
    roles = set(listing.splits.values())
    if len(roles) < 2:
        return listing, listing.by_path
    role = "test" if "test" in roles else "validation"
    reporter.say(f"Only the {role} split is scored.")
    return listing, {path: label for path, label in listing.by_path.items() if listing.splits[path] == role}


def _independent_groups(
    paths: Sequence[str], duplicates: list[tuple[str, str]], named: Mapping[str, str]
) -> np.ndarray:
    """A number for each image, which it shares with its duplicates and with the group that the user has `named`."""
    names = [f"group {named[path]}" if path in named else f"image {path}" for path in paths]
    copies = np.array(list(number_groups(paths, duplicates).values()))
    return joined(copies, np.unique(names, return_inverse=True)[1])


def _evaluation(
    predictions: PhotoPredictions,
    given: Mapping[str, str],
    groups: np.ndarray,
    seen: dict[str, str] | None,
    rejected: list[tuple[str, str]],
    reporter: Reporter,
) -> Evaluation:
    rows = predictions.rows
    if missing := sorted({given[row.path] for row in rows} - set(predictions.classes)):
        reporter.warn(f"The model lacks these classes, so their images count as mistakes: {abbreviate(missing, 20)}.")
    classes = [*predictions.classes, *missing]
    numbers = {name: number for number, name in enumerate(classes)}
    labels, predicted = np.array([(numbers[given[row.path]], numbers[row.label]) for row in rows]).T
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, (labels, predicted), 1)
    fair = (labels < len(predictions.classes)) & [row.path not in (seen or ()) for row in rows]
    answers = (Mistake(row.path, given[row.path], row.label, row.confidence) for row in rows)
    return Evaluation(
        **vars(compute_metrics(classes, labels, predicted, groups)),
        mean_confidence=float(np.mean([row.confidence for row in rows])),
        classes=classes,
        confusion=confusion,
        mistakes=sorted((one for one in answers if one.label != one.predicted), key=lambda one: -one.confidence),
        missing_classes=missing,
        seen_in_training=seen,
        fair=compute_metrics(classes, labels[fair], predicted[fair], groups[fair]) if 0 < fair.mean() < 1 else None,
        rejected=rejected,
        warnings=reporter.warnings,
    )


def _tables(result: Evaluation) -> dict[str, str | bytes]:
    seen, names = result.seen_in_training, [text_cell(name) for name in result.classes]
    metrics = {"format": FORMAT} | {one.name: getattr(result, one.name) for one in fields(Metrics)}
    metrics |= {
        "mean_confidence": result.mean_confidence,
        "missing_classes": result.missing_classes,
        "seen_in_training": None if seen is None else len(seen),
        "fair": result.fair and asdict(result.fair),
    }
    counts = ([name, *map(str, row)] for name, row in zip(names, result.confusion, strict=True))
    mistakes = (
        (path_cell(one.path), text_cell(one.label), text_cell(one.predicted), f"{one.confidence:.6f}")
        for one in result.mistakes
    )
    return {
        METRICS: json_text(metrics),
        CONFUSION: csv_text(["label", *names], counts),
        MISTAKES: csv_text(Mistake._fields, mistakes),
        SEEN: csv_text(("path", "training_image"), ([*map(path_cell, pair)] for pair in (seen or {}).items())),
        REJECTED: rejected_csv(result.rejected),
    }


def _pictures(result: Evaluation, root: Path, value_range: ValueRange | None) -> dict[str, str | bytes]:
    worst = []
    for one in result.mistakes[:MISTAKES_SHOWN]:
        with suppress(UnreadableImage):  # The file has gone meanwhile, and mistakes.csv still names it.
            pixels = squeezed(decode(root / one.path, short_side=224, value_range=value_range))
            lines = PurePosixPath(one.path).name, f"label: {one.label}", f"{one.confidence:.0%} {one.predicted}"
            worst.append((pixels, lines))
    return {
        CONFUSION_PICTURE: confusion_picture(result.confusion, result.classes),
        MISTAKES_PICTURE: mistakes_picture(worst),
    }
