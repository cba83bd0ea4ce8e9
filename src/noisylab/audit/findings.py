"""Joins the scores of labels and images and the duplicates into one finding for each photo."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from noisylab.audit.photos import Labelled
from noisylab.audit.scan.copies import Copies, verified_originals
from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.scores import images as image_scores
from noisylab.audit.scores import labels as label_scores
from noisylab.audit.scores.damage import DAMAGES, damaged_record
from noisylab.audit.scores.off_topic import OffTopic, score_off_topic
from noisylab.audit.scores.problems import OFF_TOPIC, beyond_the_class, is_flagged, name_problems
from noisylab.errors import abbreviate
from noisylab.features.ood_score import directions
from noisylab.utils.progress import Reporter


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


def judge_splits(labelled: Labelled, digests: Mapping[str, str], copies: Copies, scanner: Scanner) -> Judgement:
    """As `judge`, but the training photos are judged without the user's validation and test photos.

    Otherwise the test labels would help to choose what a model learns from. Duplicates are named across all splits.
    """
    whole, learnt = judge(labelled, digests, copies, scanner, scanner.reporter), _for_training(labelled, digests)
    if learnt.all() or not learnt.any():
        return whole
    alone = {row.path: row for row in judge(labelled, digests, copies, scanner, Reporter(quiet=True), learnt).findings}
    originals = {row.path: row.duplicate_of for row in whole.findings}
    # Which of some training photos is the original must not depend on the held-out photos either.
    for path in compress(digests, learnt & np.isin(copies.groups, copies.groups[~learnt])):
        alone[path] = alone[path]._replace(duplicate_of=originals[path])
    rows = (alone.get(row.path, row) for row in whole.findings)
    return replace(whole, findings=worst_first(rows))


def judge_training(labelled: Labelled, digests: Mapping[str, str], copies: Copies, scanner: Scanner) -> list[Finding]:
    """What `judge_splits` finds on the training photos. Of the held-out photos, only the duplicates are named."""
    paths, given, learnt = list(digests), labelled.listing.by_path, _for_training(labelled, digests)
    found = {row.path: row for row in judge(labelled, digests, copies, scanner, scanner.reporter, learnt).findings}
    originals = scanner.originals(digests, copies.groups)
    for row in np.flatnonzero(np.isin(copies.groups, copies.groups[~learnt])):
        path, original = paths[row], paths[originals[row]]
        finding = found.get(path) or Finding(path, given[path], given[path], 1, 1, False, False, "", "")
        found[path] = finding._replace(duplicate_of="" if original == path else original)
    return list(found.values())


def _for_training(labelled: Labelled, paths: Iterable[str]) -> np.ndarray:
    return np.array([labelled.listing.splits.get(path, "train") == "train" for path in paths])


def judge(
    labelled: Labelled,
    digests: Mapping[str, str],
    copies: Copies,
    scanner: Scanner,
    reporter: Reporter,
    only: np.ndarray | None = None,
) -> Judgement:
    """Judge the readable files in `digests`, or those in the mask `only`, under the labels that the user gave them.

    No decision has any part in this, so a decision can be taken back without another audit.
    """
    by_path = labelled.listing.by_path
    present = {by_path[path] for path in digests}
    if only is not None:
        digests = {path: digests[path] for path in compress(digests, only)}
        copies = Copies(*(np.unique(numbers[only], return_inverse=True)[1] for numbers in copies))
    paths = list(digests)
    classes = list(dict.fromkeys([*labelled.given_classes, *(by_path[path] for path in paths)]))
    numbers = {name: number for number, name in enumerate(classes)}
    given = np.array([numbers[by_path[path]] for path in paths])
    distinct, first, exact = np.unique(np.array(list(digests.values()), object), True, True)
    # An image counts once in its class, however many identical files hold it. `entries` has a row for each such pair.
    _, entries, entry_of = np.unique(exact * len(classes) + given, True, True)
    places = {digest: paths[row] for digest, row in zip(distinct, first, strict=True)}
    damage, class_look = beyond_the_class(*_score_damage(places, exact[entries], scanner), given[entries])
    unsound = is_flagged(damage.chance)[entry_of]
    original = verified_originals(scanner, digests, copies.groups, unsound)
    with scanner.reporter.bar("Scoring", 2) as update:
        # A group of duplicates is judged by one of its files, so that no duplicate vouches for another's label.
        judged_by = exact[scanner.originals(digests, copies.groups, unsound)]
        units, speaker, unit_of = np.unique(judged_by, return_index=True, return_inverse=True)
        shown = list(distinct[units])
        vectors, votes = scanner.embed(scanner.fit_embedding(shown), shown), _votes(labelled, paths, numbers)
        labels = label_scores.score_labels(vectors, unit_of, given, copies.scenes[speaker], votes)
        update(1)
        topic = _score_topic(scanner, shown, given[speaker], labels.alternative[speaker])
        update(2)
    topic = OffTopic(*(values[unit_of[entries]] for values in topic))
    image_score, problem, image_certain = (
        values[entry_of] for values in name_problems(damage, topic, given[entries], class_look)
    )

    if verdict := labels.verdict(classes):
        reporter.warn(verdict)
    if labelled.has_labels:
        if empty := [name for name in classes if name not in present]:
            reporter.warn(f"Classes with no usable image: {abbreviate(empty, 20)}.")
        _warn_of_labels(labels, given, classes, reporter)
    _warn_of_images(len(shown), [classes[one] for one in given[entries][class_look]], damage.name[class_look], reporter)
    label_issue, label_certain = labels.score < label_scores.SUSPECT_BELOW, labels.certain
    suggested = np.where(label_issue, labels.alternative, given)
    findings = (
        Finding(
            paths[row],
            classes[given[row]],
            classes[suggested[row]],
            float(labels.score[row]),
            float(image_score[row]),
            bool(label_issue[row]),
            bool(problem[row]),
            paths[original[row]] if original[row] != row else "",
            str(problem[row]),
            bool(label_certain[row]),
            bool(image_certain[row]),
        )
        for row in range(len(paths))
    )
    return Judgement(worst_first(findings), labels.noise_rate(problem != OFF_TOPIC), verdict, labels, paths)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """The flagged photos and then the others, each part ordered by the lower of a photo's two scores."""
    return sorted(
        findings, key=lambda row: (not (row.label_issue or row.image_issue), min(row.label_score, row.image_score))
    )


def _votes(labelled: Labelled, paths: Sequence[str], numbers: Mapping[str, int]) -> list[list[int]] | None:
    """The annotators' votes on each photo as class numbers. A label that won nowhere is no class."""
    if not (votes := labelled.listing.votes):
        return None
    return [[numbers[vote.label] for vote in votes.get(path, ()) if vote.label in numbers] for path in paths]


def _score_topic(scanner: Scanner, digests: Sequence[str], given: np.ndarray, alternative: np.ndarray) -> OffTopic:
    if len(digests) < image_scores.FEWEST_IMAGES:
        return OffTopic(np.zeros(len(digests)), np.zeros(len(digests), bool))

    def directions_of(rows: np.ndarray) -> np.ndarray:
        return directions(scanner.features([digests[row] for row in rows]), scanner.widths())

    return score_off_topic(directions_of, given, alternative)


def _score_damage(
    places: Mapping[str, str], rows: np.ndarray, scanner: Scanner
) -> tuple[image_scores.Damage, np.ndarray]:
    """The damage and the measures of these `rows` of `places`, which has a path for each digest, in their order."""
    # The lowest digests are a random sample that hardly changes as photos are added.
    chosen = {digest: places[digest] for digest in list(places)[: image_scores.EXAMPLES]}
    made = scanner.derive("Learning what damage looks like", "damaged/2", chosen, damaged_record)
    measures = scanner.measures(list(places))
    examples = np.flatnonzero([digest in made for digest in chosen])
    damaged = np.frombuffer(b"".join(made.values()), np.float32).reshape(-1, len(DAMAGES), measures.shape[1])
    chance, name = image_scores.score_damage(measures, examples, damaged)
    return image_scores.Damage(chance[rows], name[rows]), measures[rows]


def _warn_of_images(count: int, classes: Sequence[str], looks: np.ndarray, reporter: Reporter) -> None:
    """`classes` and `looks` have an entry for each image whose apparent damage is usual in its class."""
    if count < (fewest := image_scores.FEWEST_IMAGES):
        reporter.warn(f"With fewer than {fewest} different images, only dark and blank ones are sure to be found.")
    if classes:
        which = f"most images of {abbreviate(sorted(set(classes)), 20)}" if any(classes) else "most images"
        look = " or ".join(sorted(set(looks)))
        reporter.warn(f"Since {which} look {look}, the audit takes that as normal for them, and not as damage.")


def _warn_of_labels(
    labels: label_scores.LabelScores, given: np.ndarray, classes: Sequence[str], reporter: Reporter
) -> None:
    fewest = label_scores.FEWEST_EXAMPLES
    if labels.skill is None:
        reporter.warn(
            f"No label is judged, because the audit needs two classes with at least {fewest} different images each."
        )
        return
    if labels.judged.any() and (small := [classes[number] for number in np.unique(given[~labels.judged])]):
        reporter.warn(f"Classes with fewer than {fewest} different images are not judged: {abbreviate(small, 20)}.")
