"""A stored model's label for every image in a folder or a list."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from PIL import Image

from noisylab.classifier.model import CARD, WEIGHTS, FindNetwork, load_classifier, read_card
from noisylab.datasets.images.decoder import ImageSource, looks_like_image, read_header
from noisylab.datasets.images.range_fitting import FITTED_ON, describe_range, measure_extents, poor_fits
from noisylab.datasets.source import UnreadableImage
from noisylab.datasets.user.listing import require_some
from noisylab.datasets.user.packed.unpacking import open_photos
from noisylab.datasets.user.walk import is_image, walk
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError, abbreviate
from noisylab.features.backbone import batch_size
from noisylab.features.file_batches import in_batches
from noisylab.migrations.model_decoding import FIRST_WITH_RANGE
from noisylab.outputs import Output, refuse_class_folder
from noisylab.training.device import find_device
from noisylab.utils import notebook
from noisylab.utils.files import default_cache
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell, rejected_csv, text_cell
from noisylab.utils.streams import Stream, generator

if TYPE_CHECKING:
    from pandas import DataFrame

Picture = str | os.PathLike[str] | Image.Image
Scan = Callable[[ValueRange | None], tuple[Mapping[str, np.ndarray], Mapping[str, str]]]
"""For a value range: the frozen backbone's features by the images' names, and the reason for each image without."""


class Prediction(NamedTuple):
    path: str
    label: str
    confidence: float
    unknown: bool | None
    """Whether the image is unlike all that the model learnt from. None from a model that cannot tell."""


@dataclass(frozen=True)
class PhotoPredictions:
    """The results of `predict`."""

    rows: list[Prediction]
    """The `path`, `label`, `confidence` and `unknown` of each image, in the order of the paths or of your list."""
    rejected: list[tuple[str, str]]
    """The path of each file that could not be used, with the reason."""
    classes: list[str]
    """The names of the model's classes."""
    probabilities: np.ndarray | None = field(compare=False)
    """An array with a row for each of `rows` and a column for each class, if you asked for it."""

    def to_frame(self) -> "DataFrame":
        """Give the predictions as a table.

        Returns:
            A pandas data frame with the columns of the CSV file that `predict` writes.

        Example:
            >>> predict("model", "new_photos").to_frame().sort_values("confidence")
        """
        from pandas import DataFrame

        table = DataFrame(self.rows)
        if self.probabilities is None:
            return table
        return table.join(DataFrame(self.probabilities, columns=self.classes).add_prefix("p_"))

    def __repr__(self) -> str:
        return f"<PhotoPredictions for {len(self.rows):,} images, {len(self.rejected):,} rejected>"

    def _repr_html_(self) -> str:
        words = {True: "yes", False: "no", None: ""}
        cells = ((row.path, row.label, notebook.percent(row.confidence), words[row.unknown]) for row in self.rows)
        return notebook.section(
            notebook.table("Predictions", ("Path", "Label", "Confidence", "Unknown"), cells, len(self.rows)),
            notebook.table("Files not used", ("Path", "Reason"), self.rejected, len(self.rejected)),
        )


def rejected_file(out: Path) -> Path:
    return out.with_name(f"{out.stem}.rejected.csv")


def run_prediction(
    model: Path,
    images: Picture | Iterable[Picture],
    out: Path | None,
    probabilities: bool,
    reporter: Reporter,
    find_network: FindNetwork,
    value_range: ValueRange | None = None,
) -> PhotoPredictions:
    output = None if out is None else _claim(out, model, reporter)
    place = Path(images) if isinstance(images, str | os.PathLike) else None
    if place is None:
        named, rejected = _in_list(images), list[tuple[str, str]]()
    else:
        with (photos := open_photos(place, default_cache())).in_messages():
            named, rejected = _under(photos.root)
    classes = read_card(model).classes
    if out is not None and output is not None:
        if place is not None:
            refuse_class_folder(out, place, (name for name, _ in named), classes)
        output.require_writable()
    result = predict_images(model, named, probabilities, reporter, find_network, value_range)
    require_some(place or "the list", result.rows, [*rejected, *result.rejected])
    result = replace(result, rejected=sorted([*rejected, *result.rejected]))
    if out is not None and output is not None:
        output.write(_files(result, out))
    return result


def predict_images(
    model: Path,
    named: Sequence[tuple[str, ImageSource]],
    probabilities: bool,
    reporter: Reporter,
    find_network: FindNetwork,
    value_range: ValueRange | None,
    scan: Scan | None = None,
) -> PhotoPredictions:
    """The predictions for these images, each under its name. An image that cannot be read is rejected."""
    device = find_device(warn=reporter.warn)
    classifier = load_classifier(model, find_network).to(device)
    card = classifier.card
    if card.origin is not None:
        reporter.say(
            f"{model} was exported from a table's run, so it cannot detect unknown images, and its confidence is not"
            " calibrated."
        )
    elif card.format == 1:
        reporter.warn(
            f"{model} has format 1, so it cannot detect unknown images, and its confidence is not calibrated. Train it"
            " again."
        )
    if card.precision and classifier.extractor is not None and scan is None:
        classifier.extractor.speed_up(card.precision, device, torch.get_num_threads())
    if classifier.extractor is not None and scan is None:
        classifier.extractor.use_apple_gpu(reporter.warn)
    size = batch_size(card.preprocessing.size, device, threaded=bool(card.precision))
    rows, kept, failed = [], [], dict[int, str]()
    value_range = _prediction_range(named, card.format, card.preprocessing.value_range, value_range, reporter)
    known, unreadable = scan(value_range) if scan else ({}, {})
    failed |= {number: unreadable[name] for number, (name, _) in enumerate(named) if name in unreadable}
    numbers = [number for number in range(len(named)) if number not in failed]

    def prepare(number: int) -> tuple[np.ndarray, ...]:
        return () if scan and card.head_only else classifier.prepare(named[number][1], value_range)

    for batch in in_batches(prepare, numbers, size, failed, reporter, "Predicting"):
        features = np.stack([known[named[number][0]] for number in batch]) if scan else None
        chances, unknown = classifier.judge(list(batch.values()), device, features)
        for row, number in enumerate(batch):
            label, confidence = card.classes[chances[row].argmax()], float(chances[row].max())
            is_unknown = None if unknown is None else bool(unknown[row])
            rows.append(Prediction(named[number][0], label, confidence, is_unknown))
        kept += [chances.astype(np.float32)] * probabilities
    rejected = [(named[number][0], reason) for number, reason in sorted(failed.items())]
    return PhotoPredictions(rows, rejected, card.classes, np.vstack(kept) if kept else None)


def _files(result: PhotoPredictions, out: Path) -> dict[str, str]:
    extra = np.empty((len(result.rows), 0)) if result.probabilities is None else result.probabilities
    header = [*Prediction._fields, *(f"p_{name}" for name in result.classes[: extra.shape[1]])]
    words = {True: "true", False: "false", None: ""}
    cells = (
        [
            path_cell(row.path),
            text_cell(row.label),
            f"{row.confidence:.6f}",
            words[row.unknown],
            *map("{:.6f}".format, own),
        ]
        for row, own in zip(result.rows, extra, strict=True)
    )
    files = {out.name: csv_text(header, cells)}
    if result.rejected or rejected_file(out).exists():
        files[rejected_file(out).name] = rejected_csv(result.rejected)
    return files


def _claim(out: Path, model: Path, reporter: Reporter) -> Output:
    """Before the work, which may take hours."""
    if out.is_dir():
        raise NoisylabError(f"{out} is a folder. Give --out the name of a file, such as predictions.csv.")
    if looks_like_image(out) or out.resolve() in ((model / CARD).resolve(), (model / WEIGHTS).resolve()):
        raise NoisylabError(f"{out} names an image or a part of the model. Give --out the name of a CSV file.")
    return Output("predict", out.parent, (out.name, rejected_file(out).name), (), reporter, out.stem)


def _in_list(images: object) -> list[tuple[str, ImageSource]]:
    """A path is named as given, and an image by its place in the list."""
    named: list[tuple[str, ImageSource]] = []
    for number, image in enumerate(images if isinstance(images, Iterable) else [images]):
        if isinstance(image, Image.Image):
            named.append((str(number), image))
        elif isinstance(image, str | os.PathLike):
            named.append((os.fspath(image), Path(image)))
        else:
            raise NoisylabError(f"item {number} of the images is a {type(image).__name__}. Give paths or PIL images.")
    if not named:
        raise NoisylabError("the list holds no images.")
    return named


def _under(images: Path) -> tuple[list[tuple[str, ImageSource]], list[tuple[str, str]]]:
    if images.is_file():
        return [(images.name, images)], []
    if not images.is_dir():
        raise NoisylabError(f"{images} does not exist.")
    entries = sorted(walk(images), key=lambda entry: entry[0])
    paths = [path for path, problem in entries if not problem and is_image(images, path)]
    if not paths:
        raise NoisylabError(f"{images} holds no images.")
    return [(path, images / path) for path in paths], [(path, problem) for path, problem in entries if problem]


def _prediction_range(
    images: Sequence[tuple[str, ImageSource]],
    version: int,
    stored: ValueRange | None,
    given: ValueRange | None,
    reporter: Reporter,
) -> ValueRange | None:
    """The range for these named images: the one that the user has `given`, or else the model's."""
    if not (deep := _deep_sample(images)):
        return None
    if version < FIRST_WITH_RANGE and given is None:
        reporter.warn(
            "This model is from an earlier release, which scaled each 16-bit, signed or float image by its own values, "
            "and it predicts in the same way. Train it again to get one scale for all images."
        )
        return None
    if (value_range := given or stored) is None:
        raise NoisylabError(
            f"the model has no value range, and 16-bit, signed or float images need one: {abbreviate(sorted(deep))}. "
            "Give the values that are black and white, such as --value-range 0 4095 for 12 bits."
        )
    reporter.say(describe_range(value_range, "is the one you gave" if given else "is the model's"))
    reporter.warn(*poor_fits(value_range, measure_extents(deep), fitted=False))
    return value_range


def _deep_sample(images: Sequence[tuple[str, ImageSource]]) -> dict[str, ImageSource]:
    deep: dict[str, ImageSource] = {}
    for number in generator(0, Stream.AUDIT).permutation(len(images)):
        name, source = images[number]
        with suppress(UnreadableImage):
            if read_header(source).deep:
                deep[name] = source
        if len(deep) == FITTED_ON:
            break
    return deep
