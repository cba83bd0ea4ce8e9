"""Names each image's problem from its damage and its topic, and says whether that is nearly certain."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from noisylab.audit.scores.images import SUSPECT_BELOW, Damage
from noisylab.audit.scores.measures import facts_of
from noisylab.audit.scores.off_topic import OffTopic
from noisylab.audit.scores.prevalence import class_medians, is_rare, usual_in_class

OFF_TOPIC = "off topic"
_LINES = 0.5, 0.9, 0.99, 0.999
"""Probabilities of damage. Any but the first may be the line above which a kind of damage is certain."""
_DOUBT_PER_IMAGE = 1 / 4000
"""A small folder shows less of what sound images can look like, so its line is higher: 0.99 for 40 images."""
_MEASURED_BY = {"dark": "brightest", "blank": "span"}


class Problems(NamedTuple):
    """One value for each image."""

    score: np.ndarray
    """From 0 to 1, where low is suspect."""
    name: np.ndarray
    """Empty if the image is not flagged."""
    certain: np.ndarray


def is_flagged(doubt: np.ndarray) -> np.ndarray:
    return 1 - doubt < SUSPECT_BELOW


def beyond_the_class(damage: Damage, measures: np.ndarray, classes: np.ndarray) -> tuple[Damage, np.ndarray]:
    """The damage without what is usual in each image's class, and which flagged images share their class's look."""
    flagged, facts = is_flagged(damage.chance), facts_of(measures)
    shared = usual = usual_in_class(flagged, _numbered(damage.name), classes)
    # A class that is nearly dark enough to be flagged has some images on either side of that line.
    for name, measure in _MEASURED_BY.items():
        usual = usual | ((damage.name == name) & (facts[measure] >= class_medians(facts[measure], classes) / 2))
    return Damage(np.where(usual, 0, damage.chance), damage.name), shared & flagged


def name_problems(damage: Damage, topic: OffTopic, classes: np.ndarray, class_look: np.ndarray) -> Problems:
    """`class_look` is the second result of `beyond_the_class`."""
    off_topic = is_flagged(topic.doubt)
    # Damage makes an image unlike the others, so it is named first. Haze does not, and a plain ground passes for it.
    damaged = is_flagged(damage.chance) & ~(off_topic & (damage.name == "hazy"))
    name = np.where(damaged, damage.name, np.where(off_topic, OFF_TOPIC, ""))
    # The classifier has not learnt what is sound in a class that it took for damaged. Haze may be real weather.
    trusted = ~np.isin(classes, classes[class_look]) & (damage.name != "hazy")
    clear = np.where(damaged, trusted & _stands_apart(damage), topic.clear)
    certain = clear & is_rare(damaged | topic.clear, _numbered(name), classes)
    return Problems(1 - np.maximum(damage.chance, topic.doubt), name, certain)


def _stands_apart(damage: Damage) -> np.ndarray:
    """Which images lie above the lowest line that has at least as many images of their kind above as just below it.

    Sound images, such as products on white, thin out towards the high probabilities. Damaged ones gather there.
    """
    apart = np.zeros(len(damage.chance), bool)
    for name in np.unique(damage.name):
        chance = np.where(damage.name == name, damage.chance, 0)
        for lower, line in pairwise(_LINES):
            if 2 * np.sum(chance > line) >= np.sum(chance > lower):
                apart |= chance > line
    return apart & (1 - damage.chance < len(apart) * _DOUBT_PER_IMAGE)


def _numbered(names: np.ndarray) -> np.ndarray:
    return np.unique(names, return_inverse=True)[1]
