"""Scenes: shots of one scene or object, which stay together in folds and splits and are never removed."""

import numpy as np

from noisylab.audit.scores.duplicates import Matches, components, spanning_forest

_SWALLOWS, _AFTER_SPLITTING = 0.5, 0.1
"""The largest share of a class's pictures that a scene may hold. Where the links would join more, as with a fixed
camera, most images look alike and a link says little, so only much smaller parts are kept together."""


def scene_links(matches: Matches, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The proposed pairs that show one scene, and how strongly. Either the pixels or the features may show it."""
    similarity = np.array([vectors[one] @ vectors[other] for one, other in matches.pairs])
    chance = matches.fits["chance"].clip(0, 0.99)
    fit = ((matches.fits["detail"] - chance) / (1 - chance)).clip(0)
    linked = (fit > 0.8) | (similarity > 0.85) | (similarity + fit > 1.15)
    return matches.pairs[linked], (similarity + fit)[linked]


def group_scenes(groups: np.ndarray, labels: np.ndarray, pairs: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """The number of each image's scene, which joins the `groups` of duplicates along (P, 2) `pairs` of groups.

    A scene that would swallow a class loses its weakest links until it does not.
    """
    count = groups.max() + 1
    pairs = pairs[spanning_forest(pairs, strengths, count)]
    pictures, classes = np.unique(np.stack([groups, labels]), axis=1)
    sizes, shares = np.bincount(classes), np.full(count, _SWALLOWS)
    while True:
        scenes = components(pairs, count)
        _, cell, held = np.unique(scenes[pictures] * len(sizes) + classes, return_inverse=True, return_counts=True)
        too_many = held[cell] > np.maximum(1, shares[pictures] * sizes[classes])
        if not too_many.any():
            return scenes[groups]
        swallowing = np.isin(scenes, scenes[pictures[too_many]])
        shares[swallowing] = _AFTER_SPLITTING
        links = np.flatnonzero(swallowing[pairs[:, 0]])
        pairs = np.delete(pairs, links[len(links) * 9 // 10 :], axis=0)
