"""The features of a stored model's frozen backbone, from the cache that `audit` and `train` fill."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from noisylab.audit.scan.cache import open_cache
from noisylab.audit.scan.copies import find_copies
from noisylab.audit.scan.scanner import Scanner
from noisylab.classifier.model import ModelCard
from noisylab.classifier.trained_on import WeightsFile
from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.value_range import ValueRange
from noisylab.features.backbone import Backbone
from noisylab.utils.progress import Reporter


@dataclass(frozen=True)
class ModelFeatures:
    """A path may lie under `root` or be absolute, since the training images are in another folder."""

    backbone: Backbone
    root: Path
    cache: Path
    reporter: Reporter

    @contextmanager
    def _scanner(self, value_range: ValueRange | None) -> Iterator[Scanner]:
        with open_cache(self.cache) as cache:
            scanner = Scanner(self.root, self.backbone, cache, self.reporter)
            scanner.reader.value_range = value_range
            yield scanner

    def scan(
        self, paths: Sequence[str], value_range: ValueRange | None
    ) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        with self._scanner(value_range) as scanner:
            digests, unreadable = scanner.scan(paths)
            features = scanner.features(list(digests.values())) if digests else ()
        return dict(zip(digests, features, strict=True)), dict(unreadable)

    def group_copies(self, labels: Mapping[str, str], mirror: bool, value_range: ValueRange | None) -> dict[str, int]:
        with self._scanner(value_range) as scanner:
            digests = scanner.scan(list(labels))[0]
            groups = find_copies(scanner, digests, labels, mirror).groups.tolist() if digests else []
        return dict(zip(digests, groups, strict=True))


def find_features(
    card: ModelCard, weights: WeightsFile, root: Path, cache: Path, reporter: Reporter
) -> ModelFeatures | None:
    """None if the backbone's file has changed or gone.

    New features come from that file and never from the model's copy of it, so no model can spoil the shared cache.
    """
    file = Path(weights.path)
    if list(file_digests(file.parent, [file.name], cache)) != [weights.sha256]:
        return None
    backbone = Backbone(card.backbone, file, weights.sha256, card.preprocessing.size, card.precision)
    return ModelFeatures(backbone, root, cache, reporter)
