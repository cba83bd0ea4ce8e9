import pytest

from noisylab.pipeline.store.workspace import Workspace


@pytest.mark.parametrize(("project", "inner"), [(".", "."), ("sub", "."), (".", "lab"), ("sub", "a/lab")])
def test_an_experiments_copy_finds_its_original(project, inner, tmp_path, monkeypatch):
    """`project` is DVC's folder within the Git repository, and `inner` the workspace within that."""
    original = tmp_path / project
    copy = original / ".dvc/tmp/exps/tmp1" / project
    for folder in (original, copy):
        for needed in (".dvc", inner):
            (folder / needed).mkdir(parents=True, exist_ok=True)
        for workspace in (folder, folder / inner):
            (workspace / "params.yaml").touch()
    monkeypatch.setenv("DVC_ROOT", str(original))
    monkeypatch.chdir(copy / inner)
    assert Workspace.here() == Workspace(copy / inner, original / inner)
    monkeypatch.chdir(original / inner)
    assert Workspace.here() == Workspace(original / inner, original / inner)
