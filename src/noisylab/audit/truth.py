"""The audit against the true labels that a user's list gives for some or all of the images."""

from collections.abc import Sequence

import numpy as np

from noisylab.audit.findings import Finding
from noisylab.audit.photos import Labelled


def _known(
    paths: Sequence[str], marked: Sequence[bool] | np.ndarray, labelled: Labelled
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the images with a true label, whether its label is wrong and whether it is marked."""
    truth = {path: labelled.renames.get(name, name) for path, name in labelled.listing.true_labels.items()}
    rows = [row for row, path in enumerate(paths) if path in truth]
    return np.array([truth[paths[row]] != labelled.labels[paths[row]] for row in rows], bool), np.array(marked)[rows]


def against_truth(rows: Sequence[Finding], labelled: Labelled) -> dict[str, float]:
    wrong, flagged = _known([row.path for row in rows], [row.label_issue for row in rows], labelled)
    shares = {"noise_rate": wrong, "precision": wrong[flagged], "recall": flagged[wrong]}
    figures = {name: float(values.mean()) for name, values in shares.items() if len(values)}
    return {"images": len(wrong), **figures} if figures else {}


def left_out_by_truth(paths: Sequence[str], suspect: np.ndarray, labelled: Labelled) -> str:
    """A sentence, or nothing where no true label is known."""
    wrong, left_out = _known(paths, suspect, labelled)
    bad, good = (f"{left_out[among].sum():,} of {among.sum():,}" for among in (wrong, ~wrong))
    return (
        f"According to your true labels, {bad} wrong labels and {good} right ones are left out." if len(wrong) else ""
    )
