"""The releases, taken from this repository's history, and the environment in which a checkout runs."""

import os
import subprocess
from pathlib import Path

from noisylab.utils import telemetry

RELEASES = {"0.1.0": "55658c5e5f3fe490791f7f8f2a1e3be93c456045", "0.2.0": "8a8688239bdc490ff30710df3b019156ef685f1d"}
"""The commit of each release, oldest first."""
LATEST = list(RELEASES)[-1]
REPOSITORY = Path(__file__).resolve().parents[2]


class NoHistoryError(Exception):
    """The commit cannot be had, as in a shallow clone or an unpacked archive."""


def export(folder: Path, release: str = LATEST) -> Path:
    """Unpack a release into `folder`, and give that folder."""
    try:
        archive = subprocess.run(["git", "archive", RELEASES[release]], cwd=REPOSITORY, capture_output=True)
    except OSError as error:
        raise NoHistoryError(f"cannot run git to get the release {release}: {error.strerror}") from error
    if archive.returncode:
        raise NoHistoryError(
            f"the Git history of {REPOSITORY} lacks the release {release} ({archive.stderr.decode().strip()})."
            " Use a full clone, or run `git fetch --unshallow`."
        )
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def environment(checkout: Path, cache: Path) -> dict[str, str]:
    """For running the package in `checkout` on one CPU thread, offline."""
    return {
        **os.environ,
        **telemetry.ENVIRONMENT,  # The release did not turn it off.
        **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
        "PYTHONPATH": str(checkout / "src"),
        "CUDA_VISIBLE_DEVICES": "",
        "HF_HUB_OFFLINE": "1",
        "NOISYLAB_CACHE": str(cache),
        "NOISYLAB_MIRROR": "file:///nothing-is-downloaded",
    }
