import json

import pytest
from workspaces import Lab

from noisylab.errors import DamagedError, NoisylabError
from noisylab.pipeline.store.locks import DataLock
from noisylab.pipeline.store.specs import JOB_TYPES, PHOTO_KIND, BackboneSettings, Job, Options, load_job
from noisylab.pipeline.store.workspace import Workspace

WHOLE = Job("backbone", "key", "path", "title", BackboneSettings("net"), {}, {}, Options(), {}).spec()


def test_a_later_spec_asks_for_an_upgrade_whatever_its_fields(tmp_path):
    (tmp_path / "spec.json").write_text('{"format": 2, "renamed": "pack"}')
    with pytest.raises(NoisylabError, match="Upgrade noisylab"):
        load_job(tmp_path / "spec.json")


@pytest.mark.parametrize("content", [[], {}, {"format": 1}, WHOLE | {"stranger": 1}, WHOLE | {"kind": "pack"}])
def test_anything_else_is_damaged(content, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(content))
    with pytest.raises(DamagedError):
        load_job(tmp_path / "spec.json")


def test_a_later_lock_asks_for_an_upgrade_too(tmp_path):
    (tmp_path / "data.lock").write_text('{"format": 2, "renamed": {}}')
    with pytest.raises(NoisylabError, match="Upgrade noisylab"):
        DataLock(Workspace(tmp_path, tmp_path)).entries()


def test_every_kind_of_spec_loads_as_it_was_planned(tmp_path):
    table = {"datasets": ["cifar10"], "noises": ["classmap-0.2+0.3x", "human-worst"], "methods": ["gce"]}
    table["corrupted_tests"] = {"names": "fog", "severities": 5}
    recipes = {"cycle": {"network": "resnet18.a1_in1k"}, "dual": {"features": "owner/model", "network": "linear"}}
    plan = Lab(tmp_path, {"tables": {"t": table, "u": table | {"recipe": "dual"}}, "recipes": recipes}).plan()
    jobs = [plan.render("t", ["t"]), plan.render("u", ["u"]), plan.render("report", ["t"]), *plan.graph.jobs.values()]
    # tests/pipeline/photos runs every kind of photo job from its stored spec.
    assert {job.kind for job in jobs} == {kind for kind in JOB_TYPES if not kind.startswith(PHOTO_KIND)}
    for job in jobs:
        job.freeze(tmp_path / "spec.json")
        assert load_job(tmp_path / "spec.json") == job
