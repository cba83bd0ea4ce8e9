"""The chance that each label is right. N counts images and C classes.

Two classifiers say what an image looks like, and an estimated transition matrix says how often such an image gets this
label by mistake. Bayes' rule joins the two. The classifiers then learn again, from the trusted labels.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisylab.audit.scores.ensemble import Ensemble
from noisylab.audit.scores.neighbour_votes import Neighbourhoods
from noisylab.audit.scores.transition import CAUTIOUS, DECISIVE, LEAST_RATE, Candidates, decisiveness_for, fit_posterior

SUSPECT_BELOW = 0.55
"""A missed wrong label costs more than a second look at a right one, so the line lies above one half."""
FEWEST_EXAMPLES = 5
"""A class with fewer distinct images is not judged."""
LEAST_SKILL = 0.05
CANDIDATES = 32
"""Only an image's likeliest classes are weighed, so that memory does not grow with N × C."""
LOCAL_WEIGHT = 1.5
_TAIL_GROUPS, _ROUNDS, _CHUNK = 8, 2, 2048
Likeness = Iterable[tuple[slice, np.ndarray]]
"""Runs of images, each with its (images, C) likeness to the classes."""


class NoiseRate(NamedTuple):
    """The share of wrong labels, and the range that the images leave open."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class LabelScores:
    """One value for each row."""

    score: np.ndarray
    """The chance that the label is right; 1 where it is not judged."""
    alternative: np.ndarray
    """The likeliest other class; the label itself where it is not judged."""
    alternative_score: np.ndarray
    """The chance that the alternative is right; 0 where the label is not judged."""
    bounds: np.ndarray
    """(rows, 2) the score by the most cautious reading, and by the most decisive."""
    judged: np.ndarray
    copies: np.ndarray
    """How many rows share its image and label, and so its fate."""
    skill: float | None
    """How much better than chance the images predict their labels, from 0 to 1. None without two classes to judge."""

    @property
    def certain(self) -> np.ndarray:
        """The labels that are so surely wrong that the image may be left out without a person's decision."""
        return (self.score < 0.1) & (self.bounds[:, 0] < 0.2)

    def verdict(self, classes: Sequence[str]) -> str:
        """What to tell the user first if the features cannot tell the `classes` apart. Otherwise it is empty."""
        if self.skill is None or (self.skill >= 0.15 and self.judged.any()):
            return ""
        result = "the label scores and the noise rate mean little" if self.judged.any() else "no label is judged"
        return (
            f"The features hardly predict the labels, so {result}. "
            "Check that the labels belong to these images, or try a larger --backbone or --image-size."
        )

    def noise_rate(self, counted: np.ndarray, confirmed: np.ndarray | bool = False) -> NoiseRate | None:
        """Among the rows of the mask `counted` that were judged. The `confirmed` ones are known to be right."""
        if not (rows := counted & self.judged).any():
            return None
        doubts = np.where(confirmed, 0, 1 - np.vstack([self.score, self.bounds.T])).T[rows]
        rates, margin = (
            doubts.mean(0),
            1.96 * np.sqrt((self.copies[rows] @ (doubts * (1 - doubts))).max() + 0.25) / rows.sum(),
        )
        return NoiseRate(float(rates[0]), max(0.0, float(rates.min() - margin)), min(1.0, float(rates.max() + margin)))


def score_labels(
    vectors: np.ndarray,
    images: np.ndarray,
    labels: np.ndarray,
    scenes: np.ndarray | None = None,
    votes: Sequence[Sequence[int]] | None = None,
) -> LabelScores:
    """Row i gives the label `labels[i]` to the image `vectors[images[i]]`.

    Rows that share an image, as duplicates do, count once and never vouch for each other.
    """
    return _score(images, labels, lambda shown, given, classes: _learn(vectors, shown, given))


def score_predictions(probabilities: np.ndarray, labels: np.ndarray) -> LabelScores:
    """From the (N, C) probabilities of a classifier that has not seen these labels."""

    def rate(shown: np.ndarray, given: np.ndarray, classes: np.ndarray) -> Iterator[Candidates]:
        parts = (slice(start, start + _CHUNK) for start in range(0, len(labels), _CHUNK))
        logs = ((part, np.log(probabilities[part][:, classes] + 1e-3 / len(classes))) for part in parts)
        without_sizes = ((part, _centred(values - np.log(np.bincount(given)))) for part, values in logs)
        yield _candidates(without_sizes, shown, given)

    scores, rows = _score(np.arange(len(labels)), labels, rate), np.arange(len(labels))
    # A class with too few labels is in no transition matrix, but an image may clearly be of it.
    likeliest, own = probabilities.argmax(1), probabilities[rows, labels]
    chance = own / (own + LEAST_RATE * probabilities[rows, likeliest])
    unweighed = np.bincount(labels, minlength=probabilities.shape[1])[likeliest] < FEWEST_EXAMPLES
    rows = rows[scores.judged & unweighed & (chance < scores.score)]
    scores.score[rows], scores.bounds[rows] = chance[rows], chance[rows, None]
    scores.alternative[rows], scores.alternative_score[rows] = likeliest[rows], 1 - chance[rows]
    return scores


def _score(
    images: np.ndarray, labels: np.ndarray, rate: Callable[[np.ndarray, np.ndarray, np.ndarray], Iterator[Candidates]]
) -> LabelScores:
    """`rate` gives the candidates of each round. The first measures skill, since later ones pick their labels."""
    pairs, pair_of = np.unique(np.stack([images, labels], 1), axis=0, return_inverse=True)
    classes = np.flatnonzero(np.bincount(pairs[:, 1]) >= FEWEST_EXAMPLES)
    judged = np.isin(pairs[:, 1], classes) & (len(classes) > 1)
    scores, alternative, chance, skill = np.ones((len(pairs), 3)), pairs[:, 1].copy(), np.zeros(len(pairs)), None
    if judged.any():
        given = np.searchsorted(classes, pairs[judged, 1])
        rounds, sizes = rate(pairs[judged, 0], given, classes), np.bincount(given)
        candidates = next(rounds)
        hits = candidates.likeness[:, 0] > candidates.likeness[:, 1:].max(1)
        recall = np.mean(np.bincount(given, hits) / sizes)
        skill = max(0.0, float(recall * len(classes) - 1) / (len(classes) - 1))
        # Images that say nothing about their labels fit any noise rate.
        if skill < max(LEAST_SKILL, 2 / np.sqrt(len(given) * (len(classes) - 1))):
            judged[:] = False
        else:
            *_, candidates = candidates, *rounds
            posterior = fit_posterior(candidates, sizes, decisiveness_for(candidates))
            bounds = (fit_posterior(candidates, sizes, reading)[:, 0] for reading in (CAUTIOUS, DECISIVE))
            scores[judged], chance[judged] = np.stack([posterior[:, 0], *bounds], 1), posterior[:, 1:].max(1)
            alternative[judged] = classes[candidates.classes[np.arange(len(given)), 1 + posterior[:, 1:].argmax(1)]]
    scores, judged, copies = scores[pair_of], judged[pair_of], np.bincount(pair_of)[pair_of]
    return LabelScores(scores[:, 0], alternative[pair_of], chance[pair_of], scores[:, 1:], judged, copies, skill)


def _learn(vectors: np.ndarray, images: np.ndarray, given: np.ndarray) -> Iterator[Candidates]:
    ensemble, sizes = Ensemble(vectors), np.bincount(given)

    def taught(weights: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((weights.astype(np.float32), (images, given)), shape=(len(vectors), len(sizes)))

    trust = np.ones(len(given))
    yield (candidates := _balanced(_candidates(ensemble.likeness(taught(trust)), images, given), trust))
    neighbourhoods = Neighbourhoods(vectors)
    for _ in range(_ROUNDS):
        trust = fit_posterior(candidates, sizes, decisiveness_for(candidates))[:, 0]
        # A class that would lose most of its examples keeps them all, or its loss would confirm itself.
        starved = np.bincount(given, trust > 0.5) < np.maximum(FEWEST_EXAMPLES, sizes / 4)
        trust[starved[given]] = 1
        both = _joined(ensemble.likeness(taught(trust > 0.5)), neighbourhoods.votes(taught(trust)))
        candidates = _balanced(_candidates(both, images, given), trust)
    yield candidates


def _balanced(candidates: Candidates, trust: np.ndarray) -> Candidates:
    """Puts the zero of likeness between the classes. It lies amid the images, so within a class that has most of them.

    With many classes, of which rows hold only some, that shifts too little to matter.
    """
    classes, given = candidates.classes, candidates.classes[:, 0]
    if len(sizes := np.bincount(given, trust)) > CANDIDATES:
        return candidates
    means = np.bincount(classes.ravel(), (candidates.likeness * (trust / sizes[given])[:, None]).ravel()) / len(sizes)
    likeness = candidates.likeness - means[classes].astype(np.float32)
    return candidates._replace(likeness=likeness / (likeness.std() + 1e-6))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(1, keepdims=True)


def _joined(smooth: Likeness, local: sparse.csr_array) -> Iterator[tuple[slice, np.ndarray]]:
    """Each row is scaled towards one length: an image far from all others says little, but is no less typical."""
    usual: list[float] = []
    for chunk, values in smooth:
        parts = _centred(values), _centred(local[chunk].toarray())
        usual = usual or [float(part.std()) + 1e-9 for part in parts]
        far, near = (part / scale for part, scale in zip(parts, usual, strict=True))
        yield chunk, 2 * far / (far.std(1)[:, None] + 1) + LOCAL_WEIGHT * 1.2 * near / (near.std(1)[:, None] + 0.2)


def _candidates(likenesses: Likeness, images: np.ndarray, given: np.ndarray) -> Candidates:
    """`images` is sorted."""
    count = int(given.max()) + 1
    width = min(CANDIDATES, count)
    edges = np.unique(np.geomspace(width, count, _TAIL_GROUPS + 1).round().astype(int)) - 1
    classes, likeness = np.empty((len(given), width), np.int32), np.empty((len(given), width), np.float32)
    tail, squares = np.empty((len(given), len(edges) - 1), np.float32), 0.0
    for chunk, values in likenesses:
        rows = slice(*np.searchsorted(images, (chunk.start, chunk.stop)))
        values = values[images[rows] - chunk.start]
        others = -values
        others[np.arange(len(values)), given[rows]] = np.inf
        classes[rows, 0], classes[rows, 1:] = given[rows], np.argpartition(others, width - 2, axis=1)[:, : width - 1]
        likeness[rows] = np.take_along_axis(values, classes[rows], 1)
        tail[rows] = -np.add.reduceat(np.sort(others, axis=1)[:, :-1], edges[:-1], axis=1) / np.diff(edges)
        squares += float(np.square(values).sum())
    deviation = np.float32(np.sqrt(squares / len(given) / count) + 1e-6)
    return Candidates(classes, likeness / deviation, tail / deviation, np.diff(edges))
