"""No dependency reports home. Each test asks the library whether it would, and lets none try."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from configobj import ConfigObj
from workspaces import Lab

from noisylab.pipeline.commands.init import SOURCE, create_workspace, update_workspace
from noisylab.pipeline.store.workspace import Workspace
from noisylab.utils import telemetry

SWITCHES = (*telemetry.ENVIRONMENT, "DISABLE_TELEMETRY", "DO_NOT_TRACK")


def printed_by(code, folder):
    """In a process that starts with telemetry allowed, and with no configuration of the user's."""
    env = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    env |= {"DVC_GLOBAL_CONFIG_DIR": str(folder / "none"), "DVC_SYSTEM_CONFIG_DIR": str(folder / "none")}
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=env, text=True).split()


def test_importing_noisylab_turns_it_off_even_in_a_library_that_was_imported_first(tmp_path):
    code = """
import os
from dvc import analytics
from huggingface_hub import constants
def show():
    print(analytics.is_enabled(), not constants.HF_HUB_DISABLE_TELEMETRY, os.getenv("ORT_DISABLE_TELEMETRY") != "1")
show()
import noisylab
show()
"""
    assert printed_by(code, tmp_path) == ["True"] * 3 + ["False"] * 3


def test_onnx_runtime_still_documents_the_switch():
    privacy = Path(importlib.util.find_spec("onnxruntime").origin).with_name("Privacy.md").read_text()
    if "Linux" not in privacy or "1DS" not in privacy:
        pytest.skip("this ONNX Runtime has telemetry on Windows only")
    assert "ORT_DISABLE_TELEMETRY=1" in privacy and os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_dvc_is_silent_in_a_new_workspace_when_the_user_starts_it(tmp_path):
    assert create_workspace(tmp_path) == []
    code = """
from dvc import analytics, config, updater
from dvc_studio_client.config import get_studio_config
studio = get_studio_config(config.Config.from_cwd()["studio"], studio_token="made-up", studio_repo_url="none")
print(analytics.is_enabled(), updater.Updater(".").is_enabled(), bool(studio))
"""
    assert printed_by(code, tmp_path) == ["False"] * 3
    assert ConfigObj(str(tmp_path / ".dvc/config")) == ConfigObj(str(SOURCE / ".dvc/config"))


def test_an_older_workspace_is_turned_off_and_keeps_what_its_user_has_set(tmp_path):
    config = Lab(tmp_path).root / ".dvc" / "config"
    config.parent.mkdir()
    config.write_text("[core]\n    remote = x\n    check_update = true\n['remote \"x\"']\n    url = /mnt/a%20b\n")
    update_workspace(Workspace(tmp_path, tmp_path))
    assert ConfigObj(str(config), interpolation=False) == {
        "core": {"remote": "x", "check_update": "true", "analytics": "false"},
        'remote "x"': {"url": "/mnt/a%20b"},
        "studio": {"offline": "true"},
    }
