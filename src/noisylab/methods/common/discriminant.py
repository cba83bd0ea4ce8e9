"""Linear discriminant analysis with soft labels: a Gaussian for each class, and one covariance for all."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SHRINKAGE = 0.1
"""How far the covariance is drawn towards a multiple of the identity."""


class Discriminant(nn.Module):
    """From (B, D) features to (B, C) log-likelihoods, up to a constant for each row."""

    def __init__(self, features: Tensor, responsibilities: Tensor) -> None:
        super().__init__()
        self.centre = features.mean(0)
        features, counts = features - self.centre, responsibilities.sum(0)
        means = responsibilities.T @ features / counts.clamp(min=1e-3)[:, None]
        within = ((features.T @ features - (means.T * counts) @ means) / len(features)).double()
        ridge = SHRINKAGE * within.diagonal().mean().clamp(min=0) + 1e-6
        covariance = (1 - SHRINKAGE) * within + ridge * torch.eye(len(within))
        self.weight = torch.linalg.solve(covariance, means.T.double()).T.float()
        self.bias = torch.where(counts > 1e-3, -(self.weight * means).sum(1) / 2, -1e4)

    def forward(self, features: Tensor) -> Tensor:
        return functional.linear(features - self.centre, self.weight, self.bias)
