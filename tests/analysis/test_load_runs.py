import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from miniatures import write_miniature
from workspaces import Lab, rewrite, train_here

from noisylab.api import load_run, load_runs
from noisylab.errors import NoisylabError

PLUGIN = """
from noisylab.methods.ce import CrossEntropy
from noisylab.settings import added

class Own(CrossEntropy):
    name = "own"

    class Settings(CrossEntropy.Settings):
        noise: float = 1.0
        warmup: float = 0.5
        later: int = added(3, as_before=3)
"""


def lab_of(folder, table, *overrides):
    return Lab(
        folder,
        {"recipes": {"cycle": {"epochs": 1, "warmup": 0.4}}, "tables": {"t": {"noises": ["0.3y"]} | table}},
        *overrides,
    )


def test_a_sweep_has_its_settings_as_columns_and_its_stale_runs_are_marked(tmp_path):
    table = {"methods": ["ce", "soft"], "grid": {"ema": [0, 0.5], "soft.q": [0.3, 0.9]}}
    lab = lab_of(tmp_path, table, {"methods": {"soft": {"base": "gce"}}})
    folders = train_here(lab)
    lab.edit({"tables": {"t": {"grid": {"ema": [0.5]}}}})
    before = lab.snapshot()
    runs = load_runs(lab.root)
    assert sorted(map(Path, runs["path"])) == sorted(folders) and lab.snapshot() == before
    shown = runs[["method", "ema", "q", "current", "variant", "tables"]].fillna({"q": -1, "variant": ""})
    assert sorted(shown.itertuples(index=False, name=None)) == [
        ("ce", 0, -1, False, "", ()),
        ("ce", 0.5, -1, True, "ce", ("t",)),
        *(("gce", 0, q, False, "", ()) for q in (0.3, 0.9)),
        *(("gce", 0.5, q, True, "soft", ("t",)) for q in (0.3, 0.9)),
    ]
    for row in runs.itertuples():
        summary, history = (json.loads(Path(row.path, f"{name}.json").read_text()) for name in ("summary", "history"))
        assert (row.test_set, row.last, row.label_auroc) == (
            "test",
            summary["test"]["test"]["last"],
            summary["label_auroc"],
        )
        assert row.validation_selected == history[summary["selected_epoch"]]["validation"]
    assert runs.groupby("widths").size().to_dict() == {(4, 8): 6}
    assert not load_runs(lab.root, config={"epoch_scale": 2})["current"].any()
    settings = load_run(runs["path"].iloc[-1]).settings
    assert all(
        pd.isna(runs[name].iloc[-1]) if value is None else runs[name].iloc[-1] == value
        for name, value in settings.items()
    )


@pytest.mark.slow
def test_a_plugins_settings_hide_no_column_and_an_edit_makes_its_runs_stale(tmp_path):
    lab = lab_of(tmp_path, {"methods": ["ce", "own"]}, {"plugins": ["loaded_own.py"]})
    (lab.root / "loaded_own.py").write_text(PLUGIN)
    train_here(lab)
    runs = load_runs(lab.root).set_index("method")
    names = ["noise", "own.noise", "own.warmup", "recipe.warmup", "later"]
    assert runs.loc["own", names].tolist() == ["0.3y", 1.0, 0.5, 0.4, 3] and "warmup" not in runs
    assert runs["current"].all()
    plans = set(lab.root.glob("state/plans/*"))
    rewrite(lab.root / "loaded_own.py", "= 1.0", "= 2.0")
    assert load_runs(lab.root)["current"].tolist() == [True, False]
    assert set(lab.root.glob("state/plans/*")) == plans
    rewrite(lab.root / "loaded_own.py", "class Own", "class")
    with pytest.warns(UserWarning, match="cannot be planned.*SyntaxError"):
        assert load_runs(lab.root)["current"].isna().tolist() == [True, True]


def test_second_copies_count_and_damaged_runs_are_named(tmp_path):
    kept, damaged, _ = train_here(lab := lab_of(tmp_path, {"methods": ["ce"], "grid": {"lr": [0.1, 0.2, 1e30]}}))
    shutil.rmtree(kept)
    shutil.rmtree(lab.root / "state/work" / damaged.relative_to(lab.root))
    rewrite(damaged / "summary.json", '"last": ', '"last": 9')
    with pytest.warns(UserWarning, match=f"{damaged.name}/summary.json is damaged"):
        runs = load_runs(lab.root).sort_values("lr")
    assert runs[["lr", "status", "current"]].values.tolist() == [[0.1, "done", True], [1e30, "diverged", True]]
    assert runs["last"].isna().tolist() == [False, True] and load_run(runs["path"].iloc[0]).settings["lr"] == 0.1


@pytest.mark.slow
def test_each_test_set_has_a_row_and_data_that_cannot_be_read_leaves_current_open(tmp_path):
    paths = {key: str(value) for key, value in write_miniature("webvision50", tmp_path / "raw").items()}
    table = {"datasets": ["webvision50"], "noises": ["clean"], "methods": ["ce"]}
    lab = lab_of(
        tmp_path / "lab", table, {"datasets": {"webvision50": paths | {"image_size": 16}}, "keep_weights": True}
    )
    run = load_run(*train_here(lab))
    runs = load_runs(lab.root)
    assert len(runs) == 2 and runs["current"].all()
    assert dict(zip(runs["test_set"], runs["last"], strict=True)) == {
        name: run.predict(name).accuracy for name in run.summary["test"]
    }
    shutil.rmtree(tmp_path / "raw")
    with pytest.warns(UserWarning, match="cannot be planned"):
        assert load_runs(lab.root)["current"].isna().all()


def test_an_empty_workspace_and_a_folder_that_is_none(tmp_path):
    runs = load_runs(Lab(tmp_path / "lab").root)
    assert runs[runs["current"]][["method", "last", "path"]].empty
    with pytest.raises(NoisylabError, match="is not a workspace"):
        load_runs(tmp_path)
