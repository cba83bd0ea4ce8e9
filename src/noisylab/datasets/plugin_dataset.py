"""A dataset that a plug-in's function returns. It is keyed by what comes back, whichever code and files made that."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
from PIL import Image

from noisylab.datasets.source import Content, Dataset, Download, Location, Role, Split
from noisylab.datasets.user import class_names
from noisylab.errors import NoisylabError, abbreviate, suggest
from noisylab.plugins.definitions import Definition
from noisylab.utils.files import digest_value

LARGEST_RESIDENT_SIDE = 128
MAX_CLASSES = 100_000
ROLES = get_args(Role)


class Reader:
    """With the functions that a reader's module has."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    def downloads(self, name: str, location: Location) -> list[Download]:
        return []

    def content(self, name: str, location: Location) -> Content:
        dataset, pixels, shapes = self.read(name, location), hashlib.sha256(), set()
        for split in dataset.splits.values():
            for image in map(split.image, range(len(split.labels))):
                shapes.add(image.shape[:2])
                pixels.update(repr(image.shape).encode() + image.tobytes())
        labels = {role: split.labels.tolist() for role, split in dataset.splits.items()}
        height, width = min(shapes)
        small = len(shapes) == 1 and height == width <= LARGEST_RESIDENT_SIDE
        digest = digest_value([list(dataset.classes), labels, pixels.hexdigest()])
        notices = [*dataset.warnings, *_leak_notices(dataset)]
        return Content(digest, classes=len(dataset.classes), notices=notices, side=height if small else None)

    def read(self, name: str, location: Location) -> Dataset:
        def path() -> Path:
            if "path" not in location.paths:
                raise NoisylabError(f"{self.definition} takes a path. Set datasets.{name}.path.")
            return location.paths["path"]

        returned = self.definition(optional=path)
        try:
            return _dataset(returned)
        except NoisylabError as error:
            raise NoisylabError(f"{self.definition} {error}") from None
        except Exception as error:  # A lazy dataset runs the user's code for each sample.
            raise self.definition.failure(error) from error


def _leak_notices(dataset: Dataset) -> Iterator[str]:
    """The function's splits are kept as they are, since they may be those of a published benchmark."""
    digests = {
        role: [hashlib.sha256(image.data).digest() for image in map(split.image, range(len(split.labels)))]
        for role, split in dataset.splits.items()
    }
    training = set(digests.pop("train"))
    for role, own in digests.items():
        if count := sum(digest in training for digest in own):
            share = f"{count:,} of the {len(own):,} {role} images"
            yield f"{share} are also training images, so the {role} accuracy is too high."


def _dataset(returned: Any) -> Dataset:
    if not isinstance(returned, Mapping) or not {"train", "test"} <= returned.keys():
        raise NoisylabError('must return {"train": (images, labels), "test": (images, labels)}')
    for key in returned.keys() - set(ROLES):
        raise NoisylabError(f"returns the unknown split {key!r}. {suggest(str(key), ROLES)}")
    parts = {role: _pairs(role, returned[role]) for role in ROLES if role in returned}
    classes, warnings = _classes(parts["train"][1]), []
    numbers = {label: number for number, label in enumerate(classes)}
    if empty := sorted(numbers.keys() - set(parts["train"][1])):
        warnings.append(f"Classes with no training image: {abbreviate(list(map(str, empty)))}.")
    images = [image for own, _ in parts.values() for image in own]
    side = images[0].shape[0]
    grey = side <= LARGEST_RESIDENT_SIDE and all(image.shape == (side, side, 1) for image in images)
    splits = {}
    for role, (own, labels) in parts.items():
        if unknown := sorted(set(labels) - numbers.keys(), key=str):
            raise NoisylabError(f"has {role} labels that training lacks: {abbreviate(list(map(repr, unknown)))}")
        origins = [f"{role}/{number:05d}" for number in range(len(own))]
        image = partial(_with_channels, own, 1 if grey else 3)
        splits[str(role)] = Split(role, np.array([numbers[one] for one in labels]), origins, image, from_files=False)
    return Dataset([str(label) for label in classes], splits, warnings=warnings)


def _with_channels(images: list[np.ndarray], channels: int, number: int) -> np.ndarray:
    return np.ascontiguousarray(np.broadcast_to(images[number], (*images[number].shape[:2], channels)))


def _pairs(role: str, given: Any) -> tuple[list[np.ndarray], list[int | str]]:
    """From a tuple (images, labels), or from a sequence of (image, label) such as one of torchvision's datasets."""
    if isinstance(given, tuple) and len(given) == 2:
        images, labels = given
        if len(images) != len(labels):
            raise NoisylabError(f"has {len(images):,} {role} images and {len(labels):,} labels")
        samples = list(zip(images, labels, strict=True))
    else:
        samples = [given[number] for number in range(len(given))]
    if not samples or any(len(sample) != 2 for sample in samples):
        raise NoisylabError(f"must give {role} as a tuple (images, labels), or as pairs (image, label), and not empty")
    return [_pixels(role, image) for image, _ in samples], [_label(role, label) for _, label in samples]


def _pixels(role: str, image: Any) -> np.ndarray:
    if isinstance(image, Image.Image) and image.mode not in ("L", "RGB", "F") and not image.mode.startswith("I"):
        image = image.convert("RGB")
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8:
        raise NoisylabError(
            f"has {role} images of {pixels.dtype}. Give uint8 from 0 to 255, or Pillow's images, with no transform."
        )
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3))):
        raise NoisylabError(f"has a {role} image of shape {pixels.shape}. Give (H, W), (H, W, 1) or (H, W, 3).")
    return np.atleast_3d(pixels)


def _label(role: str, label: Any) -> int | str:
    value = array.item() if (array := np.asarray(label)).size == 1 else label
    if isinstance(value, str) or (isinstance(value, int) and 0 <= value < MAX_CLASSES):
        return value if isinstance(value, str) else int(value)
    raise NoisylabError(f"has the {role} label {value!r}. Give names, or whole numbers from 0 to {MAX_CLASSES - 1:,}.")


def _classes(labels: list[int | str]) -> Sequence[int | str]:
    names = [label for label in labels if isinstance(label, str)]
    if 0 < len(names) < len(labels):
        raise NoisylabError("mixes names and numbers as labels")
    if len(set(labels)) < 2:
        raise NoisylabError("needs at least two classes in training")
    return class_names.in_order(names) if names else range(max(map(int, labels)) + 1)
