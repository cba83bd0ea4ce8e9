"""CAL: CORES² guesses the true labels, and a new network's loss loses its covariance with their flips."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.common.embeddings import in_parts
from noisylab.methods.common.objectives import one_hot, pick
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Method, Stage, Task
from noisylab.recipe import scaled_epochs
from noisylab.settings import Fraction, Positive, Weight, added

SIEVE = "sieve"
FLOOR, SIEVE_FLOOR = 1e-5, 1e-8


def guess_labels(logits: Tensor, labels: Tensor, margin: float) -> Tensor:
    mean_loss = -(logits.softmax(1) + SIEVE_FLOOR).log().mean(1)
    return torch.where(-pick(logits.log_softmax(1), labels) - mean_loss < -margin, labels, logits.argmax(1))


def covariance(class_losses: Tensor, labels: Tensor, guesses: Tensor, flips: Tensor, shares: Tensor) -> Tensor:
    """A scalar, without the mean loss of the epoch before, which has no gradient."""
    alike = (guesses[:, None] == guesses).sum(1)
    each = ((one_hot(labels, len(flips)) - flips[guesses]) * class_losses).sum(1)
    return (shares[guesses] / alike * each).sum()


class Cal(Scheduled):
    name = "cal"
    label = "CAL"
    citation = "Zhu, Liu and Liu, A Second-Order Approach to Learning with Instance-Dependent Label Noise, CVPR 2021"

    class Settings(Method.Settings):
        first_stage: Positive = 0.65
        """The length of the stage that guesses the labels, as a multiple of the recipe's epochs and on top of them."""
        first_beta: Weight | Literal["auto"] = "auto"
        """The regulariser's final weight β in that stage. auto is 1 from 100 classes up, and 2 below."""
        beta: Weight = 1.0
        """Its final weight in the second stage."""
        scale: Weight | Literal["auto"] = "auto"
        """κ: a factor on the regulariser that leaves the learning rate alone. auto is 10 from 100 classes up, or 1."""
        ramp: tuple[Fraction, Fraction] = (0.1, 0.4)
        """The fractions of the recipe's epochs between which β rises from zero, in each stage."""
        margin: Weight = 8.0
        """A label stands if its loss is this far below the mean over all labels. Otherwise the top class is guessed."""
        probability_floor: Weight = added(0.0, as_before=0.0)
        """ε in the loss −log(p + ε). The authors have 1e-8, so a label that the network rules out stops pulling."""

    guesses: Tensor
    flips: Tensor
    """(C, C) Q: the shares of the given labels among the samples with each guess."""
    shares: Tensor
    prior: Tensor
    beta: Tensor
    sieving = True

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("guesses", task.labels.clone())
        self.register_buffer("flips", torch.eye(task.classes))
        for name in ("shares", "prior"):
            self.register_buffer(name, torch.zeros(task.classes))
        self.register_buffer("beta", torch.zeros(()))

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        beta, scale = (1.0, 10.0) if classes >= MANY_CLASSES else (2.0, 1.0)
        return fill_auto(settings, first_beta=beta, scale=scale)

    def stages(self) -> list[Stage]:
        first = scaled_epochs(self.task.recipe.epochs, self.settings.first_stage)
        return [Stage(SIEVE, first, scored=False), *super().stages()]

    def start_epoch(self, epoch: Epoch) -> None:
        task, settings, self.sieving = self.task, self.settings, epoch.stage == SIEVE
        if not self.sieving and epoch.index == 0:
            parts = in_parts(np.arange(len(task.labels)), task.classes)
            guesses = [
                guess_labels(epoch.logits(self.network, one).cpu(), task.labels[one], settings.margin) for one in parts
            ]
            self.guesses.copy_(torch.cat(guesses))
            self.network.load_state_dict(task.new_network().state_dict())
        pairs = (self.guesses.cpu() * task.classes + task.labels)[epoch.pool]
        joint = pairs.bincount(minlength=task.classes**2).view(task.classes, -1) / len(pairs)
        self.flips.copy_(functional.normalize(joint, p=1))
        self.shares.copy_(joint.sum(1))
        self.prior.copy_(functional.normalize(joint.sum(0) ** (0.5 if self.sieving else 1), p=1, dim=0))
        start, end = (round(fraction * task.recipe.epochs) for fraction in settings.ramp)
        risen = min(max((epoch.index - start) / max(end - 1 - start, 1), 0), 1)
        self.beta.fill_(risen * (settings.first_beta if self.sieving else settings.beta))

    def decay(self, epoch: Epoch) -> float:
        """The first stage is the start of a whole run, and not one compressed."""
        recipe = self.task.recipe
        return recipe.decay(epoch.index, max(epoch.count, recipe.epochs)) / (1 + float(self.beta))

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("sieving")
        logits = self.network(batch.images)
        class_losses = -(logits.softmax(1) + FLOOR).log()
        regulariser = self.settings.scale * (class_losses @ self.prior).mean()
        if floor := self.settings.probability_floor:
            fit = -(pick(logits.softmax(1), batch.labels) + floor).log().mean()
        else:
            fit = functional.cross_entropy(logits, batch.labels)
        loss = fit - self.beta * regulariser
        if self.sieving:
            return loss
        return loss - covariance(class_losses, batch.labels, self.guesses[batch.index], self.flips, self.shares)
