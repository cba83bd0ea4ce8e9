"""What a method supplies, and what the loop gives it. N is the count of samples, B of a batch, C of classes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from noisylab import settings as typed
from noisylab.errors import NoisylabError
from noisylab.models.penultimate import feature_width, logits_and_features
from noisylab.recipe import Recipe, scaled_epochs

__all__ = ["Batch", "Epoch", "Group", "Method", "Stage", "Steps", "Task", "feature_width", "logits_and_features"]

Steps = Sequence[np.ndarray]
"""For each optimiser step, the sample numbers of its batch. A number may repeat: each row is augmented on its own."""


class Batch(NamedTuple):
    images: Tensor
    labels: Tensor
    """(B,) the given labels, which may be wrong."""
    index: Tensor  # type: ignore[assignment]
    """(B,) the sample numbers, from 0 to N - 1."""
    progress: Tensor
    """The fraction of this pass that is done, as a scalar."""


class StrongBatch(NamedTuple):
    """What `loss` gets in place of a `Batch` while the method's `strong_view` is True."""

    images: Tensor
    labels: Tensor
    index: Tensor  # type: ignore[assignment]
    progress: Tensor
    strong: Tensor
    """The same samples, cropped afresh and under RandAugment with cutout. Feature vectors lose a fifth instead."""


def _not_given(*arguments: Any, **options: Any) -> Any:
    raise NoisylabError("only noisylab's own loop gives this to a method")


@dataclass(frozen=True)
class Task:
    classes: int
    labels: Tensor
    """(N,) the given labels, on the CPU."""
    recipe: Recipe
    members: int
    new_network: Callable[[], nn.Module]
    """Makes a freshly initialised network from images to float32 logits."""
    noise_rate: float | None = None
    """Given only to a method that declares itself privileged, and only where it is known. So is `true_matrix`."""
    true_matrix: Tensor | None = None
    """Like `noise_rate`, it describes an epoch's samples, which the recipe's `epoch_samples` rebalances."""
    input_shape: tuple[int, ...] = ()
    """Of one sample: (channels, side, side), or (D,) on frozen features."""
    step: Tensor = field(default_factory=lambda: torch.zeros((), dtype=torch.int64))
    """The optimiser steps that this instance has taken in the run, as a scalar on the device. The loop counts."""
    trusted: Callable[[float], tuple[Tensor, Tensor] | None] = _not_given
    """`trusted(share)`, for a privileged method: the numbers of a random share of the samples, and whether each one's
    label is right; None where that is unknown. Both are on the CPU, and depend only on the data and the seed."""


@dataclass(frozen=True)
class Stage:
    """A part of a run with a schedule and an optimiser of its own."""

    name: str
    epochs: int
    scored: bool = True
    """False for a stage that only prepares the next: its epochs count for neither `best` nor `selected`."""


@dataclass(frozen=True)
class Group:
    """Parameters and how they are optimised. What is None follows the recipe."""

    parameters: Iterable[nn.Parameter]
    optimizer: Literal["sgd", "adam", "adamw"] | None = None
    lr: float | None = None
    """A rate that is given here is not changed by the recipe's `head_lr` or `layer_decay`."""
    momentum: float | None = None
    weight_decay: float | None = None
    scheduled: bool = True
    """False keeps `lr` constant: neither `Method.decay` nor the recipe's `lr_warmup` applies."""


def shuffled_batches(samples: np.ndarray, size: int, rng: np.random.Generator) -> Steps:
    """A last batch of one, which batch norm cannot take, joins the one before."""
    order = rng.permutation(samples)
    return np.split(order, range(size, len(order) - 1, size)) if len(order) else []


@dataclass
class Epoch:
    stage: str
    index: int
    """From 0 within the stage, which has `count` epochs."""
    count: int
    pool: np.ndarray
    """This epoch's sample numbers: all of them, unless the recipe sets `epoch_samples`."""
    batch_size: int
    rng: np.random.Generator
    """Seeded from the run and the epoch, as is torch's own generator."""
    logits: Callable[..., Tensor]
    """`logits(network, samples=None, augment=False)`: one row for each training sample, in evaluation mode."""
    warn: Callable[[str], None]
    """Puts a message in the log, the run's summary and the table."""
    validation: float | None = None
    """In `end_epoch`, this method's accuracy on validation data, if there is any."""
    validation_probabilities: Tensor | None = None
    """Likewise the (V, C) probabilities that were scored, on the device."""
    validation_labels: Tensor | None = None
    """(V,) on the device, in every hook. They are as noisy as the training labels, unless the dataset has its own."""
    validation_logits: Callable[[nn.Module], Tensor] = _not_given
    """`validation_logits(network)`: (V, C), in evaluation mode. Without validation data it is an error."""
    features: Callable[..., Tensor] = _not_given
    """As `logits`, for the features that `logits_and_features` gives."""
    refit_batch_norm: Callable[..., None] = _not_given
    """`refit_batch_norm(network, samples=None)`: plain averages over one augmented pass in training mode."""

    def at(self, fraction: float) -> int:
        """The first epoch after `fraction` of the stage."""
        return scaled_epochs(self.count, fraction) if fraction > 0 else 0

    def reached(self, fraction: float) -> bool:
        return self.index >= self.at(fraction)

    def batches(self, samples: np.ndarray | None = None, size: int | None = None) -> Steps:
        """Shuffle `samples`, or else the pool, into batches."""
        return shuffled_batches(self.pool if samples is None else samples, size or self.batch_size, self.rng)


class Method(nn.Module):
    """A way to train. Subclass it, set `name`, and write `loss`.

    Whatever must outlive an epoch is a parameter, a buffer or a submodule, and so is checkpointed. Plain attributes
    are set anew in `start_epoch`. `loss` reads nothing back to the host and keeps its shapes: mask, do not index.
    Nor does it write to a buffer that it has read, since a compiled backward pass would then see the new values.
    """

    name: ClassVar[str]
    label: ClassVar[str] = ""
    """The name in rendered tables. A class that sets a `name` and no `label` is labelled by its name."""
    citation: ClassVar[str] = ""
    """Passes on from a base with no name, and from a named method only to its variants in the same file."""
    joint: ClassVar[bool] = False
    """Whether one instance trains all `task.members` networks. Otherwise each member is an independent instance."""
    auto_compile: ClassVar[bool] = True
    """Whether `compile: auto` compiles the loss on a GPU."""
    forward_passes: ClassVar[int] = 1
    """How many times a batch's rows the loss sends through each network. A GPU's step is fitted to memory by it."""

    class Settings(typed.Settings):
        pass

    kept: Tensor
    strong_view: bool
    """Set it to True, in the class or in `start_epoch`, and each batch has a second view as `batch.strong`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            cls.label = vars(cls).get("label", cls.name)
            for base in cls.__mro__:
                if "name" in vars(base) and base.__module__ != cls.__module__:
                    cls.citation = ""
                if "citation" in vars(cls) or "citation" in vars(base):
                    break

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__()
        self.settings, self.task = resolve_settings(type(self), settings, task.classes), task
        self.networks = nn.ModuleList(self.build_networks())
        self.register_buffer("kept", torch.full(task.labels.shape, torch.nan))
        self._logged_terms: list[tuple[str, Tensor | float]] = []

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        """The count of networks, where a table has `asked` for one and the preset's ensembles have the `usual`."""
        return asked or 1

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        """The settings with `auto` worked out, so that a cell which spells the value out is the same cell.

        It is applied again to its own result, which it must leave as it is. Derive other values in `__init__`.
        """
        return settings

    @classmethod
    def privileged(cls, settings: Any) -> bool:
        """Whether the method wants to be told the noise. Tables mark it."""
        return False

    @classmethod
    def form(cls, settings: Any) -> str:
        """What tables must print beside the label."""
        return ""

    @property
    def network(self) -> nn.Module:
        return self.networks[0]

    def build_networks(self) -> list[nn.Module]:
        return [self.task.new_network() for _ in range(self.task.members if self.joint else 1)]

    def stages(self) -> list[Stage]:
        return [Stage("train", self.task.recipe.epochs)]

    def groups(self, stage: str) -> list[Group]:
        """What is optimised in `stage`. A parameter that gets no gradient in a step is left alone.

        So is one that is frozen. One that this stage leaves out keeps no gradient for a later stage. It is an error if
        a parameter gets a gradient and is in no group of any stage, or thaws after the stage has begun.
        """
        return [Group(self.networks.parameters())]

    def decay(self, epoch: Epoch) -> float:
        """The factor on every group's learning rate. Called after `start_epoch`."""
        return self.task.recipe.decay(epoch.index, epoch.count)

    def start_epoch(self, epoch: Epoch) -> None:
        pass

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        """The epoch's passes over the data. Code between two `yield`s runs between the passes."""
        yield epoch.batches()

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define loss(batch)")

    def after_step(self, batch: Batch) -> None:
        """Called after each optimiser step, uncompiled and without gradients. It may write to any buffer."""

    def log_terms(self, **terms: Tensor | float) -> None:
        """The history gets each term's mean over the epoch. Any hook that trains may call this, `loss` too."""
        for name, value in terms.items():
            self._logged_terms.append(
                (name, value.detach().float().mean() if isinstance(value, Tensor) else float(value))
            )

    def keep(self, index: Tensor, mask: Tensor) -> None:
        """Record which samples' labels were used in this epoch, for the diagnostics."""
        self.kept.index_put_((index,), mask.detach().float())

    def end_epoch(self, epoch: Epoch) -> None:
        pass

    def predict(self, images: Tensor) -> Tensor:
        """(B, C) probabilities of the true class; or (K, B, C) for K classifiers whose accuracies are averaged.

        A row that is negative or does not sum to 1 is an error. One that is not finite ends the run as diverged.
        """
        return torch.stack([network(images).softmax(1) for network in self.networks]).mean(0)

    def transition(self) -> Tensor | None:
        """The (C, C) estimate of P(given label = column | true class = row), if the method has one."""
        return None

    def predict_noisy(self, images: Tensor) -> Tensor:
        """What is scored against noisy validation labels."""
        matrix = self.transition()
        return self.predict(images) if matrix is None else self.predict(images) @ matrix


def resolve_settings(method: type[Method], settings: Any, classes: int) -> Any:
    """`method.resolve`, refused unless its result is final: a key holds that result, and training resolves it again."""
    once = method.resolve(settings, classes)
    if not isinstance(once, typed.Settings):
        raise NoisylabError(f"{method.__name__}.resolve must return settings, and returns {once!r}")
    twice = dict(method.resolve(once, classes))
    for name, value in once:
        if twice[name] != value:
            raise NoisylabError(
                f"{method.__name__}.resolve changes its own result: {name} goes from {value!r} to {twice[name]!r}."
                " Replace only a placeholder such as `auto`, and derive other values in __init__."
            )
    return once
