"""Logistic regression on frozen features, which can allow for wrong labels. N images, D features and K classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from noisylab.features.embedding import spread_sample
from noisylab.utils.streams import Stream

_CHUNK = 4096
_MOST_FLOAT32 = 2**26
"""More values than this are held in float16, as the cache holds them."""
_AXES = 64


class Head(NamedTuple):
    """How a logistic regression is fitted."""

    c: float
    """The inverse of the L2 penalty on the weights, as scikit-learn's `C`."""
    noise_rate: float = 0.0
    """The share of the labels that the loss takes for random, so that it need not fit them."""
    ridge: float = 0.0
    """The penalty of a ridge regression whose outputs are added to the logits, or 0 for none."""
    ridge_weight: float = 0.0
    """The factor on those outputs."""


PLAIN = Head(1.0)
"""scikit-learn's default."""


class Weights(NamedTuple):
    matrix: np.ndarray
    """(K, D), for standardised features."""
    bias: np.ndarray
    log_shares: np.ndarray
    """(K,) the logarithms of the shares that the fit gives the classes in its training images."""

    def with_equal_shares(self) -> "Weights":
        """The same evidence, with no preference for the frequent classes."""
        return Weights(self.matrix, self.bias - self.log_shares, np.zeros_like(self.bias))


class Regression:
    """The standardised features of some images. Each fit learns from a part of them and can score all."""

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, classes: int, known: np.ndarray, device: torch.device
    ) -> None:
        """The means and deviations come from the rows in the mask `known`."""
        rows = np.flatnonzero(known)
        sample = features[rows[spread_sample(len(rows))]].astype(np.float32)
        self.labels, self.classes, self._device = labels, classes, device
        self._mean, deviation = sample.mean(0), sample.std(0)
        # A channel that is nearly constant here must not decide alone on an image where it is not.
        self._scale = deviation.clip(max(0.1 * float(deviation.mean()), 1e-3))
        _, strengths, self._axes = randomized_svd(
            self._standardised(sample), min(_AXES, *sample.shape), n_iter=2, random_state=Stream.AUDIT
        )
        self._variances = np.square(strengths) / len(sample)
        kind = np.float32 if features.size <= _MOST_FLOAT32 else np.float16
        parts = (self._standardised(features[start : start + _CHUNK]) for start in range(0, len(features), _CHUNK))
        self._chunks = [self._tensor(part.clip(-1e4, 1e4).astype(kind)) for part in parts]

    def fit(self, head: Head, learnt: np.ndarray) -> Weights:
        """By L-BFGS on the rows in the mask `learnt`, which must have every class."""
        classes, counts = self.classes, np.bincount(self.labels[learnt], minlength=self.classes)
        # The chance of a label that is drawn at random. It is capped so that it cannot explain a rare class away.
        floors = head.noise_rate * np.minimum(1 / classes, 2 * counts / counts.sum())
        columns = (self.labels, learnt.astype(np.float32), floors[self.labels].astype(np.float32))
        rows = list(zip(*(self._tensor(column[:, None]).split(_CHUNK) for column in columns), strict=True))
        # The search runs in coordinates in which the loss curves about equally in all directions.
        curvature = 0.2 * counts.sum() / classes
        steps, bias_steps = (curvature * self._variances + 1 / head.c) ** -0.5, (0.2 * counts) ** -0.5
        shares = np.zeros(classes)

        def stretched(matrix: np.ndarray) -> np.ndarray:
            return steps[-1] * matrix + (matrix @ self._axes.T * (steps - steps[-1])) @ self._axes

        def weights_at(point: np.ndarray) -> Weights:
            matrix = stretched(point[classes:].reshape(classes, -1).astype(np.float32))
            return Weights(matrix, np.log(counts) + bias_steps * point[:classes], np.log(shares.clip(1e-12)))

        def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights = weights_at(point)
            loss, slope = np.square(weights.matrix).sum(dtype=float) / (2 * head.c), weights.matrix / head.c
            bias_slope, shares[:] = np.zeros(classes), 0
            for (features, logits), (labels, used, floor) in zip(self._forward(weights), rows, strict=True):
                logs = logits.log_softmax(1)
                own = logs.gather(1, labels) + np.log1p(-head.noise_rate)
                given, chances = torch.logaddexp(own, floor.log()), logs.exp() * used
                shares[:] += chances.sum(0).cpu().numpy() / counts.sum()
                errors = chances.scatter_add(1, labels, -used) * (own - given).exp()
                loss -= (given * used).sum().item()
                slope += (errors.T @ features).cpu().numpy()
                bias_slope += errors.sum(0).cpu().numpy()
            return loss, np.concatenate([bias_steps * bias_slope, stretched(slope).ravel()])

        start = np.zeros(classes * (1 + len(self._mean)))
        found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 200, "ftol": 1e-4})
        weights = weights_at(found.x)
        if not head.ridge:
            return weights
        matrix, bias = (head.ridge_weight * one for one in self.fit_ridge(head.ridge, learnt)[:2])
        return Weights(weights.matrix + matrix, weights.bias + bias, weights.log_shares)

    def fit_ridge(self, penalty: float, learnt: np.ndarray) -> Weights:
        """Least squares on one-hot labels, scaled to about the size of logits. The `penalty` is for each sample.

        The squared error is bounded, so a wrong label pulls less than in a logistic regression. A class's outputs grow
        with its size if the samples outnumber the features, and not at all if they are few, so the root evens them out.
        """
        counts, width = np.bincount(self.labels[learnt], minlength=self.classes), len(self._mean)
        masks = np.split(learnt, range(_CHUNK, len(learnt), _CHUNK))

        def parts() -> Iterator[np.ndarray]:
            return (one.float().cpu().numpy()[mask] for one, mask in zip(self._chunks, masks, strict=True))

        count = int(counts.sum())
        mean = sum(part.sum(0) for part in parts()) / count
        targets = np.diag(10 * np.sqrt(counts.mean() / counts)).astype(np.float32)
        if count < width:
            centred = np.vstack(list(parts())) - mean
            gram = centred @ centred.T + penalty * count * np.eye(count, dtype=np.float32)
            matrix = np.linalg.solve(gram, targets[self.labels[learnt]]).T @ centred
        else:
            gram, products = penalty * count * np.eye(width), np.zeros((width, self.classes))
            for part, labels in zip(
                parts(), np.split(self.labels[learnt], np.cumsum([*map(np.sum, masks)])), strict=False
            ):
                centred = part - mean
                gram += centred.T @ centred
                products += centred.T @ targets[labels]
            matrix = np.linalg.solve(gram, products).T
        return Weights(matrix, -matrix @ mean, np.zeros(self.classes))

    def logits(self, weights: Weights, rows: np.ndarray) -> np.ndarray:
        """Of the rows in a mask."""
        masks = np.split(rows, range(_CHUNK, len(rows), _CHUNK))
        return np.vstack(
            [one.cpu().numpy()[mask] for (_, one), mask in zip(self._forward(weights), masks, strict=True)]
        )

    def layer(self, weights: Weights) -> torch.nn.Linear:
        """The same function of the features as the backbone gives them."""
        matrix = weights.matrix.astype(np.float64) / self._scale
        layer = torch.nn.Linear(matrix.shape[1], self.classes)
        layer.load_state_dict(
            {"weight": torch.tensor(matrix), "bias": torch.tensor(weights.bias - matrix @ self._mean)}
        )
        return layer

    def _forward(self, weights: Weights) -> Iterator[tuple[Tensor, Tensor]]:
        matrix, bias = (self._tensor(one.astype(np.float32)) for one in (weights.matrix, weights.bias))
        for features in map(Tensor.float, self._chunks):
            yield features, torch.addmm(bias, features, matrix.T)

    def _standardised(self, features: np.ndarray) -> np.ndarray:
        return (features.astype(np.float32) - self._mean) / self._scale

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
