"""What every reader of packed images gives."""

from dataclasses import dataclass, field
from pathlib import Path

LABELS_FOLDER = ".labels"
"""Within an unpacked folder, this holds the one list of the labels that were packed with the images."""


@dataclass(slots=True)
class Sample:
    """One file that has been unpacked into a scratch folder."""

    name: str
    """Its path within the archive, with forward slashes."""
    file: Path
    columns: dict[str, str] = field(default_factory=dict)
    """The label and the other values that the format stores with an image."""


def packed_labels(root: Path) -> Path | None:
    """The list of labels in a folder that was unpacked from WebDataset shards or Parquet files."""
    return next((root / LABELS_FOLDER).glob("*"), None) if (root / LABELS_FOLDER).is_dir() else None
