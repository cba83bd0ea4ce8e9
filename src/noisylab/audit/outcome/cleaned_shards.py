"""A cleaned set as WebDataset shards. They hold the photos' own bytes, and the same photos give the same shards."""

import filecmp
import io
import json
import re
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from PIL import Image

from noisylab.audit.outcome.cleaned_folder import is_empty, not_empty, put_in_place
from noisylab.audit.record import Photo
from noisylab.datasets.user.class_names import in_order
from noisylab.datasets.user.walk import is_image
from noisylab.shards.layout import shard_name
from noisylab.utils.files import writing

CLASSES = "classes.txt"
MOST_PHOTOS, MOST_BYTES = 1000, 500_000_000
"""Of one shard, unless a single photo is larger."""


def write_shards(out: Path, root: Path, photos: Sequence[Photo]) -> None:
    """The folder appears whole or not at all. One that holds anything but just these shards is refused."""
    out, classes = out.resolve(), in_order(photo.label for photo in photos if photo.label)
    shards, numbers = dict(_divide(photos)), {name: number for number, name in enumerate(classes)}
    names, is_new = sorted([*shards, *[CLASSES] * bool(classes)]), is_empty(out)
    if not is_new and (not out.is_dir() or sorted(file.name for file in out.iterdir()) != names):
        raise not_empty(out)
    with writing(out), tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
        (new := Path(scratch, "new")).mkdir()
        if classes:
            (new / CLASSES).write_bytes("".join(f"{name}\n" for name in classes).encode())
        first = 0
        for name, own in shards.items():
            _write_shard(new / name, root, own, first, numbers)
            first += len(own)
        if is_new:
            put_in_place(new, out)
        elif filecmp.cmpfiles(new, out, names, shallow=False)[0] != names:
            raise not_empty(out)


def _divide(photos: Sequence[Photo]) -> Iterator[tuple[str, list[Photo]]]:
    """Each shard's name and photos. The order of the digests mixes the classes, as a reader's small buffer cannot."""
    splits: dict[str, list[list[Photo]]] = {}
    sizes: dict[str, int] = {}
    for photo in sorted(photos, key=lambda photo: (photo.digest, photo.path)):
        shards = splits.setdefault(split := photo.split or "train", [])
        if not shards or len(shards[-1]) == MOST_PHOTOS or sizes[split] + photo.size > MOST_BYTES:
            shards.append([])
            sizes[split] = 0
        shards[-1].append(photo)
        sizes[split] += photo.size
    for name, own in sorted(splits.items()):
        yield from ((shard_name(name, number), shard) for number, shard in enumerate(own))


def _write_shard(file: Path, root: Path, photos: Sequence[Photo], first: int, numbers: dict[str, int]) -> None:
    with tarfile.open(file, "w", format=tarfile.USTAR_FORMAT) as shard:
        for key, photo in enumerate(photos, first):
            notes = {
                name: value for name in ("path", "label", "group", "true_label") if (value := getattr(photo, name))
            }
            members = {_extension(root, photo.path): (root / photo.path).read_bytes()}
            members |= {"cls": b"%d" % numbers[photo.label]} if photo.label else {}
            for extension, content in (members | {"json": json.dumps(notes).encode()}).items():
                # Keys are numbers, since WebDataset would merge two samples whose names agree up to a dot.
                header = tarfile.TarInfo(f"{key:08d}.{extension}")
                header.size = len(content)
                shard.addfile(header, io.BytesIO(content))


def _extension(root: Path, path: str) -> str:
    """WebDataset chooses its decoder by this, so a file that lacks an image's suffix gets that of its format."""
    suffix = PurePosixPath(path).suffix
    if not is_image(root, suffix, by_name=True):
        with Image.open(root / path) as image:
            suffix = image.format or "image"
    return re.sub(r"^(jpeg|jpe|jfif|mpo)$", "jpg", suffix.lower().lstrip("."))
