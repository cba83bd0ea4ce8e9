"""The whole way from photos to an exported model, without what only Linux has."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from noisylab.audit.api import predict, train
from noisylab.training.data.streaming import StreamingFeed

CAT, CAFE = "猫", "café"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the imitation of Windows reads /proc")
def test_every_photo_command_works_under_the_limits_of_windows(tiny, kit, tmp_path):
    photos = kit.fill(tmp_path / "my photos", {(CAT, "red"): 20, (CAFE, "blue"): 20})
    kit.draw("blue", 100).save(photos / CAT / "迷子.png")
    shutil.make_archive(tmp_path / "packed", "zip", photos)
    flags = ["--backbone", tiny["backbone"], "--weights", str(tiny["weights"]), "--image-size", "32"]
    commands = [
        ["audit", "~/my photos", "--out", "監査", *flags],
        ["audit", "packed.zip", "--out", "監査 2", *flags],
        *[["clean", "監査", "--out", "folder"]] * 2,
        ["clean", "監査 2", "--out", "shards", "--shards"],
        ["clean", "監査", "--out", "clean.csv"],
        ["train", "my photos", "--labels", "clean.csv", "--out", "model", "--fine-tune", "--epochs", "1", *flags],
        ["predict", "model", "my photos", "--out", "found.csv"],
        ["train", "folder", "--out", "model", *flags],  # It replaces a model that this process has loaded.
        ["evaluate", "model", "my photos", "--out", "scores"],
        ["predict", "model", "my photos", "--out", "found.csv"],
        ["export", "model", "--out", "model.onnx"],
    ]
    done = subprocess.run(
        [sys.executable, "-X", "utf8=0", Path(__file__).with_name("like_windows.py"), *map(json.dumps, commands)],
        cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path), "NOISYLAB_CACHE": str(tmp_path / "cache")},
        capture_output=True, encoding="cp1252", check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert r"\u76e3\u67fb" in done.stdout and "gets copies of the photos" in done.stderr

    issues = kit.read_csv(tmp_path / "監査" / "issues.csv")
    flagged = [(row["path"], row["suggested_label"]) for row in issues if row["label_issue"] == "true"]
    assert flagged == [(f"{CAT}/迷子.png", CAFE)]
    assert kit.read_csv(tmp_path / "監査 2" / "issues.csv") == issues
    copies = {file.relative_to(tmp_path / "folder").as_posix() for file in (tmp_path / "folder").glob("*/*")}
    assert len(copies) >= 40 and copies == {row["path"] for row in kit.read_csv(tmp_path / "clean.csv")}
    found = {row["path"]: row["label"] for row in kit.read_csv(tmp_path / "found.csv")}
    assert found == {row["path"]: row["suggested_label"] for row in issues}
    assert found == {row.path: row.label for row in predict(tmp_path / "model", photos, quiet=True).rows}
    assert json.loads((tmp_path / "scores" / "metrics.json").read_bytes())["accuracy"] == pytest.approx(40 / 41, 1e-3)
    assert (tmp_path / "model.onnx").stat().st_size > 10_000
    written = [file for file in tmp_path.rglob("*") if file.suffix in (".csv", ".json", ".html", ".txt")]
    assert len(written) > 15
    assert [file for file in written if b"\r\n" in file.read_bytes() and "matplotlib" not in file.parts] == []
    assert list(tmp_path.rglob("*.part")) == []


@pytest.mark.slow
def test_spawned_workers_give_the_same_fine_tuned_model(easy, tiny, tmp_path, monkeypatch):
    def weights(name):
        train(easy.root, tmp_path / name, head_only=False, method="ce", epochs=1, compare=False, **tiny)
        return (tmp_path / name / "model.safetensors").read_bytes()

    def spawning(*arguments, **options):
        pools.append(ProcessPoolExecutor(*arguments, mp_context=multiprocessing.get_context("spawn"), **options))
        return pools[-1]

    expected, pools = weights("alone"), []
    monkeypatch.setattr("noisylab.training.data.workers.ProcessPoolExecutor", spawning)
    monkeypatch.setattr(
        "noisylab.audit.train.learners.StreamingFeed", lambda *given, **rest: StreamingFeed(*given[:4], 1, **rest)
    )
    assert weights("spawned") == expected
    assert any(pool._processes for pool in pools)
    for pool in pools:
        pool.shutdown()
