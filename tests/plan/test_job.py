import json

import pytest

from noisylab.errors import DamagedError, NoisylabError
from noisylab.plan.job import Job
from noisylab.plan.locks import DataLock
from noisylab.plan.workspace import Workspace

WHOLE = json.loads(Job("pack", "key", "path", "title", {}).to_json())


def test_a_later_spec_asks_for_an_upgrade_whatever_its_fields(tmp_path):
    (tmp_path / "spec.json").write_text('{"format": 2, "renamed": "pack"}')
    with pytest.raises(NoisylabError, match="Upgrade noisylab"):
        Job.load(tmp_path / "spec.json")


@pytest.mark.parametrize("content", [[], {}, {"format": 1}, WHOLE | {"stranger": 1}])
def test_anything_else_is_damaged(content, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(content))
    with pytest.raises(DamagedError):
        Job.load(tmp_path / "spec.json")


def test_a_later_lock_asks_for_an_upgrade_too(tmp_path):
    (tmp_path / "data.lock").write_text('{"format": 2, "renamed": {}}')
    with pytest.raises(NoisylabError, match="Upgrade noisylab"):
        DataLock(Workspace(tmp_path, tmp_path)).entries()
