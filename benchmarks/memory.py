"""The peak GPU memory of every kind of cell in the `paper` preset, computed without a GPU.

    python benchmarks/memory.py [--card GB] [--top N] [--only TEXT]

The real loop runs each kind on the simulated GPU, with its networks, batches and image size. Operators on images
give their shapes but compute nothing, and a ledger adds up the tensors that are alive. A run has few epochs and
samples, and what has a row for each sample counts at its dataset's size. What a compiled step takes stays taken, as by
a CUDA graph, and the last batch of an epoch, which is not compiled, is as large as it can be.

Left out: cuDNN's workspaces, the allocator's rounding and fragments, the CUDA context, and what compiling changes.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import timm
import torch
from tensor_ledger import Ledger
from torch import Tensor

from noisylab.config.params import Params
from noisylab.datasets.registry import SOURCES
from noisylab.methods.common import embeddings
from noisylab.methods.contract import Batch, Epoch, Steps
from noisylab.methods.registry import find_methods
from noisylab.models.build import build_network
from noisylab.pipeline.plan.compile import compile_plan
from noisylab.pipeline.store.workspace import Workspace
from noisylab.recipe import STREAMED_SIDE, Recipe
from noisylab.testing.checks import finished
from noisylab.testing.simulated_cuda import CUDA, simulated_cuda
from noisylab.training.data.feeds import IMAGENET, Feed, ImageFeed, InputTransform, ResidentFeed, Seed
from noisylab.training.evaluation import batch_rows
from noisylab.training.loop import Data, Trainer

Cell = dict[str, Any]
CARD = 16 * 10**9
PRECISIONS = ("bfloat16", "float32")
RESIDENT_TEST_SIZE, STREAMED_TEST_SIZE = 10_000, 25_250
"""The largest among the papers' datasets."""
WIDEST_FEATURES = 2048
SHAPING = ("network", "image_size", "batch_size", "optimizer", "augment")
"""The parts of a recipe on which memory depends."""


def paper_kinds() -> dict[str, Cell]:
    """One cell of each kind, by name. Cells of a kind differ only in noise, schedule or the weights of terms."""
    with tempfile.TemporaryDirectory() as folder:
        params = Params.model_validate({"preset": "paper", "tables": {"leaderboard": {"authors_recipes": True}}})
        tables = compile_plan(Workspace(Path(folder), Path(folder)), params)["tables"]
    kinds: dict[str, Cell] = {}
    for cell in (cell for table in tables.values() for cell in table["cells"]):
        settings = [bool(value) if isinstance(value, float) else value for value in cell["settings"].values()]
        recipe = [cell["recipe_values"][name] for name in SHAPING]
        kinds.setdefault(repr([cell["dataset"], cell["base"], cell["members"], settings, recipe]), cell)
    named: dict[str, Cell] = {}
    for cell in kinds.values():
        varied = f" {cell['varied']}={cell['setting']}" if cell["varied"] else ""
        name = f"{cell['dataset']} {cell['recipe_values']['network']} {cell['method']}{varied}"
        named[f"{name} {cell['noise']}" if name in named else name] = cell
    return named


class BlankStream(ImageFeed):
    """On the device, what a streaming feed holds."""

    def crops(self, steps: Steps, indices: Sequence[Tensor], seed: Seed | None) -> Iterator[Tensor]:
        for rows in steps:
            yield torch.empty((len(rows), self.side, self.side, 3), dtype=torch.uint8, device=CUDA)


class Peaks:
    """Keeps apart the memory of compiled steps, which nothing else can use afterwards."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.start, self.compiled = ledger, 0, False
        self.graphs = self.others = 0

    def cut(self) -> None:
        if self.compiled:
            self.graphs = max(self.graphs, self.ledger.peak - self.start)
        self.others = max(self.others, self.start if self.compiled else self.ledger.peak)
        self.start = self.ledger.peak = self.ledger.live
        self.compiled = False

    def batches(self, own: Callable[..., Iterator[Batch]], *args: Any) -> Iterator[Batch]:
        for batch in own(*args):
            self.cut()
            yield batch
            self.cut()

    def compile(self, function: Callable[..., Any], **_: Any) -> Callable[..., Any]:
        def marked(*args: Any) -> Any:
            self.compiled = True
            return function(*args)

        return marked


def first_and_last(own: Callable[[Epoch], Iterator[Steps]], epoch: Epoch) -> Iterator[Steps]:
    return ([steps[0], steps[-1]] for steps in own(epoch))


def peak_bytes(cell: Cell, precision: str, card: int = CARD, *, hollow: bool = True) -> int:
    source, method = SOURCES[cell["dataset"]], find_methods()[cell["base"]]
    # In the second of two epochs every warm-up is over.
    changes = {"epochs": 2, "epoch_samples": None, "precision": precision}
    recipe, classes = Recipe.from_keyed(cell["recipe_values"] | changes), source.class_count
    transform = InputTransform(*IMAGENET, recipe.image_size or source.side or STREAMED_SIDE, recipe.augment)

    def feed(count: int) -> Feed:
        labels = np.arange(count) % classes
        if source.side is None:
            return BlankStream(labels, transform, CUDA, transform.size)
        return ResidentFeed(np.zeros((count, source.side, source.side, 3), np.uint8), labels, transform, CUDA)

    def new_network() -> torch.nn.Module:
        if recipe.pretrained:
            return timm.create_model(recipe.network, num_classes=classes)
        return build_network(recipe, 3, transform.size, classes)

    with simulated_cuda(memory=card):
        # Enough for a whole batch of every kind, in counts that no other axis has.
        rows, step = batch_rows(feed(1)), 2 * max(recipe.batch_size, cell["settings"].get("batch_size", 0))
        train_size, test_size = (rows // step + 2) * step - 1, rows + 3
        whole_test = RESIDENT_TEST_SIZE if source.side else STREAMED_TEST_SIZE
        scales = {train_size: source.train_size / train_size, test_size: whole_test / test_size}
        peaks = Peaks(Ledger(scales, hollow=hollow))
        # Features come in parts of bounded size, which must not pass for the whole set and be scaled up with it.
        in_parts = patch.object(embeddings, "LARGEST_TABLE", (train_size - 2) * WIDEST_FEATURES)
        with peaks.ledger, in_parts, patch.object(torch, "compile", peaks.compile):
            train, test = feed(train_size), feed(test_size)
            train.batches = partial(peaks.batches, train.batches)
            data = Data(classes, train, {"test": test}, test if recipe.validation or source.has_validation else None)
            settings = method.Settings.from_keyed(cell["settings"])
            trainer = Trainer(method, settings, recipe, data, new_network, members=cell["members"], compiler="inductor")
            for instance in trainer.methods:
                instance.passes = partial(first_and_last, instance.passes)
            finished(trainer, "made-up logits")
            peaks.cut()
    return peaks.graphs + peaks.others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--card", type=float, default=CARD / 1e9, metavar="GB", help="steps adapt to the GPU's size")
    parser.add_argument("--top", type=int, default=15, metavar="N", help="how many kinds to print")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the kinds with this in their names")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # Methods warn of what made-up logits do to them.
    found = {
        name: [peak_bytes(cell, precision, round(arguments.card * 1e9)) / 1e9 for precision in PRECISIONS]
        for name, cell in paper_kinds().items()
        if arguments.only in name
    }
    print(f"Peaks in GB on a GPU of {arguments.card:g} GB, the largest of {len(found)} kinds first")
    print(*(f"{precision:>9}" for precision in PRECISIONS))
    for name in sorted(found, key=lambda name: -max(found[name]))[: arguments.top]:
        print(*(f"{peak:9.1f}" for peak in found[name]), "", name)


if __name__ == "__main__":
    main()
