"""The results that the papers print, and the rule for when they may stand beside ours."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from noisylab.results.layout import Cell, Table
from noisylab.results.statistics.intervals import Estimate

ASSUMED = "§"
_CUI = (
    "Published results are those of Cui et al. (NeurIPS 2022). Their schedule and corruption severity are "
    "unpublished, so the results are references, not targets."
)
_CHENG = (
    "Published results are those of Cheng et al. (NeurIPS 2022), who name no epoch. Their code, which runs only CCR on "
    f"CIFAR, reports the highest test accuracy of any. {ASSUMED} That this result is of the best epoch too is assumed."
)
NOT_REPRODUCED = {
    ("t_back", "cifar100"): (
        "T-Back on CIFAR-100 is not reproduced. Its loss, as the paper writes it, loses most classes in our "
        "small-scale trials, and the authors' code lacks it. Our result says nothing about theirs."
    ),
    ("prism", "food101n"): (
        "NoiseResist on Food-101N is not reproduced. Its authors learn embeddings for retrieval, the classifier is "
        "our adaptation, and we found no source for the accuracy that Cheng et al. quote."
    ),
}
"""By method and dataset, what a table must say where we know of no reading of the paper that works."""
_TRAINED_AS = {"ptd_r_v": "ptd", "cleannet_hard": "cleannet", "cleannet_soft": "cleannet", "noiseresist": "prism"}


@dataclass(frozen=True)
class Published:
    dataset: str
    test_set: str
    """Empty where the dataset has only one."""
    noise: str
    method: str
    varied: str
    setting: str
    figures: dict[str, Estimate]
    quoted_as: str
    """The label of a method whose result the paper takes from other work."""
    best_is_assumed: bool
    """Whether neither the paper nor its code says of which epoch the result is."""

    @property
    def row(self) -> tuple[str, str, str]:
        """The method, varied setting and value of the cell that trains it."""
        return _TRAINED_AS.get(self.method, self.method), self.varied, self.setting


def published_for(table: Table, cell: Cell, test_set: str) -> list[Published]:
    """The published rows of this cell's column: none unless the cell is run exactly as the paper preset has it."""
    as_published = table.from_paper and table.preset == "paper" and not table.modified and table.epoch_scale == 1
    if not as_published or cell.partial_data or cell.features:
        return []
    column = _by_column().get((table.name, cell.dataset, cell.noise), [])
    column = [entry for entry in column if cell.as_published or entry.row[0] != cell.method]
    return [entry for entry in column if entry.test_set in ("", test_set)]


def source_note(table: Table) -> str:
    if table.name.startswith("cycle_"):
        return _CHENG
    if table.name == "table4":
        return f"{_CUI} Those with the penalty are the paper's results without it plus its gaps."
    return _CUI


@cache
def _by_column() -> dict[tuple[str, str, str], list[Published]]:
    columns: dict[tuple[str, str, str], list[Published]] = {}
    for record in csv.DictReader(files(__package__).joinpath("published.csv").read_text("utf-8").splitlines()):
        figures = {
            name: Estimate(float(record[name]), float(std) if (std := record.get(f"{name}_std")) else None)
            for name in ("best", "last", "best_top5", "last_top5")
            if record[name]
        }
        names = {name: record[name] for name in ("dataset", "test_set", "noise", "method", "varied", "setting")}
        in_released_code = record["method"] == "ccr" and record["dataset"] in ("cifar10", "cifar100")
        assumed = record["table"].startswith("cycle_") and not in_released_code
        entry = Published(**names, figures=figures, quoted_as=record["quoted_as"], best_is_assumed=assumed)
        columns.setdefault((record["table"], entry.dataset, entry.noise), []).append(entry)
    return columns
