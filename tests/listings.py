"""Listing files that only start as images do, since a listing decodes nothing."""

from miniatures import write

from noisylab.datasets.source import Reading
from noisylab.datasets.user.listing import list_images

LABELS = {"1.jpg": "cat", "2.jpg": "dog", "my 3.jpg": "cat"}


def photos(root, *paths):
    for path in paths:
        write(root / path, b"\xff\xd8\xff")
    return root


def listed(tmp_path, text, paths=LABELS, **reading):
    return list_images(photos(tmp_path / "photos", *paths), write(tmp_path / "list", text), Reading(**reading))
