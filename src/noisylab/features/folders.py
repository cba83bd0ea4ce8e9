"""The identity of a backbone that lies in a local folder."""

from pathlib import Path

from noisylab.datasets.fetch.digests import file_digest
from noisylab.datasets.source import AbsentError
from noisylab.models.backbones.sources import folder_files
from noisylab.utils.files import digest_value


def folder_digest(folder: Path, source: str, cache: Path) -> str:
    """`source` is what the user called the folder."""
    if not folder.is_dir():
        raise AbsentError(f"the backbone {source} is not a folder.")
    return digest_value({name: file_digest(folder / name, cache) for name in folder_files(folder, source)})
