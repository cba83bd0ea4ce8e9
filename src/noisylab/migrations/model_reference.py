"""Taking the training photos' own features out of a model of format 2."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from noisylab.classifier.model import FORMAT, Classifier, load_classifier, read_card
from noisylab.datasets.value_range import ValueRange
from noisylab.features.embedding import Embedding
from noisylab.features.exposure import blend_exposed_axes
from noisylab.features.ood_score import Reference, pooled


def upgraded_files(folder: Path, value_range: ValueRange | None) -> dict[str, str | bytes]:
    """The files that a model of `train` would have if it were trained now. Empty if it has them already.

    Decoding its training images in sRGB and by `value_range` must give the pixels that it was trained on.
    """
    if read_card(folder).format != 2:
        return {}
    classifier = _pool_reference(load_classifier(folder))
    steps = classifier.card.preprocessing.model_copy(update={"value_range": value_range})
    classifier.card = classifier.card.model_copy(update={"format": FORMAT, "preprocessing": steps})
    return classifier.to_files()


def without_photos(classifier: Classifier) -> Classifier:
    """Changes a loaded model so that it can be passed on. Only format 2 has anything to take out.

    It keeps its format, which says how its images are decoded.
    """
    if classifier.card.format != 2 or classifier.reference is None:
        return classifier
    if (old := classifier.embedding) is not None:
        classifier.embedding = new = blend_exposed_axes(old, _features(classifier.reference, old))
        if new is not old:  # Both span the same space, so the heads can give the same logits in the new axes.
            change = torch.from_numpy(np.linalg.lstsq(new.axes, old.axes)[0]).float()
            for head in classifier.members:
                assert isinstance(head, nn.Linear)
                head.weight.data = head.weight.data @ change.T
    return _pool_reference(classifier)


def _pool_reference(classifier: Classifier) -> Classifier:
    assert classifier.reference is not None
    classifier.reference = pooled(classifier.reference)
    limit = classifier.card.unknown_below if classifier.reference else None
    classifier.card = classifier.card.model_copy(update={"unknown_below": limit})
    return classifier


def _features(reference: Reference, embedding: Embedding) -> np.ndarray:
    """Nearly those that the reference was made from. It lacks their lengths, which the embedding's mean suggests."""
    cuts = np.cumsum(embedding.widths)[:-1]
    blocks = zip(np.split(reference.vectors.astype(np.float32), cuts, 1), np.split(embedding.mean, cuts), strict=True)
    return np.hstack([own * np.linalg.norm(mean) / (np.linalg.norm(own.mean(0)) + 1e-12) for own, mean in blocks])
