"""The chance that each label is right. N counts images and C classes.

Classifiers that have not seen a label say what its image looks like, and a transition matrix says how often such an
image gets that label by mistake. Bayes' rule joins the two. docs/label-scores.md describes each step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisylab.audit.scores.label_noise.candidates import find_candidates, tally_votes
from noisylab.audit.scores.label_noise.certain import CERTAIN_BELOW, find_certain, in_blind_spot
from noisylab.audit.scores.label_noise.classifier import Classifier, from_features, from_probabilities
from noisylab.audit.scores.label_noise.separation import describe, measure_separation, weak_classes
from noisylab.audit.scores.label_noise.transition import LEAST_RATE, MOST_WRONG_IF_CONFUSED, fit_posteriors
from noisylab.features.embedding import unit

SUSPECT_BELOW = 0.55
"""A missed wrong label costs more than a second look at a right one, so the line lies above one half."""
LEEWAY = 0.05
"""All readings share the classifier's own mistakes, so the noise rate's interval is widened by this share."""
FEWEST_EXAMPLES = 5
"""A class with fewer distinct images is not judged."""
_UNUSED_CLASS_ODDS = 0.03
"""The prior odds that an image of a class with too few labels has some other label."""
_LEAST_SCENE_RATE = 0.001
"""The lowest share of scenes that are taken to have one wrong label on all their shots."""
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray, sparse.csr_array], Classifier]
"""From the judged rows' images, their labels, the original number of each class, and each row's share of votes."""


class NoiseRate(NamedTuple):
    """The share of wrong labels, and the range that the images leave open."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class LabelScores:
    """Each array has one value for each row."""

    score: np.ndarray
    """The chance that the label is right. Where it is not judged, it is about the others' mean, and never flagged."""
    alternative: np.ndarray
    """The likeliest other class; the label itself where it is not judged."""
    alternative_score: np.ndarray
    """The chance that the alternative is right; 0 where the label is not judged."""
    bounds: np.ndarray
    """(rows, 2) the score by the plausible reading with the fewest wrong labels, and by the one with the most."""
    certain: np.ndarray
    """Whether the label is so surely wrong that the image may be left out without a person's decision."""
    judged: np.ndarray
    copies: np.ndarray
    """How many rows share its image and label, and so its fate."""
    skill: float | None
    """How much better than chance the images predict their labels, from 0 to 1. None without two classes to judge."""
    confusions: tuple[tuple[int, int], ...] = ()
    """The pairs of classes that the features do not reliably tell apart, the worst first."""

    def verdict(self, classes: Sequence[str]) -> str:
        """What to tell the user first if the features cannot tell the `classes` apart. Otherwise it is empty."""
        pairs = [(classes[one], classes[other]) for one, other in self.confusions]
        return describe(self.skill, bool(self.judged.any()), pairs)

    def noise_rate(self, counted: np.ndarray, confirmed: np.ndarray | bool = False) -> NoiseRate | None:
        """Among the rows of the mask `counted` that were judged. The `confirmed` ones are known to be right."""
        if not (rows := counted & self.judged).any():
            return None
        doubts = np.where(confirmed, 0, 1 - np.vstack([self.score, self.bounds.T])).T[rows]
        rates = doubts.mean(0)
        margin = 1.96 * np.sqrt((self.copies[rows] @ (doubts * (1 - doubts))).max() + 0.25) / rows.sum()
        low, high = (1 - LEEWAY) * rates.min() - margin, (1 + LEEWAY) * rates.max() + margin
        return NoiseRate(float(rates[0]), max(0.0, float(low)), min(1.0, float(high)))


def score_labels(
    vectors: np.ndarray,
    images: np.ndarray,
    labels: np.ndarray,
    scenes: np.ndarray | None = None,
    votes: Sequence[Sequence[int]] | None = None,
) -> LabelScores:
    """Scores each row i, which gives the label `labels[i]` to the image `vectors[images[i]]`.

    Rows that share an image, as duplicates do, count once and never vouch for each other. `scenes` has a number for
    each of `vectors`, which the shots of one scene or object share. `votes` lists, for each row, the class that each
    annotator chose.
    """
    scores = _score(images, labels, votes, _learner(vectors, self_training=True))
    if scenes is None or not scores.judged.any() or len(np.unique(scenes)) == len(scenes):
        return scores
    return _with_scenes(scores, vectors, images, labels, np.unique(scenes, return_inverse=True)[1])


def score_predictions(
    probabilities: np.ndarray, labels: np.ndarray, votes: Sequence[Sequence[int]] | None = None
) -> LabelScores:
    """From the (N, C) probabilities of a classifier that has not seen these labels."""

    def learn(images: np.ndarray, given: np.ndarray, classes: np.ndarray, shares: sparse.csr_array) -> Classifier:
        return from_probabilities(lambda rows: probabilities[np.ix_(images[rows], classes)], given)

    scores, rows = _score(np.arange(len(labels)), labels, votes, learn), np.arange(len(labels))
    # A class with too few labels is in no transition matrix, but an image may clearly be of it.
    likeliest, own = probabilities.argmax(1), probabilities[rows, labels]
    chance = own / (own + _UNUSED_CLASS_ODDS * probabilities[rows, likeliest])
    unweighed = np.bincount(labels, minlength=probabilities.shape[1])[likeliest] < FEWEST_EXAMPLES
    rows = rows[scores.judged & unweighed & (chance < scores.score)]
    scores.score[rows], scores.bounds[rows] = chance[rows], chance[rows, None]
    scores.alternative[rows], scores.alternative_score[rows] = likeliest[rows], 1 - chance[rows]
    return scores


def _learner(vectors: np.ndarray, self_training: bool) -> Learner:
    return lambda images, given, _, shares: from_features(vectors, images, given, shares, self_training)


def _score(
    images: np.ndarray,
    labels: np.ndarray,
    votes: Sequence[Sequence[int]] | None,
    learn: Learner,
    doubt_surprises: bool = True,
) -> LabelScores:
    _, first, pair_of = np.unique(images.astype(np.int64) * (labels.max() + 1) + labels, True, True)
    classes = np.flatnonzero(np.bincount(labels[first]) >= FEWEST_EXAMPLES)
    judged = np.isin(labels[first], classes) & (len(classes) > 1)
    scores, alternative, chance = np.ones((len(first), 3)), labels[first], np.zeros(len(first))
    certain, skill = np.zeros(len(first), bool), None
    confusions: dict[frozenset[int], tuple[int, int]] = {}
    if judged.any():
        given, tally = np.searchsorted(classes, labels[first[judged]]), tally_votes(labels, votes)
        # Duplicates may carry the same annotators' votes, so the one with the most votes speaks for all.
        speaker = np.lexsort((-tally.sum(1), pair_of))[np.bincount(pair_of).cumsum() - np.bincount(pair_of)]
        tally = tally[speaker[judged]][:, classes]
        shares = sparse.csr_array(tally / tally.sum(1)[:, None], dtype=np.float32)
        classifier = learn(images[first[judged]], given, classes, shares)
        candidates = find_candidates(classifier.logits, given, tally)
        separation = measure_separation(candidates)
        skill = separation.skill
        judged &= separation.informative
    if judged.any():
        posteriors = fit_posteriors(candidates, separation, classifier.limits)
        best, doubting, cautious, bold, _ = posteriors
        doubting = doubting if doubt_surprises else best
        others = np.where(candidates.classes[1:] < len(classes), doubting[1:], -1)
        other = candidates.classes[1 + others.argmax(0), np.arange(len(given))]
        scores[judged], chance[judged] = np.c_[doubting[0], cautious, bold], others.max(0)
        alternative[judged] = classes[other]
        certain[judged] = find_certain(given, other, posteriors, separation)
        if classifier.neighbours is not None:
            hits = candidates.logits.argmax(0) == 0
            certain[judged] &= ~in_blind_spot(classifier.neighbours, images[first[judged]], hits)
        # A label of a class that is too small to judge is wrong as often as any other, for all that the images show.
        scores[~judged] = max(1 - MOST_WRONG_IF_CONFUSED, doubting[0].mean())
        for weak in weak_classes(candidates, best, separation):
            pair = int(classes[weak]), int(classes[separation.rival[weak]])
            confusions.setdefault(frozenset(pair), pair)
    return LabelScores(
        scores[pair_of, 0],
        alternative[pair_of],
        chance[pair_of],
        scores[pair_of, 1:],
        certain[pair_of],
        judged[pair_of],
        np.bincount(pair_of)[pair_of],
        skill,
        tuple(confusions.values()),
    )


def _with_scenes(
    shots: LabelScores, vectors: np.ndarray, images: np.ndarray, labels: np.ndarray, scenes: np.ndarray
) -> LabelScores:
    """Adds the doubt that a whole scene has the wrong label.

    Other shots of a scene are the best evidence against one stray label, so `shots` was scored with them. But they also
    vouch for a mistake that they all share. So each scene is scored again as one image, with all its labels held out.
    """
    means = unit(sparse.csr_array((np.ones(len(scenes), np.float32), (scenes, np.arange(len(scenes))))) @ vectors)
    shared = (np.bincount(scenes) > 1)[scenes[images]]
    stray = shared & (shots.alternative_score > shots.score)
    agreed = np.where(stray, shots.alternative, labels)
    whole = _score(scenes[images], agreed, None, _learner(means, self_training=False), doubt_surprises=False)
    if whole.skill is not None:  # Telling the classes apart means doing so on a new scene.
        shots = replace(shots, skill=whole.skill if whole.judged.any() else 0.0, confusions=whole.confusions)
    _, pair, sizes = np.unique(scenes[images] * (labels.max() + 1) + agreed, return_inverse=True, return_counts=True)
    common = 2 * sizes[pair] > np.bincount(scenes[images])[scenes[images]]  # The scene's mean shows its majority.
    if not (rows := shared & common & ~stray & whole.judged & shots.judged).any():
        return shots
    factors = np.ones((len(labels), 3))
    # A class may have only a few scenes to learn from, and one doubt falls on many shots. So it takes the cautious fit.
    for column, chances in enumerate(whole.bounds.T[[0, 0, 1]]):
        usual = np.average(1 - chances[whole.judged], weights=1 / whole.copies[whole.judged])
        factors[rows, column] = _at_own_rate(chances[rows], usual, 1 / whole.copies[rows])
    instead = (1 - factors[:, 0]) * whole.alternative_score / (1 - whole.score).clip(1e-9) * shots.score
    return replace(
        shots,
        score=shots.score * factors[:, 0],
        bounds=shots.bounds * factors[:, 1:],
        alternative=np.where(instead > shots.alternative_score, whole.alternative, shots.alternative),
        alternative_score=np.maximum(instead, shots.alternative_score),
        certain=shots.certain | (whole.certain & (factors.max(1) < CERTAIN_BELOW)),
    )


def _at_own_rate(scores: np.ndarray, assumed: float, weights: np.ndarray) -> np.ndarray:
    """Scores that `assumed` one noise rate, at the rate that makes these rows' labels likeliest."""
    rate = assumed = float(np.clip(assumed, LEAST_RATE, 1 - LEAST_RATE))
    for _ in range(100):
        right = scores * (1 - rate) / (1 - assumed)
        right /= right + (1 - scores) * rate / assumed
        rate = float(np.clip(np.average(1 - right, weights=weights), _LEAST_SCENE_RATE, assumed))
    return right
