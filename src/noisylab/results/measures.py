"""The figures that a table can show."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    label: str
    digits: int
    higher_is_better: bool | None = True
    """None if neither way is better."""
    per_test_set: bool = False
    oracle: bool = False


MEASURES = {
    "last": Measure("last", 2, per_test_set=True),
    "selected": Measure("selected", 2, per_test_set=True),
    "best": Measure("best (oracle)", 2, per_test_set=True, oracle=True),
    "last_top5": Measure("last top-5", 2, per_test_set=True),
    "best_top5": Measure("best top-5 (oracle)", 2, per_test_set=True, oracle=True),
    "label_auroc": Measure("label AUROC", 3),
    "image_auroc": Measure("image AUROC", 3),
    "matrix_error": Measure("matrix error", 3, higher_is_better=False),
    "kept": Measure("share kept", 3, higher_is_better=None),
    "flipped_kept": Measure("share of flipped labels kept", 3, higher_is_better=False),
    "corrupted_kept": Measure("share of corrupted images kept", 3, higher_is_better=False),
}
