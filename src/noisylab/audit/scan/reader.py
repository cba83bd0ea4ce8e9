"""From a user's files to pixels for the photo commands: in sRGB, with one value range for the whole dataset."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from noisylab.audit.scan.cache import Cache
from noisylab.audit.scan.cache_keys import versioned
from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.images.decoder import MAX_BYTES, Header, read_header
from noisylab.datasets.images.range_fitting import Extent, choose_range, fitting_sample, held_out_sample, measure_extent
from noisylab.datasets.source import Role, UnreadableImage
from noisylab.datasets.value_range import ValueRange
from noisylab.features.file_batches import in_batches
from noisylab.features.pixels import working_image
from noisylab.migrations.decoder_change import is_corrected
from noisylab.utils.progress import Reporter

CHANGED = "the file changed while it was read"


class PhotoReader:
    """Reads the files under `root`. Arguments called `places` give a path for each digest of a file's bytes."""

    def __init__(self, root: Path, side: int, given: ValueRange | None, cache: Cache, reporter: Reporter) -> None:
        self.root, self.side, self.cache, self.reporter = root, side, cache, reporter
        self._given = given
        self.value_range: ValueRange | None = None
        """None until `settle_range` has met an image that needs one."""
        self._headers: dict[str, Header] = {}
        self._special: dict[str, str] = {}
        """The places of the dataset's files that are deep or have a colour profile."""

    def read_headers(self, places: Mapping[str, str]) -> None:
        """Must come before `entry` is asked about these files."""
        kind, new = versioned("header/1"), {}
        for digest in places.keys() - self._headers.keys():
            if (stored := self.cache.get(kind, digest)) is not None:
                self._headers[digest] = Header(*map(bool, stored))
            else:
                with suppress(UnreadableImage):
                    self._headers[digest] = new[digest] = read_header(self.root / places[digest])
        # Only the header was read, so the digests are checked once more before anything is stored under them.
        now = file_digests(self.root, [places[digest] for digest in new], self.cache.folder) if new else []
        self.cache.put((kind, one, bytes(new[one])) for one, found in zip(new, now, strict=True) if one == found)

    def settle_range(self, digests: Mapping[str, str], roles: Mapping[str, Role]) -> None:
        """Choose the range, and say so. Both arguments are by path, and a path without a role is for training."""
        places = {digest: path for path, digest in digests.items()}
        self.read_headers(places)
        self._special |= {digest: path for digest, path in places.items() if any(self._header(digest))}
        if self.value_range is None:
            deep = {path: one for path, one in digests.items() if self._header(one).deep}
            sample, role = fitting_sample(deep, roles)
            extents, held_out = (self._extents(paths, digests) for paths in (sample, held_out_sample(deep, roles)))
            self.value_range, notes, warnings = choose_range(self._given, extents, role, "--value-range", held_out)
            for note in notes:
                self.reporter.say(note)
            self.reporter.warn(*warnings)

    def _extents(self, paths: list[str], digests: Mapping[str, str]) -> dict[str, Extent]:
        places, kind = {digests[path]: path for path in paths}, versioned("extent/1", measure_extent.__module__)
        measured = self._remembered("Measuring values", kind, places, measure_extent)
        return {places[digest]: Extent(*extent) for digest, extent in measured if extent}

    def entry(self, digest: str) -> str:
        """What names a file's pixels in the cache. For a plain 8-bit file, that is its digest."""
        deep, profile = self._header(digest)
        return digest + (f"/{self._range_name()}" if deep else "") + "/sRGB" * profile

    def is_deep(self, digest: str) -> bool:
        """Whether the file holds 16-bit or float values, which need the value range."""
        return self._header(digest).deep

    def pixels(self, path: str, digest: str) -> np.ndarray:
        return working_image(self.read(path, digest), self.side, self.value_range)

    def changes(self) -> list[str]:
        """What joins a model's key. It is empty where 0.2.0 gave the same pixels for the whole dataset."""
        kind = versioned(f"corrected/1/{self.side}/{self._range_name()}", is_corrected.__module__)
        answers = self._remembered(
            "Comparing pixels", kind, self._special, lambda data: is_corrected(data, self.value_range, self.side)
        )
        return [f"sRGB in {self._range_name()}"] if any(answer for _, answer in answers) else []

    def _header(self, digest: str) -> Header:
        return self._headers.get(digest, Header())

    def _range_name(self) -> str:
        return json.dumps(self.value_range and astuple(self.value_range))

    def read(self, path: str, digest: str) -> bytes:
        """The bytes of a file, which must still have this digest."""
        try:
            with (self.root / path).open("rb") as file:
                data = file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES) + 1)
        except OSError as error:
            raise UnreadableImage(path, f"the file cannot be read ({error.strerror})") from error
        if hashlib.sha256(data).hexdigest() != digest:
            raise UnreadableImage(path, CHANGED)
        return data

    def _remembered(
        self, title: str, kind: str, places: Mapping[str, str], compute: Callable[[bytes], Any]
    ) -> Iterator[tuple[str, Any]]:
        """Each readable file's digest, with the JSON value that `compute` gives for its bytes."""

        def encoded(digest: str) -> bytes:
            return json.dumps(compute(self.read(places[digest], digest))).encode()

        stored = {digest: self.cache.get(kind, digest) for digest in sorted(places)}
        yield from ((digest, json.loads(value)) for digest, value in stored.items() if value is not None)
        pending = [digest for digest, value in stored.items() if value is None]
        for batch in in_batches(encoded, pending, 16, {}, self.reporter, title):
            self.cache.put((kind, digest, value) for digest, value in batch.items())
            yield from ((digest, json.loads(value)) for digest, value in batch.items())
