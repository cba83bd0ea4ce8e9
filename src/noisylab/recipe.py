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
    """The network to train. The built-in ones are `small_cnn`, `compact_cnn`, `resnet18`, `resnet34` and
    `preact_resnet18`. On images of up to 64 px, these ResNets start with a 3×3 convolution and no pooling. You can also
    name a plug-in's network, or any timm model. A timm model is pretrained if its name has a tag, as in
    `resnet50.a1_in1k`, and **is trained from scratch without one**. If a transformer cannot be built for the size of
    the images, they are resized to its own size. With `features`, the network is `linear` or `mlp`."""
    weights: str | None = None
    """A local file with the weights of the timm model that `features` names, or else of the one that `network` names.
    It must be a safetensors file, or a PyTorch file that holds only tensors. Without it, a job downloads the pretrained
    weights before training starts."""
    features: Annotated[str, Field(min_length=1)] | None = added(None, as_before=None)
    """A pretrained backbone that stays frozen, so that only a `linear` or `mlp` head is trained on its features. It can
    be a timm model, a Hugging Face repository, or a folder such as `./models/dinov2`."""
    feature_precision: Literal["auto", "float32", "bfloat16", "int8"] = added("auto", as_before="auto")
    """The number format that the frozen backbone runs in: `float32`, `bfloat16`, `int8`, or `auto` for the fastest. If
    a format is slow on the device, the next more precise one is used."""
    feature_noise: Weight = added(0.0, as_before=0.0)
    """The standard deviation of the Gaussian noise that is added to frozen features in training, in place of
    augmentation. The features themselves have a standard deviation of 1."""
    hidden: Annotated[Count, Field(le=65_536)] = added(512, as_before=512)
    """The number of units in the hidden layer of the `mlp` head."""
    initialization: Literal["kaiming", "pytorch"] = added("kaiming", as_before="kaiming")
    """How the convolutions of `resnet18` and `resnet34` are initialised. `kaiming` is torchvision's way. `pytorch` is
    the default of `nn.Conv2d`, whose weights are smaller, so the same learning rate changes them more. Other networks
    ignore this setting, and changing it does not retrain them."""
    widths: Annotated[tuple[Annotated[Count, Field(le=8_192)], ...], Field(min_length=1, max_length=100)] = (
        32,
        64,
        128,
    )
    """The number of channels in each stage of `small_cnn` and `compact_cnn`."""
    depth: Annotated[Count, Field(le=100)] = added(1, as_before=1)
    """The number of convolutions in the residual block of each stage of `compact_cnn`."""
    downsample: Literal["pool", "stride"] = "pool"
    """How each stage of `small_cnn` and `compact_cnn` halves the image: by `pool`, or by `stride`, which costs about
    half as much. The first stage of `compact_cnn` always uses a stride."""
    image_size: Annotated[Count, Field(ge=8, le=4_096)] | None = None
    """The side of the network's input, in pixels. By default, small images keep their size, streamed images get 224,
    and a frozen backbone gets its own size."""
    epochs: Annotated[Count, Field(le=MAX_EPOCHS)] = 15
    """The number of epochs, before `epoch_scale` multiplies it."""
    epoch_samples: Annotated[Count, Field(le=100_000_000)] | None = None
    """If this is set, each epoch draws this many samples afresh, with equally many of each label."""
    batch_size: Annotated[Count, Field(ge=2, le=10**9)] = 128
    """The number of samples in a batch. If the last batch would have only one sample, it joins the batch before it."""
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    """The optimiser: `sgd`, `adam` or `adamw`."""
    lr: Positive = 0.1
    """The learning rate, before the schedule lowers it."""
    head_lr: Positive | None = added(None, as_before=None)
    """The learning rate of the head, which is the last layer that the network runs. By default it is `lr`. Layers that
    a method adds outside its networks also count as heads."""
    layer_decay: Annotated[Number, Field(gt=0, le=1)] = added(1.0, as_before=1.0)
    """Lowers the learning rate of earlier layers: the layer that lies k layers before the head learns at `lr` times
    this value to the power k. In a timm model, a layer is a block. In other networks, it is a convolution or linear
    layer with the norms that follow it. If a method sets its own learning rate, as for a transition matrix, neither
    this setting nor `head_lr` changes it."""
    final_lr: Weight = added(0.0, as_before=0.0)
    """The learning rate at which a `cosine` or `linear` schedule ends, and below which a `step` schedule does not go.
    It cannot be above `lr`. The rates of the head and the layers fall in proportion."""
    momentum: Annotated[Number, Field(ge=0, lt=1)] = 0.9
    """The momentum of `sgd`, or β1 of `adam` and `adamw`."""
    late_momentum: Annotated[Number, Field(ge=0, lt=1)] | None = added(None, as_before=None)
    """If this is set, it replaces `momentum` when `lr_hold` ends."""
    nesterov: bool = added(False, as_before=False)
    """Whether `sgd` uses Nesterov momentum."""
    weight_decay: Weight = 5e-4
    """The weight decay. `adamw` decouples it from the gradient, and the other optimisers add it to the gradient."""
    clip_norm: Positive | None = added(None, as_before=None)
    """If this is set, each network's gradient is clipped to this norm."""
    ema: Annotated[Number, Field(ge=0, lt=1)] = added(0.0, as_before=0.0)
    """If this is above 0, a run keeps an exponential moving average of the weights and batch norm statistics, with this
    decay for each step. The average is what is evaluated, selected and stored. The method still trains and picks
    samples with the current weights."""
    lr_warmup: Fraction = added(0.0, as_before=0.0)
    """The fraction of the run, or of each stage, over which the learning rate rises step by step from zero."""
    schedule: Literal["step", "cosine", "linear"] = "step"
    """How the learning rate falls. `step` divides it by ten at each of the `milestones`. `cosine` and `linear` lower it
    in every epoch."""
    lr_hold: Annotated[Number, Field(ge=0, lt=1)] = added(0.0, as_before=0.0)
    """The fraction of the run that passes before a `cosine` or `linear` schedule starts to lower the learning rate."""
    milestones: Annotated[tuple[Fraction, ...], Field(max_length=100)] = (0.5, 0.75)
    """The fractions of the run at which the `step` schedule divides the learning rate by ten."""
    warmup: Fraction = 0.25
    """The fraction of the run for which a method trains on all labels, before it starts to filter or correct them.
    Methods that need no warm-up ignore it. For the learning rate, see `lr_warmup`."""
    augment: Literal["none", "crop_flip", "resized_crop", "randaugment"] = "crop_flip"
    """The augmentation of training images, or `none`. `crop_flip` takes a random crop and flips it, and pads small
    images by an eighth first. `resized_crop` takes a random resized crop of streamed images, and means `crop_flip` for
    small ones. `randaugment` adds RandAugment and cutout to `resized_crop`."""
    resize: Literal["pillow", "fast"] = added("pillow", as_before="pillow")
    """How crops of streamed images are resized: by `pillow`, or by torch's kernel with `fast`. The fast one rounds
    about 3 % of the pixel values the other way, so changing this setting retrains the runs."""
    validation: Annotated[Number, Field(ge=0, lt=1)] = 0.0
    """The fraction of the noisy training set that is held out as validation data, which chooses the `selected` epoch.
    If the dataset has its own validation set, that is used instead."""
    precision: Literal["auto", "fastest", "float32", "bfloat16"] = "auto"
    """The number format of training: `float32`, `bfloat16`, `auto` or `fastest`. `auto` is bfloat16 on a GPU that
    supports it, and float32 elsewhere. `fastest` also uses bfloat16 on a CPU that supports it. Losses are always
    computed in float32."""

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
