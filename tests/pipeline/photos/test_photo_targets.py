"""The audit, the cleaned list and the classifier as targets: what they hold, and when they are made again."""

import json
import os
import re
import shutil
import stat

import pytest
from photo_fixtures import draw, read_csv
from photo_lab import CLEAN, ISSUES, MODEL, WRONG, build_photos_here, embedded, pending, steps

from noisylab.audit.api import audit, predict
from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.photo_status import describe_photos
from noisylab.pipeline.commands.unused import delete, find_unused
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.photos.planner import PhotoPlanner
from noisylab.pipeline.photos.prerequisites import stale_prerequisites
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.store.workspace import Workspace

pytestmark = pytest.mark.slow

RELABEL = f"path,decision,label\n{WRONG},relabel,secret-blue\n"


def status(lab, target):
    planner = PhotoPlanner(WorkspaceState(plan := lab.plan()))
    return "\n".join(describe_photos(planner, plan.split_targets([target])[1][0]))


def test_the_targets_are_what_the_commands_write_and_share_their_cache(built_photos, lab, tmp_path):
    assert "decisions.csv does not exist yet" in built_photos.output
    assert embedded(lab) == 41 and len(list(lab.root.glob("private/mine/photos/chunk-*/done"))) == 2
    how = {"backbone": str(lab.root / "backbone"), "quiet": True}
    assert audit(lab.root / "photos", tmp_path / "by hand", **how).computed == 0
    for name in ("issues.csv", "summary.json"):
        assert (tmp_path / "by hand" / name).read_bytes() == (lab.root / "audits/mine" / name).read_bytes()
    assert read_csv(lab.root / ISSUES)[0]["path"] == WRONG
    assert len(read_csv(lab.root / CLEAN)) + len(read_csv(lab.root / "audits/mine/clean.left_out.csv")) == 41
    assert predict(lab.root / "classifiers/mine", [draw("blue", 200)], quiet=True).rows[0].label == "secret-blue"

    def read(path):
        return json.loads((lab.root / path).read_text())

    assert read("results/metrics/mine/audit.json")["noise_rate"] == read("audits/mine/summary.json")["noise_rate"] > 0
    accuracy = read("classifiers/mine/training.json")["accuracy"]
    assert read("results/metrics/mine/classifier.json")["accuracy"] == accuracy


def test_the_review_page_names_the_datasets_decisions_file_and_the_targets(lab):
    dialog = (lab.root / "audits/mine/report.html").read_text(encoding="utf-8").partition('<dialog id="next"')[2]
    named = [re.sub("</?span>", "", one) for one in re.findall("<code.*?>(.*?)</code>", dialog.partition("</ol>")[0])]
    assert named == ["decisions.csv", *(f"snakemake --cores all {target}" for target in (CLEAN, MODEL, ISSUES))]


def test_a_second_call_does_nothing_and_imports_no_torch(lab):
    lab.plan()
    os.utime(lab.root / "photos" / WRONG)
    lab.forks, lab.env["PYTHONPROFILEIMPORTTIME"] = False, "1"
    output = lab.snakemake(ISSUES, CLEAN, MODEL, "all")
    assert "Nothing to be done" in output
    assert "noisylab.pipeline.photos.planner" in output and " torch\n" not in output


def test_git_gets_no_name_of_a_photo_or_a_class(lab):
    (lab.root / "decisions.csv").write_text(RELABEL)
    lab.run("git", "add", "--all")
    tracked = lab.run("git", "ls-files").splitlines()
    assert "results/metrics/mine/audit.json" in tracked
    assert not [path for path in tracked if path.startswith(("audits/", "classifiers/", "photos/", "private/"))]
    assert not [path for path in tracked if b"secret-" in (lab.root / path).read_bytes()]
    assert not (lab.root / "data/shards").exists()


def test_other_users_cannot_read_the_names_of_photos_and_classes(lab):
    for top in ("audits", "classifiers"):
        assert not (lab.root / top).stat().st_mode & stat.S_IRWXO
        shutil.rmtree(lab.root / top)
    assert set(build_photos_here(lab, ISSUES, MODEL)) == {"files"}
    assert [(lab.root / top).stat().st_mode & stat.S_IRWXO for top in ("audits", "classifiers")] == [0, 0]


def test_decisions_embed_nothing_and_a_new_photo_costs_its_own_features(lab):
    first = (lab.root / ISSUES).read_bytes()
    (lab.root / "decisions.csv").write_text(RELABEL)
    assert steps(pending(lab)) == ["audit", "files", "clean", "files", "classifier", "files"]
    assert "train a classifier on mine: the decisions changed" in status(lab, MODEL)
    build_photos_here(lab, CLEAN)
    assert {"path": WRONG, "label": "secret-blue"} in read_csv(lab.root / CLEAN)
    assert embedded(lab) == 41

    (lab.root / "decisions.csv").unlink()
    assert build_photos_here(lab, CLEAN) == ["files", "files"]
    assert (lab.root / ISSUES).read_bytes() == first and not (lab.root / "audits/mine/edited").exists()

    draw("red", 300).save(lab.root / "photos/secret-red/0.png")
    assert status(lab, ISSUES) == f"{ISSUES} (stale)\n  to do    audit mine: the photos changed"
    assert build_photos_here(lab, ISSUES) == ["audit", "files"]
    assert embedded(lab) == 42 and len(read_csv(lab.root / ISSUES)) == 42
    assert "Images since the last audit: 1 new or edited." in lab.logs()


def test_snakemake_restores_a_deleted_file_and_sets_an_edited_one_aside(lab):
    lab.plan()
    before = {name: (lab.root / name).read_bytes() for name in (ISSUES, MODEL, "audits/mine/report.html")}
    (lab.root / ISSUES).write_bytes(edit := before[ISSUES] + b"my note\n")
    (lab.root / MODEL).unlink()
    (lab.root / "audits/mine/report.html").unlink()
    output = lab.snakemake(CLEAN, MODEL)
    assert {name: (lab.root / name).read_bytes() for name in before} == before
    assert (lab.root / "audits/mine/edited/issues.csv").read_bytes() == edit and "was moved to" in output
    assert not (lab.root / "audits/mine/report.html").stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    assert "Auditing" not in output and "Training" not in output
    assert pending(lab) == []


@pytest.mark.parametrize(
    "name", ["audits/mine/audit.json", "classifiers/mine/split.csv", "results/metrics/mine/clean.json"]
)
def test_no_file_of_a_target_is_taken_for_fresh_once_it_differs(lab, name):
    assert pending(lab) == []
    (lab.root / name).write_text("{}")
    assert set(steps(pending(lab))) == {"files"}


def test_an_edit_made_while_the_job_waits_is_kept_and_a_damaged_result_is_made_again(lab):
    stored = lab.one("private/mine/photos/audit-*/issues.csv")
    whole = stored.read_bytes()
    stored.write_bytes(whole[:-5])
    (lab.root / ISSUES).write_text("mine")
    assert build_photos_here(lab, ISSUES) == ["files"]
    assert stored.read_bytes() == (lab.root / ISSUES).read_bytes() == whole
    assert (lab.root / "audits/mine/edited/issues.csv").read_text() == "mine"


def test_a_job_refuses_decisions_that_changed_after_it_was_planned(lab):
    (lab.root / "decisions.csv").write_text(RELABEL)
    job = pending(lab, ISSUES)[0]
    (lab.root / "decisions.csv").write_text(f"path,decision\n{WRONG},drop\n")
    with pytest.raises(NoisylabError, match="the decisions changed after this job was planned"):
        run_job(job, Workspace(lab.root, lab.root))
    assert not (lab.root / job.path).exists()


def test_unused_lists_only_the_results_that_are_superseded(lab):
    workspace = Workspace(lab.root, lab.root)
    (lab.root / "test.csv").write_text("path,label\nsecret-red/00.png,secret-red\nsecret-blue/00.png,secret-blue\n")
    lab.edit({"datasets": {"mine": {"test_labels": "test.csv"}}})
    assert build_photos_here(lab, ISSUES, CLEAN) == ["audit", "files", "clean", "files"]
    tested = [row["path"] for row in read_csv(lab.root / CLEAN) if row["split"] == "test"]
    assert tested == ["secret-blue/00.png", "secret-red/00.png"]
    unused = find_unused(workspace)
    assert [path.split("/")[-1].partition("-")[0] for path in unused] == [
        "audit", "chunk", "chunk", "classifier", "clean", "files", "files", "files", "setup",
    ]  # fmt: skip
    assert all(delete(workspace, path) for path in unused)
    assert pending(lab, ISSUES, CLEAN) == [] and (lab.root / MODEL).exists()


def test_without_the_photos_the_lock_gives_the_same_keys(lab):
    shutil.rmtree(lab.root / "photos")
    assert pending(lab) == []
    shutil.rmtree(lab.root / "private")
    with pytest.raises(NoisylabError, match=r"audit mine cannot be made on this machine: datasets\.mine\.path"):
        pending(lab)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"targets": ["audits/mien/issues.csv"]}, "no `kind: folder` dataset is named 'mien'. Did you mean 'mine'"),
        ({"targets": ["audits/mine/issue.csv"]}, "Did you mean 'audits/mine/issues.csv'"),
        ({"datasets": {"mine": {"decisions": ISSUES}}}, "which the workflow would replace"),
        ({"datasets": {"mine": {"decisions": "bad.csv"}}}, "'kep' is not a decision"),
        ({"datasets": {"mine": {"backbone": "./absent"}}}, "absent is not a folder"),
        ({"datasets": {"cifar10": {"backbone": "./backbone"}}}, "cifar10.backbone: this setting is only for the audit"),
    ],
)
def test_a_mistake_is_named_before_any_job(unbuilt, change, message):
    (unbuilt.root / "bad.csv").write_text(f"path,decision\n{WRONG},kep\n")
    unbuilt.edit(change)
    with pytest.raises(NoisylabError, match=message):
        pending(unbuilt)


def test_packed_photos_are_a_dataset_too_and_stay_out_of_git(lab):
    for number, name in enumerate(("secret-red", "secret-blue")):
        shutil.make_archive(lab.root / f"part-{number}", "tar", lab.root / "photos", name)
    lab.edit({"datasets": {"mine": {"path": "part-{0..1}.tar"}}})
    before = (lab.root / CLEAN).read_bytes()
    assert "audit mine: the paths changed" in status(lab, ISSUES)
    assert build_photos_here(lab, CLEAN) == ["audit", "files", "clean", "files"]
    assert (lab.root / CLEAN).read_bytes() == before and embedded(lab) == 41
    assert ".tar" not in lab.run("git", "status", "--short")


def test_a_dataset_that_reads_a_cleaned_list_waits_for_it(lab):
    cleaned = {"kind": "folder", "path": "photos", "labels": CLEAN, "backbone": "./backbone"}
    lab.edit({"datasets": {"cleaned": cleaned}, "tables": {"t": {"datasets": ["cleaned"]}}})
    assert stale_prerequisites(lab.plan(), ["t"]) == []
    (lab.root / "decisions.csv").write_text(RELABEL)
    assert [target.file for target in stale_prerequisites(lab.plan(), ["t"])] == [CLEAN]
    with pytest.raises(NoisylabError, match=f"First run: snakemake --cores all {CLEAN}"):
        status(lab, "audits/cleaned/issues.csv")
    lab.edit({"datasets": {"cleaned": cleaned, "mine": {"labels": "audits/cleaned/clean.csv"}}})
    with pytest.raises(NoisylabError, match="the datasets mine and cleaned read each other's results"):
        status(lab, ISSUES)


def test_snakemake_builds_the_cleaned_list_before_it_plans_what_reads_it(lab):
    lab.edit({"datasets": {"cleaned": {"base": "mine", "labels": CLEAN}}, "targets": ["audits/cleaned/issues.csv"]})
    (lab.root / "decisions.csv").write_text(f"path,decision\n{WRONG},keep\nsecret-red/00.png,drop\n")
    (lab.root / CLEAN).unlink()
    assert "clean mine (the decisions changed)" in lab.snakemake("-n")
    lab.snakemake("all")
    paths = {row["path"] for row in read_csv(lab.root / "audits/cleaned/issues.csv")}
    assert paths == {row["path"] for row in read_csv(lab.root / CLEAN)} and WRONG in paths
    assert "Nothing to be done" in lab.snakemake("all")
