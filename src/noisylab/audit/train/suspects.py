"""Which training photos are left out: the audit's findings on them, put through the one rule for outcomes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from noisylab.audit.findings import judge_training
from noisylab.audit.photos import Labelled
from noisylab.audit.record import Photo, photos_of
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


def audit_photos(
    labelled: Labelled, digests: Mapping[str, str], copies: Copies, scanner: Scanner, screening: Screening
) -> list[Photo]:
    """What `noisylab audit` finds on the training photos, and the held-out photos as they are listed."""
    listing, given = labelled.listing, labelled.listing.by_path
    copies = Copies(*(np.unique(numbers, return_inverse=True)[1] for numbers in copies))
    plain = [
        Photo(path, given[path], split=listing.splits.get(path, ""), group=listing.groups.get(path, ""))
        for path in digests
    ]
    if screening.keep_suspects and copies.groups.max() + 1 == len(digests):  # No finding could change an outcome.
        return plain
    votes = [listing.votes.get(path) for path in digests]
    code = [*screening.code, *scanner.reader.changes()]
    key = make_key([scanner.backbone.kind, dict(digests), plain, votes, [one.tolist() for one in copies], code])
    stored = screening.store and screening.store / f"{key}.suspects.json"
    if stored:
        with suppress(DamagedError, TypeError):
            return [Photo(*row) for row in read_json(stored)]
    photos = photos_of(labelled, judge_training(labelled, digests, copies, scanner), scanner.file_sizes, digests)
    if stored:
        write_json(stored, photos)
    return photos
