"""Which training photos are left out: the audit's findings on them, put through the one rule for outcomes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from noisylab.audit.findings import judge
from noisylab.audit.outcome.rules import Photo
from noisylab.audit.photos import Labelled
from noisylab.audit.record import photos_of
from noisylab.audit.scan.copies import Copies
from noisylab.audit.scan.scanner import Scanner
from noisylab.errors import DamagedError
from noisylab.pipeline.keys.units import make_key
from noisylab.utils.files import read_json, write_json


@dataclass(frozen=True)
class Screening:
    """How the training photos are audited."""

    keep_suspects: bool
    store: Path | None = None
    """A folder that keeps the findings until the training ends. On another machine, rounding could tip one finding,
    and the run would not resume."""
    code: tuple[str, ...] = ()
    """What identifies the version of the code, so that findings by other code are not used."""


def audit_training_photos(
    labelled: Labelled, digests: Mapping[str, str], copies: Copies, scanner: Scanner, screening: Screening
) -> list[Photo]:
    """The findings on the photos in `digests`, which must hold no validation or test photo."""
    given, paths = labelled.listing.by_path, list(digests)
    copies = Copies(*(np.unique(numbers, return_inverse=True)[1] for numbers in copies))
    if screening.keep_suspects and copies.groups.max() + 1 == len(paths):  # No finding could change an outcome.
        return [Photo(path, given[path]) for path in paths]
    labels = [(given[path], labelled.listing.votes.get(path)) for path in paths]
    key = make_key([scanner.backbone.kind, digests, labels, [one.tolist() for one in copies], screening.code])
    stored = screening.store and screening.store / f"{key}.suspects.json"
    if stored:
        with suppress(DamagedError, TypeError):
            return [Photo(*row) for row in read_json(stored)]
    present = set(map(given.get, paths))
    classes = [name for name in labelled.given_classes if name in present]
    own = replace(labelled, classes=classes, given_classes=classes)
    photos = photos_of(labelled, judge(own, digests, copies, scanner).findings, scanner.file_sizes, digests)
    # `find_leaks` has dealt with the splits and groups, which may also change while these findings are stored.
    photos = [photo._replace(split="", group="") for photo in photos]
    if stored:
        write_json(stored, photos)
    return photos
