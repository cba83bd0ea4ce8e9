"""Reading the test predictions that a run has stored."""

import io
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from noisylab.results import PREDICTIONS, PROBABILITIES
from noisylab.results.run import Run

Arrays = dict[str, np.ndarray]


class StoredPredictions:
    """Each file is read once, and only if it is needed."""

    def __init__(self, run: Run, file: str = PREDICTIONS) -> None:
        self.folder, self._manifest, self._file = run.folder, run.manifest, file

    def _open(self, name: str) -> Mapping[str, np.ndarray]:
        if name not in self._manifest.files:
            return {}
        arrays: Mapping[str, np.ndarray] = np.load(io.BytesIO(self._manifest.read(name)), allow_pickle=False)
        return arrays

    @cached_property
    def _small(self) -> Mapping[str, np.ndarray]:
        return self._open(self._file)

    @cached_property
    def _large(self) -> Mapping[str, np.ndarray]:
        return self._open(PROBABILITIES)

    def of_classifiers(self, test_set: str, fields: Collection[str]) -> list[Arrays]:
        """New arrays with these fields, for each of the method's classifiers. Empty if the run lacks one of them."""
        if f"labels.{test_set}" not in self._small:
            return []
        labels = self._small[f"labels.{test_set}"].astype(np.int64)
        types = {"predictions": np.int64, "confidences": np.float64, "label_probabilities": np.float64}
        stored = {name: self._small[f"{name}.{test_set}"].astype(kind) for name, kind in types.items()}
        found = [
            {"labels": labels.copy()} | {name: values[number] for name, values in stored.items()}
            for number in range(len(stored["predictions"]))
        ]
        if "probabilities" in fields:
            if f"log_probabilities.{test_set}" not in self._large:
                return []
            for own, logarithms in zip(found, self._large[f"log_probabilities.{test_set}"], strict=True):
                own["probabilities"] = _probabilities(logarithms, own)
        return [{name: own[name] for name in fields} for own in found]


def _probabilities(logarithms: np.ndarray, exact: Arrays) -> np.ndarray:
    """Rounding to float16 must not move the predicted class, the label's probability or the sum of a row."""
    rows, labels, predictions = np.arange(len(logarithms)), exact["labels"], exact["predictions"]
    probabilities = np.exp(logarithms.astype(np.float64))
    probabilities[rows, labels] = probabilities[rows, predictions] = 0
    rest = 1 - exact["confidences"] - np.where(labels == predictions, 0, exact["label_probabilities"])
    # Where the rest is tiny, float32 gives its size less precisely than the logarithms do.
    sums = probabilities.sum(1)
    probabilities *= np.divide(rest, sums, out=np.ones(len(rows)), where=np.minimum(rest, sums) > 1e-4)[:, None]
    probabilities[rows, labels] = exact["label_probabilities"]
    probabilities = np.minimum(probabilities, np.nextafter(exact["confidences"], 0)[:, None])
    probabilities[rows, predictions] = exact["confidences"]
    return probabilities
