"""Training on each sample's posterior class, under a transition matrix that is counted anew in every epoch."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from noisylab.methods.common.counting import count_matrix, one_way_matrix, share_at_random, without_confusion
from noisylab.methods.common.embeddings import features_of, in_parts, is_frozen
from noisylab.methods.common.objectives import one_hot, soft_cross_entropy
from noisylab.methods.common.posterior import log_mean
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Method, Task
from noisylab.settings import Fraction

SHARPNESSES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1.0)
BALANCING_STEPS = 3


SHRINKAGE = 0.1
"""How far the discriminant's covariance is drawn towards a multiple of the identity."""


class Discriminant(nn.Module):
    """Linear discriminant analysis with soft labels: a Gaussian for each class, and one covariance for all.

    From (B, D) features to (B, C) log-likelihoods, up to a constant for each row.
    """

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


def posterior(logits: Tensor, matrix: Tensor, labels: Tensor) -> Tensor:
    """(N, C) Bayes' rule: the image's evidence, times the chance of its given label in each class."""
    return (logits + matrix.log().T[labels]).softmax(1)


def balanced_posterior(logits: Tensor, matrix: Tensor, labels: Tensor, prior: Tensor) -> Tensor:
    """With the logits shifted until the classes have about their `prior` shares, so that none starves another."""
    for _ in range(BALANCING_STEPS):
        logits = logits + (prior / posterior(logits, matrix, labels).mean(0).clamp(min=1e-6)).log()
    return posterior(logits, matrix, labels)


def label_likelihood(logits: Tensor, labels: Tensor) -> float:
    """The mean log-probability of the given labels, through the matrix that these logits count."""
    probabilities = logits.softmax(1)
    return float((probabilities * count_matrix(probabilities, labels).T[labels]).sum(1).log().mean())


def fit_mixture(features: Tensor, labels: Tensor, classes: int, rounds: int) -> Callable[[Tensor], Tensor]:
    """Expectation-maximisation from the given labels, while it explains them better: later it drifts to other clusters.

    The result gives the logits of features. They are scaled down, since Gaussians are far too sure of themselves.
    """
    responsibilities, best = one_hot(labels, classes), None
    for _ in range(rounds + 1):
        discriminant = Discriminant(features, responsibilities)
        logits = discriminant(features)
        likelihood, sharpness = max((label_likelihood(one * logits, labels), one) for one in SHARPNESSES)
        if best and likelihood <= best[0]:
            break
        best, logits = (likelihood, sharpness, discriminant), sharpness * logits
        responsibilities = posterior(logits, count_matrix(logits.softmax(1), labels), labels)
    assert best
    _, sharpness, discriminant = best
    return lambda features: sharpness * discriminant(features)


def class_prior(shares: Tensor, labels: Tensor) -> Tensor:
    """The labels' frequencies, or equal shares where the predicted `shares` show that noise has made them uneven."""
    counts = labels.bincount(minlength=len(shares)).float()
    present = counts > 0
    given, found = counts[present].log(), shares[present].clamp(min=1e-6).log()
    given -= given.mean()
    prior = counts if given @ found > given @ given / 2 else present.float()
    return prior / prior.sum()


class Robust(Scheduled):
    name = "robust"
    label = "Robust"
    citation = "This package: a filter as in Cui et al., on posteriors under a transition matrix as in Cheng et al."
    joint = True

    class Settings(Method.Settings):
        certainty: Fraction = 0.5
        """A sample is left out unless image and label together give one class more than this."""
        start: Literal["mixture", "network"] = "mixture"
        """What gives the first posteriors: a Gaussian for each class, or the network after its warm-up."""
        rounds: Annotated[int, Field(ge=0, le=100)] = 4
        """The most times that the Gaussians are fitted again to their posteriors."""
        confusion: bool = True
        """Whether the matrix may say which classes are mistaken for which. Otherwise only its noise rate is used."""
        balance: bool = True
        """Whether the posteriors are held to the classes' shares."""

    matrix: Tensor
    prior: Tensor
    """(C,) the classes' shares. All zero until the first posteriors."""
    at_random: Tensor
    """On pixels, the share of labels that seemed drawn at random when the warm-up ended."""
    targets: Tensor
    correcting = False

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("matrix", torch.eye(task.classes))
        self.register_buffer("prior", torch.zeros(task.classes))
        self.register_buffer("at_random", torch.zeros(()))
        self.register_buffer("targets", torch.zeros(len(task.labels), task.classes), persistent=False)

    def start_epoch(self, epoch: Epoch) -> None:
        frozen, from_gaussians = is_frozen(self.task), self.settings.start == "mixture"
        self.correcting = (frozen and from_gaussians) or epoch.reached(self.task.recipe.warmup)
        if not self.correcting:
            return
        labels, matrix, starting = self.task.labels[epoch.pool], self.matrix.cpu(), not self.prior.any()
        if starting and from_gaussians and frozen:
            logits = self.mixture_logits(epoch)
        else:
            members = torch.stack([epoch.logits(network, epoch.pool).cpu() for network in self.networks])
            logits = log_mean(members.log_softmax(2))
        if starting:
            matrix = count_matrix(logits.softmax(1), labels)
            self.prior.copy_(class_prior(logits.softmax(1).mean(0), labels))
            self.at_random.fill_(share_at_random(logits, labels))
        if starting and from_gaussians and not frozen:
            logits, matrix = self.cluster(logits - logits.mean(1, keepdim=True), labels)
        targets, matrix = self.update(logits, matrix, labels)
        self.matrix.copy_(matrix)
        self.targets[torch.from_numpy(epoch.pool).to(self.targets.device)] = targets.to(self.targets.device)

    def update(self, logits: Tensor, matrix: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """One step of expectation-maximisation: the posteriors under `matrix`, and the matrix that they count."""
        if not self.settings.confusion:
            matrix = without_confusion(matrix)
        if self.settings.balance:
            targets = balanced_posterior(logits, matrix, labels, self.prior.cpu())
        else:
            targets = posterior(logits, matrix, labels)
        if is_frozen(self.task):
            return targets, count_matrix(targets, labels)
        return targets, one_way_matrix(targets, labels, float(self.at_random))

    def cluster(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Gaussians on a network's outputs, since on its many features they would memorise the labels.

        Gives their logits, and the matrix without its uniform part: they can tell two classes apart, but are too weak
        to overrule a label in favour of any other.
        """
        logits = Discriminant(outputs, one_hot(labels, self.task.classes))(outputs)
        matrix = count_matrix(logits.softmax(1), labels)
        for _ in range(self.settings.rounds + 1):
            targets, matrix = self.update(logits, matrix, labels)
            logits = Discriminant(outputs, targets)(outputs)
        return logits, one_way_matrix(targets, labels, 0)

    def mixture_logits(self, epoch: Epoch) -> Tensor:
        """Of the pool's frozen features, on the CPU."""
        task, width = self.task, self.task.input_shape[0]
        fitted = np.sort(in_parts(epoch.rng.permutation(epoch.pool), width)[0])
        features = features_of(self.network, fitted, epoch, task).float()
        mixture = fit_mixture(features, task.labels[fitted], task.classes, self.settings.rounds)
        parts = (features_of(self.network, part, epoch, task).float() for part in in_parts(epoch.pool, width))
        return torch.cat([mixture(part) for part in parts])

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("correcting")
        targets = self.targets[batch.index] if self.correcting else one_hot(batch.labels, self.task.classes)
        certain = targets.amax(1) > self.settings.certainty
        if self.correcting:
            self.keep(batch.index, certain & (targets.argmax(1) == batch.labels))
        losses = torch.stack([soft_cross_entropy(network(batch.images), targets) for network in self.networks])
        return (losses.sum(0) * certain).mean()

    def transition(self) -> Tensor:
        return self.matrix
