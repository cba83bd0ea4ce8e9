"""summary.json: an audit's results as flat numbers, for scripts, data checks in CI and `dvc metrics diff`.

It names no file, class or annotator, so it can be shared where the images cannot. It depends on the data and the
decisions alone, and not on what an earlier audit left in the folder.
"""

from collections import Counter
from collections.abc import Sequence

from noisylab.audit.findings import Judgement
from noisylab.audit.scores.problems import OFF_TOPIC
from noisylab.audit.split_leakage import CopyAcrossSplits

SUMMARY, SUMMARY_FORMAT = "summary.json", 1
Summary = dict[str, int | float | None]


def summarise(judgement: Judgement, rejected: int, across_splits: Sequence[CopyAcrossSplits]) -> Summary:
    """Every audit gives the same keys. The noise rate and its interval are None if no label could be judged."""
    rows, rate = judgement.findings, judgement.noise_rate
    estimate, low, high = (None,) * 3 if rate is None else (round(share, 4) for share in rate)
    problems = Counter(row.image_problem == OFF_TOPIC for row in rows if row.image_issue)
    return {
        "format": SUMMARY_FORMAT,
        "images": len(rows),
        "classes": len({row.label for row in rows if row.label}),
        "rejected_files": rejected,
        "noise_rate": estimate,
        "noise_rate_low": low,
        "noise_rate_high": high,
        "classes_hard_to_tell_apart": int(bool(judgement.verdict)),
        "label_issues": sum(row.label_issue for row in rows),
        "label_issues_certain": sum(row.label_certain for row in rows),
        "image_issues": sum(row.image_issue for row in rows),
        "image_issues_certain": sum(row.image_certain for row in rows),
        "damaged": problems[False],
        "off_topic": problems[True],
        "duplicates": sum(bool(row.duplicate_of) for row in rows),
        "duplicates_across_splits": len(across_splits),
    }
