"""Methods as a researcher would write them: each fault is named with its line and its cure, and sound idioms pass."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from toy import METHODS, trainer_for

from noisylab.testing import check_method
from noisylab.testing.checks import can_be_compiled, runs_on_a_gpu

CE = METHODS["ce"]


class Identity(CE):
    def loss(self, batch):
        logits = self.network(batch.images)
        return functional.cross_entropy(logits @ torch.eye(4), batch.labels)


class Attribute(CE):
    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.weights = torch.ones(task.classes)

    def loss(self, batch):
        return functional.cross_entropy(self.network(batch.images), batch.labels, weight=self.weights)


class PlainList(CE):
    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.heads = [nn.Linear(4, 4).requires_grad_(False)]

    def loss(self, batch):
        return functional.cross_entropy(self.heads[0](self.network(batch.images)), batch.labels)


class TaskLabels(CE):
    def loss(self, batch):
        return functional.cross_entropy(self.network(batch.images), self.task.labels[batch.index])


class Scatter(CE):
    def loss(self, batch):
        targets = torch.zeros(len(batch.labels), 4).scatter_(1, batch.labels[:, None], 1)
        return functional.cross_entropy(self.network(batch.images), targets)


class Sum(CE):
    def loss(self, batch):
        total = torch.tensor(0.0)
        total += super().loss(batch)
        return total


class LegacyType(CE):
    def loss(self, batch):
        return functional.cross_entropy(self.network(batch.images), batch.labels.type(torch.LongTensor))


class OwnGenerator(CE):
    def loss(self, batch):
        return super().loss(batch) + torch.rand((), device=batch.images.device, generator=torch.Generator())


class Uncounted(CE):
    def loss(self, batch):
        return super().loss(batch) + functional.one_hot(batch.labels).sum()


class Logging(CE):
    def loss(self, batch):
        loss = super().loss(batch)
        self.last = loss.item()
        return loss


class Inverse(CE):
    def loss(self, batch):
        return super().loss(batch) + torch.linalg.inv(torch.eye(4, device=batch.images.device)).sum()


class Start(CE):
    def start_epoch(self, epoch):
        if epoch.index == 3:
            functional.cross_entropy(epoch.logits(self.network), self.task.labels)


class LateLayer(CE):
    def start_epoch(self, epoch):
        self.late = nn.Linear(4, 4).requires_grad_(False)

    def loss(self, batch):
        return functional.cross_entropy(self.late(self.network(batch.images)), batch.labels)


class End(CE):
    def end_epoch(self, epoch):
        np.argsort(epoch.logits(self.network).numpy())


class WithoutValidation(CE):
    def end_epoch(self, epoch):
        if epoch.validation is None:
            self.kept.add_(torch.ones(len(self.kept)))


class Predict(CE):
    def predict(self, images):
        return (self.network(images) + torch.zeros(4)).softmax(1)


class Transition(CE):
    def transition(self):
        return torch.eye(4)


class Passes(CE):
    def passes(self, epoch):
        yield epoch.batches()
        yield epoch.batches(epoch.pool[epoch.logits(self.network, epoch.pool).amax(1) > -100])


def step_checks(method):
    for check in (can_be_compiled, runs_on_a_gpu):
        check(partial(trainer_for, method, widths=(4,)))


@pytest.mark.parametrize(
    ("method", "cure", "line"),
    [
        (Attribute, "`self.weights` is a plain attribute on the CPU: use register_buffer", "weight=self.weights"),
        (PlainList, "`self.heads[0]` is not a submodule", "self.heads[0]("),
        (TaskLabels, "`task.labels` stays on the CPU", "self.task.labels[batch.index]"),
        (Scatter, "shape (16, 4) lies on the CPU: make it with device=", "scatter_"),
        (Sum, "shape () lies on the CPU", "total +="),
        (LegacyType, "within a step type reads a value back", "torch.LongTensor"),
        (OwnGenerator, "leave the generator out", "torch.Generator()"),
        (Uncounted, "pass task.classes", "one_hot(batch.labels)"),
        (Logging, "keep values in tensors", "loss.item()"),
        (Inverse, "linalg_inv reads a value back from the GPU, to check it: call its _ex form", "torch.linalg.inv"),
        (Start, "`task.labels` stays on the CPU", "in start_epoch: functional.cross_entropy"),
        (LateLayer, "`late.weight` was made after __init__", "self.late("),
        (End, "call .cpu() first", "in end_epoch: np.argsort"),
        (WithoutValidation, "make it with device=", "in end_epoch: self.kept.add_"),
        (Predict, "make it with device=", "in predict: return (self.network"),
        (Transition, "`transition` must give a tensor on the method's device", "in predict_noisy"),
        (Passes, "call .cpu() first", "in passes: yield epoch.batches(epoch.pool["),
    ],
)
def test_a_fault_is_named_with_its_line_and_its_cure(method, cure, line):
    with pytest.raises(AssertionError) as caught:
        step_checks(method)
    first, *lines = str(caught.value).splitlines()
    assert cure in first and line in lines[-1]


def test_check_method_finds_a_matrix_that_stays_on_the_cpu():
    number = Identity.loss.__code__.co_firstlineno + 2
    with pytest.raises(AssertionError, match=rf"(?s)mixes devices.*device=.*test_check_method.py, line {number}, in"):
        check_method(Identity)


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.device = x.device
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * torch.ones(4, device=ctx.device)


class Sound(CE):
    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.register_buffer("given", task.labels.clone())
        self.register_buffer("losses", torch.zeros(len(task.labels)))
        self.register_buffer("matrix", torch.eye(task.classes))
        self.criterion, self.scale = nn.CrossEntropyLoss(torch.ones(task.classes)), torch.tensor(1.0)

    def start_epoch(self, epoch):
        logits = epoch.logits(self.network, epoch.pool)
        self.losses[epoch.pool] = functional.cross_entropy(logits, self.given[epoch.pool], reduction="none")
        self.matrix.copy_(torch.from_numpy(np.eye(4)))
        self.prior = torch.full((4,), 0.25).to(logits)

    def passes(self, epoch):
        yield epoch.batches(epoch.pool[np.argsort(self.losses.cpu().numpy()[epoch.pool])])

    def loss(self, batch):
        self.keep(batch.index, batch.labels != 0)  # In a real run, a class without kept labels brings a warning.
        order = torch.randperm(len(batch.labels))
        labels = self.given[batch.index][order]
        logits = Reversal.apply(self.network(batch.images[order] + 0.01 * torch.randn_like(batch.images)))
        logits = logits @ torch.eye(4, device=logits.device) @ torch.eye(4).type_as(logits) + self.prior
        targets = functional.one_hot(labels, self.task.classes) + functional.one_hot(labels, num_classes=4)
        soft = functional.cross_entropy(logits, targets / 2, label_smoothing=0.1)
        weight = torch.distributions.Beta(4.0, 4.0, validate_args=False).sample()
        return self.scale * (weight * soft + (1 - weight) * self.criterion(logits, labels)) + logits.new_zeros(())

    def transition(self):
        return self.matrix


def test_sound_idioms_pass_without_warnings(caplog):
    check_method(Sound)
    assert not caplog.records
