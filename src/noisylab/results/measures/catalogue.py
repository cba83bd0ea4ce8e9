"""The results that a table can show."""

import re
from dataclasses import dataclass

_FIXED = """
    preset epoch_scale modified dataset test_set noise method form recipe recipe_differences members features varied
    setting status seed seeds seeds_pending seeds_diverged key privileged partial_data not_reproduced baseline
    paired_seeds tuned_on validation chosen epochs selected_epoch shortfall mean rank worst_shortfall
    worst_shortfall_rank current validation_last validation_selected epochs_trained has_predictions variant tables
    finished path train_size test_size imbalance severity
"""


@dataclass(frozen=True)
class Measure:
    label: str
    digits: int
    higher_is_better: bool | None = True
    """None if neither way is better."""
    per_test_set: bool = False
    oracle: bool = False
    is_accuracy: bool = False
    from_predictions: bool = False
    """Whether it is computed from the test predictions that a run stores."""


@dataclass(frozen=True, kw_only=True)
class Metric(Measure):
    """A measure that a plug-in defines."""

    name: str
    unit: str
    """The name of its code."""
    fingerprint: str
    """Of that code, so that an edit changes the key of the table."""


def _accuracy(label: str, *, oracle: bool = False, from_predictions: bool = False) -> Measure:
    return Measure(label, 2, per_test_set=True, oracle=oracle, is_accuracy=True, from_predictions=from_predictions)


LAST_EPOCHS = 10
ECE_BINS = 15
MEASURES = {
    "last": _accuracy("last"),
    "selected": _accuracy("selected"),
    "best": _accuracy("best (oracle)", oracle=True),
    "last_top5": _accuracy("last top-5"),
    "best_top5": _accuracy("best top-5 (oracle)", oracle=True),
    "label_auroc": Measure("label AUROC", 3),
    "image_auroc": Measure("image AUROC", 3),
    "matrix_error": Measure("matrix error", 3, higher_is_better=False),
    "kept": Measure("share kept", 3, higher_is_better=None),
    "flipped_kept": Measure("share of flipped labels kept", 3, higher_is_better=False),
    "corrupted_kept": Measure("share of corrupted images kept", 3, higher_is_better=False),
    "last10": _accuracy("last 10"),
    "balanced": _accuracy("balanced", from_predictions=True),
    "ece": Measure("ECE (%)", 2, higher_is_better=False, per_test_set=True, from_predictions=True),
    "seconds": Measure("seconds", 1, higher_is_better=False),
}


def is_taken(name: str) -> bool:
    """Whether a column of the CSV files or of `load_runs` has this name, so that no plug-in's metric can take it."""
    derived = re.fullmatch(r"published_.*|.*_(std|diff|diff_low|diff_high)", name)
    return name in MEASURES or name in _FIXED.split() or derived is not None
