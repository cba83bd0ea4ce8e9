"""The list of the images that a model was trained on, and finding them among other images.

The list is a file beside the model and no part of it. With the checksums in the model, anyone who was given the model
could test whether a certain photo was in the training set.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.images.duplicates import find_duplicates
from noisylab.errors import DamagedError
from noisylab.utils.files import json_text, read_versioned
from noisylab.utils.progress import Reporter

FORMAT = 1
TRAINED_ON = "trained_on.json"
GroupCopies = Callable[[Mapping[str, str]], dict[str, int]]
"""From the label of each path to a number for each, which duplicates share."""


class WeightsFile(BaseModel):
    path: str
    sha256: str


class TrainedOn(BaseModel):
    format: int = FORMAT
    model_sha256: str
    """The checksum of the weights that this list belongs to."""
    root: str
    digests: dict[str, str]
    """The SHA-256 of each image, by its path under `root`."""
    backbone: WeightsFile | None = None
    """The file that the frozen backbone came from. Its checksum names the features in the shared cache."""
    labels: dict[str, str] = {}
    """The label of each image, by its path. A plain shape that is turned is a duplicate only under the same label."""
    mirror: bool = True
    """Whether a mirrored or turned picture shows the same class, and so is a duplicate."""

    def text(self) -> str:
        return json_text(self.model_dump())


def read_trained_on(folder: Path, model_sha256: str) -> TrainedOn | None:
    """None if the folder has no list, or only that of another model."""
    if not (file := folder / TRAINED_ON).exists():
        return None
    try:
        stored = TrainedOn.model_validate(read_versioned(file, FORMAT))
    except ValidationError as error:
        raise DamagedError(file, "it is not a list of training images. Run `noisylab train` again") from error
    return stored if stored.model_sha256 == model_sha256 else None


def find_training_images(
    trained_on: TrainedOn | None,
    root: Path,
    digests: Mapping[str, str],
    labels: Mapping[str, str],
    group_copies: GroupCopies | None,
    cache: Path,
    reporter: Reporter,
) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """For the images under `root`: the training image that each one repeats, and the pairs of duplicates among them.

    The same file is found by its checksum. Other duplicates need the training image itself. The resized and
    recompressed ones are found by their pixels, and the cropped, mirrored and brightened ones by `group_copies`.
    """
    known, there = {}, {}
    if trained_on is not None:
        known, folder = {digest: path for path, digest in trained_on.digests.items()}, Path(trained_on.root)
        now = zip(known.items(), file_digests(folder, list(known.values()), cache), strict=True)
        evaluated = set(digests.values())
        unchanged = {digest: path for (digest, path), found in now if found == digest}
        there = {str(folder / path): digest for digest, path in unchanged.items() if digest not in evaluated}
        if gone := len(known.keys() - unchanged.keys() - evaluated):
            reporter.say(
                f"{gone:,} training images are no longer in {folder}, so only exact duplicates of those are recognised."
            )
    files = there | dict(digests)
    # A training image ranks first, so it is named as the original of its duplicates.
    ranks = {path: int(digest not in known) for path, digest in files.items()}
    with reporter.bar("Looking for training images", 1) as update:
        pairs = list(find_duplicates(root, files, ranks, cache).pairs)
        update(1)
    if trained_on is not None and group_copies is not None:
        trained = {path: trained_on.labels.get(known[digest], "") for path, digest in there.items()}
        originals: dict[int, str] = {}
        for path, group in sorted(group_copies(trained | dict(labels)).items(), key=lambda pair: ranks[pair[0]]):
            if (first := originals.setdefault(group, path)) != path:
                pairs.append((path, first))
    repeats = {copy: known[files[first]] for copy, first in pairs if copy in digests and files[first] in known}
    repeats |= {path: known[digest] for path, digest in digests.items() if digest in known}
    return dict(sorted(repeats.items())), [pair for pair in pairs if pair[0] in digests and pair[1] in digests]
