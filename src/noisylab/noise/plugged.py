"""Label noise by a plug-in's function."""

import copy
from collections.abc import Callable

import numpy as np

from noisylab.errors import NoisylabError
from noisylab.noise.labels import NoisyLabels, realised_matrix
from noisylab.plugins.definitions import Definition


def plugged_noise(
    definition: Definition,
    rate: float,
    labels: np.ndarray,
    class_count: int,
    rng: np.random.Generator,
    images: Callable[[], np.ndarray],
) -> NoisyLabels:
    """The function runs twice, since labels that one key does not fix would differ from one machine to the next."""
    noisy, again = (
        np.array(definition(labels.copy(), class_count, rate, copy.deepcopy(rng), optional=images)) for _ in range(2)
    )
    if noisy.shape != labels.shape:
        given = "None" if noisy.shape == () and noisy.item() is None else f"the shape {noisy.shape}"
        raise NoisylabError(f"{definition} must return a label for each of the {len(labels):,} samples, not {given}")
    try:
        matrix = realised_matrix(labels, noisy, class_count)
    except NoisylabError as error:
        raise NoisylabError(f"{definition} returns wrong labels: {error}") from None
    if not np.array_equal(noisy, again):
        raise NoisylabError(f"{definition} gives other labels when it runs again. Draw random numbers from `rng` only.")
    return NoisyLabels(noisy.astype(np.int64), matrix)
