"""ZIP and tar archives, and WebDataset shards: tar files in which `0001.cls` or `0001.json` labels `0001.jpg`."""

import json
import re
from collections import Counter
from pathlib import Path

from noisylab.datasets.fetch.archives import Budget, extract
from noisylab.datasets.label_formats.grid import MAX_LINE_BYTES, as_text, trim
from noisylab.datasets.label_formats.text import decode
from noisylab.datasets.user.class_checks import are_batches
from noisylab.datasets.user.label_lists import matches, plain
from noisylab.datasets.user.packed.samples import Sample
from noisylab.datasets.user.walk import is_image, is_litter
from noisylab.errors import NoisylabError

SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
_FIELDS = re.compile(r"cls|class|label|json|txt|(?:[^.]+\.(?:cls|txt))")


def samples(budget: Budget, scratch: Path, encoding: str | None, label_column: str | None) -> list[Sample]:
    """Every file in the archive. In a WebDataset shard, a sample's other members become the columns of its image."""
    archive = budget.archive
    names = extract(budget, scratch, lambda name: not any(map(is_litter, name.split("/"))), encoding)
    files = [Sample(name, scratch / name) for name in names]
    return files if is_zip(archive) else _labelled_images(archive, scratch, files, label_column) or files


def is_zip(archive: Path) -> bool:
    return archive.suffix.lower() == ".zip"


def _labelled_images(archive: Path, scratch: Path, files: list[Sample], label_column: str | None) -> list[Sample]:
    """A shard's images, and its files of no sample. A plain archive has none, even with captions beside its images."""
    others: list[tuple[Sample, str]] = []
    images: list[tuple[Sample, str]] = []
    fields: dict[str, dict[str, Sample]] = {}
    for one in files:
        # WebDataset's key ends at the first dot of the file's name.
        extension = one.name.rpartition("/")[2].partition(".")[2]
        key = one.name.removesuffix(extension)
        if is_image(scratch, one.name, by_name=True):
            images.append((one, key))
        elif _FIELDS.fullmatch(extension.lower()):
            fields.setdefault(key, {})[extension.lower()] = one
        else:
            others.append((one, key))
    if 2 * sum(key in fields for _, key in images) <= len(images):
        return []
    columns = {key: _columns(archive, fields.get(key, {})) for _, key in images}
    names = dict(enumerate({name for own in columns.values() for name in own}))
    folders = {one.name.rpartition("/")[0] for one, _ in images}
    has_classes = len(folders) > 1 and not are_batches({folder.rpartition("/")[2] for folder in folders})
    is_named = label_column is not None and plain(label_column) in map(plain, names.values())
    if has_classes and not is_named and not matches(names, "label"):
        return []
    if len(columns) < len(images):
        key = Counter(key for _, key in images).most_common(1)[0][0]
        raise NoisylabError(
            f"{archive} has several images for the sample {key.rstrip('.')!r}, such as a photo and its mask. "
            "Write shards with one image in each sample."
        )
    labelled = [Sample(one.name, one.file, columns[key]) for one, key in images]
    return labelled + [one for one, key in others if key not in columns]


def _columns(archive: Path, fields: dict[str, Sample]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for extension, member in fields.items():
        if member.file.stat().st_size > MAX_LINE_BYTES:
            raise NoisylabError(f"{archive / member.name} is past the limit of {MAX_LINE_BYTES:,} bytes for a label.")
        text = decode(archive / member.name, member.file.read_bytes(), advice="WebDataset stores text as UTF-8.")
        try:
            value = json.loads(text) if extension == "json" else trim(text)
            named = value if isinstance(value, dict) else {extension: value}
            columns |= {name: as_text(cell) for name, cell in named.items()}
        except (ValueError, RecursionError) as error:
            raise NoisylabError(f"{archive / member.name} is not valid JSON ({error}).") from error
    return columns
