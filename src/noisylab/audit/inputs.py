"""What `audit` and `train` are both given."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from noisylab.datasets.source import Reading
from noisylab.errors import NoisylabError
from noisylab.utils.files import default_cache

if TYPE_CHECKING:
    from noisylab.datasets.user.packed.unpacking import Photos

BACKBONE = "facebook/dinov2-small"
METHOD = "confidence_l"
"""With no image filter: the audit has removed the damage, so that filter would drop only the hard photos."""
REVIEW = 2000
"""How many thumbnails the review page holds. It loads further pictures from the folder."""


@dataclass(frozen=True)
class Inputs:
    images: Path
    """What the user named: a folder, an archive, shards or Parquet files. The images are read from `root`."""
    labels: Path | None = None
    decisions: Path | None = None
    backbone: str | None = None
    weights: Path | None = None
    image_size: int | None = None
    cache: Path | None = None
    mirror: bool = True
    """Whether a mirrored or turned picture shows the same class."""
    reading: Reading = field(default_factory=Reading)
    test_labels: Path | None = None
    """A list of their own for the test images."""

    def __post_init__(self) -> None:
        if self.weights is not None and not self.backbone:
            raise NoisylabError(
                f"--weights needs --backbone, the timm model that {self.weights} is for, such as resnet18.a1_in1k."
            )

    @cached_property
    def photos(self) -> "Photos":
        """Packed images are unpacked into the cache when this is first asked for."""
        from noisylab.datasets.user.packed.unpacking import open_photos  # `--help` needs none of the readers.

        return open_photos(self.images, self.cache or default_cache(), self.reading)

    @property
    def root(self) -> Path:
        """The folder that the paths of a listing are relative to."""
        return self.photos.root

    @property
    def backbone_name(self) -> str:
        return self.backbone or BACKBONE

    @property
    def files(self) -> tuple[Path | None, ...]:
        return self.labels, self.test_labels, self.decisions, self.weights, *self.photos.files
