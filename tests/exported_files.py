"""A run to export, and checks of an exported model."""

import json
import sys

import numpy as np
import onnxruntime
import pytest
from workspaces import Lab

from noisylab.audit.api import predict
from noisylab.pipeline.commands.init import SOURCE
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.store.specs import load_job


def assert_same_answers(model, file, images):
    session, expected = onnxruntime.InferenceSession(file), predict(model, images, probabilities=True, quiet=True)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == expected.classes
    for image, row, chances in zip(images, expected.rows, expected.probabilities, strict=True):
        label, confidence, found, *unknown = session.run(None, {"image": np.asarray(image.convert("RGB"))})
        assert found == pytest.approx(chances, abs=0.01) and confidence == found.max()
        assert label.item() == expected.classes[found.argmax()]
        assert unknown == ([] if row.unknown is None else [row.unknown])
    return expected


def assert_tells_nothing(file, *private):
    """Of the folders of this machine, its source files, or the `private` names."""
    content, words = file.read_bytes(), (SOURCE, sys.prefix, "site-packages", '.py"', *private)
    assert [word for word in map(str, words) if word.encode() in content] == []


def finished_run(tmp_path, *overrides):
    table = {"t": {"noises": ["0.2y"], "methods": ["ce"]}}
    lab = Lab(tmp_path / "lab", {"keep_weights": True, "cores": 1, "tables": table}, *overrides)
    plan = lab.plan()
    for spec in pending_specs(WorkspaceState(plan), ["t"]):
        if (job := load_job(lab.root / spec)).kind != "render":
            run_job(job, plan.workspace)
    return lab, lab.one("runs/*/*/*/seed0-*")
