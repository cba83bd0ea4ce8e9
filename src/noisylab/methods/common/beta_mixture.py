"""The two-part beta mixture that Arazo et al. fit to the training losses. Part 0 is clean and part 1 noisy."""

import math

import numpy as np

ROUNDS = 10  # The fit matches moments and is not true EM: with many more rounds the two parts merge.
TABLE_SIZE = 100
TINY = 1e-12


def _weighted_densities(x: np.ndarray, weights: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    log_norm = np.array([math.lgamma(p + q) - math.lgamma(p) - math.lgamma(q) for p, q in zip(a, b, strict=True)])
    log_density = log_norm[:, None] + (a[:, None] - 1) * np.log(x) + (b[:, None] - 1) * np.log1p(-x)
    return weights[:, None] * np.exp(log_density)


def fit_mixture(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The weights and the shapes a and b of both parts, or None where the values do not allow a fit."""
    x = np.clip(values.astype(np.float64), 1e-4, 1 - 1e-4)
    weights, a, b = np.array([0.5, 0.5]), np.array([1.0, 2.0]), np.array([2.0, 1.0])
    for _ in range(ROUNDS):
        shares = np.maximum(_weighted_densities(x, weights, a, b), TINY)
        shares /= shares.sum(0)
        mean = shares @ x / shares.sum(1)
        variance = (shares * (x - mean[:, None]) ** 2).sum(1) / shares.sum(1)
        if not (variance > TINY).all():
            return None
        a = mean * (mean * (1 - mean) / variance - 1)
        b, weights = a * (1 - mean) / mean, shares.mean(1)
    return weights, a, b


def noisy_table(weights: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """P(noisy | scaled loss) on an even grid, held at its peak to the right of it."""
    densities = _weighted_densities(np.linspace(TINY, 1 - TINY, TABLE_SIZE), weights, a, b)
    table = densities[1] / (densities.sum(0) + TINY)
    table[table.argmax() :] = table.max()
    return table
