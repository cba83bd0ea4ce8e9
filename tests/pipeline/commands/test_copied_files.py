"""The files that earlier releases copied into a workspace follow an upgrade, and keep the user's edits."""

import subprocess

import pytest
from ruamel.yaml import YAML
from workspaces import Lab

from noisylab.pipeline.commands.init import PROFILE, SOURCE, update_workspace
from noisylab.pipeline.store.workspace import Workspace

FIRST_RELEASE = "55658c5e5f3fe490791f7f8f2a1e3be93c456045"


@pytest.mark.parametrize("edit", ["", "# my own line\n"])
def test_the_first_releases_profile_and_stages_are_mended_once(tmp_path, edit):
    workspace, old = Workspace(Lab(tmp_path).root, tmp_path), {}
    for name in (PROFILE, "dvc.yaml"):
        shown = subprocess.run(["git", "show", f"{FIRST_RELEASE}:{name}"], cwd=SOURCE, capture_output=True, text=True)
        if shown.returncode:
            pytest.skip("needs this repository's history")
        old[name] = edit + shown.stdout
        (tmp_path / name).write_text(old[name])
    assert update_workspace(workspace) and not update_workspace(workspace)
    assert (tmp_path / PROFILE).read_text() == (old[PROFILE] if edit else (SOURCE / PROFILE).read_text())
    assert YAML().load(tmp_path / "dvc.yaml") == YAML().load(SOURCE / "dvc.yaml")
    assert (tmp_path / "dvc.yaml").read_text().startswith(edit)
