"""Joins the scores of labels and images, the duplicates and a person's decisions into one verdict for each photo."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from noisylab.audit.photos import Labelled
from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.scores import images as image_scores
from noisylab.audit.scores import labels as label_scores
from noisylab.audit.scores.damage import DAMAGES, measure_damaged
from noisylab.errors import abbreviate
from noisylab.features.ood_score import stranger_below
from noisylab.utils.progress import Reporter

LARGEST_FAMILY = 64
"""More near duplicates than this are frames of a film or a range of similar products, and may be of several
classes. Those with one label are then judged together."""
LOW_SKILL = 0.15
OFF_TOPIC = "off topic"


class Finding(NamedTuple):
    """A row of issues.csv."""

    path: str
    label: str
    suggested_label: str
    label_score: float
    image_score: float
    label_issue: bool
    image_issue: bool
    duplicate_of: str
    image_problem: str
    label_certain: bool = False
    """The label is so surely wrong that the photo may be left out without a person's decision."""
    image_certain: bool = False
    """The same for the image's problem."""


def judge(
    labelled: Labelled, digests: Mapping[str, str], groups: np.ndarray, scanner: Scanner
) -> tuple[list[Finding], label_scores.NoiseRate | None]:
    """The findings on the readable files in `digests`, worst first, and the share of wrong labels among those that
    could be judged and are on topic. `groups` has a number for each file, which its near duplicates share.
    """
    paths, classes = list(digests), labelled.classes
    numbers = {name: number for number, name in enumerate(classes)}
    given = np.array([numbers[labelled.labels[path]] for path in paths])
    distinct, first, exact = np.unique(np.array(list(digests.values()), object), True, True)
    damage = _score_damage({digest: paths[row] for digest, row in zip(distinct, first, strict=True)}, scanner)
    unsound = 1 - damage.chance[exact] < image_scores.SUSPECT_BELOW
    original = scanner.originals(digests, groups, unsound)
    with scanner.reporter.bar("Scoring", 2) as update:
        # A family of duplicates is judged by its original, so that no copy vouches for another's label.
        divided = np.bincount(groups[first])[groups] > LARGEST_FAMILY
        judged_by = exact[scanner.originals(digests, groups * len(classes) + given * divided, unsound)]
        units, speaker, unit_of = np.unique(judged_by, return_index=True, return_inverse=True)
        shown = list(distinct[units])
        labels = label_scores.score_labels(scanner.embed(scanner.fit_embedding(shown), shown), unit_of, given)
        update(1)
        likeliest = np.where(labels.alternative_score > labels.score, labels.alternative, given)
        strange = _off_topic(scanner, shown, likeliest[speaker], len(classes))[unit_of]
        update(2)
    if labelled.has_labels:
        _warn(labels, given, classes, scanner.reporter)
    if len(shown) < (fewest := image_scores.FEWEST_IMAGES):
        scanner.reporter.warn(
            f"With fewer than {fewest} different images, only dark and blank ones are sure to be found."
        )

    # Any decision says that the image is of its class. Only a decision on the image itself excuses its damage.
    decided = [labelled.decisions.get(path) for path in paths]
    placed = np.array([decision is not None for decision in decided])
    excused = np.array([decision is not None and decision.keeps_image for decision in decided])
    label_score, damaged = np.where(placed, 1, labels.score), np.where(excused, 0, damage.chance[exact])
    image_score = 1 - np.maximum(damaged, np.where(placed, 0, strange))
    label_issue, image_issue = label_score < label_scores.SUSPECT_BELOW, image_score < image_scores.SUSPECT_BELOW
    # Damage makes an image unlike the others, so it is named first. Haze does not, and a plain ground passes for it.
    off_topic, name = ~placed & (1 - strange < image_scores.SUSPECT_BELOW), damage.name[exact]
    named = (1 - damaged < image_scores.SUSPECT_BELOW) & ~(off_topic & (name == "hazy"))
    problem = np.where(named, name, np.where(off_topic, OFF_TOPIC, ""))
    suggested = np.where(label_issue, labels.alternative, given)
    rows = [
        Finding(
            paths[row],
            classes[given[row]],
            classes[suggested[row]],
            float(label_score[row]),
            float(image_score[row]),
            bool(label_issue[row]),
            bool(image_issue[row]),
            paths[original[row]] if original[row] != row else "",
            str(problem[row]),
            bool(label_score[row] < 0.2),
            bool(image_issue[row]),
        )
        for row in np.lexsort((np.minimum(label_score, image_score), ~(label_issue | image_issue)))
    ]
    return rows, labels.noise_rate(problem != OFF_TOPIC, placed)


def _off_topic(scanner: Scanner, digests: Sequence[str], looks_like: np.ndarray, classes: int) -> np.ndarray:
    """A doubt from 0 to 1 for each image."""
    if len(digests) < image_scores.FEWEST_IMAGES:
        return np.zeros(len(digests))
    _, familiarity = scanner.familiarity(digests, looks_like, classes)
    limit = stranger_below(familiarity)
    return expit(20 * (limit - familiarity) / (np.median(familiarity) - limit))


def _score_damage(places: Mapping[str, str], scanner: Scanner) -> image_scores.Damage:
    """`places` has a path for each digest, in their order."""
    # The lowest digests are a random sample that hardly changes as photos are added.
    chosen = {digest: places[digest] for digest in list(places)[: image_scores.EXAMPLES]}
    made = scanner.derive(
        "Learning what damage looks like",
        "damaged/2",
        chosen,
        lambda pixels, digest: measure_damaged(pixels, int(digest[:8], 16)).tobytes(),
    )
    measures = scanner.measures(list(places))
    examples = np.flatnonzero([digest in made for digest in chosen])
    damaged = np.frombuffer(b"".join(made.values()), np.float32).reshape(-1, len(DAMAGES), measures.shape[1])
    return image_scores.score_damage(measures, examples, damaged)


def _warn(labels: label_scores.LabelScores, given: np.ndarray, classes: Sequence[str], reporter: Reporter) -> None:
    if empty := [classes[number] for number in np.setdiff1d(range(len(classes)), given)]:
        reporter.warn(f"Classes with no usable image: {abbreviate(empty, 20)}.")
    fewest = label_scores.FEWEST_EXAMPLES
    if labels.skill is None:
        reporter.warn(f"No label is judged: that takes two classes with at least {fewest} different images each.")
        return
    if labels.judged.any() and (small := [classes[number] for number in np.unique(given[~labels.judged])]):
        reporter.warn(f"Classes with fewer than {fewest} different images are not judged: {abbreviate(small, 20)}.")
    if labels.skill < LOW_SKILL or not labels.judged.any():
        result = "the label scores and the noise rate mean little" if labels.judged.any() else "no label is judged"
        reporter.warn(
            f"The features hardly predict the labels, so {result}. "
            "Check that the labels belong to these images, or try a larger --backbone or --image-size."
        )
