"""Keeping single photos out of the principal components that a model stores.

In a small folder, a photo that is unlike the others can get a component of its own, which is then nearly its feature
vector. Such a component is blended with its neighbours: they get one scale and new directions within the space that
they span. That space is all that is stored, and a linear head can learn the same functions from it.
"""

from dataclasses import replace

import numpy as np

from noisylab.features.embedding import Embedding, balance, unit
from noisylab.utils.streams import Stream, generator

EXPOSED_ABOVE = 0.8
"""The cosine between a component and a photo. Two different photos of one class are often as close."""
BLENDED = 8
"""How many components are blended, where there are so many."""
_FEW_PHOTOS, _WEAKEST, _DRAWS = 4, 0.1, 8


def blend_exposed_axes(embedding: Embedding, features: np.ndarray) -> Embedding:
    """`features` has a row for each different photo. Where no axis gives one away, this is `embedding` itself."""
    strengths = 1 / np.square(embedding.axes).sum(0)
    components = embedding.axes * np.sqrt(strengths)
    cosines = unit(balance(features, embedding.mean, embedding.widths)) @ components
    shares = np.square(cosines)
    # An axis that many photos lie along is their class, and no one of them.
    photos = np.square(shares.sum(0)) / (np.square(shares).sum(0) + 1e-12)
    exposed = (shares.max(0) > EXPOSED_ABOVE**2) & (photos < _FEW_PHOTOS)
    # A far weaker axis is only the difference between like photos, and blending it in would magnify noise.
    strong = np.flatnonzero(np.square(strengths) > _WEAKEST * len(embedding.widths))
    sets = [own for own in np.array_split(strong, max(1, len(strong) // BLENDED)) if exposed[own].any()]
    axes = embedding.axes.copy()
    for own in sets:
        turns = (_random_turn(components[:, own], seed) for seed in range(_DRAWS))
        turn = min(turns, key=lambda turn: np.abs(cosines[:, own] @ turn).max())  # One may hit a photo by chance.
        axes[:, own] = components[:, own] @ turn * np.sqrt(strengths[own].sum() / np.square(strengths[own]).sum())
    return replace(embedding, axes=axes) if sets else embedding


def _random_turn(components: np.ndarray, seed: int) -> np.ndarray:
    """The turned components follow from their space alone, so knowing the seed does not help to turn them back."""
    turn, triangle = np.linalg.qr(components.T @ generator(seed, Stream.AUDIT).normal(size=components.shape))
    return turn * np.sign(triangle.diagonal())
