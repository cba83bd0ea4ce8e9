"""What the loop measures: the terms that methods log, and what takes knowledge that no method gets.

That knowledge is the true labels, the corruption flags and the true matrix.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisylab.methods.contract import Method
from noisylab.noise.labels import matrix_error
from noisylab.training.data.feeds import Feed
from noisylab.training.evaluation import auroc, predict_each

PROBES = 256
"""How many flipped samples are watched in every epoch for memorisation."""
SCORING_CHUNK = 50_000


@dataclass(frozen=True)
class Truth:
    """What is known about the training samples. None is unknown."""

    flipped: np.ndarray | None = None
    corrupted: np.ndarray | None = None
    matrix: np.ndarray | None = None


def _share(kept: np.ndarray, among: np.ndarray | None) -> float | None:
    values = kept[among & ~np.isnan(kept)] if among is not None else kept[:0]
    return float(values.mean(dtype=np.float64)) if len(values) else None


def _kept(methods: Sequence[Method]) -> np.ndarray:
    return torch.stack([method.kept for method in methods]).nanmean(0).cpu().numpy()


@torch.no_grad()
def _estimated_matrix(methods: Sequence[Method]) -> np.ndarray | None:
    matrices = [matrix for method in methods if (matrix := method.transition()) is not None]
    return torch.stack(matrices).mean(0).cpu().numpy() if matrices else None


def diagnose_epoch(methods: Sequence[Method], train: Feed, classes: int, truth: Truth) -> dict[str, Any]:
    kept, labels, estimate = _kept(methods), train.labels.numpy(), _estimated_matrix(methods)
    overall = _share(kept, np.ones(len(kept), bool))
    figures: dict[str, Any] = {
        "kept": overall,
        "kept_by_class": None if overall is None else [_share(kept, labels == c) for c in range(classes)],
        "flipped_kept": _share(kept, truth.flipped),
        "corrupted_kept": _share(kept, truth.corrupted),
        "matrix_error": None if estimate is None or truth.matrix is None else matrix_error(estimate, truth.matrix),
        "memorised": None,
    }
    if truth.flipped is not None and truth.flipped.any():
        flipped = np.flatnonzero(truth.flipped)
        probes = flipped[:: -(-len(flipped) // PROBES)]
        predicted = predict_each(methods, train, probes).mean((0, 1)).argmax(1).numpy()
        figures["memorised"] = float((predicted == labels[probes]).mean())
    return figures


def score_samples(methods: Sequence[Method], train: Feed, truth: Truth) -> dict[str, np.ndarray]:
    """The confidence of the final model in each training sample, beside what is known about it."""
    parts = []
    for samples in np.array_split(np.arange(len(train)), -(-len(train) // SCORING_CHUNK)):
        probabilities = predict_each(methods, train, samples).mean((0, 1))
        parts.append((probabilities.gather(1, train.labels[samples, None])[:, 0], *probabilities.max(1)))
    label_confidence, max_confidence, prediction = (torch.cat(column).numpy() for column in zip(*parts, strict=True))
    kept = _kept(methods)
    scores = {
        "label": train.labels.numpy().astype(np.int32),
        "prediction": prediction.astype(np.int32),
        "label_confidence": label_confidence,
        "max_confidence": max_confidence,
        "kept": None if np.isnan(kept).all() else kept,
        "flipped": truth.flipped,
        "corrupted": truth.corrupted,
        "estimated_matrix": _estimated_matrix(methods),
        "true_matrix": truth.matrix,
    }
    return {name: values for name, values in scores.items() if values is not None}


def detection(scores: dict[str, np.ndarray]) -> dict[str, float | None]:
    """How well low confidence finds the flipped labels and the corrupted images."""
    pairs = {"label_auroc": ("label_confidence", "flipped"), "image_auroc": ("max_confidence", "corrupted")}
    return {
        name: auroc(-scores[score], scores[flag]) if flag in scores else None for name, (score, flag) in pairs.items()
    }


class Terms:
    """The logged terms add up on the device, and are read once in an epoch."""

    def __init__(self) -> None:
        self._sums: dict[str, Tensor | float] = {}
        self._counts: Counter[str] = Counter()

    def collect(self, method: Method) -> None:
        """Call it after every step, since a CUDA graph overwrites its outputs in the next."""
        for name, value in method._logged_terms:
            self._sums[name] = self._sums.get(name, 0.0) + value
            self._counts[name] += 1
        method._logged_terms.clear()

    def means(self) -> dict[str, float | None]:
        means = {name: float(total) / self._counts[name] for name, total in self._sums.items()}
        return {name: mean if math.isfinite(mean) else None for name, mean in means.items()}
