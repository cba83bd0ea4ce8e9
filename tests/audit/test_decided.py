import numpy as np
import pytest

from noisylab.audit.decided import after_decisions
from noisylab.audit.findings import Finding, Judgement
from noisylab.audit.photos import Labelled
from noisylab.audit.scores.labels import LabelScores
from noisylab.datasets.user.decisions import Decisions
from noisylab.datasets.user.listing import Listing

CLASSES = ["boots", "hats", "wellies"]


@pytest.mark.parametrize(("renames", "wrong"), [({"wellies": "boots"}, 1), ({"wellies": "gumboots"}, 3)])
def test_the_noise_rate_leaves_out_the_confusion_of_merged_classes(renames, wrong):
    given, rivals = np.array([0, 2, 0, 1, 1]), np.array([2, 0, 1, 0, 2])
    score, paths, labels = np.array([0.0, 0, 0, 1, 1]), list("abcde"), [CLASSES[one] for one in given]
    bounds, ones = np.column_stack([score, score]), np.ones(5)
    scores = LabelScores(score, rivals, 1 - score, bounds, score == 0, ones > 0, ones, skill=1.0)
    rows = [
        Finding(path, label, label if right else CLASSES[rival], right, 1.0, not right, False, "", "")
        for path, label, rival, right in zip(paths, labels, rivals, score, strict=True)
    ]
    decisions, listing = Decisions(renames=renames), Listing(paths, labels, CLASSES, [], [])
    final = decisions.apply(listing.by_path)[0]
    labelled = Labelled(final, decisions.classes(CLASSES), {}, [], listing, CLASSES, renames)
    after = after_decisions(Judgement(rows, scores.noise_rate(ones > 0), "", scores, paths), labelled)
    assert sum(row.label_issue for row in after.findings) == wrong
    assert after.noise_rate.estimate == pytest.approx(wrong / 5)
