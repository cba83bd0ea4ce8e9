"""Whether the features tell the classes apart, measured on held-out labels, and how to say so."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from noisylab.audit.scores.label_noise.candidates import Candidates

LEAST_SKILL, LOW_SKILL = 0.05, 0.15
LEAST_AUC = 0.65
"""Two classes are confused if an image of one outranks an image of the other less often than this."""
LOW_RECALL = 0.6
_NAMED_PAIRS = 5
_ADVICE = (
    "Try a larger --image-size if the difference is a small detail, or a --backbone that is larger or was trained on "
    "images like these."
)


class Separation(NamedTuple):
    """The arrays have an entry for each class that is large enough to judge."""

    skill: float
    """The balanced accuracy on the given labels, scaled so that chance is 0 and perfection is 1."""
    informative: bool
    """Whether the skill is clearly above chance. If not, the labels fit any noise rate."""
    rival: np.ndarray
    """The class that this one is most often taken for."""
    confused: np.ndarray
    """Whether the features hardly tell the class from its rival."""


def measure_separation(candidates: Candidates) -> Separation:
    given, sizes = candidates.given, np.bincount(candidates.given)
    count, classes = len(sizes), candidates.classes
    balanced = _balanced(candidates)
    hits = balanced[0] > balanced[1:].max(0)
    skill = max(0.0, float((np.bincount(given, hits) / sizes).sum() - 1) / (count - 1))
    error = np.sqrt(np.mean(1 / sizes) / count / (count - 1))  # The skill's standard error if it is pure chance.
    by_class, chances = np.split(np.argsort(given, kind="stable"), sizes.cumsum()[:-1]), softmax(balanced, axis=0)
    rival, confused = np.zeros(count, int), np.zeros(count, bool)

    def lead(rows: np.ndarray, other: int) -> np.ndarray:
        """How far each row's label is ahead of the class `other`."""
        logits = candidates.logits[:, rows]
        return logits[0] - np.where(classes[:, rows] == other, logits, logits.min(0)).max(0)

    for label, rows in enumerate(by_class):
        taken_for = np.bincount(classes[1:, rows].ravel(), chances[1:, rows].ravel() + 1e-12, count)[:count]
        rival[label] = taken_for.argmax()
        own, theirs = lead(rows, rival[label]), np.sort(-lead(by_class[rival[label]][:2000], label))
        confused[label] = np.searchsorted(theirs, own - 1e-4).mean() / len(theirs) < LEAST_AUC
    return Separation(skill, skill > max(LEAST_SKILL, 2.5 * error), rival, confused)


def weak_classes(candidates: Candidates, posterior: np.ndarray, separation: Separation) -> np.ndarray:
    """The classes that are confused, or whose recall is clearly low even after allowing for wrong labels."""
    count, classes = len(separation.rival), candidates.classes.ravel()
    balanced = _balanced(candidates)
    sizes = np.bincount(classes, posterior.ravel(), count)[:count].clip(1)
    recall = np.bincount(classes, (posterior * (balanced == balanced.max(0))).ravel(), count)[:count] / sizes
    weak = np.flatnonzero(separation.confused | (recall + 0.5 / np.sqrt(sizes) < LOW_RECALL))
    return weak[np.argsort(recall[weak], kind="stable")]


def describe(skill: float | None, judged: bool, pairs: Sequence[tuple[str, str]]) -> str:
    """A few sentences for the user, or nothing if the features tell all classes apart."""
    if skill is None:
        return ""
    if skill < LOW_SKILL or not judged:
        result = "the label scores and the noise rate mean little" if judged else "no label is judged"
        return (
            f"The features cannot tell the classes apart, so {result}. "
            f"Check that the labels belong to these images. {_ADVICE}"
        )
    if not pairs:
        return ""
    named = [f"{one!r} from {other!r}" for one, other in pairs[:_NAMED_PAIRS]]
    more = f", and {len(pairs) - len(named):,} more" if len(pairs) > len(named) else ""
    return (
        f"The features cannot reliably tell some classes apart: {', '.join(named)}{more}. Either they look alike, or "
        "their labels are often swapped. Wrong labels between them may be missed, both in the flags and in the noise "
        f"rate. {_ADVICE} If two classes mean the same, merge them."
    )


def _balanced(candidates: Candidates) -> np.ndarray:
    """(K, N) logits as if all classes were equally common. The candidate for all other classes never wins."""
    classes, count = candidates.classes, candidates.tally.shape[1]
    sizes = np.bincount(classes.ravel(), softmax(candidates.logits, axis=0).ravel(), count + 1)
    return np.where(classes < count, candidates.logits - np.log(sizes + 1e-3).astype(np.float32)[classes], -np.inf)
