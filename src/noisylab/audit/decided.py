"""The findings that are still open after a person's decisions, as issues.csv shows them."""

from dataclasses import replace

import numpy as np

from noisylab.audit.findings import Finding, Judgement, worst_first
from noisylab.audit.photos import Labelled
from noisylab.audit.scores.problems import OFF_TOPIC


def after_decisions(found: Judgement, labelled: Labelled) -> Judgement:
    """Leave out the dropped photos, give the others their decided labels, and clear the flags that are settled.

    Where the annotators disagree on a photo, it is worth a look even without a flag, so it follows the flagged ones.
    """
    found = _apply(found, labelled) if labelled.decisions or labelled.renames else found
    votes = labelled.listing.votes
    disputed = {path for path, cast in votes.items() if len({vote.label for vote in cast}) > 1} - {*labelled.decisions}
    rows = sorted(found.findings, key=lambda row: not (row.label_issue or row.image_issue or row.path in disputed))
    return replace(found, findings=rows)


def _apply(found: Judgement, labelled: Labelled) -> Judgement:
    rows = {row.path: _settled(row, labelled) for row in found.findings if row.path in labelled.labels}
    counted = np.array([path in rows and rows[path].image_problem != OFF_TOPIC for path in found.paths])
    confirmed = np.array([path in labelled.decisions for path in found.paths]) | _rival_is_merged(found, labelled)
    distinct = {path for path, decision in labelled.decisions.items() if decision.is_distinct}
    findings = worst_first(_with_present_originals(rows, distinct))
    return replace(found, findings=findings, noise_rate=found.scores.noise_rate(counted, confirmed))


def _rival_is_merged(found: Judgement, labelled: Labelled) -> np.ndarray:
    """A mask of the photos whose likeliest other class has become their own, so that the doubt is no longer one."""
    final = [labelled.renames.get(name, name) for name in labelled.given_classes]
    rivals = zip(found.paths, found.scores.alternative, strict=True)
    return np.array([labelled.labels.get(path) == final[rival] for path, rival in rivals])


def _settled(row: Finding, labelled: Labelled) -> Finding:
    """Any decision says that the photo belongs to its class. Only a decision on the image excuses its damage."""
    decision, label = labelled.decisions.get(row.path), labelled.labels[row.path]
    row = row._replace(label=label, suggested_label=labelled.renames.get(row.suggested_label, row.suggested_label))
    if decision or (row.label_issue and row.suggested_label == label):  # Merging the two classes settles it too.
        row = row._replace(suggested_label=label, label_score=1.0, label_issue=False, label_certain=False)
    if decision is None:
        return row
    row = row._replace(duplicate_of="") if decision.is_distinct else row
    if decision.keeps_image or row.image_problem == OFF_TOPIC:
        return row._replace(image_score=1.0, image_issue=False, image_problem="", image_certain=False)
    return row


def _with_present_originals(rows: dict[str, Finding], distinct: set[str]) -> list[Finding]:
    """Where an original was dropped or is another picture, the soundest of its duplicates takes its place."""
    heirs: dict[str, str] = {}
    originals = rows.keys() - distinct
    orphans = [row for row in rows.values() if row.duplicate_of and row.duplicate_of not in originals]
    for row in sorted(orphans, key=lambda row: (-row.image_score, row.path)):
        heir = heirs.setdefault(row.duplicate_of, row.path)
        rows[row.path] = row._replace(duplicate_of="" if heir == row.path else heir)
    return list(rows.values())
