"""The two-part Gaussian mixture that DivideMix fits to the losses. Importing scikit-learn's costs each job a second."""

import numpy as np

ROUNDS = 10
TOLERANCE = 1e-2
ADDED_VARIANCE = 5e-4


def _two_means(values: np.ndarray) -> np.ndarray:
    """A mask of the lower cluster."""
    low = values < (values.min() + values.max()) / 2
    for _ in range(100):
        previous, low = low, values < (values[low].mean() + values[~low].mean()) / 2
        if (low == previous).all():
            break
    return low


def _refit(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """One round of EM from the (2, N) shares: the new shares, the two means and the mean log-likelihood."""
    sizes = shares.sum(1, keepdims=True) + 1e-12
    means = (shares * values).sum(1, keepdims=True) / sizes
    squares = (values - means) ** 2
    variances = (shares * squares).sum(1, keepdims=True) / sizes + ADDED_VARIANCE
    log_joint = np.log(sizes / len(values)) - (squares / variances + np.log(2 * np.pi * variances)) / 2
    log_density = np.logaddexp(*log_joint)
    return np.exp(log_joint - log_density), means[:, 0], float(log_density.mean())


def clean_probability(values: np.ndarray) -> np.ndarray | None:
    """For values from 0 to 1, the posterior of the part with the lower mean. None if they are equal or not finite."""
    values = values.astype(np.float64)
    if not np.ptp(values) > 1e-9:
        return None
    low = _two_means(values)
    shares, means, likelihood = _refit(values, np.stack([low, ~low]).astype(np.float64))
    previous = -np.inf
    for _ in range(ROUNDS):
        converged, previous = abs(likelihood - previous) < TOLERANCE, likelihood
        shares, means, likelihood = _refit(values, shares)
        if converged:
            break
    return shares[means.argmin()]
