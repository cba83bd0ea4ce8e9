"""A tiny task that goes through the real loop in a fraction of a second."""

from typing import Any

import numpy as np
import torch

from noisylab.methods.contract import Method
from noisylab.models.build import build_network
from noisylab.recipe import Recipe
from noisylab.training.data.feeds import InputTransform, ResidentFeed
from noisylab.training.diagnostics import Truth
from noisylab.training.loop import Data, Trainer

CPU = torch.device("cpu")
SIDE = 8
RECIPE = {"widths": (4, 8), "epochs": 4, "batch_size": 16, "lr": 0.05, "validation": 0.2, "milestones": (0.75,)}


def images_of(labels: np.ndarray, rng: np.random.Generator, side: int = SIDE) -> np.ndarray:
    """Noise with a bright patch, whose colour and height tell the class even after a crop and a flip."""
    images = rng.integers(0, 60, (len(labels), side, side, 3))
    for image, label in zip(images, labels, strict=True):
        image[: side // 2 if label < 3 else side, :, label % 3] += 150
    return images.astype(np.uint8)


def toy_data(
    count: int = 48,
    classes: int = 4,
    present: int | None = None,
    rate: float = 0.25,
    augment: str = "crop_flip",
    device: torch.device = CPU,
) -> Data:
    """Pair noise on `count` samples. Only the first `present` classes have any."""
    rng, used = np.random.default_rng(0), present or classes
    transform = InputTransform((0.3,) * 3, (0.3,) * 3, SIDE, augment)

    def feed(size: int, rate: float) -> tuple[ResidentFeed, np.ndarray]:
        true = np.arange(size) % used
        flipped = rng.permutation(size) < round(rate * size)
        return ResidentFeed(images_of(true, rng), (true + flipped) % used, transform, device), flipped

    (train, flipped), (validation, _), (test, _) = feed(count, rate), feed(16, rate), feed(24, 0)
    matrix = (1 - rate) * np.eye(classes) + rate * np.roll(np.eye(classes), 1, axis=1)
    return Data(classes, train, {"test": test}, validation, truth=Truth(flipped, np.arange(count) % 5 == 0, matrix))


def toy_trainer(
    method: type[Method],
    data: Data | None = None,
    *,
    settings: dict[str, Any] | None = None,
    members: int | None = None,
    seed: int = 0,
    compiler: str | None = None,
    **changes: Any,
) -> Trainer:
    """`changes` are to the recipe."""
    task, recipe, typed = data or toy_data(), Recipe(**RECIPE | changes), method.Settings(**settings or {})
    return Trainer(
        method,
        typed,
        recipe,
        task,
        lambda: build_network(recipe, 3, SIDE, task.classes),
        members=method.members(typed, members, 2),
        seed=seed,
        compiler=compiler,
    )
