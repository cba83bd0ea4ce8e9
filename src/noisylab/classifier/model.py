"""A trained model and its folder: model.safetensors, and model.json with the class names and the preprocessing."""

import hashlib
import reprlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import timm
import torch
from pydantic import Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from noisylab.classifier.calibration import tempered
from noisylab.classifier.patch_network import PatchNetwork
from noisylab.classifier.steps import Step, follow
from noisylab.datasets.images.decoder import BACKGROUND, ImageSource
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import DamagedError, NoisylabError
from noisylab.features.backbone import normalise
from noisylab.features.embedding import Embedding
from noisylab.features.extractor import Extractor
from noisylab.features.ood_score import Reference, directions
from noisylab.migrations.model_decoding import decode_for_model
from noisylab.models.backbones import pretrained
from noisylab.models.build import build_network
from noisylab.plugins.definitions import Definition
from noisylab.recipe import OWN_NETWORKS, Recipe
from noisylab.settings import Count, Number, Positive, Settings
from noisylab.training.checkpoint import to_safetensors
from noisylab.training.data.streaming import CENTRE_SHARE
from noisylab.utils.files import digest_file, json_text, read_versioned
from noisylab.utils.mappings import flatten

FORMAT = 3
WEIGHTS, CARD = "model.safetensors", "model.json"
HEAD_SCALE = 4.0
"""The length of the vectors that a head gets."""
Combine = Literal["probabilities", "logits", "mean_logits"]
"""Whether the members' probabilities are averaged, or their logits summed or averaged."""
FindNetwork = Callable[[Recipe, str], Definition | None]


class Preprocessing(Settings):
    """Upright by EXIF, laid on the background, shrunk, squeezed to a square and normalised.

    Format 1 and a run's model do not squeeze. Their whole networks, and those of format 2, see only the centre.
    """

    background: tuple[int, int, int]
    value_range: ValueRange | None = None
    """By which the dataset's 16-bit, signed and float images became 8-bit, if it had any."""
    shrink_to: Annotated[Count, Field(ge=224)] | None = None
    """The short side to which a larger image is shrunk first."""
    crop: float
    """The side of the centred square, as a share of the short side."""
    size: Count
    interpolation: Literal["bicubic", "bilinear"]
    mean: tuple[float, ...]
    std: tuple[float, ...]


def fixed_steps(whole_picture: bool) -> dict[str, Any]:
    """The part of the preprocessing that the decoder and `Classifier.prepare` have built in."""
    share, interpolation = (1.0, "bicubic") if whole_picture else (CENTRE_SHARE, "bilinear")
    return {"background": BACKGROUND, "crop": share, "interpolation": interpolation}


class Origin(Settings):
    """The table's run that a model was exported from."""

    run: str
    recipe: Recipe
    side: Count | None = None
    """Of the dataset's images, if they were small squares."""
    network_code: str | None = None
    """The fingerprint of the plug-in that builds the network, if one does."""


class ModelCard(Settings):
    format: int = 1
    classes: list[str]
    backbone: str
    head_only: bool
    members: Count
    """How many networks there are."""
    widths: list[int] = []
    """The blocks of the frozen backbone's features."""
    preprocessing: Preprocessing
    precision: Literal["auto"] | None = None
    """What the frozen backbone runs in, if not plain float32. A transformer then gives its class token and patches."""
    combine: Combine = "probabilities"
    frozen_head: Literal[True] | None = None
    """Whether a linear head on the frozen backbone gives half of the probabilities, beside a `PatchNetwork`."""
    temperature: Positive = 1.0
    unknown_below: Number | None = None
    """The familiarity under which an image is of no class. None if the model has no `reference`."""
    origin: Origin | None = None
    sha256: str = ""
    """Of the weights."""

    @property
    def whole_picture(self) -> bool:
        """Whether the members see all that the frozen backbone does, and not only the centre of it."""
        return self.head_only or (self.format > 2 and self.origin is None)

    def steps(self) -> list[list[Step]]:
        """From the shrunk picture to the pixels of the frozen backbone, and then to those of whole networks, if any."""
        size = self.preprocessing.size
        if self.origin is not None:
            stored = [Step("fit", self.origin.side)] if self.origin.side else []
            if self.head_only:
                return [[*stored, Step("square", size)]]
            return [(stored or [Step("crop", size)]) + [Step("grey")] * (len(self.preprocessing.mean) == 1)]
        if self.format == 1:
            return [[Step("middle"), Step("square" if self.head_only else "crop", size)]]
        centre = [Step("squeeze"), Step("resize", round(size / CENTRE_SHARE)), Step("crop", size)]
        return [[Step("squeeze"), Step("resize", size)], *([] if self.whole_picture else [centre])]


class Classifier(nn.Module):
    """Heads on a frozen backbone, with or without an embedding, or whole networks.

    The frozen backbone also tells unknown images.
    """

    def __init__(
        self,
        card: ModelCard,
        members: Sequence[nn.Module],
        backbone: nn.Module | None,
        embedding: Embedding | None,
        reference: Reference | None,
        frozen_head: nn.Linear | None = None,
    ) -> None:
        super().__init__()
        self.card, self.embedding, self.reference = card, embedding, reference
        self.members, self.frozen_head = nn.ModuleList(members), frozen_head
        size, own = card.preprocessing.size, card.origin is None
        self.extractor: Extractor | None = None
        if backbone is not None:
            self.extractor = Extractor(backbone, card.backbone, size, stages=own, patches=own and bool(card.precision))

    def prepare(self, source: ImageSource, value_range: ValueRange | None = None) -> tuple[np.ndarray, ...]:
        """The pixels for each of the card's `steps`, as in training. `value_range` replaces the card's."""
        own = self.card.preprocessing
        pixels = decode_for_model(source, self.card.format, own.shrink_to, value_range or own.value_range)
        return tuple(follow(steps, pixels) for steps in self.card.steps())

    def vote(self, inputs: Tensor, features: Tensor | None = None) -> Tensor:
        """Probabilities before calibration, from the members' `inputs` and the frozen backbone's `features`."""
        size = self.card.preprocessing.size
        if inputs.ndim == 4 and inputs.shape[-1] != size:  # A run's small images, as its feed resized them.
            inputs = functional.interpolate(inputs, size, mode="bilinear", antialias=inputs.shape[-1] > size)
        chances = vote(self.members, inputs, self.card.combine)
        if self.frozen_head is None or features is None:
            return chances
        return (chances + self.frozen_head(features.float()).softmax(1)) / 2

    @torch.no_grad()
    def judge(
        self, images: Sequence[Sequence[np.ndarray]], on: torch.device, known: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """From prepared images, (B, C) probabilities; and which are unknown, if this model can tell.

        If the frozen backbone's features are `known`, it does not run, and a head needs no images.
        """
        card, steps = self.card, self.card.preprocessing
        batches = [normalise(pixels, steps.mean, steps.std, on) for pixels in zip(*images, strict=True)]
        frozen = None
        if self.extractor is not None:
            frozen = self.extractor(batches[0]) if known is None else torch.from_numpy(known).to(on)
            features = frozen.cpu().numpy()
        if card.head_only:
            vectors = features.astype(np.float32) if self.embedding is None else HEAD_SCALE * self.embedding(features)
            batches = [torch.from_numpy(vectors).to(on)]
        chances = self.vote(batches[-1], frozen).cpu().numpy()
        if self.reference is None or card.unknown_below is None:
            return chances if card.temperature == 1 else tempered(chances, card.temperature), None
        familiarity = self.reference.familiarity(directions(features, card.widths), chances.argmax(1))
        return tempered(chances, card.temperature), familiarity < card.unknown_below

    def to_files(self) -> dict[str, str | bytes]:
        tensors = dict(self.state_dict())
        if self.embedding is not None:
            tensors["embedding.mean"] = torch.from_numpy(self.embedding.mean)
            tensors["embedding.axes"] = torch.from_numpy(self.embedding.axes)
        if self.reference is not None:
            tensors |= {f"reference.{name}": torch.from_numpy(array) for name, array in vars(self.reference).items()}
        # The card travels in the weights' metadata too, where the checksum guards it against edits.
        weights = to_safetensors(
            tensors, {"noisylab": self.card.model_dump_json(exclude={"sha256"}, exclude_none=True)}
        )
        card = self.card.model_dump(mode="json", exclude_none=True) | {"sha256": hashlib.sha256(weights).hexdigest()}
        return {WEIGHTS: weights, CARD: json_text(card)}


def vote(members: Iterable[nn.Module], inputs: Tensor, combine: Combine) -> Tensor:
    logits = torch.stack([member(inputs) for member in members])
    if combine == "probabilities":
        return logits.softmax(2).mean(0)
    return (logits.sum(0) if combine == "logits" else logits.mean(0)).softmax(1)


def read_card(folder: Path) -> ModelCard:
    """The card of a model whose weights are whole, and were stored with just this card."""
    if not (folder / CARD).is_file():
        raise NoisylabError(
            f"{folder} holds no {CARD}. Give the --out folder of a finished `noisylab train` or `export`."
        )
    try:
        card = ModelCard.model_validate(read_versioned(folder / CARD, FORMAT))
    except ValidationError as error:
        first = error.errors()[0]
        raise DamagedError(folder / CARD, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    if not (folder / WEIGHTS).is_file():
        raise DamagedError(folder / WEIGHTS, "it is missing")
    if digest_file(folder / WEIGHTS) != card.sha256:
        raise DamagedError(folder / WEIGHTS, f"it does not match the checksum in {CARD}")
    given, stored = (flatten(one.model_dump(mode="json", exclude={"sha256"})) for one in (card, _stored_card(folder)))
    if name := next((name for name in stored | given if given.get(name) != stored.get(name)), None):
        raise DamagedError(
            folder / CARD,
            f"it does not describe the weights in {WEIGHTS}. It has the {name} {reprlib.repr(given.get(name))}, "
            f"but they were stored with {reprlib.repr(stored.get(name))}. Undo the edit, or train the model again.",
        )
    return card


def _stored_card(folder: Path) -> ModelCard:
    """The copy in the weights' header. Every format has one, with all of that format's fields."""
    try:
        with safe_open(folder / WEIGHTS, "np") as file:
            return ModelCard.model_validate_json((file.metadata() or {})["noisylab"])
    except (KeyError, SafetensorError, ValidationError) as error:
        raise DamagedError(folder / WEIGHTS, "its header does not describe a model of noisylab") from error


def _no_plugins(recipe: Recipe, code: str) -> None:
    raise NoisylabError(f"the network '{recipe.network}' comes from a plug-in, and no plug-in is loaded")


def load_classifier(folder: Path, find_network: FindNetwork = _no_plugins) -> Classifier:
    """It needs nothing but the folder, unless its network is a plug-in's. A card never says what code to run."""
    card, own = read_card(folder), None
    if card.origin is not None and card.origin.network_code is not None:
        own = find_network(card.origin.recipe, card.origin.network_code)
    if own is None and card.backbone not in OWN_NETWORKS and not timm.is_model(card.backbone):
        raise NoisylabError(f"{folder / CARD} names the backbone {card.backbone!r}, which this timm does not have.")
    for name, built_in in fixed_steps(card.whole_picture).items():
        if (stored := getattr(card.preprocessing, name)) != built_in:
            raise NoisylabError(
                f"{folder / CARD} has the {name} {stored!r}, but this noisylab can only use {built_in!r} for such a "
                "model. Train it again."
            )
    count, size = len(card.classes), card.preprocessing.size
    try:
        tensors = load_file(folder / WEIGHTS)
        network = partial(pretrained.backbone, card.backbone, None, size=size)
        embedding = reference = None
        member: Callable[[], nn.Module] = partial(network, count)
        if card.origin is not None:
            width = tensors["members.0.0.weight"].shape[1] if card.head_only else len(card.preprocessing.mean)
            member = partial(build_network, card.origin.recipe, width, size, count, own=own)
        elif card.frozen_head:
            member = partial(PatchNetwork, network(0), size, count)
        elif card.head_only and "embedding.axes" not in tensors:
            member = partial(nn.Linear, sum(card.widths), count)
        elif card.head_only:
            embedding = Embedding(card.widths, *(tensors.pop(f"embedding.{name}").numpy() for name in ("mean", "axes")))
            member = partial(nn.Linear, embedding.axes.shape[1], count)
        if card.unknown_below is not None:
            reference = Reference(*(tensors.pop(f"reference.{name}").numpy() for name in ("vectors", "ranks")))
        frozen = network(0) if card.head_only or (card.format > 1 and card.origin is None) else None
        head = nn.Linear(sum(card.widths), count) if card.frozen_head else None
        classifier = Classifier(card, [member() for _ in range(card.members)], frozen, embedding, reference, head)
        classifier.load_state_dict(tensors)
    except (KeyError, RuntimeError, SafetensorError) as error:
        raise DamagedError(folder / CARD, f"it does not describe the weights in {WEIGHTS}") from error
    return classifier.train().eval()  # Some of timm's networks keep tables from their last weights until they train.
