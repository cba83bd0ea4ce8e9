"""The files of a finished run. Each is verified as it is read."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from noisylab.results import RUN_FORMAT
from noisylab.shards.manifest import Manifest
from noisylab.utils.files import check_format


@dataclass(frozen=True)
class Run:
    """A finished run, read on demand. Accuracies are percentages, other shares are fractions; None does not apply."""

    folder: Path

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(self.folder)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """`status` (done or diverged), `epochs`, `selected_epoch`, `warnings`, and these figures:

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
