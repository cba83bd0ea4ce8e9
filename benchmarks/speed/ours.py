"""noisylab's real job, on random images in the layout of CIFAR-10."""

import dataclasses
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.jobs.training.train import prepare
from noisylab.pipeline.jobs.training.train_data import RunData
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import Workspace
from noisylab.recipe import Recipe
from noisylab.results.run import Run
from noisylab.training.diagnostics import Truth
from noisylab.training.loop import Trainer

CLASSES = 10
WHOLE_JOB_EPOCHS = 4


def random_images(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N, 3072) bytes. Each class has a colour, so that methods which split by loss have something to split."""
    colours = np.random.default_rng(0).integers(0, 128, (256, 3), dtype=np.uint8).repeat(1024, axis=1)
    return colours[labels] + rng.integers(0, 128, (len(labels), 3072), dtype=np.uint8)


def write_cifar(folder: Path, samples: int) -> None:
    rng = np.random.default_rng(1)
    folder.mkdir(parents=True)
    parts = np.array_split(np.arange(samples), 5)
    for name, part in [*((f"data_batch_{n + 1}", part) for n, part in enumerate(parts)), ("test_batch", parts[0][1:])]:
        labels = (part % CLASSES).astype(np.uint8)
        np.column_stack([labels, random_images(labels, rng)]).tofile(folder / f"{name}.bin")
    (folder / "batches.meta.txt").write_text("".join(f"class{n}\n" for n in range(CLASSES)))


class RealJob:
    def __init__(self, folder: Path, workload: dict[str, Any], **execution: Any) -> None:
        write_cifar(folder / "cifar-10-batches-bin", workload["samples"])
        # With no warm-up, every epoch is one of the method's own.
        recipe = {"base": "dual", "epochs": WHOLE_JOB_EPOCHS, "warmup": 0, "lr": 0.01, "network": "small_cnn"}
        table = {"datasets": ["cifar10"], "noises": ["0.4y"], "methods": [workload["method"]], "recipe": "timed"}
        params = {
            "preset": "paper",
            "datasets": {"cifar10": {"path": "cifar-10-batches-bin"}},
            "recipes": {"timed": recipe | workload["recipe"]},
            "methods": {"m_dyr": {"warmup": 0}},
            "tables": {
                "timed": table | ({"members": workload["members"]} if "confidence" in workload["method"] else {})
            },
        }
        (folder / "params.yaml").write_text(json.dumps(params | execution))
        self.workload, self.workspace = workload, Workspace(folder, folder)
        plan = Plan(self.workspace)
        pending_specs(state := WorkspaceState(plan), ["timed"])
        *inputs, self.job = state.pending.values()
        for job in inputs:
            run_job(job, self.workspace)
        self.members: int = self.job.settings.members
        self.recipe = Recipe.from_keyed(self.job.settings.recipe)

    def steady_trainer(self, **options: Any) -> Trainer:
        """The job's own trainer, with a long schedule and nothing to evaluate."""
        settings = dataclasses.replace(self.job.settings, recipe=self.job.settings.recipe | {"epochs": 1000})
        job = dataclasses.replace(self.job, settings=settings, options=dataclasses.replace(self.job.options, **options))
        trainer, _ = prepare(Context(job, self.workspace))
        trainer.data = dataclasses.replace(trainer.data, tests={}, truth=Truth())
        return trainer

    def whole_process(self) -> dict[str, float]:
        """With start-up, loading, evaluation, checkpoints and publishing."""
        command = [sys.executable, "-m", "noisylab", "job", "--quiet", str(self.workspace.spec(self.job.path))]
        started = time.perf_counter()
        subprocess.run(command, cwd=self.workspace.root, check=True, stdout=subprocess.DEVNULL)
        seconds, in_epochs = (
            time.perf_counter() - started,
            Run(self.workspace.root / self.job.path).provenance["seconds"],
        )
        return {"epochs": WHOLE_JOB_EPOCHS, "seconds": seconds, "outside_epochs": seconds - in_epochs}


def loading_seconds(folder: Path) -> dict[str, float]:
    """From shards to feeds that are ready, with checksums and the test set; and a plain read with the stock library."""
    import webdataset  # which the GPU's benchmark does without

    # Each file is one short of the published size, which only the real CIFAR-10 may have.
    job = RealJob(folder, {"samples": 49_995, "method": "ce", "recipe": {}})
    started = time.perf_counter()
    RunData(Context(job.job, job.workspace), job.recipe, torch.device("cpu"), 0)
    ours, started = time.perf_counter() - started, time.perf_counter()
    shards = sorted(map(str, (folder / job.job.inputs["clean"]).glob("train-*.tar")))
    np.stack([sample["ppm"] for sample in webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8")])
    return {"ours": ours, "webdataset": time.perf_counter() - started}
