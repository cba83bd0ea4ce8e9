"""No two purposes share a random stream, so every noise has its rate on the samples that a run really trains on."""

import ast
import sys
from collections import defaultdict

import numpy as np
import pytest
import torch
from workspaces import Lab, train_here

from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.jobs.training.train_data import RunData
from noisylab.pipeline.keys.sources import PACKAGE
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.recipe import Recipe
from noisylab.shards.read import ShardedSplit
from noisylab.training.data.hold_out import hold_out
from noisylab.utils.streams import Fixed, Stream, fixed_generator, generator, image_generator

MAKERS = {"default_rng", "SeedSequence", "RandomState", "PCG64", "Random"}
SEEDERS = {"seed", "manual_seed", "manual_seed_all", "pass_generator"}
ASIDE = {"fashion_sample": {"outliers": 3, "train_size": "all"}}


def unnamed_streams(source):
    """The lines that make a generator, or that seed one by a number."""
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        seeds = [word.value for word in call.keywords if word.arg == "random_state"] + call.args * (name in SEEDERS)
        if name in MAKERS or any(isinstance(part, ast.Constant) for seed in seeds for part in ast.walk(seed)):
            yield call.lineno


def test_every_stream_is_named_in_one_place():
    assert list(unnamed_streams("np.random.default_rng(seed)\ntorch.manual_seed(0)\nsvd(x, random_state=0)")) == [
        1,
        2,
        3,
    ]
    # `testing` makes up toy data and imitates a GPU, and draws nothing for a result.
    paths = [
        path
        for path in PACKAGE.rglob("*.py")
        if path != PACKAGE / "utils" / "streams.py" and path.parent.name != "testing"
    ]
    assert [f"{path}:{line}" for path in paths for line in unnamed_streams(path.read_text())] == []


def test_the_streams_differ_although_numpy_ignores_trailing_zeros():
    assert generator(0, Stream.ORDER).random() == generator(0, Stream.ORDER, 0, 0).random()
    generators = [fixed_generator(draw) for draw in Fixed]
    for seed in range(len(Fixed) + 1):
        generators += [generator(seed, stream) for stream in Stream if stream != Stream.AUDIT]
        generators += [image_generator(seed, sample) for sample in range(max(Stream) + 1)]
    assert len({one.random() for one in generators}) == len(generators)


@pytest.mark.parametrize(
    ("named", "released"),
    [
        (lambda: fixed_generator(Fixed.SUBSET), 0),
        (lambda: fixed_generator(Fixed.LONG_TAIL), 1),
        (lambda: generator(7, Stream.AUDIT), 7),
        (lambda: generator(7, Stream.CORRUPTED_SAMPLES), [7, 101]),
        (lambda: generator(7, Stream.LABEL_NOISE), [7, 102]),
        (lambda: generator(7, Stream.OUTLIERS_OR_HOLD_OUT), [7, 103]),
        (lambda: generator(7, Stream.TRUSTED_SAMPLES), [7, 104]),
        (lambda: image_generator(7, 0), np.random.SeedSequence(7, spawn_key=(0,))),
        (lambda: image_generator(2**40, 5), np.random.SeedSequence(2**40, spawn_key=(5,))),
    ],
)
def test_stored_results_keep_their_draws(named, released):
    assert named().random() == np.random.default_rng(released).random()


@pytest.mark.parametrize("noise", ["0.2y+0.3x", "0.2y+open-0.2"])
def test_no_two_modules_of_a_run_draw_the_same_numbers(tmp_path, monkeypatch, noise):
    users, make = defaultdict(set), np.random.default_rng

    def recording(seed):
        frame = sys._getframe(1)
        while frame.f_globals["__name__"] == "noisylab.utils.streams":
            frame = frame.f_back
        users[make(seed).random()].add(frame.f_globals["__name__"].rpartition(".")[2])
        return make(seed)

    monkeypatch.setattr(np.random, "default_rng", recording)
    tests = {"names": "fog", "severities": 1}
    changes = {
        "datasets": {"fashion_sample": {"outliers": 3, "imbalance": 2}},
        "recipes": {"cycle": {"augment": "randaugment", "epochs": 1}},
        "tables": {"t": {"noises": [noise], "methods": ["ce"], "seeds": [0, 1], "corrupted_tests": tests}},
    }
    train_here(Lab(tmp_path, changes))
    assert {"pack", "cuts", "label_noise", "hold_out", "loop", "feeds", "corruptions"} <= set().union(*users.values())
    assert [modules for modules in users.values() if len(modules) > 1] == []


RATES = {
    # Of flipped labels and of changed images. The class map moves five of the ten classes.
    "0.4y": (0.4, 0), "randmat-0.4": (0.4, 0), "pair-0.4": (0.4, 0), "instance-0.4": (0.4, 0), "0.3x": (0, 0.3),
    "open-0.1": (0, 0.1), "open-0.2": (0, 0.2), "0.2y+0.3x": (0.2, 0.3), "0.2y+open-0.2": (0.2, 0.2),
    "classmap-0.4": (0.4 * 5 / 10, 0),
}  # fmt: skip


@pytest.fixture(scope="module")
def noisy_plan(tmp_path_factory):
    datasets = {"fashion_sample": {"train_size": 3000}, "part": {"base": "fashion_sample", "outliers": 3}}
    usual = {"methods": ["ce"], "seeds": [0, 1]}
    tables = {
        "t": usual | {"noises": [noise for noise in RATES if "open" not in noise]},
        "open": usual | {"datasets": ["part"], "noises": [noise for noise in RATES if "open" in noise]},
    }
    plan = Lab(tmp_path_factory.mktemp("lab"), {"datasets": datasets, "tables": tables}).plan()
    (state := WorkspaceState(plan)).schedule(plan.runs(tables))
    state.freeze([])
    for job in state.pending.values():
        if job.kind != "train":
            run_job(job, plan.workspace)
    return plan


@pytest.mark.parametrize("noise", RATES)
def test_a_noise_has_its_rate_among_the_trained_and_the_held_out_samples(noisy_plan, noise):
    runs = [job for job in noisy_plan.runs(["t", "open"]) if f"/{noise}/" in job.path]
    assert len(runs) == 2
    for job in runs:
        context = Context(job, noisy_plan.workspace)
        inputs = RunData(context, Recipe.from_keyed(job.settings.recipe), torch.device("cpu"), 0)
        clean = ShardedSplit(context.input("clean"))
        trained = np.isin(clean.samples, inputs.samples)
        assert trained.mean() == pytest.approx(0.9, abs=0.001)
        for feed, rows in ((inputs.data.train, trained), (inputs.data.validation, ~trained)):
            served, original = (
                next(one.batches([np.arange(len(feed))]))
                for one in (feed, inputs.inputs.feed(clean.array()[rows], clean.labels[rows], 0))
            )
            flipped, changed = served.labels != original.labels, (served.images != original.images).flatten(1).any(1)
            for found, rate in zip((flipped, changed), RATES[noise], strict=True):
                deviation = np.sqrt(rate * (1 - rate) / len(feed))
                assert abs(found.double().mean() - rate) <= 3.5 * deviation


def test_groups_that_are_held_out_do_not_follow_the_outliers():
    outliers = generator(0, Stream.OUTLIERS_OR_HOLD_OUT).permutation(5000)[:500]
    _, held = hold_out(5000, 0.1, 0, np.arange(5000), open_set=True)
    assert np.isin(held, outliers).mean() == pytest.approx(0.1, abs=0.04)


def test_only_open_set_runs_that_held_samples_out_are_corrected(tmp_path):
    table = {"datasets": ["fashion_sample"], "noises": ["open-0.2", "0.2y+0.3x"], "methods": ["ce"]}
    tables = {"t": table | {"vary": {"validation": [0, 0.1]}}}
    plan = Lab(tmp_path, {"datasets": ASIDE, "tables": tables}).plan()
    plan.table("t")
    corrected = [job for job in plan.graph.jobs.values() if "correction.outliers-held-out" in job.identity]
    assert [(job.path.split("/")[2], job.settings.recipe["validation"]) for job in corrected] == [("open-0.2", 0.1)]
