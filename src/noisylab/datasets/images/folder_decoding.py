"""How the files of a `kind: folder` dataset become pixels, and what that adds to its cache key."""

import inspect
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.images.bit_depths import read_raster
from noisylab.datasets.images.colour_profiles import to_srgb
from noisylab.datasets.images.decoder import Header, decode, read_header
from noisylab.datasets.images.image_files import ImageFiles
from noisylab.datasets.images.image_repair import without_metadata
from noisylab.datasets.images.range_fitting import choose_range, fitting_sample, held_out_sample, measure_extents
from noisylab.datasets.source import Location, UnreadableImage
from noisylab.datasets.value_range import ValueRange, given_range
from noisylab.errors import NoisylabError
from noisylab.migrations.decoder_change import any_read_anew, is_corrected
from noisylab.utils.files import digest_file, digest_value, read_json, write_json
from noisylab.utils.permissions import private_folder

_CODE = (read_raster, to_srgb, decode, without_metadata, choose_range, is_corrected, ValueRange)
"""One name from each of the other modules whose code the remembered answer depends on."""


@dataclass(frozen=True)
class Decoding:
    value_range: ValueRange | None
    """None if no image needs one."""
    key: dict[str, Any]
    """What joins the dataset's digest. It is empty where every release gave the same pixels."""
    notes: list[str]
    warnings: list[str]

    def applied(self, splits: Mapping[str, ImageFiles]) -> dict[str, ImageFiles]:
        decoder = partial(decode, value_range=self.value_range)
        return {name: replace(files, decode=decoder) for name, files in splits.items()}


def find_decoding(splits: Mapping[str, ImageFiles], digest: str, location: Location) -> Decoding:
    """`digest` covers the files' names, splits and bytes. The answer is remembered, since planning asks every time."""
    given = given_range(location.reading.value_range)
    code = [digest_file(Path(inspect.getfile(one))) for one in (*_CODE, find_decoding)]
    memory = location.cache / "decoding" / f"{digest_value([digest, given and asdict(given), code])}.json"
    with suppress(NoisylabError, KeyError, TypeError):
        stored = read_json(memory)
        return Decoding(**stored | {"value_range": stored["value_range"] and ValueRange(**stored["value_range"])})
    decoding = _opened(splits, digest, given, location.cache)
    with suppress(NoisylabError):  # A cache that cannot be written only costs time.
        private_folder(memory.parent)  # The warnings name files.
        write_json(memory, asdict(decoding))
    return decoding


def _header(file: Path) -> Header:
    try:
        return read_header(file)
    except UnreadableImage:
        return Header()


def _opened(splits: Mapping[str, ImageFiles], digest: str, given: ValueRange | None, cache: Path) -> Decoding:
    root = splits["train"].root
    roles = {name: files.role for files in splits.values() for name in files.names}
    special = {name: header for name in roles if any(header := _header(root / name))}
    deep = [name for name, header in special.items() if header.deep]
    digests = {name: one for name, one in zip(deep, file_digests(root, deep, cache), strict=True) if one}
    sample, role = fitting_sample(digests, roles)
    extents = measure_extents({name: root / name for name in sample})
    held_out = measure_extents({name: root / name for name in held_out_sample(digests, roles)})
    value_range, notes, warnings = choose_range(given, extents, role, "`value_range`", held_out)

    key: dict[str, Any] = {"read_anew": True} if any_read_anew((root / name for name in roles), digest, cache) else {}
    with ThreadPoolExecutor(4) as pool:
        if any(pool.map(lambda name: is_corrected(root / name, value_range), special)):
            key["srgb_in_range"] = value_range and asdict(value_range)
    return Decoding(value_range, key, notes, warnings)
