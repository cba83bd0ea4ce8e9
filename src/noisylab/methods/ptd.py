"""PTD-R-V: each sample's transition matrix is a blend of those of the parts that its features are made of."""

import copy
import math
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from noisylab.methods.common.embeddings import features_of, features_of_batch, in_parts, width_of
from noisylab.methods.common.objectives import pick
from noisylab.methods.common.staged import PREPARE, Staged
from noisylab.methods.contract import Batch, Epoch, Group, Method, Stage, Task
from noisylab.settings import Count, Positive, added

REWEIGHT, REVISE = "reweight", "revise"
FLOOR = 1e-8
FACTOR_ROUNDS, MATRIX_ROUNDS = 10, 100


def non_negative(features: Tensor) -> Tensor:
    return torch.cat([features.relu(), (-features).relu()], 1)


def _refit(basis: Tensor, weights: Tensor, targets: Tensor) -> Tensor:
    """One multiplicative update towards targets ≈ weights @ basis."""
    fitted = weights.mT @ weights @ basis
    return torch.where(fitted > 0, basis * (weights.mT @ targets) / fitted, basis)


def _refit_shares(shares: Tensor, basis: Tensor, features: Tensor) -> Tensor:
    return functional.normalize(_refit(shares.T, basis.T, features.T).T + FLOOR, p=1)


def find_parts(features: Tensor, count: int) -> Tensor:
    """W of F ≈ H W."""
    shares, basis = torch.rand(len(features), count), torch.rand(count, features.shape[1])
    for _ in range(FACTOR_ROUNDS):
        basis = _refit(basis, shares, features)
        shares = _refit_shares(shares, basis, features)
    return basis


def shares_of(features: Tensor, basis: Tensor) -> Tensor:
    """H, for a fixed W."""
    shares = features.new_full((len(features), len(basis)), 1 / len(basis))
    for _ in range(FACTOR_ROUNDS):
        shares = _refit_shares(shares, basis, features)
    return shares


def part_matrices(posteriors: Tensor, shares: Tensor) -> Tensor:
    """(C, r, C): for each true class, the rows that blend into the noisy posteriors of its r anchors."""
    (count, classes), parts = posteriors.shape, shares.shape[1]
    quantiles = torch.linspace(1 - 0.3 / classes, 1 - 0.1 / classes, parts)
    anchors = posteriors.argsort(dim=0, stable=True)[((quantiles * (count - 1)).ceil().long() - 1).clamp(min=0)].T
    rows = torch.full((classes, parts, classes), 1 / classes)
    for _ in range(MATRIX_ROUNDS):
        rows = functional.normalize(_refit(rows, shares[anchors], posteriors[anchors]) + FLOOR, p=1, dim=2)
    return rows


class Ptd(Staged):
    name = "ptd"
    label = "PTD-R-V"
    citation = "Xia, Liu, Han, Wang, Gong, Liu, Niu, Tao and Sugiyama, Part-dependent Label Noise, NeurIPS 2020"

    class Settings(Method.Settings):
        parts: Annotated[Count, Field(le=1_000)] = 20
        """r: the count of parts."""
        first_stage: Positive = 0.1
        """The length of the cross-entropy stage, as a multiple of the recipe's epochs and on top of them."""
        plain_first_stage: bool = added(False, as_before=False)
        """Whether that stage has a constant learning rate and no momentum, as in the authors' code of PTD."""
        revision_stage: Positive = 1.0
        """Likewise the length of the last stage."""
        revision_lr: Positive = 5e-7
        """Adam's constant learning rate in the last stage, for network and revision alike."""

    basis: Tensor
    shares: Tensor
    matrices: Tensor
    """(C, r, C), by true class, part and given label. The identity until they are estimated."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.first = copy.deepcopy(self.best)
        self.register_buffer("basis", torch.zeros(settings.parts, 2 * width_of(self.network, task)))
        self.register_buffer("shares", torch.full((len(task.labels), settings.parts), 1 / settings.parts))
        self.register_buffer("matrices", torch.eye(task.classes)[:, None].repeat(1, settings.parts, 1))
        self.revision = nn.Parameter(torch.zeros(task.classes, task.classes))

    def later_stages(self) -> list[Stage]:
        return [Stage(REWEIGHT, self.task.recipe.epochs), Stage(REVISE, self.epochs(self.settings.revision_stage))]

    def groups(self, stage: str) -> list[Group]:
        if stage == PREPARE and self.settings.plain_first_stage:
            return self.plain_groups()
        if stage != REVISE:
            return super().groups(stage)
        return [
            Group([*self.networks.parameters(), self.revision], "adam", self.settings.revision_lr, 0.9, None, False)
        ]

    def begin(self, epoch: Epoch) -> None:
        if epoch.stage != REWEIGHT:
            return
        self.first.load_state_dict(self.network.state_dict())
        task, width = self.task, max(self.basis.shape[1], self.task.classes)
        parts = in_parts(epoch.rng.permutation(len(task.labels)), width)
        basis = find_parts(non_negative(features_of(self.first, parts[0], epoch, task)), self.settings.parts)
        shares = torch.cat([shares_of(non_negative(features_of(self.first, one, epoch, task)), basis) for one in parts])
        fitted = part_matrices(epoch.logits(self.first, parts[0]).softmax(1).cpu(), shares[: len(parts[0])])
        labelled = task.labels.bincount(minlength=task.classes) > 0
        self.basis.copy_(basis)
        self.shares.copy_(shares[np.concatenate(parts).argsort()])
        self.matrices.copy_(torch.where(labelled[:, None, None], fitted, self.matrices.cpu()))

    def revised(self, shares: Tensor) -> Tensor:
        """(B, C, C)."""
        blended = torch.einsum("bk,ikj->bij", shares, self.matrices)
        return functional.normalize((blended + self.revision).abs(), p=1, dim=2)

    def noisy(self, probabilities: Tensor, shares: Tensor, *, revised: bool) -> Tensor:
        if revised:
            return (probabilities[:, None] @ self.revised(shares))[:, 0]
        by_part = (probabilities @ self.matrices.flatten(1)).view(len(shares), -1, self.task.classes)
        return (shares[:, None] @ by_part)[:, 0]

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("stage")
        logits = self.network(batch.images)
        fit = functional.cross_entropy(logits, batch.labels, reduction="none")
        if self.stage == PREPARE:
            return fit.mean()
        probabilities, revising = logits.softmax(1), self.stage == REVISE
        noisy = self.noisy(probabilities, self.shares[batch.index], revised=revising)
        importance = pick(probabilities, batch.labels) / pick(noisy, batch.labels).clamp(min=FLOOR)
        return ((importance if revising else importance.detach()) * fit).mean()

    def transition(self) -> Tensor | None:
        return self.revised(self.shares.mean(0, keepdim=True))[0] if self.basis.any() else None

    def predict_noisy(self, images: Tensor) -> Tensor:
        shares = shares_of(non_negative(features_of_batch(self.first, images, self.task)), self.basis)
        revised, rows = bool(self.revision.any()), math.ceil(2**22 / self.task.classes**2)
        pairs = zip(self.predict(images).split(rows), shares.split(rows), strict=True)
        return torch.cat([self.noisy(*pair, revised=revised) for pair in pairs])
