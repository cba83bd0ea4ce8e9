"""No command shows a figure that its runs and data do not bear out, and none changes anything by looking."""

import re
import shutil
from pathlib import Path

import pytest
from miniatures import write_miniature
from workspaces import Lab, rewrite

pytestmark = pytest.mark.slow

LOOKS = [
    "snakemake -n",
    "snakemake -n data runs",
    "snakemake -n --forcerun train",
    "snakemake --dag",
    "snakemake --summary",
    "noisylab status",
    "noisylab table t",
    "noisylab plan",
    "noisylab neutral",
    "noisylab methods own",
]
PLUGIN = "from noisylab.methods import ce\nclass Own(ce.CrossEntropy):\n    name = 'own'\n    label = 'First'\n"


@pytest.fixture(scope="module")
def built_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("folder") / "lab"
    section = {key: value.removeprefix(f"{root}/") for key, value in write_miniature("folder", root / "raw").items()}
    table = {"datasets": ["mine"], "noises": ["clean"], "methods": ["own"]}
    lab = Lab(root, {"datasets": {"mine": section | {"share": True}}, "plugins": ["own.py"], "tables": {"t": table}})
    (root / "own.py").write_text(PLUGIN)
    lab.snakemake()
    return lab


@pytest.fixture
def photos(built_folder, tmp_path):
    shutil.copytree(built_folder.root, tmp_path / "photos")
    lab = Lab(tmp_path / "photos", fresh=False)
    lab.params = built_folder.params
    lab.files = {key: lab.root / lab.params["datasets"]["mine"][key] for key in ("path", "labels", "test_labels")}
    lab.newly_trained()
    return lab


def test_the_lock_stands_in_only_for_a_dataset_that_is_wholly_absent(photos):
    photos.files["labels"].rename(photos.root / "renamed.csv")
    for command in ("noisylab status", "noisylab table t", "snakemake --cores 1"):
        output = photos.run(*command.split(), ok=False)
        assert f"{photos.files['labels']}, which does not exist" in output and "up to date" not in output
    shutil.rmtree(photos.root / "raw")
    (photos.files["path"] / ".gitkeep").mkdir(parents=True)
    for command in ("noisylab status", "snakemake --cores 1"):
        output = photos.run(*command.split())
        assert (
            "up to date" in output
            and "mine: its files are missing, so their description in data.lock is used" in output
        )


@pytest.mark.parametrize("count", [30, 300])
def test_rows_with_wrong_paths_are_reported_with_their_lines_though_nothing_is_pending(photos, count):
    first = len(photos.files["labels"].read_text().splitlines()) + 1
    with photos.files["labels"].open("a") as labels:
        labels.writelines(f"gone/{row}.jpg,bag\n" for row in range(count))
    for output in (photos.snakemake(), photos.run("noisylab", "status")):
        assert "up to date" in output and len(output.splitlines()) < 60
        if listing := re.search(r"All are in (.*)\.", output):
            output = Path(listing[1]).read_text()
        for row in range(count):
            assert f"'gone/{row}.jpg' is left out: the file does not exist (train.csv, line {first + row})" in output


def test_looking_changes_nothing(photos):
    photos.edit({"datasets": {"mine": {"share": False}}, "tables": {"t": {"seeds": [0, 1]}}})
    shutil.rmtree(photos.root / "runs")
    for lock in ("data.lock", "code.lock"):
        (photos.root / lock).unlink()
    photos.env.pop("PYTHONDONTWRITEBYTECODE", None)
    before = photos.snapshot()
    for command in LOOKS:
        photos.run(*command.split())
        assert photos.snapshot() == before, command
    assert photos.build() == ["own/seed1"]
    assert not (photos.root / "data" / "shards" / "mine").exists()
    assert len(list(photos.root.glob("*.lock"))) == 2


def test_private_shards_go_even_if_no_target_uses_them(photos):
    photos.edit({"datasets": {"mine": {"share": False}}, "tables": {"t": {"datasets": ["fashion_sample"]}}})
    assert "it was moved to private/" in photos.snakemake("data")
    assert not (photos.root / "data" / "shards" / "mine").exists()


def test_jobs_that_are_run_by_hand_write_the_locks(photos):
    expected = {lock: lock.read_bytes() for lock in photos.root.glob("*.lock")}
    for file in (*expected, photos.root / "results" / "t.csv"):
        file.unlink()
    (spec,) = photos.specs()
    photos.run("noisylab", "job", spec)
    assert {lock: lock.read_bytes() for lock in photos.root.glob("*.lock")} == expected


def test_a_plugins_label_and_citation_reach_the_table_without_training(photos):
    shutil.rmtree(photos.root / "state")  # as in a clone
    rewrite(photos.root / "own.py", "'First'", "'Second'\n    citation = 'Someone, 2030'")
    assert photos.build() == []
    assert "Second" in (photos.root / "results" / "t.md").read_text()


def falsify(run):
    rewrite(run / "summary.json", r'"last": \d', '"last": 9')


def truncate(run):
    (run / "summary.json").write_bytes((run / "summary.json").read_bytes()[:50])


def lose_history(run):
    (run / "history.json").unlink()


def swap(run):
    other = next(Path(*run.parts[: run.parts.index("gce")], "ce").rglob("summary.json")).parent
    shutil.copytree(other, run, dirs_exist_ok=True)


@pytest.mark.parametrize("damage", [falsify, truncate, lose_history, swap])
def test_a_damaged_run_is_read_from_its_second_copy_until_a_build_mends_it(lab, built, damage):
    assert "(up to date)" in lab.run("noisylab", "status")  # which remembers what it has verified
    damage(lab.one("runs/*/*/gce/*"))
    status = lab.run("noisylab", "status")
    assert "up to date" not in status and "is damaged" in status
    assert built.table().decode() in lab.run("noisylab", "table", "t", "--format", "csv")
    assert lab.build() == [] and lab.table() == built.table()
    assert "damaged" not in lab.run("noisylab", "status")


def test_one_command_retrains_a_run_whose_copies_are_both_damaged(lab, built):
    falsify(lab.one("runs/*/*/gce/*"))
    truncate(lab.one("state/work/runs/*/*/gce/*/result"))
    assert "gce seed 0: it is damaged" in lab.run("noisylab", "status")
    assert re.search(r"gce,.*partial", lab.run("noisylab", "table", "t", "--format", "csv"))
    assert re.search(r"train +1\n", lab.snakemake("-n"))
    assert lab.build() == ["gce/seed0"] and lab.table() == built.table()
