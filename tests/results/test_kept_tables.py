"""The tables that the docs keep as data are those that the params.yaml beside them plans."""

import csv
import shutil
from pathlib import Path

import pytest
from miniatures import write_miniature

from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import Workspace

FOLDER = Path(__file__).parents[2] / "docs/cifar100"


@pytest.mark.parametrize("table", sorted({path.stem for path in FOLDER.glob("*.csv")} - {"tuning", "recipes"}))
def test_every_planned_run_is_in_the_table(table, tmp_path):
    shutil.copy(FOLDER / "params.yaml", tmp_path)
    plan = Plan(
        Workspace(tmp_path, tmp_path), {"datasets": {"cifar100": write_miniature("cifar100", tmp_path / "raw")}}
    )
    rows = list(csv.DictReader((FOLDER / f"{table}.csv").read_text().splitlines()))
    assert {(row["status"], row["partial_data"]) for row in rows} == {("done", "false")}
    assert {row["seeds"] for row in rows} == ({"1", "3"} if table == "leaderboard" else {"3"})
    planned = [Path(run.path).parts[2] for run in plan.runs([table])]
    assert sorted(planned) == sorted(row["noise"] for row in rows for _ in range(int(row["seeds"])))
