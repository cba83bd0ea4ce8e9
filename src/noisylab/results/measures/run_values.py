"""The value of every measure for one run, on each of its test sets."""

import inspect
import math
from collections.abc import Callable, Mapping
from numbers import Real
from statistics import fmean
from typing import Any, TypeGuard

import numpy as np

from noisylab.errors import NoisylabError
from noisylab.plugins.definitions import Definition
from noisylab.results.measures.catalogue import ECE_BINS, LAST_EPOCHS, MEASURES
from noisylab.results.run import Arrays, Run, StoredPredictions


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
"""Metrics of one classifier's predictions on one test set. They take the same arguments as a plug-in's."""


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def run_values(run: Run, metrics: Mapping[str, Definition] = {}) -> dict[str, dict[str, float]]:
    """By test set and measure, for a run that ended well. Under the name "" stand those that need no test set."""
    common = {name: run.summary.get(name) for name, measure in MEASURES.items() if not measure.per_test_set}
    common["seconds"] = run.provenance.get("seconds")
    # A fresh Run, so that the long histories of a large table are not all held at once.
    last_epochs = [epoch["test"] for epoch in Run(run.folder).history if epoch["scored"]][-LAST_EPOCHS:]
    stored, found = StoredPredictions(run), {"": common}
    for test_set, accuracies in (run.summary.get("test") or {}).items():
        own = found[test_set] = common | accuracies
        if last_epochs and all(is_number(epoch.get(test_set)) for epoch in last_epochs):
            own["last10"] = fmean(epoch[test_set] for epoch in last_epochs)
        own |= metric_values(stored, test_set, metrics)
    return {
        test_set: {name: float(value) for name, value in own.items() if is_number(value)}
        for test_set, own in found.items()
    }


def metric_values(stored: StoredPredictions, test_set: str, metrics: Mapping[str, Definition]) -> dict[str, float]:
    """The built-in metrics and `metrics`, as far as the stored predictions allow. Classifiers are averaged."""
    found, where = {}, f"on the test set '{test_set}' of {stored.folder}"
    for name, function in (BUILT_IN | {name: one.function for name, one in metrics.items()}).items():
        if classifiers := stored.of_classifiers(test_set, inspect.signature(function).parameters):
            found[name] = fmean(_apply(function, arrays, metrics.get(name), where) for arrays in classifiers)
    return found


def _apply(function: Callable[..., Any], arrays: Arrays, definition: Definition | None, where: str) -> float:
    if definition is None:
        return float(function(**arrays))
    try:
        value = function(**arrays)
        value = value.item() if getattr(value, "ndim", None) == 0 else value
    except Exception as error:  # whatever the user's code raises
        raise definition.failure(error, f"failed {where}") from error
    if not isinstance(value, Real) or not math.isfinite(value):
        given = f"an array of shape {value.shape}" if isinstance(value, np.ndarray) else f"{value!r:.60}"
        raise NoisylabError(f"{definition} must give one finite number, and gives {given} {where}")
    return float(value)
