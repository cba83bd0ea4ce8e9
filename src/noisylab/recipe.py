"""A recipe: network, optimiser, schedule, augmentation and validation split."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from noisylab.settings import Count, Fraction, Number, Positive, Settings, Weight, added

RESNETS = ("resnet18", "resnet34")
OWN_NETWORKS = ("small_cnn", "compact_cnn", *RESNETS, "preact_resnet18")
HEADS = ("linear", "mlp")
STREAMED_SIDE = 224
MAX_EPOCHS = 1_000_000


def scaled_epochs(epochs: int, factor: float) -> int:
    return max(1, round(factor * epochs))


class Recipe(Settings):
    network: str = "small_cnn"
    """One of OWN_NETWORKS, a plug-in, a timm model (pretrained if it has a tag), or on `features` linear or mlp."""
    weights: str | None = None
    """A local file of weights for the timm model that `features`, or else `network`, names."""
    features: Annotated[str, Field(min_length=1)] | None = added(None, as_before=None)
    """The frozen backbone under a linear or mlp network: a timm model, a Hugging Face repository, or ./a/folder."""
    feature_precision: Literal["auto", "float32", "bfloat16", "int8"] = added("auto", as_before="auto")
    """What the backbone computes in, where the device is fast at it. auto is the fastest."""
    feature_noise: Weight = added(0.0, as_before=0.0)
    """The deviation of the Gaussian noise that stands in for augmentation, on features whose own is 1."""
    hidden: Annotated[Count, Field(le=65_536)] = added(512, as_before=512)
    """The units of the mlp's hidden layer."""
    initialization: Literal["kaiming", "pytorch"] = added("kaiming", as_before="kaiming")
    """How the convolutions of resnet18 and resnet34 start: as in torchvision, or at PyTorch's smaller default."""
    widths: Annotated[tuple[Annotated[Count, Field(le=8_192)], ...], Field(min_length=1, max_length=100)] = (
        32,
        64,
        128,
    )
    """The channels of each stage of small_cnn and compact_cnn."""
    depth: Annotated[Count, Field(le=100)] = added(1, as_before=1)
    """The convolutions in each residual block of compact_cnn."""
    downsample: Literal["pool", "stride"] = "pool"
    """How each stage of those two halves the image. A stride costs about half as much."""
    image_size: Annotated[Count, Field(ge=8, le=4_096)] | None = None
    """The side of the network's input. By default small images keep theirs, and streamed ones get 224."""
    epochs: Annotated[Count, Field(le=MAX_EPOCHS)] = 15
    epoch_samples: Annotated[Count, Field(le=100_000_000)] | None = None
    """If set, an epoch is this many samples, drawn afresh and balanced by label."""
    batch_size: Annotated[Count, Field(ge=2, le=10**9)] = 128
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    lr: Positive = 0.1
    head_lr: Positive | None = added(None, as_before=None)
    """The learning rate of the network's last layer. By default it is `lr`."""
    layer_decay: Annotated[Number, Field(gt=0, le=1)] = added(1.0, as_before=1.0)
    """The layer that lies k layers before the head learns at `lr` times this to the power k."""
    final_lr: Weight = added(0.0, as_before=0.0)
    """Where a cosine or linear schedule takes `lr` in the end. The step schedule goes no lower."""
    momentum: Annotated[Number, Field(ge=0, lt=1)] = 0.9
    late_momentum: Annotated[Number, Field(ge=0, lt=1)] | None = added(None, as_before=None)
    """If set, this replaces `momentum` when `lr_hold` ends."""
    nesterov: bool = added(False, as_before=False)
    weight_decay: Weight = 5e-4
    clip_norm: Positive | None = added(None, as_before=None)
    """The longest that each network's gradient may be."""
    ema: Annotated[Number, Field(ge=0, lt=1)] = added(0.0, as_before=0.0)
    """The decay, for each step, of an average of the weights that is scored in their place."""
    lr_warmup: Fraction = added(0.0, as_before=0.0)
    """The fraction of the run over which the learning rate rises from zero, step by step."""
    schedule: Literal["step", "cosine", "linear"] = "step"
    lr_hold: Annotated[Number, Field(ge=0, lt=1)] = added(0.0, as_before=0.0)
    """The fraction of the run before a cosine or linear schedule starts to lower the learning rate."""
    milestones: Annotated[tuple[Fraction, ...], Field(max_length=100)] = (0.5, 0.75)
    """The fractions of the run at which the step schedule divides the learning rate by ten."""
    warmup: Fraction = 0.25
    """The fraction of the run for which methods that need it train on all labels first."""
    augment: Literal["none", "crop_flip", "resized_crop", "randaugment"] = "crop_flip"
    """resized_crop applies to streamed images; small images get crop_flip in its place. randaugment adds to it."""
    resize: Literal["pillow", "fast"] = added("pillow", as_before="pillow")
    """How crops of streamed images are resized. fast is torch's kernel, whose pixels differ by rounding."""
    validation: Annotated[Number, Field(ge=0, lt=1)] = 0.0
    """The fraction of the noisy training set that is held out, where the dataset has no validation set."""
    precision: Literal["auto", "fastest", "float32", "bfloat16"] = "auto"
    """auto is bfloat16 on a GPU that has it, and float32 elsewhere. fastest also takes it on a CPU that has it."""

    @model_validator(mode="after")
    def _head_and_features_go_together(self) -> Self:
        if self.features is None and self.network in HEADS:
            raise ValueError(f"`network: {self.network}` needs `features`, such as facebook/dinov2-small")
        if self.features is not None and self.network not in HEADS:
            raise ValueError(
                f"on frozen features the network is linear or mlp. To train {self.network} itself, set `features: null`"
            )
        if self.features is not None and self.augment == "randaugment":
            raise ValueError("frozen features allow no `augment: randaugment`. `feature_noise` stands in for it")
        return self

    @model_validator(mode="after")
    def _nesterov_has_a_momentum(self) -> Self:
        if self.nesterov and (self.optimizer != "sgd" or not self.momentum):
            raise ValueError("`nesterov` needs `optimizer: sgd` and a `momentum` above 0")
        return self

    @model_validator(mode="after")
    def _schedule_fits(self) -> Self:
        if self.final_lr > self.lr:
            raise ValueError(f"`final_lr` is {self.final_lr:g}, which is above `lr`, {self.lr:g}. Lower `final_lr` too")
        if self.late_momentum is not None and not self.lr_hold:
            raise ValueError("`late_momentum` starts when `lr_hold` ends, so it needs an `lr_hold` above 0")
        if self.nesterov and self.late_momentum == 0:
            raise ValueError("`nesterov` needs a `late_momentum` above 0")
        return self

    @property
    def pretrained(self) -> bool:
        """Whether the network that is trained starts from pretrained weights."""
        return self.features is None and (self.weights is not None or "." in self.network)

    def keyed(self) -> dict[str, Any]:
        """Without `initialization` where the network ignores it."""
        values = super().keyed()
        if self.pretrained or self.network not in RESNETS:
            values.pop("initialization", None)
        return values

    def decay(self, epoch: int, epochs: int) -> float:
        """The factor on the learning rate in `epoch` (from 0) of `epochs`."""
        floor = self.final_lr / self.lr
        if self.schedule == "step":
            return max(0.1 ** sum(epoch >= scaled_epochs(epochs, milestone) for milestone in self.milestones), floor)
        held = self._held(epochs)
        since, length = max(epoch - held, 0), max(epochs - held, 1)
        left = (1 + math.cos(math.pi * since / length)) / 2 if self.schedule == "cosine" else 1 - since / length
        return floor + (1 - floor) * left

    def momentum_in(self, epoch: int, epochs: int) -> float:
        """The momentum, or Adam's β1, in `epoch` (from 0) of `epochs`."""
        return self.momentum if self.late_momentum is None or epoch < self._held(epochs) else self.late_momentum

    def _held(self, epochs: int) -> int:
        return scaled_epochs(epochs, self.lr_hold) if self.lr_hold else 0

    def ramp(self, done: float) -> float:
        """The warm-up's factor on the learning rate, in the step that completes the fraction `done` of the run."""
        return min(1.0, done / self.lr_warmup) if self.lr_warmup else 1.0
