"""Every kind of cell in the `paper` preset fits a card of 16 GB, by the peak that benchmarks/memory.py computes."""

import runpy
from types import SimpleNamespace

import pytest
import torch
from tensor_ledger import Ledger

from noisylab.datasets.registry import SOURCES
from noisylab.pipeline.commands.init import SOURCE
from noisylab.recipe import STREAMED_SIDE

LIMIT = 12 * 10**9
"""A quarter of the card is left for what the computation leaves out."""
PARTS = 3


@pytest.fixture(scope="module")
def memory():
    benchmark = SimpleNamespace(**runpy.run_path(str(SOURCE / "benchmarks" / "memory.py")))
    benchmark.kinds = benchmark.paper_kinds()
    return benchmark


def test_the_ledger_counts_storages_while_they_live_and_scales_tables():
    with Ledger({7: 10}) as ledger:
        first = torch.zeros(100)
        view, table = first[:50].add_(1), torch.zeros(7, 2)
        del first
        assert ledger.live == 400 + 10 * 56
        (view.double() + 1).sum()
        del view, table
    assert (ledger.live, ledger.peak) == (0, 960 + 2 * 400)


def test_hollow_tensors_give_the_peak_of_real_ones(memory):
    cell = memory.kinds["cifar100 resnet18 confidence_lm members=2"]
    cell = cell | {
        "recipe_values": cell["recipe_values"] | {"network": "small_cnn", "widths": [2, 2], "image_size": 64}
    }
    real = memory.peak_bytes(cell, "float32", hollow=False)
    assert memory.peak_bytes(cell, "float32") == pytest.approx(real, rel=0.02)


@pytest.mark.parametrize(
    "kind",
    [
        "cifar100 resnet18 confidence_lm ensemble=dropout",
        "tiny_imagenet resnet18 confidence_lm",
        "clothing1m resnet50.tv_in1k dmi",
    ],
)
def test_a_large_evaluation_a_large_ensemble_and_a_large_batch_fit(memory, kind):
    assert LIMIT / 4 < memory.peak_bytes(memory.kinds[kind], "float32") < LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_every_method_fits_on_its_largest_images(memory, part):
    """The benchmark goes through all kinds in both precisions, which takes ten minutes."""
    by_size = sorted(memory.kinds.items(), key=lambda item: SOURCES[item[1]["dataset"]].side or STREAMED_SIDE)
    largest = {(cell["base"], cell["settings"].get("ensemble")): kind for kind, cell in by_size}
    peaks = {kind: memory.peak_bytes(memory.kinds[kind], "float32") for kind in list(largest.values())[part::PARTS]}
    assert peaks and not {kind: peak for kind, peak in peaks.items() if peak > LIMIT}
