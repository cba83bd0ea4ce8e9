import hashlib
import json

import pytest
import torch
from workspaces import Lab, build_here, rewrite

from noisylab.errors import NoisylabError
from noisylab.models.backbones import hub
from noisylab.models.backbones.pretrained import Description, write_weights
from noisylab.pipeline.jobs.pinning import weights_digest


def test_the_digest_is_the_one_that_earlier_locks_hold(tmp_path):
    description = Description("test_vit", (0.5,) * 3, (0.25,) * 3, 48)
    write_weights({"b": torch.ones(2), "a": torch.zeros(1)}, tmp_path / "weights", description)
    values = b"a" + bytes(8) + b"b" + torch.ones(2).double().numpy().tobytes()
    assert weights_digest("test_vit", tmp_path / "weights") == hashlib.sha256(values).hexdigest()
    described = json.dumps(description).encode() + values
    assert weights_digest("owner/model", tmp_path / "weights") == hashlib.sha256(described).hexdigest()


def test_weights_that_were_fetched_earlier_are_compared_with_a_pulled_lock(tmp_path, backbone_folder, monkeypatch):
    monkeypatch.setattr(hub, "download", lambda *_, **__: backbone_folder)
    head = {"features": "owner/model", "network": "mlp", "hidden": 8}
    table = {"noises": ["clean"], "methods": ["ce"]}
    lab = Lab(tmp_path / "lab", {"recipes": {"cycle": head}, "tables": {"t": table}, "cores": 1})
    build_here(lab)
    rewrite(lab.root / "data.lock", r'"digest": "', '"digest": "other')
    for change in ({"seeds": [1]}, {"noises": ["0.3x"]}):  # a head on features that are there, and new features
        lab.edit({"tables": {"t": change}})
        with pytest.raises(NoisylabError, match=r"weights of owner/model are not the ones in data\.lock"):
            build_here(lab)
