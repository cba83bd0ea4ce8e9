"""L_DMI: maximise the determinant of the joint counts of given labels and predictions."""

import math
from collections.abc import Iterator
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from noisylab.methods.common.objectives import one_hot
from noisylab.methods.common.staged import PREPARE, Staged
from noisylab.methods.contract import Epoch, Group, Method, Steps
from noisylab.settings import Count, Positive

LOG_FLOOR = math.log(1e-3)
SINGULAR = LOG_FLOOR - 20
"""Below this log-determinant the floor is the whole loss, and the inverse in the gradient may not exist."""


def dmi_loss(logits: Tensor, labels: Tensor) -> Tensor:
    given = one_hot(labels, logits.shape[1])
    # A label that the batch lacks gets an identity row, which leaves the determinant of the other classes.
    joint = given.T @ logits.softmax(1) + torch.diag(given.sum(0) == 0)
    regular = torch.linalg.slogdet(joint.detach())[1] > SINGULAR
    identity = torch.eye(len(joint), device=joint.device)
    log_det = torch.where(regular, torch.linalg.slogdet(torch.where(regular, joint, identity))[1], SINGULAR)
    return -torch.logaddexp(log_det, torch.full_like(log_det, LOG_FLOOR))


class Dmi(Staged):
    name = "dmi"
    label = "DMI"
    citation = "Xu, Cao, Kong and Wang, L_DMI: A Novel Information-theoretic Loss Function, NeurIPS 2019"

    class Settings(Method.Settings):
        first_stage: Positive = 1.0
        """The length of the cross-entropy stage, as a multiple of the recipe's epochs and on top of them."""
        lr: Positive = 1e-6
        """SGD's constant learning rate in the second stage."""
        batch_size: Annotated[Count, Field(ge=2)] = 256
        """The second stage's batch size, which should be many times the count of classes."""

    def groups(self, stage: str) -> list[Group]:
        if stage == PREPARE:
            return super().groups(stage)
        return [Group(self.networks.parameters(), "sgd", self.settings.lr, momentum=0.9)]

    def decay(self, epoch: Epoch) -> float:
        return super().decay(epoch) if epoch.stage == PREPARE else 1.0

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        if epoch.stage == PREPARE:
            yield epoch.batches()
        else:
            steps = epoch.batches(size=self.settings.batch_size)
            yield [step for step in steps if len(step) >= self.settings.batch_size] or steps

    def later_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return dmi_loss(logits, labels)
