"""The identity of a backbone that lies in a local folder."""

from contextlib import suppress
from pathlib import Path

from noisylab.datasets.fetch.digests import file_digest
from noisylab.datasets.source import AbsentError
from noisylab.models.backbones.sources import CONFIG, PREPROCESSOR, folder_files, unusual_switches
from noisylab.utils.files import digest_value, read_json


def folder_digest(folder: Path, source: str, cache: Path) -> str:
    """`source` is what the user called the folder."""
    if not folder.is_dir():
        raise AbsentError(f"the backbone {source} is not a folder.")
    parts: dict[str, object] = {name: file_digest(folder / name, cache) for name in folder_files(folder, source)}
    # Release 0.2.0 ignored these switches, so what it computed from such a folder must not be used again.
    with suppress(AttributeError, TypeError):  # Converting the folder says what is wrong with it.
        if PREPROCESSOR in parts and "architecture" not in read_json(folder / CONFIG):
            parts |= unusual_switches(read_json(folder / PREPROCESSOR))
    return digest_value(parts)
