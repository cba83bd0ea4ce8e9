"""The `Method` base class, and the objects that the training loop passes to it.

In shapes, N is the number of training samples, V that of validation samples, B the batch size, and C the number of
classes. A *sample number* is a sample's position in the training set. A *hook* is a function of `Method` that you may
override, and that the loop calls.
"""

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
    """A second view of the same samples, with a new crop, RandAugment and cutout.

    On frozen features, a fifth of each vector's values is dropped instead.
    """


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
    """Returns a newly initialised network that maps images to float32 logits."""
    noise_rate: float | None = None
    """The true share of wrong labels. It is None unless it is known and `Method.privileged` returns True."""
    true_matrix: Tensor | None = None
    """The true transition matrix, given on the same terms as `noise_rate`.

    If the recipe's `epoch_samples` rebalances the classes, both describe the rebalanced samples of an epoch.
    """
    input_shape: tuple[int, ...] = ()
    """The shape of one sample: (channels, side, side) for images, or (D,) for frozen features."""
    step: Tensor = field(default_factory=lambda: torch.zeros((), dtype=torch.int64))
    """How many optimiser steps this instance has taken, as a scalar on the device. The loop updates it."""
    trusted: Callable[[float], tuple[Tensor, Tensor] | None] = _not_given
    """A privileged method may call `trusted(share)` to learn the truth about a random share of the samples.

    It returns their sample numbers and whether each one's label is right, or None if the true labels are unknown. Both
    tensors are on the CPU, and depend only on the data and the seed.
    """


@dataclass(frozen=True)
class Stage:
    """A part of a run with a schedule and an optimiser of its own."""

    name: str
    epochs: int
    scored: bool = True
    """Set this to False if the stage only prepares the next one. `best` and `selected` then skip its epochs."""


@dataclass(frozen=True)
class Group:
    """A group of parameters and its optimiser's settings. A setting that is None is taken from the recipe."""

    parameters: Iterable[nn.Parameter]
    optimizer: Literal["sgd", "adam", "adamw"] | None = None
    lr: float | None = None
    """A rate that is given here is not changed by the recipe's `head_lr` or `layer_decay`."""
    momentum: float | None = None
    weight_decay: float | None = None
    scheduled: bool = True
    """False keeps `lr` constant: neither `Method.decay` nor the recipe's `lr_warmup` applies."""


def shuffled_batches(samples: np.ndarray, size: int, rng: np.random.Generator) -> Steps:
    """Shuffle the samples into batches. A last batch of one joins the batch before it, since batch norm needs two."""
    order = rng.permutation(samples)
    return np.split(order, range(size, len(order) - 1, size)) if len(order) else []


@dataclass
class Epoch:
    stage: str
    index: int
    """The epoch's number within its stage, from 0 to `count` - 1."""
    count: int
    pool: np.ndarray
    """This epoch's sample numbers: all of them, unless the recipe sets `epoch_samples`."""
    batch_size: int
    rng: np.random.Generator
    """A generator that is seeded from the run and the epoch. So is torch's global generator."""
    logits: Callable[..., Tensor]
    """`logits(network, samples=None, augment=False)` returns each training sample's logits, in evaluation mode."""
    warn: Callable[[str], None]
    """Puts a message in the log, the run's summary and the table."""
    validation: float | None = None
    """In `end_epoch`, this method's accuracy on validation data, if there is any."""
    validation_probabilities: Tensor | None = None
    """In `end_epoch`, the (V, C) probabilities from which `validation` was computed, on the device."""
    validation_labels: Tensor | None = None
    """The (V,) validation labels, on the device. Every hook can read them.

    They are as noisy as the training labels, unless the dataset has a validation set of its own.
    """
    validation_logits: Callable[[nn.Module], Tensor] = _not_given
    """`validation_logits(network)` returns (V, C) logits in evaluation mode. It fails without validation data."""
    features: Callable[..., Tensor] = _not_given
    """Called like `logits`, but returns the features that `logits_and_features` gives."""
    refit_batch_norm: Callable[..., None] = _not_given
    """`refit_batch_norm(network, samples=None)` recomputes batch norm's statistics over one augmented pass."""

    def at(self, fraction: float) -> int:
        """Return the index of the first epoch after `fraction` of the stage has passed."""
        return scaled_epochs(self.count, fraction) if fraction > 0 else 0

    def reached(self, fraction: float) -> bool:
        return self.index >= self.at(fraction)

    def batches(self, samples: np.ndarray | None = None, size: int | None = None) -> Steps:
        """Shuffle `samples`, or else the pool, into batches."""
        return shuffled_batches(self.pool if samples is None else samples, size or self.batch_size, self.rng)


class Method(nn.Module):
    """The base class of training methods. Subclass it, set `name`, and write `loss`.

    - Keep anything that must last longer than an epoch in a parameter, a buffer or a submodule, because checkpoints
      hold only those. Set plain attributes again in `start_epoch`.
    - `loss` must not read values back to the CPU, as `.item()` does, and its tensors' shapes must not depend on the
      data. To leave samples out, multiply by a mask instead of indexing with it.
    - `loss` must not write to a buffer that it has read, because a compiled backward pass would see the new values.
      Use a `SampleTable` for such state.

    Example:
        class Smoothed(Method):
            name = "smoothed"

            def loss(self, batch):
                return cross_entropy(self.network(batch.images), batch.labels, label_smoothing=0.1)
    """

    name: ClassVar[str]
    label: ClassVar[str] = ""
    """The name in rendered tables. A class that sets a `name` and no `label` is labelled by its name."""
    citation: ClassVar[str] = ""
    """The paper to cite. It is inherited from a base class without a `name`, or from a method in the same file."""
    joint: ClassVar[bool] = False
    """Whether one instance trains all `task.members` networks. Otherwise each member is an independent instance."""
    auto_compile: ClassVar[bool] = True
    """Whether `compile: auto` compiles the loss on a GPU."""
    forward_passes: ClassVar[int] = 1
    """How many batches' worth of images `loss` sends through each network. It is used to estimate GPU memory."""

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
        """Return the number of networks to train.

        `asked` is the table's `members`, or None if it sets none. `usual` is the size of an ensemble in the preset.
        """
        return asked or 1

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        """Return the settings with each `auto` replaced by its value.

        A run with `auto` then has the same cache key as a run that gives the value. The function is also called on its
        own result, and must return that unchanged. Compute any other derived values in `__init__`.
        """
        return settings

    @classmethod
    def privileged(cls, settings: Any) -> bool:
        """Return True to be told the true noise, as in `task.noise_rate`. Tables mark such a method."""
        return False

    @classmethod
    def form(cls, settings: Any) -> str:
        """Return any text that tables should print beside the method's label, such as the name of a variant."""
        return ""

    @property
    def network(self) -> nn.Module:
        return self.networks[0]

    def build_networks(self) -> list[nn.Module]:
        return [self.task.new_network() for _ in range(self.task.members if self.joint else 1)]

    def stages(self) -> list[Stage]:
        return [Stage("train", self.task.recipe.epochs)]

    def groups(self, stage: str) -> list[Group]:
        """Return the groups of parameters that are optimised in `stage`.

        A step does not change a parameter that is frozen or gets no gradient. If this stage leaves a parameter out, its
        gradients are discarded, so they do not reach a later stage. It is an error if a parameter gets a gradient but
        is in no group of any stage, or if it is unfrozen after the stage has begun.
        """
        return [Group(self.networks.parameters())]

    def decay(self, epoch: Epoch) -> float:
        """Return the factor by which this epoch multiplies the learning rates. It is called after `start_epoch`."""
        return self.task.recipe.decay(epoch.index, epoch.count)

    def start_epoch(self, epoch: Epoch) -> None:
        pass

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        """Yield the batches of each pass over the data. Code between two `yield`s runs between the passes."""
        yield epoch.batches()

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define loss(batch)")

    def after_step(self, batch: Batch) -> None:
        """Called after each optimiser step, uncompiled and without gradients. It may write to any buffer."""

    def log_terms(self, **terms: Tensor | float) -> None:
        """Record each term's mean over the epoch in the run's history. Call it from `loss` or another training hook."""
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
        """Return the (B, C) probabilities of the true class.

        To report the mean accuracy of K classifiers, return the shape (K, B, C). It is an error if a row has a negative
        value or does not sum to 1. If a value is not finite, the run ends and is marked as diverged.
        """
        return torch.stack([network(images).softmax(1) for network in self.networks]).mean(0)

    def transition(self) -> Tensor | None:
        """The (C, C) estimate of P(given label = column | true class = row), if the method has one."""
        return None

    def predict_noisy(self, images: Tensor) -> Tensor:
        """Return the probabilities of the given label, which are scored against noisy validation labels."""
        matrix = self.transition()
        return self.predict(images) if matrix is None else self.predict(images) @ matrix


def resolve_settings(method: type[Method], settings: Any, classes: int) -> Any:
    """Call `method.resolve`, and raise an error if a second call would change the result.

    The cache key holds the first result, and training resolves it again, so the two must agree.
    """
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
