"""An audit from start to finish."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from noisylab.audit import record
from noisylab.audit.findings import Finding, judge
from noisylab.audit.inputs import Inputs
from noisylab.audit.output_folder import keep_out_of_git, lock_output_dir
from noisylab.audit.photos import has_no_labels, list_labelled
from noisylab.audit.review.page import render_page
from noisylab.audit.scan.scanner import open_scanner
from noisylab.audit.split_leakage import CROSSING, CopyAcrossSplits, crossing_csv, find_copies_across_splits
from noisylab.audit.truth import against_truth
from noisylab.datasets.user.decisions import class_cells
from noisylab.datasets.user.listing import require_some
from noisylab.outputs import refuse_class_folder
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell, rejected_csv

ISSUES, REJECTED, REPORT = "issues.csv", "rejected.csv", "report.html"
WRITTEN = ISSUES, REJECTED, REPORT, CROSSING, record.NAME


@dataclass(frozen=True)
class Audit:
    issues: list[Finding]
    """One for each readable image, worst first. `pandas.DataFrame(audit.issues)` gives the table."""
    rejected: list[tuple[str, str]]
    """(path, reason)."""
    noise_rate: float | None
    """The estimated share of wrong labels. None if no label could be judged."""
    warnings: list[str]
    computed: int
    """How many images were not in the cache."""
    report: Path
    noise_interval: tuple[float, float] | None
    """The lowest and highest noise rate that the images leave open."""
    features: np.ndarray = field(compare=False)
    """float16, with a row for each of `issues`."""
    across_splits: list[CopyAcrossSplits]
    """The images that have a copy in another of the user's splits."""
    against_truth: dict[str, float]
    """On the `images` with a true label: their `noise_rate`, and the flags' `precision` and `recall`. Or empty."""

    def __repr__(self) -> str:
        return f"<Audit of {len(self.issues):,} images: {self.report}>"


def run_audit(inputs: Inputs, out: Path, review: int, unlabelled: bool, reporter: Reporter) -> Audit:
    unlabelled = unlabelled or has_no_labels(inputs)
    labelled = list_labelled(inputs, out, reporter, unlabelled=unlabelled)
    refuse_class_folder(out, inputs.images, labelled.listing.paths, labelled.classes)
    record.refuse_later(out)
    with (
        lock_output_dir("audit", out, WRITTEN, inputs.files, reporter) as output,
        open_scanner(inputs, reporter) as scanner,
    ):
        keep_out_of_git(out, WRITTEN, reporter)
        backbone = scanner.backbone
        reporter.say(f"Auditing {len(labelled.labels):,} files with {backbone.name} at {backbone.size} px.")
        digests, unreadable = scanner.scan(list(labelled.labels), labelled.listing.splits)
        rejected = [*labelled.rejected, *unreadable]
        if not digests and not (out / ISSUES).exists():  # An earlier audit stays whole.
            output.write({REJECTED: rejected_csv(rejected)})
        require_some(inputs.images, digests, rejected)
        rows, rate = judge(labelled, digests, scanner.groups(digests, labelled.labels, inputs.mirror), scanner)
        crossing = find_copies_across_splits(rows, labelled.listing.splits, reporter)
        classes = class_cells(labelled.classes)
        issues = csv_text(Finding._fields, (_cells(row, classes) for row in rows))
        page = render_page(rows, rate, labelled, digests, sorted(rejected), scanner, inputs, out / REPORT, review)
        files = {REJECTED: rejected_csv(rejected), ISSUES: issues, REPORT: page}
        files[record.NAME] = record.record_text(inputs, out, labelled, rows, rejected, scanner.file_sizes, digests)
        if labelled.listing.splits or (out / CROSSING).exists():
            files[CROSSING] = crossing_csv(crossing)
        output.write(files, private=[REPORT])  # It holds thumbnails.
        features = scanner.features([digests[row.path] for row in rows])
    estimate, interval = (None, None) if rate is None else (rate.estimate, (rate.low, rate.high))
    return Audit(
        rows,
        sorted(rejected),
        estimate,
        reporter.warnings,
        scanner.computed,
        out / REPORT,
        interval,
        features,
        crossing,
        against_truth(rows, labelled),
    )


def _cells(row: Finding, classes: dict[str, str]) -> list[str]:
    return [
        path_cell(row.path),
        classes[row.label],
        classes[row.suggested_label],
        f"{row.label_score:.6f}",
        f"{row.image_score:.6f}",
        str(row.label_issue).lower(),
        str(row.image_issue).lower(),
        path_cell(row.duplicate_of),
        row.image_problem,
        str(row.label_certain).lower(),
        str(row.image_certain).lower(),
    ]
