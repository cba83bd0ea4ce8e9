"""CIFAR-10N and CIFAR-100N (Wei et al., 2022): labels that crowd workers gave to the CIFAR training images."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from noisylab.datasets.arrays import check_labels
from noisylab.datasets.copies import mismatch, user_path
from noisylab.datasets.digests import file_digest
from noisylab.datasets.pickles import load_arrays
from noisylab.datasets.source import Download, Location
from noisylab.errors import DamagedError, NoisylabError
from noisylab.files import digest_file
from noisylab.noise.human_sets import HUMAN_ENTRIES

_KEY = "human_labels"
_BASE = "https://raw.githubusercontent.com/UCSC-REAL/cifar-10-100n/49df7d8a69e355470c77c1c2f2424916325a394b/data"
_FULL_SIZE = 50_000


@dataclass(frozen=True)
class _File:
    name: str
    size: int
    sha256: str
    class_count: int


_FILES = {
    "cifar10": _File(
        "CIFAR-10_human.pt",
        2_401_007,
        "873e69c39cb9b5e97fb6bae2d60bb59b38a5cbc31d2b868f7903dcb2b9dd2310",
        10,
    ),
    "cifar100": _File(
        "CIFAR-100_human.pt",
        1_000_959,
        "bd2d80409754d420292d622e15e25248ba21e37d27429efac49c8da723f44394",
        100,
    ),
}


def download(name: str) -> Download:
    file = _file(name)
    return Download(file.name, (f"{_BASE}/{file.name}",), file.size, file.sha256)


def find(name: str, location: Location) -> Path:
    """The file that will be used: the user's, or the place of the download."""
    given = user_path(name, location, _KEY) or location.downloads
    return given if given.is_file() else given / _file(name).name


def content(name: str, location: Location) -> str:
    if _KEY not in location.paths:
        return _file(name).sha256
    path = find(name, location)
    digest = file_digest(path, location.cache)
    if digest != _file(name).sha256:
        _load(name, path)
    return digest


def read_human(name: str, label_set: str, path: Path, true_labels: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The crowd's labels (N,) for the official sample numbers `samples` (N,), whose classes are `true_labels` (N,)."""
    file, entries = _file(name), HUMAN_ENTRIES[name]
    if label_set not in entries:
        raise NoisylabError(f"{name} has no human labels '{label_set}'. It has: {', '.join(entries)}.")
    if true_labels.shape != samples.shape:
        raise ValueError(f"{len(true_labels)} true labels for {len(samples)} samples")
    stored = _load(name, path)
    clean, noisy = (_labels(path, stored, entry, file) for entry in ("clean_label", entries[label_set]))
    if samples.size and not 0 <= samples.min() <= samples.max() < len(clean):
        raise NoisylabError(f"{path} has labels for {len(clean):,} images, too few for this copy of {name}.")
    if differing := int((clean[samples] != true_labels).sum()):
        raise NoisylabError(
            f"{path} does not fit this copy of {name}: its clean labels differ for {differing:,} of "
            f"{len(samples):,} images. The copy must hold the training images in their official order."
        )
    return noisy[samples]


def _file(name: str) -> _File:
    if name not in _FILES:
        raise NoisylabError(f"{name} has no human labels. These datasets have: {', '.join(_FILES)}.")
    return _FILES[name]


def _load(name: str, path: Path) -> dict[str, Any]:
    """The published file, or a shorter one of its form. `torch.save` wrote it: a zip file around one pickle."""
    try:
        with zipfile.ZipFile(path) as packed:
            [pickled] = [entry for entry in packed.namelist() if entry.endswith("/data.pkl")]
            with packed.open(pickled) as file:
                stored = load_arrays(file, path)
    except OSError as error:
        raise NoisylabError(f"cannot read {path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, ValueError) as error:
        problem = f"it is not a complete {_file(name).name}" if path.stat().st_size else "it is empty"
        raise DamagedError(path, problem) from error
    if np.size(stored.get("clean_label", ())) >= _FULL_SIZE and digest_file(path) != _file(name).sha256:
        raise mismatch(name, path, _KEY)
    _labels(path, stored, "clean_label", _file(name))
    return stored


def _labels(path: Path, stored: dict[str, Any], entry: str, file: _File) -> np.ndarray:
    if entry not in stored:
        raise DamagedError(path, f"it has no '{entry}', only: {', '.join(map(str, stored)) or 'nothing'}")
    labels = np.asarray(stored[entry])
    check_labels(path, labels, np.size(stored["clean_label"]), file.class_count)
    return labels.astype(np.int64)
