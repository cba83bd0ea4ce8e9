"""A workspace's commands replace or delete only what noisylab wrote, and never an input or a user's edit."""

import shutil

import pytest
from miniatures import write
from workspaces import Lab, build_here

from noisylab.errors import NoisylabError
from noisylab.pipeline.commands import unused
from noisylab.pipeline.commands.init import create_workspace
from noisylab.pipeline.store import artefacts
from noisylab.utils.files import write_file


def test_snakemake_keeps_an_edited_result_that_it_must_make_again(lab, built):
    results = lab.root / "results"
    edited = (results / "t.tex").read_text() + "% polished for the paper\n"
    (results / "t.tex").write_text(edited)
    write(results / "edited" / "t.tex", "an earlier edit")
    write(results / "t.png", "my own plot")
    said = lab.snakemake()
    assert "results/t.tex was edited or not written by noisylab, so it was moved to results/edited/t-2.tex" in said
    kept = {file.name: file.read_text() for file in (results / "edited").iterdir()}
    assert kept == {"t.tex": "an earlier edit", "t-2.tex": edited} and (results / "t.png").read_text() == "my own plot"
    assert (results / "t.tex").read_bytes() == (built.root / "results" / "t.tex").read_bytes()


def test_only_foreign_files_make_way_for_a_result(lab):
    results = lab.root / "results"
    (results / "t.md").unlink()
    build_here(lab)
    assert not (results / "edited").exists()
    foreign = {"report.html": "my page", "report.key": "my slides", "report/t-accuracy.pdf": "my figure"}
    for name, text in foreign.items():
        write(results / name, text)
    build_here(lab, "report")
    assert {name: (results / "edited" / name).read_text() for name in foreign} == foreign


@pytest.mark.slow
def test_a_result_never_takes_the_place_of_an_input(lab):
    labels = write(lab.root / "results" / "t.csv", "path,label\n")
    lab.edit({"datasets": {"mine": {"kind": "folder", "path": "photos", "labels": "results/t.csv"}}})
    assert "params.yaml names results/t.csv as an input" in lab.snakemake(ok=False)
    assert labels.read_text() == "path,label\n"


def test_notes_in_a_runs_folder_outlast_its_retraining_its_repair_and_its_deletion(lab):
    run, workspace = lab.one("runs/*/*/gce/*"), lab.plan().workspace
    path, notes = run.relative_to(lab.root).as_posix(), write(run / "plots" / "notes.txt", "mine")
    write_file(workspace.work(path) / artefacts.RETRAIN, "")
    assert path in [job.path for job in build_here(lab)] and notes.read_text() == "mine"
    (run / "manifest.json").write_text("damaged")
    build_here(lab)
    assert artefacts.whole_digest(run, path[-16:], weights=False) and notes.read_text() == "mine"

    lab.edit({"tables": {"t": {"methods": ["ce"]}}})
    write(lab.root / "private" / "scans" / "batch-0123456789abcdef" / "1.jpg", "a user's folder with such a name")
    weights = lab.one("runs/*/*/ce/*").with_name("seed0-0123456789abcdef")
    shutil.copytree(workspace.work(path), workspace.work(weights.relative_to(lab.root).as_posix()))
    write(weights / artefacts.WEIGHTS, "weights")
    recipe = {"base": "cycle", "features": None, "network": "resnet18", "weights": str(weights / artefacts.WEIGHTS)}
    table = {"datasets": ["fashion_sample"], "noises": ["clean"], "methods": ["ce"], "recipe": "tuned"}
    lab.edit({"recipes": {"tuned": recipe}, "tables": {"tuned": table}})
    assert unused.find_unused(workspace) == [path]
    assert unused.delete(workspace, path)
    assert [file for file in run.rglob("*") if file.is_file()] == [notes]


@pytest.mark.parametrize("name", ["runs/experiment 1/events", "data/shards/mine.tar", "Snakefile"])
def test_init_changes_nothing_in_a_folder_whose_files_it_would_take_over(tmp_path, name):
    write(tmp_path / name, "mine")
    before = Lab(tmp_path, fresh=False).snapshot()
    with pytest.raises(NoisylabError, match=name.partition("/")[0]):
        create_workspace(tmp_path)
    assert Lab(tmp_path, fresh=False).snapshot() == before
