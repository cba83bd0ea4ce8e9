"""The chance that each image is damaged.

No threshold of sharpness or contrast suits both thumbnails and studio shots. So some of the folder's own images are
damaged in each way, and a small classifier learns what that does to this folder.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from noisylab.audit.scores.damage import DAMAGES
from noisylab.audit.scores.measures import BasicMeasures, facts_of
from noisylab.features.embedding import spread_sample

SUSPECT_BELOW = 0.5
EXAMPLES = 200
"""How many images get damaged copies."""
FEWEST_IMAGES = 10
"""A smaller folder says too little about what is usual in it."""
_FOLDS = 4
_ROUNDS = (0.1, 0.6), (0.3, 0.5), (1.0, 0.3), (1.0, 0.0)
"""The classifier's freedom, and the chance of being sound that an image needs to stay an example of that.

It starts stiff and strict. A free one would learn a batch of the folder's own damaged photos as a kind of sound ones.
"""


class Damage(NamedTuple):
    chance: np.ndarray
    name: np.ndarray
    """Of the likeliest kind."""


def score_damage(measures: np.ndarray, examples: np.ndarray, damaged: np.ndarray) -> Damage:
    """From (N, M) measures, and the (E, damages, M) measures of damaged copies of the rows `examples`."""
    facts = facts_of(measures)
    chances = np.zeros((len(measures), len(DAMAGES)))
    if len(examples) >= FEWEST_IMAGES:
        chances = _with_own_shares(_within_reason(_classify(measures, examples, damaged), facts) + 1e-12)[:, 1:]
    chance, name = chances.sum(1), np.array(list(DAMAGES), object)[chances.argmax(1)]
    # These need no classifier, so they hold in the smallest folder.
    for certain, doubt in (("dark", expit((24 - facts["brightest"]) / 3)), ("blank", expit(3 * (2.5 - facts["span"])))):
        chance, name = np.maximum(chance, doubt), np.where(doubt > 0.5, certain, name)
    return Damage(chance.clip(0, 1), name)


def _classify(measures: np.ndarray, examples: np.ndarray, damaged: np.ndarray) -> np.ndarray:
    """(N, 1 + damages) chances of being sound and of each damage, if all were equally common."""
    own, copies = (rows.reshape(-1, rows.shape[-1])[:, len(BasicMeasures._fields) :] for rows in (measures, damaged))
    sample = spread_sample(len(own), 2000)
    known = np.vstack([own[sample], copies], dtype=np.float64)
    centre = known.mean(0)
    # Half whitened: the measures rise and fall together, and the signs of damage lie in their small differences.
    variances, axes = np.linalg.eigh(np.cov(known, rowvar=False))
    axes = axes / (variances.clip(0) + 0.01) ** 0.25
    own, known = (own - centre) @ axes, (known - centre) @ axes
    kinds = np.concatenate([np.zeros(len(sample), int), np.tile(1 + np.arange(len(DAMAGES)), len(examples))])
    sources = np.concatenate([sample, np.repeat(examples, len(DAMAGES))])
    model, sound = LogisticRegression(max_iter=500, warm_start=True), np.ones(len(own))
    chances, folds = np.empty((len(own), 1 + len(DAMAGES))), np.arange(len(own)) % _FOLDS
    # The folder holds damaged images already. Each round sets aside those that the last one found, and their copies.
    # No image is judged by a classifier that was told it is sound.
    for freedom, least in _ROUNDS:
        model.set_params(C=freedom)
        for fold in range(_FOLDS):
            weights = sound[sources] * (folds[sources] != fold) + 1e-9
            weights *= EXAMPLES / np.bincount(kinds, weights)[kinds]
            model.fit(known, kinds, sample_weight=weights)
            chances[folds == fold] = model.predict_proba(own[folds == fold])
        sound[:] = (chances[:, 0] > least) + 1e-3
    return chances


def _within_reason(chances: np.ndarray, of: dict[str, np.ndarray]) -> np.ndarray:
    """Takes away each damage that the pixels rule out, however unusual the image is in its folder."""
    # Fog and lost contrast pull towards grey. A pale product on white, or one of pure colour, has not been pulled.
    pale, vivid = (of["median"] > 190) & (of["brightest"] > 215), of["strongest_colour"] > 100
    unfaded = (pale | vivid) & (of["span"] >= 8)
    faint, crisp = unfaded & (of["span"] < 100), of["abruptness"] > 0.4
    possible = {
        "blurred": ~(faint & crisp),
        "dark": of["brightest"] < 90,
        "overexposed": of["clipped"] > 0.1,
        "compressed": of["grid"] > 0.05,
        "grainy": of["grain"] > 1.5,
        "pixelated": of["grid"] > 0.25,
        "hazy": ~unfaded,
        "low contrast": ~unfaded & (of["span"] < 160),
    }
    kept = chances * np.stack([np.ones(len(chances), bool), *(possible[name] for name in DAMAGES)], 1)
    # What looked faded is faint by nature, so its edges alone say whether it is sound or blurred.
    column = np.where(crisp, 0, 1 + list(DAMAGES).index("blurred"))
    kept[np.arange(len(kept)), column] += faint * (1 - kept.sum(1)).clip(0)
    return kept


def _with_own_shares(chances: np.ndarray) -> np.ndarray:
    """The classifier saw each kind equally often. Estimate their real shares, and weigh its answers by them."""
    shares = np.full(chances.shape[1], 1 / chances.shape[1])
    for _ in range(30):
        weighed = chances * shares
        weighed /= weighed.sum(1, keepdims=True)
        shares = (weighed.sum(0) + 1) / (len(weighed) + len(shares))
    weighed = chances * shares**0.8  # A little less than they say: missed damage costs more than a second look.
    return weighed / weighed.sum(1, keepdims=True)
