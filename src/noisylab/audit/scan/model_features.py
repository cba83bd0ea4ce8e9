"""The features of a stored model's frozen backbone, from the cache that `audit` and `train` fill."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from noisylab.audit.scan.cache import open_cache
from noisylab.audit.scan.scanner import Scanner
from noisylab.classifier.model import ModelCard
from noisylab.classifier.predicting import Scan
from noisylab.classifier.trained_on import WeightsFile
from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.value_range import ValueRange
from noisylab.features.backbone import Backbone
from noisylab.utils.progress import Reporter


def find_scan(
    card: ModelCard, weights: WeightsFile, root: Path, paths: Sequence[str], folder: Path, reporter: Reporter
) -> Scan | None:
    """None if the backbone's file has changed or gone.

    New features come from that file and never from the model's copy of it, so no model can spoil the shared cache.
    """
    file = Path(weights.path)
    if list(file_digests(file.parent, [file.name], folder)) != [weights.sha256]:
        return None
    backbone = Backbone(card.backbone, file, weights.sha256, card.preprocessing.size, card.precision)

    def scan(value_range: ValueRange | None) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        with open_cache(folder) as cache:
            scanner = Scanner(root, backbone, cache, reporter)
            scanner.reader.value_range = value_range
            digests, unreadable = scanner.scan(paths)
            features = scanner.features(list(digests.values())) if digests else ()
        return dict(zip(digests, features, strict=True)), dict(unreadable)

    return scan
