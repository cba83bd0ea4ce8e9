"""The files of a finished run. Each is verified as it is read."""

import io
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from noisylab.results import PREDICTIONS, PROBABILITIES, RUN_FORMAT
from noisylab.shards.manifest import Manifest
from noisylab.utils.files import check_format

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Run:
    """A finished run, read on demand. Accuracies are percentages, other shares are fractions; None does not apply."""

    folder: Path

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(self.folder)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """`status` (done or diverged), `epochs`, `selected_epoch`, `warnings`, and these results:

        `test`: for each test set `last`, `best`, `selected`, `last_top5` and `best_top5` (empty if diverged);
        `label_auroc`, `image_auroc`, `matrix_error`, `kept`, `flipped_kept` and `corrupted_kept`.
        """
        summary: dict[str, Any] = json.loads(self.manifest.read("summary.json"))
        check_format(self.folder / "summary.json", summary.get("format"), RUN_FORMAT)
        return summary

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """For each epoch: `epoch` (from 0), `stage`, `scored`, `loss`, `validation`, `test` and `test_top5` (by test
        set), `memorised` (share of flipped labels that are predicted), `matrix_error`, `kept`, `kept_by_class`,
        `flipped_kept` and `corrupted_kept`.
        """
        return list(json.loads(self.manifest.read("history.json")))

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The job: `key`, `settings` (`method`, `recipe`, `members`, `seed`), and `inputs` (folders by role)."""
        return dict(json.loads(self.manifest.read("spec.json")))

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """`versions` (by library), `devices` (a list, as a resumed run may have moved), `threads`, `commit`,
        `finished` (ISO time), `seconds`, `compile` (how the steps ran: true, false or "partly") and `compile_error`
        (the kind of error, if compilation failed; runs of 0.1.0 lack it).
        """
        return dict(json.loads(self.manifest.read("provenance.json")))

    def scores(self, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """One value for each training sample: `sample` (its number), `label`, `prediction`, `label_confidence`,
        `max_confidence`, `corrupted`, and where known `flipped` and `kept`. Also, where they exist, the (C, C)
        `estimated_matrix` and `true_matrix`. Empty if the run diverged.
        """
        with np.load(io.BytesIO(self.manifest.read("scores.npz")), allow_pickle=False) as arrays:
            return {name: arrays[name] for name in arrays.files if names is None or name in names}


class StoredPredictions:
    """The test predictions that a run has stored. Each file is read once, and only if it is needed."""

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
