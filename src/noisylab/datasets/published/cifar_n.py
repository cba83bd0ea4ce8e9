"""CIFAR-10N and CIFAR-100N (Wei et al., 2022): labels that crowd workers gave to the CIFAR training images."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from noisylab.datasets.arrays import check_labels
from noisylab.datasets.fetch.digests import file_digest
from noisylab.datasets.fetch.locate import mismatch, user_path
from noisylab.datasets.published.pickles import load_arrays
from noisylab.datasets.registry import SOURCES
from noisylab.datasets.source import Download, Location
from noisylab.errors import DamagedError, NoisylabError
from noisylab.noise.names import HUMAN_ENTRIES
from noisylab.utils.files import digest_file

_KEY = "human_labels"
_BASE = "https://raw.githubusercontent.com/UCSC-REAL/cifar-10-100n/49df7d8a69e355470c77c1c2f2424916325a394b/data"
_FULL_SIZE = 50_000
_FILES = {
    "cifar10": ("CIFAR-10_human.pt", 2_401_007, "873e69c39cb9b5e97fb6bae2d60bb59b38a5cbc31d2b868f7903dcb2b9dd2310"),
    "cifar100": ("CIFAR-100_human.pt", 1_000_959, "bd2d80409754d420292d622e15e25248ba21e37d27429efac49c8da723f44394"),
}


def download(name: str) -> Download:
    file, size, sha256 = _FILES[name]
    return Download(file, (f"{_BASE}/{file}",), size, sha256)


def find(name: str, location: Location) -> Path:
    """The file that will be used: the user's, or the place of the download."""
    given = user_path(name, location, _KEY) or location.downloads
    return given if given.is_file() else given / download(name).name


def content(name: str, location: Location) -> str:
    *_, published = _FILES[name]
    if _KEY not in location.paths:
        return published
    path = find(name, location)
    digest = file_digest(path, location.cache)
    if digest != published:
        _load(name, path)
    return digest


def read_human(name: str, label_set: str, path: Path, true_labels: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The crowd's labels (N,) for the official sample numbers `samples` (N,), whose classes are `true_labels` (N,)."""
    stored = _load(name, path)
    clean, noisy = (_labels(name, path, stored, entry) for entry in ("clean_label", HUMAN_ENTRIES[name][label_set]))
    if samples.size and not 0 <= samples.min() <= samples.max() < len(clean):
        raise NoisylabError(f"{path} has labels for {len(clean):,} images, too few for this copy of {name}.")
    if differing := int((clean[samples] != true_labels).sum()):
        raise NoisylabError(
            f"{path} does not fit this copy of {name}: its clean labels differ for {differing:,} of "
            f"{len(samples):,} images. The copy must hold the training images in their official order."
        )
    return noisy[samples]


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
        problem = f"it is not a complete {download(name).name}" if path.stat().st_size else "it is empty"
        raise DamagedError(path, problem) from error
    if np.size(stored.get("clean_label", ())) >= _FULL_SIZE and digest_file(path) != download(name).sha256:
        raise mismatch(name, path, _KEY)
    _labels(name, path, stored, "clean_label")
    return stored


def _labels(name: str, path: Path, stored: dict[str, Any], entry: str) -> np.ndarray:
    if entry not in stored:
        raise DamagedError(path, f"it has no '{entry}', only: {', '.join(map(str, stored)) or 'nothing'}")
    labels = np.asarray(stored[entry])
    check_labels(path, labels, np.size(stored["clean_label"]), SOURCES[name].class_count or 0)
    return labels.astype(np.int64)
