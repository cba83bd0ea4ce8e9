"""Which labels are so surely wrong that their images may be left out without a person's decision."""

import numpy as np

from noisylab.audit.scores.label_noise.separation import Separation
from noisylab.audit.scores.label_noise.transition import Posteriors

CERTAIN_BELOW = 0.1
"""Only a label that scores below this can be nearly certain to be wrong."""
WORST_LOSS = 0.025
"""The share of the right labels that may be lost if the most cautious reading is true. Real losses are lower."""
HABIT = 0.05
"""One kind of mistake is a habit if it accounts for more than this share of a label's rows."""
RARER, RARE_RISK = 3, 0.3
"""An unusual image of a rare class tends to pass for a common class. So where the suggested class is RARER times as
large as the label's, RARE_RISK is added to the chance of a loss."""
SMALL_CLASS, DWARFED = 25, 10
"""A class this small never loses an image to a class that is this many times as large."""
FEW_EXAMPLES_RISK = 1.5
"""An image may be the only one of its kind in its class. This, divided by the class's size, is added to the risk."""
BLIND_SHARE = 0.6
"""In a blind spot, the classifier predicts the labels less than this many times as often as it does overall."""


def find_certain(given: np.ndarray, other: np.ndarray, posteriors: Posteriors, separation: Separation) -> np.ndarray:
    """A mask of the rows, which have the labels `given` and look most like the classes `other`."""
    score, sizes = posteriors.best[0], np.bincount(given)
    eligible = (score < CERTAIN_BELOW) & ~(separation.confused[given] & (other == separation.rival[given]))
    if not posteriors.at_random:
        eligible &= ~_habitual(given, other, score < 0.5)
    risk = posteriors.cautious + RARE_RISK * (sizes[other] > RARER * sizes[given])
    risk += FEW_EXAMPLES_RISK / sizes[given]
    rows = np.flatnonzero(eligible)
    rows = rows[np.argsort(risk[rows], kind="stable")]
    rows = rows[risk[rows].cumsum() <= WORST_LOSS * posteriors.cautious.sum()]
    dwarfed = (sizes[given] < SMALL_CLASS) & (sizes[other] > DWARFED * sizes[given])
    return np.isin(np.arange(len(given)), rows) & ~dwarfed


def in_blind_spot(neighbours: np.ndarray, images: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """A mask of the rows around whose image the classifier fails, as it may on the photos of a second camera.

    Row i has the image `images[i]`, and `hits[i]` says whether the classifier predicts its label. Wrong labels lower
    the share of hits everywhere alike, so a much lower share among an image's neighbours is the classifier's fault.
    """
    rows = np.bincount(images, minlength=len(neighbours) + 1)  # The extra entry is that of the missing neighbour, -1.
    shares, around = np.bincount(images, hits, len(rows)) / rows.clip(1), neighbours[images]
    return shares[around].sum(1) < BLIND_SHARE * hits.mean() * (rows > 0)[around].sum(1)


def _habitual(given: np.ndarray, other: np.ndarray, doubted: np.ndarray) -> np.ndarray:
    """Whether a row is one of many that have its label and look like one `other` class.

    That may be a habit of the annotators, or a part of the class that the features cannot see. Only a person can tell.
    """
    pairs = np.unique(given * (given.max() + 1) + other, return_inverse=True)[1]
    habitual = np.bincount(pairs, doubted)[pairs] > 2 + HABIT * np.bincount(given)[given]
    # Where habits explain nearly every doubt, the few other doubts are mostly the classifier's own mistakes.
    return habitual | ((habitual & doubted).sum() > 0.75 * doubted.sum())
