import os

import pytest

from noisylab.pipeline.store import artefacts, runs
from noisylab.pipeline.store.runs import Runs
from noisylab.pipeline.store.workspace import Workspace
from noisylab.shards.manifest import write_manifest
from noisylab.utils.files import write_file

PATH = "runs/d/n/m/seed0-abc"


def store(folder, *names):
    for name in ("summary.json", *names):
        write_file(folder / name, "11")
    write_manifest(folder, {"key": "abc"})
    artefacts.mark(folder)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path, tmp_path)


def test_a_run_is_hashed_once_and_again_after_an_edit_that_keeps_its_size_and_time(workspace, monkeypatch):
    store(workspace.root / PATH)
    monkeypatch.setattr(runs, "SETTLED_NS", 0)
    first = Runs(workspace)
    found = first.find(PATH)
    first.save()
    with monkeypatch.context() as patch:
        patch.delattr(artefacts, "whole_digest")
        assert Runs(workspace).find(PATH) == found != runs.Found()
    summary = workspace.root / PATH / "summary.json"
    before = summary.stat()
    while summary.stat().st_ctime_ns == before.st_ctime_ns:
        summary.write_text("99")
        os.utime(summary, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Runs(workspace).find(PATH) == runs.Found(
        damage=f"{summary} is damaged: its content does not match its checksum"
    )


def test_weights_in_the_second_copy_outlast_a_published_copy_without_them(workspace):
    published, kept = workspace.root / PATH, artefacts.kept_copy(workspace, PATH)
    store(published)
    store(kept, artefacts.WEIGHTS)
    (published / "done").unlink()
    finder = Runs(workspace)
    finder.restore(PATH, finder.find(PATH).folder)
    assert (published / "done").exists() and finder.find(PATH, weights=True).folder == kept
    finder.restore(PATH, kept, weights=True)
    assert finder.find(PATH, weights=True).folder == published
