"""Metrics of one classifier's predictions on one test set. They take the same arguments as a plug-in's."""

from collections.abc import Callable

import numpy as np

from noisylab.results.measures.catalogue import ECE_BINS


def balanced_accuracy(labels: np.ndarray, predictions: np.ndarray) -> float:
    """The mean recall of the classes that the test set has, in percent."""
    counts, hits = np.bincount(labels), np.bincount(labels, weights=predictions == labels)
    return float(100 * np.mean(hits[counts > 0] / counts[counts > 0]))


def calibration_error(labels: np.ndarray, predictions: np.ndarray, confidences: np.ndarray) -> float:
    """The expected calibration error in percent, over bins of equal width that hold their upper edge."""
    bins = np.ceil(confidences * ECE_BINS).clip(1, ECE_BINS).astype(int)
    gaps = np.bincount(bins, weights=(predictions == labels) - confidences)
    return float(100 * np.abs(gaps).sum() / len(labels))


BUILT_IN: dict[str, Callable[..., float]] = {"balanced": balanced_accuracy, "ece": calibration_error}
