"""An audit from start to finish."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from noisylab.audit import record
from noisylab.audit.changes import Changes, compare
from noisylab.audit.decided import after_decisions
from noisylab.audit.findings import Finding, judge_splits
from noisylab.audit.inputs import Inputs
from noisylab.audit.notebook import Kind, audit_pictures, audit_tables
from noisylab.audit.output_folder import keep_out_of_git, lock_output_dir
from noisylab.audit.photos import has_no_labels, list_labelled
from noisylab.audit.review.next_steps import NextSteps
from noisylab.audit.review.page import render_page
from noisylab.audit.scan.copies import find_copies
from noisylab.audit.scan.scanner import open_scanner
from noisylab.audit.split_leakage import CROSSING, CopyAcrossSplits, crossing_csv, find_copies_across_splits
from noisylab.audit.summary import SUMMARY, Summary, summarise
from noisylab.audit.truth import against_truth
from noisylab.datasets.user.decisions import class_cells
from noisylab.datasets.user.listing import require_some
from noisylab.datasets.value_range import ValueRange
from noisylab.outputs import refuse_class_folder
from noisylab.utils.files import json_text
from noisylab.utils.notebook import Gallery, percent
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell, rejected_csv, text_cell

ISSUES, REJECTED, REPORT = "issues.csv", "rejected.csv", "report.html"
AGREEMENT = "annotator_agreement.csv"
_PRIVATE = ISSUES, REJECTED, REPORT, CROSSING, record.NAME
"""These name or show the photos, unlike summary.json."""
WRITTEN = *_PRIVATE, AGREEMENT, SUMMARY


@dataclass(frozen=True)
class Audit:
    """The findings of `audit`."""

    issues: list[Finding]
    """A row of issues.csv for each readable image, worst first. `pandas.DataFrame(issues)` makes a table of them."""
    rejected: list[tuple[str, str]]
    """The path of each file that could not be used, with the reason."""
    noise_rate: float | None
    """The estimated share of wrong labels, from 0 to 1. It is None if no label could be judged."""
    warnings: list[str]
    """The warnings of this call, also under `quiet`."""
    computed: int
    """The number of images that were not in the cache."""
    report: Path
    """The path of the review page."""
    noise_interval: tuple[float, float] | None
    """The lowest and the highest plausible noise rate."""
    features: np.ndarray = field(compare=False)
    """The backbone's features in float16, with a row for each of `issues`."""
    across_splits: list[CopyAcrossSplits]
    """The images that have a duplicate in another of your splits."""
    against_truth: dict[str, float]
    """If you gave true labels: the number of `images` that have one, their real `noise_rate`, and the `precision` and
    `recall` of the flags. Otherwise it is empty."""
    verdict: str
    """A message that says which classes the features cannot tell apart, and what to try. It is empty if all is well."""
    summary: Summary
    """The content of summary.json."""
    changes: Changes | None = field(compare=False)
    """What is new since the last audit into the same folder. It is None for the first audit."""
    root: Path = field(compare=False)
    """The folder that the paths are relative to. For packed images, it lies in the cache."""
    value_range: ValueRange | None = field(compare=False)
    """The values that became black and white in 16-bit, signed and float images. None if there are no such images."""

    def show(self, kind: Kind = "suspects", limit: int = 24, *, label: str | None = None) -> Gallery:
        """Draw the worst findings as pictures in a notebook.

        Args:
            kind: `labels` for wrong labels, `images` for damaged and off-topic images, `suspects` for both, or
                `duplicates`.
            limit: The largest number of findings to draw.
            label: Draw only the findings of this class.

        Returns:
            An object that a notebook displays if it is the last line of a cell.

        Example:
            >>> audit("photos", "audit").show("labels", 12, label="cat")
        """
        return audit_pictures(self.issues, kind, limit, label, self.root, self.value_range)

    def _repr_html_(self) -> str:
        rate = "unknown" if self.noise_rate is None else percent(self.noise_rate, self.noise_interval)
        notes = [*self.warnings, f"Call .show() for pictures of the suspects, or open {self.report} to review them."]
        return audit_tables(self.issues, len(self.rejected), rate, notes)

    def __repr__(self) -> str:
        return f"<Audit of {len(self.issues):,} images: {self.report}>"


def run_audit(
    inputs: Inputs, out: Path, review: int, unlabelled: bool, reporter: Reporter, steps: NextSteps | None = None
) -> Audit:
    unlabelled = unlabelled or has_no_labels(inputs)
    labelled = list_labelled(inputs, out, reporter, unlabelled=unlabelled)
    refuse_class_folder(out, inputs.images, labelled.listing.paths, labelled.classes)
    record.refuse_later(out)
    with (
        lock_output_dir("audit", out, WRITTEN, inputs.files, reporter) as output,
        open_scanner(inputs, reporter) as scanner,
    ):
        agreements = labelled.listing.agreements
        lists_annotators = bool(agreements) or (out / AGREEMENT).exists()
        keep_out_of_git(out, [*_PRIVATE, AGREEMENT] if lists_annotators else _PRIVATE, reporter)
        backbone, given, splits = scanner.backbone, labelled.listing.by_path, labelled.listing.splits
        reporter.say(f"Auditing {len(given):,} files with {backbone.name} at {backbone.size} px.")
        # The dropped photos are judged too, so that the user can take that decision back.
        digests, unreadable = scanner.scan(list(given), splits)
        rejected = sorted([*labelled.rejected, *(one for one in unreadable if one[0] in labelled.labels)])
        if not digests and not (out / ISSUES).exists():  # An earlier audit stays whole.
            output.write({REJECTED: rejected_csv(rejected)})
        require_some(inputs.images, [path for path in digests if path in labelled.labels], rejected)
        found = judge_splits(labelled, digests, find_copies(scanner, digests, given, inputs.mirror), scanner)
        judgement = after_decisions(found, labelled)
        rows, rate = judgement.findings, judgement.noise_rate
        crossing = find_copies_across_splits(rows, splits, reporter)
        summary, classes = summarise(judgement, len(rejected), crossing), class_cells(labelled.classes)
        unaudited = sorted([*(one for one in labelled.rejected if one[0] not in given), *unreadable])
        stored = record.record_text(inputs, out, labelled, found.findings, unaudited, scanner.file_sizes, digests)
        files = {
            REJECTED: rejected_csv(rejected),
            ISSUES: csv_text(Finding._fields, (_cells(row, classes) for row in rows)),
            REPORT: render_page(
                found.findings,
                rate,
                labelled,
                digests,
                unaudited,
                scanner,
                inputs,
                out / REPORT,
                review,
                found.verdict,
                steps,
            ),
            record.NAME: stored,
            SUMMARY: json_text(summary),
        }
        if splits or (out / CROSSING).exists():
            files[CROSSING] = crossing_csv(crossing)
        if lists_annotators:
            cells = ((text_cell(one.annotator), str(one.images), f"{one.share:.4f}") for one in agreements)
            files[AGREEMENT] = csv_text(("annotator", "images", "agreement"), cells)
        earlier = record.earlier_audit(out)
        output.write(files, private=[REPORT])  # It holds thumbnails.
        features = scanner.features([digests[row.path] for row in rows])
    return Audit(
        issues=rows,
        rejected=rejected,
        noise_rate=None if rate is None else rate.estimate,
        warnings=sorted(reporter.warnings, key=lambda warning: warning != judgement.verdict),
        computed=scanner.computed,
        report=out / REPORT,
        noise_interval=None if rate is None else (rate.low, rate.high),
        features=features,
        across_splits=crossing,
        against_truth=against_truth(rows, labelled),
        verdict=judgement.verdict,
        summary=summary,
        root=inputs.root,
        value_range=scanner.reader.value_range,
        changes=None if earlier is None else compare(earlier.photos, rows, given, digests),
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
