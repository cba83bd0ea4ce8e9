"""Joins the scores of labels and images and the duplicates into one finding for each photo."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from noisylab.audit.photos import Labelled
from noisylab.audit.scan.copies import Copies, verified_originals
from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.scores import images as image_scores
from noisylab.audit.scores import labels as label_scores
from noisylab.audit.scores.damage import DAMAGES, measure_damaged
from noisylab.errors import abbreviate
from noisylab.features.ood_score import stranger_below
from noisylab.utils.progress import Reporter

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


@dataclass(frozen=True)
class Judgement:
    findings: list[Finding]
    """One for each photo, worst first."""
    noise_rate: label_scores.NoiseRate | None
    """The share of wrong labels among the photos that are on topic. None if no label could be judged."""
    verdict: str
    """Says that the features cannot tell some classes apart, and what to try. Empty if they can."""
    scores: label_scores.LabelScores
    paths: list[str]
    """The photo of each row of `scores`."""


def judge(labelled: Labelled, digests: Mapping[str, str], copies: Copies, scanner: Scanner) -> Judgement:
    """Judge the readable files in `digests` under the labels that the user's data gives them.

    No decision has any part in this, so a decision can be taken back without another audit.
    """
    paths, by_path = list(digests), labelled.listing.by_path
    classes = list(dict.fromkeys([*labelled.given_classes, *(by_path[path] for path in paths)]))
    numbers = {name: number for number, name in enumerate(classes)}
    given = np.array([numbers[by_path[path]] for path in paths])
    distinct, first, exact = np.unique(np.array(list(digests.values()), object), True, True)
    damage = _score_damage({digest: paths[row] for digest, row in zip(distinct, first, strict=True)}, scanner)
    unsound = 1 - damage.chance[exact] < image_scores.SUSPECT_BELOW
    original = verified_originals(scanner, digests, copies.groups, unsound)
    with scanner.reporter.bar("Scoring", 2) as update:
        # A group of duplicates is judged by one of its files, so that no duplicate vouches for another's label.
        judged_by = exact[scanner.originals(digests, copies.groups, unsound)]
        units, speaker, unit_of = np.unique(judged_by, return_index=True, return_inverse=True)
        shown = list(distinct[units])
        vectors = scanner.embed(scanner.fit_embedding(shown), shown)
        labels = label_scores.score_labels(vectors, unit_of, given, copies.scenes[speaker])
        update(1)
        likeliest = np.where(labels.alternative_score > labels.score, labels.alternative, given)
        strange = _off_topic(scanner, shown, likeliest[speaker], len(classes))[unit_of]
        update(2)
    if verdict := labels.verdict(classes):
        scanner.reporter.warn(verdict)
    if labelled.has_labels:
        _warn(labels, given, classes, scanner.reporter)
    if len(shown) < (fewest := image_scores.FEWEST_IMAGES):
        scanner.reporter.warn(
            f"With fewer than {fewest} different images, only dark and blank ones are sure to be found."
        )

    image_score = 1 - np.maximum(damage.chance[exact], strange)
    label_issue, image_issue = labels.score < label_scores.SUSPECT_BELOW, image_score < image_scores.SUSPECT_BELOW
    # Damage makes an image unlike the others, so it is named first. Haze does not, and a plain ground passes for it.
    off_topic, name = 1 - strange < image_scores.SUSPECT_BELOW, damage.name[exact]
    problem = np.where(unsound & ~(off_topic & (name == "hazy")), name, np.where(off_topic, OFF_TOPIC, ""))
    suggested, label_certain = np.where(label_issue, labels.alternative, given), labels.certain
    findings = (
        Finding(
            paths[row],
            classes[given[row]],
            classes[suggested[row]],
            float(labels.score[row]),
            float(image_score[row]),
            bool(label_issue[row]),
            bool(image_issue[row]),
            paths[original[row]] if original[row] != row else "",
            str(problem[row]),
            bool(label_certain[row]),
            bool(image_issue[row]),
        )
        for row in range(len(paths))
    )
    return Judgement(worst_first(findings), labels.noise_rate(problem != OFF_TOPIC), verdict, labels, paths)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """The flagged photos and then the others, each part ordered by the lower of a photo's two scores."""
    return sorted(
        findings, key=lambda row: (not (row.label_issue or row.image_issue), min(row.label_score, row.image_score))
    )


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
