"""Cells of the papers' tables under the `paper` preset, through the planner and the job runner."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from speed.ours import random_images

from noisylab.pipeline.jobs.context import Paused
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.artefacts import PROGRESS
from noisylab.pipeline.store.specs import load_job
from noisylab.pipeline.store.workspace import PARAMS, Workspace
from noisylab.results.layout import Cell, Table
from noisylab.results.published import published_for
from noisylab.results.run import Run
from noisylab.utils.files import read_json, write_file

CELLS = [
    ("cycle_table3", "t_for", "pair-0.45", "best"),
    ("cycle_table3", "ccr", "pair-0.45", "best"),
    ("table1", "ce", "clean", "last"),
    ("table1", "ce", "0.3x", "last"),
    ("table1", "ce_ensemble", "0.4y+0.3x", "last"),
    ("table1", "confidence_lm", "0.4y+0.3x", "last"),
]
"""Table, method, noise, and the epoch whose accuracy is set beside the published one."""
MINIATURE_SIZES = {"train_size": 400, "test_size": 100}
MINIATURE_RECIPE = {"network": "small_cnn", "widths": [4, 8], "epochs": 2, "batch_size": 64}


def _write_stand_in(folder: Path) -> Path:
    """Random images in the layout of CIFAR-100."""
    rng = np.random.default_rng(1)
    for name, count in zip(("train", "test"), MINIATURE_SIZES.values(), strict=True):
        labels = (np.arange(count) % 100).astype(np.uint8)
        write_file(folder / f"{name}.bin", np.column_stack([labels // 5, labels, random_images(labels, rng)]).tobytes())
    write_file(folder / "fine_label_names.txt", "".join(f"class{number}\n" for number in range(100)))
    return folder


def _published(table: Table, cell: Cell, measure: str) -> float | None:
    rows = (row for row in published_for(table, cell, "test") if row.method == cell.method)
    return next((row.figures[measure].mean for row in rows), None)


def plan(folder: str, cifar100: str | None, device: str, miniature: bool) -> dict[str, Any]:
    """Each cell with its runs. Only a miniature may lack `cifar100`."""
    root = Path(folder)
    params: dict[str, Any] = {
        "preset": "paper",
        "device": device,
        "datasets": {"cifar100": {"path": cifar100 or str(_write_stand_in(root / "stand-in"))}},
        "tables": {name: {"datasets": ["cifar100"]} for name, *_ in CELLS},
    }
    if miniature:
        params["datasets"]["cifar100"] |= MINIATURE_SIZES
        params["recipes"] = dict.fromkeys(("cycle", "dual"), MINIATURE_RECIPE)
        params["tables"]["cycle_table3"]["seeds"] = [0, 1]
    write_file(root / PARAMS, json.dumps(params, ensure_ascii=False))
    planned, cells = Plan(workspace := Workspace(root, root)), []
    for name, method, noise, measure in CELLS:
        table = planned.table(name)
        cell = next(cell for cell in table.cells if (cell.method, cell.noise) == (method, noise))
        jobs = [planned.graph.jobs[run.path] for run in cell.runs]
        WorkspaceState(planned).freeze(jobs)
        recipe, samples = jobs[0].settings.recipe, planned.graph.data("cifar100").samples
        runs = [
            {"seed": run.seed, "key": run.key, "path": run.path, "progress": str(workspace.work(run.path) / PROGRESS)}
            for run in cell.runs
        ]
        cells.append(
            {
                "method": method,
                "noise": noise,
                "recipe": cell.recipe,
                "measure": measure,
                "published": _published(replace(table, modified=[]), replace(cell, partial_data=False), measure),
                "as_published": _published(table, cell, measure) is not None,
                "member_images": round(recipe["epochs"] * samples * (1 - recipe["validation"]) * cell.members),
                "runs": runs,
            }
        )
    return {"cells": cells}


def train(folder: str, path: str, max_seconds: float) -> dict[str, Any]:
    workspace = Workspace(Path(folder), Path(folder))
    try:
        run_job(load_job(workspace.spec(path)), workspace, max_seconds, verbose=True)
    except Paused:
        return {"paused": read_json(workspace.work(path) / PROGRESS)}
    run = Run(workspace.root / path)
    return {
        "accuracy": run.summary["test"].get("test"),
        "test_by_epoch": [epoch["test"]["test"] for epoch in run.history],
        "warnings": run.summary["warnings"],
        "provenance": run.provenance,
        "problems": [] if run.summary["status"] == "done" else [f"the run {run.summary['warnings'][-1]}"],
    }
