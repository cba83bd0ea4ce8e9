"""How labels go wrong, and so each row's true class. N counts rows, C classes and K a row's candidate classes.

T[y, g] is the chance that an image of class y gets the label g. A soft classifier with few wrong labels and a sharp one
with many can explain the same labels. So T is fitted at several sharpnesses and in several forms, and the likelihood
of the held-out labels says which of these readings remain plausible.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import softmax

from noisylab.audit.scores.label_noise.candidates import SOFTEST, Candidates
from noisylab.audit.scores.label_noise.margins import HARDER, Limits
from noisylab.audit.scores.label_noise.separation import LOW_SKILL, Separation
from noisylab.utils.streams import Stream, generator

LEAST_RATE = 0.01
"""Labels are scored as if at least this share were wrong. At a rate of 0, a few wrong labels would go unseen."""
SHARPEST = 4.0
"""The highest factor on the classifier's logits that is tried, unless the gaps between the classes ask for more."""
SHARP_PRIOR = 2.0
"""The prior grows as this power of the sharpness. Wrong labels blur the classifier that learns from them, so where
the likelihood is flat, its peak lies at too few of them."""
PLAUSIBLE = 3.0
"""A reading is plausible within this much log-likelihood of the best, and a richer form must win by as much."""
MOST_WRONG, MOST_WRONG_IF_CONFUSED = 0.75, 0.3
"""Random flips may account for at most this share of a label's rows, so that a rare class is not explained away."""
LOOK_ALIKE_SHARPNESS = 2.0
"""Annotators who err on look-alikes blur the labels just as a weak classifier does, and no likelihood can tell which it
is. So it always remains plausible that the images are this many times as telling as the labels suggest."""
SURPRISE = 20.0
"""A label is surprising if the classifier finds another class this many times as likely."""
MOST_TELLING_ROWS = 1000
"""No model of the labels is exactly true, so more rows than this do not narrow a choice between two any further."""
_STEPS, _SEARCHED_ROWS = 20, 10_000


class Form(NamedTuple):
    """A family of transition matrices."""

    by_size: bool = False
    """A wrong label goes to a class in proportion to its size, and not to all alike."""
    prior_rows: float = np.inf
    """Each class has its own row of T, which is drawn towards random flips with the weight of this many rows."""
    independence: float = np.inf
    """The Dirichlet concentration of one image's votes. It is low where annotators repeat each other's mistakes."""
    misleading: float = 0.0
    """The share of images whose features say nothing about their class. Only votes can tell it from wrong labels."""
    swaps: bool = False
    """Where the features confuse two classes, the labels are blamed. The data can never show which is at fault."""


class Reading(NamedTuple):
    log_likelihood: float
    posterior: np.ndarray
    """(K, N) the chance of each candidate being the true class."""


class Posteriors(NamedTuple):
    best: np.ndarray
    """(K, N), as in `Reading`."""
    doubting: np.ndarray
    """The same, but surprising labels are doubted even if T finds almost no wrong labels."""
    cautious: np.ndarray
    """(N,) the chance that the label is right, by the plausible reading with the fewest wrong labels."""
    bold: np.ndarray
    """The same by the one with the most."""
    at_random: bool
    """Whether random flips explain the labels as well as a matrix with a row for each class."""


def fit_posteriors(candidates: Candidates, separation: Separation, limits: Limits) -> Posteriors:
    confused, given = separation.confused, candidates.given
    factors = np.geomspace(SOFTEST, max(SHARPEST, 2 * limits.least), 7)
    total, sizes = len(given), np.bincount(given)
    whole = search = _Model(candidates, sizes, confused)
    if total > _SEARCHED_ROWS:
        rows = np.sort(generator(0, Stream.AUDIT).permutation(total)[:_SEARCHED_ROWS])
        search = _Model(candidates.take(rows), sizes, confused)

    @cache
    def profile(form: Form) -> np.ndarray:
        return np.array([search.fit(form, factor).log_likelihood for factor in factors])

    def better(form: Form, margin: float, *richer: Form) -> Form:
        """The first of the forms, which go from plain to rich, that is within `margin` of the likeliest."""
        peak = max(profile(one).max() for one in (form, *richer))
        return next(one for one in (form, *richer) if profile(one).max() >= peak - margin)

    @cache
    def posterior(form: Form, end: str) -> np.ndarray:
        return whole.fit(form, _sharpnesses(factors, profile(form), min(total, _SEARCHED_ROWS), limits)[end]).posterior

    random = Form()
    if candidates.has_votes:
        random = better(random, PLAUSIBLE, *(Form(independence=value) for value in (30, 10, 3)))
        misled = (one._replace(misleading=share) for share in (0.03, 0.15, 0.5) for one in (Form(), random))
        random = better(random, PLAUSIBLE, *misled)
    if sizes.max() > 1.5 * sizes.min():
        random = better(random, PLAUSIBLE, random._replace(by_size=True))
    margin = PLAUSIBLE + min(len(sizes) - 1, 30)  # The rows of T gain about this much by luck.
    chosen = boldest = better(random, margin, *(random._replace(prior_rows=rows) for rows in (100, 10)))
    if confused.any():
        boldest = better(chosen, PLAUSIBLE, random._replace(prior_rows=10, swaps=True))
    best, surprised = posterior(chosen, "middle"), whole.surprised(random)
    # The surprising labels get a say as far as they outnumber the wrong labels that T has found.
    unexplained = max(0.0, 1 - (1 - best[0]).sum() / max((1 - surprised[0]).sum(), 1e-9))
    # A limit holds for the classes as a whole. It also sharpens the guesses between two classes that look the same.
    guesses = (limits.least > 1) & confused[given] & (candidates.classes[1:] == separation.rival[given])
    readings = best, best + unexplained * (surprised - best), posterior(chosen, "low")
    best, doubting, cautious = (_spared(one, given, separation, guesses) for one in readings)
    return Posteriors(best, doubting, cautious[0], posterior(boldest, "high")[0], chosen == random)


def _spared(posterior: np.ndarray, given: np.ndarray, separation: Separation, guesses: np.ndarray) -> np.ndarray:
    """Shrinks the doubts where the features have probably missed a class, so that it is ranked but not flagged.

    That is a confused class of which most is doubted, every class if the skill is low, and the (K - 1, N) `guesses`.
    """
    wholesale = separation.confused & (np.bincount(given, posterior[0]) < np.bincount(given) / 2)
    spared = (wholesale | (separation.skill < LOW_SKILL))[given] | guesses
    excused = (1 - MOST_WRONG_IF_CONFUSED) * spared * posterior[1:]
    return np.vstack([posterior[0] + excused.sum(0), posterior[1:] - excused])


def _sharpnesses(factors: np.ndarray, profile: np.ndarray, rows: int, limits: Limits) -> dict[str, float]:
    """The lowest plausible sharpness, the best estimate, and the highest plausible one."""
    logs = np.linspace(np.log(factors[0]), np.log(factors[-1]), 200)
    curve = CubicSpline(np.log(factors), profile)(logs)
    curve /= max(1, rows / MOST_TELLING_ROWS)
    with_prior = curve + SHARP_PRIOR * logs
    middle = np.exp(softmax(with_prior) @ logs)
    low = np.clip(np.exp(logs[curve >= curve.max() - PLAUSIBLE][0]), *limits.cautious)
    high = max(np.exp(logs[with_prior >= with_prior.max() - PLAUSIBLE][-1]), 2 * limits.least)
    if middle < limits.least:
        # The labels are vaguer than the images, so the annotators err most on look-alikes. A label then says less
        # about an unclear image than T assumes, and the image gets more of the say, by the same factor.
        middle = limits.least * min(limits.least / middle, HARDER)
    return {"low": min(low, middle), "middle": middle, "high": max(high, LOOK_ALIKE_SHARPNESS * middle)}


class _Model:
    """Expectation-maximisation of T and the classes' offsets. Only the entries of T that some row needs are held."""

    def __init__(self, candidates: Candidates, sizes: np.ndarray, confused: np.ndarray) -> None:
        self._candidates, self._shares, votes = candidates, sizes / sizes.sum(), candidates.votes
        self._confused, self._true = confused, candidates.classes[:, votes.row]
        self._agrees = self._true == votes.label
        pairs = self._true.astype(np.int64) * len(sizes) + votes.label
        self._cells = np.unique(pairs, return_inverse=True)[1].reshape(pairs.shape)
        self._starts = np.flatnonzero(np.diff(votes.row, prepend=-1))

    def fit(self, form: Form, sharpness: float) -> Reading:
        candidates, votes, classes = self._candidates, self._candidates.votes, len(self._shares)
        odds, offsets = self._odds(form, sharpness), np.zeros(classes + 1)
        rate, counted = 0.15, None
        for step in range(_STEPS + 1):
            prior = odds * np.exp(offsets).astype(np.float32)[candidates.classes]
            prior /= prior.sum(0)
            matrix = self._matrix(form, rate, counted)
            joint = prior * self._evidence(form, matrix)
            posterior = joint / joint.sum(0)
            if step == _STEPS:
                break
            counted = posterior[:, votes.row] if candidates.has_votes else posterior
            if np.isfinite(form.independence):  # A repeated vote is in part an echo, which says nothing about T.
                counted = counted * matrix / (matrix + votes.repeat / np.float32(form.independence))
            wrong, true_sizes = 1 - counted[self._agrees].sum() / counted.sum(), self._by_class(posterior)
            expected = self._flips(form, rate) @ (1 - true_sizes[:-1] / true_sizes.sum())
            rate = float(np.clip(rate * wrong / expected, 1e-3, 0.9 * (1 - 1 / classes)))
            slope = true_sizes - self._by_class(prior) - offsets
            offsets += np.clip(0.8 * slope / (self._by_class(prior * (1 - prior)) + 1), -1, 1)
            offsets[-1] = 0
        # The offsets have seen the labels, so they pay for their freedom, as in Laplace's approximation.
        information = self._by_class(prior * (1 - prior) - posterior * (1 - posterior))[:-1].clip(0)
        cost = (offsets @ offsets + np.log1p(information).sum()) / 2
        log_likelihood = float(np.log(joint.sum(0)).sum(dtype=float) - cost)
        if rate < LEAST_RATE:
            joint = prior * self._evidence(form, np.maximum(matrix, self._matrix(form, LEAST_RATE, None)))
        return Reading(log_likelihood, joint / joint.sum(0))

    def surprised(self, form: Form) -> np.ndarray:
        """The (K, N) posterior of a reading that is not fitted: a sharp classifier, and very few wrong labels."""
        shares = np.r_[self._shares, self._shares.mean()]
        rarity = (shares[self._true] / shares[self._candidates.votes.label]).clip(1)  # Being rare is no surprise.
        matrix = np.where(self._agrees, 1, (SURPRISE * rarity) ** -LOOK_ALIKE_SHARPNESS)
        joint = self._odds(form, LOOK_ALIKE_SHARPNESS) * self._evidence(form, matrix)
        return joint / joint.sum(0)

    def _odds(self, form: Form, sharpness: float) -> np.ndarray:
        logits = sharpness * self._candidates.logits
        logits[-1] += self._candidates.log_others
        odds = (1 - form.misleading) * softmax(logits, axis=0).astype(np.float32)
        return odds + np.float32(form.misleading / len(odds) + 1e-30)

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._candidates.classes.ravel(), values.ravel(), len(self._shares) + 1)

    def _flips(self, form: Form, rate: float) -> np.ndarray:
        """(C,) the chance that an image of any other class gets this label by a random flip."""
        shares = self._shares
        flips = rate / (len(shares) - 1) * (shares * len(shares) if form.by_size else 1)
        return np.minimum(flips, np.where(self._confused, MOST_WRONG_IF_CONFUSED, MOST_WRONG) * shares / (1 - shares))

    def _matrix(self, form: Form, rate: float, counted: np.ndarray | None) -> np.ndarray:
        """(K, votes) T[candidate, vote]. `counted` is what each vote adds to each candidate's counts."""
        flips, label = self._flips(form, rate).astype(np.float32), self._candidates.votes.label
        matrix = np.where(self._agrees, (1 - flips.sum() + flips).clip(0.02)[label], flips[label])
        if counted is None or np.isinf(form.prior_rows):
            return matrix
        # A vote is left out of its own counts, or one doubt would confirm itself and the likelihood would mean nothing.
        cells = np.bincount(self._cells.ravel(), counted.ravel()).astype(np.float32)[self._cells] - counted
        totals = np.bincount(self._true.ravel(), counted.ravel()).astype(np.float32)[self._true] - counted
        learnt = (cells.clip(0) + form.prior_rows * matrix) / (totals.clip(0) + form.prior_rows)
        if form.swaps:
            return learnt
        return np.where(self._confused[label] & ~self._agrees, np.minimum(learnt, matrix), learnt)

    def _evidence(self, form: Form, matrix: np.ndarray) -> np.ndarray:
        """(K, N) the chance of a row's votes, for each candidate."""
        if not self._candidates.has_votes:
            return matrix
        votes, echo = self._candidates.votes, 1 / form.independence
        chances = (matrix + echo * votes.repeat) / (1 + echo * votes.place)
        return np.multiply.reduceat(chances, self._starts, axis=1)
