import argparse
from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from noisylab.errors import NoisylabError
from noisylab.models.backbones.checkpoints import read_weights
from noisylab.models.backbones.pretrained import backbone

STATE = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)).state_dict()


class Touching:
    """Unpickled in the usual way, it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def wrapped(prefix):
    return {prefix + name: value for name, value in STATE.items()}


FORMS = {
    "alone": STATE,
    "with arguments": {"state_dict": STATE, "args": argparse.Namespace(lr=0.1, data=Path("data"))},
    "model": {"model": STATE, "best": np.float64(0.9), "optimizer": {"state": {}}},
    "beside a name": {"model": "resnet18", "model_state_dict": STATE, "losses": np.ones(3)},
    "with containers": {"model": STATE, "history": defaultdict(list, loss=[1.0]), "recent": deque([1, 2])},
    "parallel": wrapped("module."),
    "compiled and parallel": {"state_dict": wrapped("_orig_mod.module.")},
    "under a name of its own": {"epoch": 3, "encoder": STATE},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_checkpoint_gives_its_weights(form, tmp_path):
    torch.save(FORMS[form], tmp_path / "last.pt")
    torch.testing.assert_close(read_weights(tmp_path / "last.pt"), dict(STATE))


def test_a_backbone_is_found_within_a_larger_module(tmp_path):
    state = backbone("test_resnet", None, 7).state_dict()
    saved = {f"backbone.{name}": value for name, value in state.items()} | {"criterion.weight": torch.ones(7)}
    torch.save({"state_dict": saved}, tmp_path / "last.pt")
    assert backbone("test_resnet", tmp_path / "last.pt", 0).conv1[0].weight.equal(state["conv1.0.weight"])


def test_nothing_that_a_checkpoint_names_is_run(tmp_path):
    torch.save({"state_dict": STATE, "other": Touching(tmp_path / "ran")}, tmp_path / "last.pt")
    assert read_weights(tmp_path / "last.pt").keys() == STATE.keys()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickled_network_gets_the_way_to_convert_it(zipped, tmp_path):
    torch.save(nn.Linear(2, 2), tmp_path / "whole.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(NoisylabError, match=r"torch\.save\(model\.state_dict") as caught:
        read_weights(tmp_path / "whole.pt")
    assert str(caught.value).isprintable()
