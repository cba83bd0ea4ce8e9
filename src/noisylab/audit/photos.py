"""A user's labelled photos as `audit` and `train` both see them: listed and decided on."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from noisylab.audit.inputs import Inputs
from noisylab.datasets.user.decisions import Decision, Decisions, decide
from noisylab.datasets.user.held_out import require_shared_class, with_test_list
from noisylab.datasets.user.listing import Listing, list_images, list_test_images, require_folder
from noisylab.datasets.user.lists import sidecars
from noisylab.datasets.user.packed.samples import packed_labels
from noisylab.datasets.user.walk import is_image, walk
from noisylab.errors import NoisylabError
from noisylab.utils.progress import Reporter

NO_LABEL = ""


@dataclass(frozen=True)
class Labelled:
    """Files that have a label. They may yet turn out to be unreadable."""

    labels: dict[str, str]
    """By path, in the order of the paths."""
    classes: list[str]
    """With those that have a folder but no image."""
    decisions: dict[str, Decision]
    rejected: list[tuple[str, str]]
    listing: Listing
    """As the user's folders or list have them, before any decision."""
    given_classes: list[str] = field(default_factory=list)
    """`classes` before the decisions' `renames` and the classes that they `added`."""
    renames: dict[str, str] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)

    @property
    def has_labels(self) -> bool:
        return self.classes != [NO_LABEL]


def has_no_labels(inputs: Inputs) -> bool:
    """Whether there are images, but neither class folders nor a list that labels them."""
    root = inputs.root
    if inputs.labels or inputs.test_labels or not root.is_dir() or packed_labels(root):
        return False
    folders = (path.rpartition("/")[0] for path, problem in walk(root) if not problem and is_image(root, path))
    first = next(folders, None)
    # An archive of a flat folder usually holds that folder, and not only its files.
    is_top = first == "" or (first is not None and bool(inputs.photos.files))
    if not is_top or any(folder != first for folder in folders):
        return False
    return not sidecars.give_labels(root, sidecars.among(root, dict(walk(root))), inputs.reading)


def _without_labels(root: Path) -> Listing:
    require_folder(root)
    entries = [
        (path, problem or ("" if is_image(root, path) else "it is not an image")) for path, problem in walk(root)
    ]
    if not (paths := sorted(path for path, problem in entries if not problem)):
        raise NoisylabError(f"{root} holds no images.")
    warning = "The images have no labels, so they are checked only for damage, duplicates and outliers."
    warnings = [warning, *sidecars.unread(sidecars.likely(root, dict(entries)))]
    rejected = [one for one in entries if one[1]]
    return Listing(paths, [NO_LABEL] * len(paths), [NO_LABEL], rejected, warnings)


def _with_labels(inputs: Inputs) -> Listing:
    root, reading, photos = inputs.root, inputs.reading, inputs.photos
    listed = photos.label_list(inputs.labels) if inputs.labels else None
    if inputs.test_labels is None:
        return list_images(root, listed, reading)
    test = list_test_images(root, photos.label_list(inputs.test_labels), reading)
    training = list_images(root, listed, reading, leave_out=test.mentioned)
    if test.paths:
        require_shared_class(str(inputs.test_labels), test.classes, training.classes)
    return with_test_list(training, test)


def list_labelled(inputs: Inputs, out: Path, reporter: Reporter, *, unlabelled: bool = False) -> Labelled:
    root, reading, photos = inputs.root, inputs.reading, inputs.photos
    with photos.in_messages():
        listing = _without_labels(root) if unlabelled else _with_labels(inputs)
    for sentence in listing.summary:
        reporter.say(photos.shown(sentence))
    reporter.warn(*map(photos.shown, listing.warnings))
    # The results of an earlier run may lie among the class folders.
    own = out.resolve().relative_to(root.resolve()).as_posix() if out.resolve().is_relative_to(root.resolve()) else ""
    rejected = [(path, reason) for path, reason in listing.rejected if not (own and path.startswith(f"{own}/"))]
    folders = (path.rpartition("/")[2] for path in listing.empty_folders if not f"{own}/".startswith(f"{path}/"))
    empty = {unicodedata.normalize("NFC", name) for name in folders}
    classes = [*listing.classes, *sorted(name for name in empty - set(listing.classes) if name.isprintable())]
    given, file = listing.by_path, inputs.decisions
    with photos.in_messages():
        decided = decide(file, root, classes, given, reading.encoding, reporter.warn) if file else Decisions()
    labels, dropped = decided.apply(given)
    final = decided.classes(classes)
    return Labelled(labels, final, decided.photos, rejected + dropped, listing, classes, decided.renames, decided.added)
