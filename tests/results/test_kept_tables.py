"""The tables that the docs keep as data are those that the params.yaml beside them plans."""

import csv
import shutil
from functools import cache
from pathlib import Path

import pytest
from miniatures import write_miniature

from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import Workspace

DOCS = Path(__file__).parents[2] / "docs"
TABLES = sorted(str(path.relative_to(DOCS)) for path in DOCS.glob("*/*.csv"))


@pytest.fixture(scope="module")
def plan_of(tmp_path_factory):
    raw = tmp_path_factory.mktemp("raw")
    datasets = {name: write_miniature(name, raw / name) for name in ("cifar10", "cifar100")}

    @cache
    def plan(folder):
        shutil.copy(folder / "params.yaml", root := tmp_path_factory.mktemp("lab"))
        return Plan(Workspace(root, root), {"datasets": datasets})

    return plan


@pytest.mark.parametrize("name", TABLES)
def test_every_planned_run_is_in_the_table(name, plan_of):
    file = DOCS / name
    rows = list(csv.DictReader(file.read_text().splitlines()))
    assert {(row["status"], row["partial_data"]) for row in rows} == {("done", "false")}
    if file.parent.name in ("cifar10", "cifar100"):
        assert {row["seeds"] for row in rows} == {"1" if file.stem == "leaderboard" else "3"}
    planned = [Path(run.path).parts[1:3] for run in plan_of(file.parent).runs([file.stem])]
    assert sorted(planned) == sorted((row["dataset"], row["noise"]) for row in rows for _ in range(int(row["seeds"])))
