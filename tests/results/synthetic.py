"""Made-up run folders and tables."""

import csv
import hashlib
import io
import json

import numpy as np

from noisylab.results.layout import Cell, RunRef, Table
from noisylab.results.tables.table_files import render_table
from noisylab.shards.manifest import write_manifest

PENDING, DIVERGED = "pending", "diverged"


def write_run(
    folder, last, test_sets, *, epochs=4, summary=None, provenance=None, classes=0, estimates=False, predicted=None
):
    """A run whose selected accuracy is `last` + 1 and best `last` + 2, and 10 less on each further test set."""
    folder.mkdir(parents=True, exist_ok=True)
    diverged = last == DIVERGED
    lasts = {} if diverged else {name: last - 10 * index for index, name in enumerate(test_sets)}
    test = {
        name: {"last": value, "selected": value + 1, "best": value + 2, "last_top5": value + 5, "best_top5": value + 6}
        for name, value in lasts.items()
    }
    history = [
        {
            "epoch": epoch,
            "scored": True,
            "test": {name: value * (epoch + 1) / epochs for name, value in lasts.items()},
            "memorised": None if diverged else (1 - last / 100) * epoch / epochs,
            "matrix_error": (1 - last / 100) / (epoch + 1) if estimates and not diverged else None,
        }
        for epoch in range(epochs)
    ]
    files = {
        "summary": {
            "format": 1,
            "status": "diverged" if diverged else "done",
            "epochs": epochs,
            "selected_epoch": 1,
            "warnings": [],
            "test": test,
            "label_auroc": None,
            "matrix_error": history[-1]["matrix_error"],
            **(summary or {}),
        },
        "history": history,
        "spec": {"key": folder.name, "settings": {"recipe": {"epochs": epochs, "network": "small_cnn"}}},
        "provenance": {
            "versions": {"torch": "2.9.1"},
            "devices": ["cpu"],
            "threads": 1,
            "commit": "abc1234",
            "finished": "2030-01-02T03:04:05",
            "seconds": 90.0,
            **(provenance or {}),
        },
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    if classes:
        np.savez(folder / "scores.npz", **({} if diverged else _scores(classes, estimates)))
    if predicted:
        _write_predictions(folder, test_sets, *predicted)
    write_manifest(folder, {"kind": "train", "key": folder.name})


def _write_predictions(folder, test_sets, probabilities, labels):
    import torch

    from noisylab.pipeline.jobs.training.predictions import write_predictions
    from noisylab.training.evaluation import KeptPredictions

    kept = KeptPredictions()
    for name in test_sets:
        kept.add(name, torch.tensor(np.array(probabilities), dtype=torch.float32), torch.tensor(labels))
    write_predictions(folder, kept.tensors)


def rewrite(file, content):
    """Change a run's file, with a manifest to match."""
    file.write_text(json.dumps(content))
    write_manifest(file.parent, {"kind": "train", "key": file.parent.name})


def _scores(classes, estimates):
    rng = np.random.default_rng(0)
    flipped, corrupted = rng.random((2, 500)) < [[0.4], [0.3]]
    true = 0.6 * np.eye(classes) + 0.4 * np.roll(np.eye(classes), 1, axis=1)
    return {
        "label_confidence": np.where(flipped, rng.beta(1, 8, 500), rng.beta(6, 2, 500)),
        "max_confidence": np.where(corrupted, rng.beta(4, 4, 500), rng.beta(8, 2, 500)),
        "flipped": flipped,
        "corrupted": corrupted,
        "true_matrix": true,
        **({"estimated_matrix": 0.8 * true + 0.2 / classes} if estimates else {}),
    }


def cell(root, method, lasts, noise="0.4y", dataset="cifar100", *, run=None, **fields):
    """A cell with one seed for each of `lasts`: an accuracy, PENDING or DIVERGED."""
    defaults = {
        "dataset_label": dataset.upper(),
        "test_sets": ["test"],
        "method_label": method.upper(),
        "recipe": "dual",
        "members": 1,
    }
    fields = defaults | fields
    if "varied" in fields:
        fields["varied_settings"] = {fields.pop("varied"): fields.pop("setting")}
    runs = []
    for seed, last in enumerate(lasts):
        key = hashlib.sha256(repr((method, noise, dataset, fields, seed, last, run)).encode()).hexdigest()[:12]
        runs.append(RunRef(seed, key, f"runs/{key}"))
        if last != PENDING:
            write_run(root / runs[-1].path, last, fields["test_sets"], **(run or {}))
    return Cell(dataset=dataset, noise=noise, method=method, runs=runs, **fields)


def table(cells, name="mine", **fields):
    defaults = {"title": "My table", "preset": "demo", "epoch_scale": 1.0, "show": ["best", "last"]}
    return Table(name=name, cells=cells, **(defaults | fields))


def paper_table(cells, name, **fields):
    return table(cells, name, **({"preset": "paper", "from_paper": True} | fields))


def records(root, layout, suffix="csv"):
    return list(csv.DictReader(io.StringIO(render_table(layout, root).files[f"{layout.name}.{suffix}"])))


def markdown_rows(root, layout):
    lines = render_table(layout, root).files[f"{layout.name}.md"].splitlines()
    rows = [[part.strip() for part in line[2:-2].split(" | ")] for line in lines if line.startswith("|")]
    return [row for row in rows if not row[0].startswith("---")]
