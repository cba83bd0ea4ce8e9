"""A tiny task that goes through the real loop."""

import numpy as np
import torch

from noisylab.methods.contract import Batch, Task
from noisylab.methods.registry import find_methods
from noisylab.models.build import build_network
from noisylab.recipe import Recipe
from noisylab.training.diagnostics import Truth
from noisylab.training.feeds import Preparation, ResidentFeed
from noisylab.training.loop import Data, Trainer

torch.set_num_threads(1)
METHODS = find_methods()
CPU = torch.device("cpu")
SIDE = 8
RECIPE = {"widths": (4, 8), "epochs": 4, "batch_size": 16, "lr": 0.05, "validation": 0.2, "milestones": (0.75,)}


def images_of(labels, rng, side=SIDE):
    """Each class is a bright band at its own height, so crops and flips keep it recognisable."""
    images = rng.integers(0, 60, (len(labels), side, side, 3))
    for image, label in zip(images, labels, strict=True):
        image[: side // 2 if label < 3 else side, :, label % 3] += 150
    return images.astype(np.uint8)


def toy_data(count=48, classes=4, present=None, rate=0.25, augment="crop_flip"):
    """Pair noise on `count` samples. Only the first `present` classes have any."""
    rng, present = np.random.default_rng(0), present or classes
    preparation = Preparation((0.3,) * 3, (0.3,) * 3, SIDE, augment)

    def feed(size, rate):
        true = np.arange(size) % present
        flipped = rng.permutation(size) < round(rate * size)
        return ResidentFeed(images_of(true, rng), (true + flipped) % present, preparation, CPU), flipped

    (train, flipped), (validation, _), (test, _) = feed(count, rate), feed(16, rate), feed(24, 0)
    matrix = (1 - rate) * np.eye(classes) + rate * np.roll(np.eye(classes), 1, axis=1)
    return Data(classes, train, {"test": test}, validation, truth=Truth(flipped, np.arange(count) % 5 == 0, matrix))


def trainer_for(name, data=None, *, settings=None, members=None, seed=0, compiler=None, **recipe):
    method, data = METHODS[name] if isinstance(name, str) else name, data or toy_data()
    recipe, settings = Recipe(**RECIPE | recipe), method.Settings(**settings or {})
    return Trainer(
        method,
        settings,
        recipe,
        data,
        lambda: build_network(recipe, 3, SIDE, data.classes),
        members=method.members(settings, members, 2),
        seed=seed,
        compiler=compiler,
    )


class FixedLogits(torch.nn.Module):
    """A network whose logits are its parameters. An "image" is the number of a row."""

    def __init__(self, logits):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.as_tensor(logits, dtype=torch.float32).clone())

    def forward(self, images):
        return self.logits[images.long().flatten()]


def with_logits(name, logits, labels, **settings):
    """The method on networks with the given (networks, B, C) logits, and the batch of all B rows."""
    logits, labels = torch.as_tensor(logits), torch.as_tensor(labels)
    networks = iter(logits)
    task = Task(logits.shape[-1], labels, Recipe(), len(logits), lambda: FixedLogits(next(networks)))
    rows = torch.arange(len(labels))
    method = METHODS[name](METHODS[name].Settings(**settings), task)
    return method, Batch(rows.float(), labels, rows, torch.zeros(()))
