"""A repository's preprocessor config decides what the network is given."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from noisylab.errors import NoisylabError
from noisylab.features.backbone import normalise
from noisylab.features.folders import folder_digest
from noisylab.models.backbones import hub
from noisylab.utils.files import digest_file, digest_value

RESNET = {"model_type": "resnet", "hidden_act": "relu", "layer_type": "basic", "depths": [2, 2, 2, 2]}
USUAL = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3, "size": {"shortest_edge": 64}, "crop_size": 48}
SPELT_OUT = {"do_normalize": True, "do_rescale": None, "rescale_factor": 0.00392157, "do_center_crop": True}


def write_model(folder, switches):
    save_file({"unread": torch.zeros(1)}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(RESNET))
    (folder / "preprocessor_config.json").write_text(json.dumps(USUAL | switches))
    return folder


@pytest.mark.parametrize(
    ("switches", "value", "size"),
    [
        ({}, (0.2 - 0.5) / 0.25, 48),
        (SPELT_OUT, (0.2 - 0.5) / 0.25, 48),
        ({"image_mean": 0.1, "image_std": 0.5}, (0.2 - 0.1) / 0.5, 48),
        ({"do_normalize": False, "image_mean": None}, 0.2, 48),
        ({"do_rescale": False}, (51 - 0.5) / 0.25, 48),
        ({"do_rescale": False, "do_normalize": False, "rescale_factor": 0.5}, 51, 48),
        ({"rescale_factor": 1 / 127.5}, (0.4 - 0.5) / 0.25, 48),
        ({"do_center_crop": False}, (0.2 - 0.5) / 0.25, 64),
    ],
)
def test_the_pixel_51_becomes_what_the_preprocessor_would_make_of_it(switches, value, size, tmp_path):
    about = hub.convert(write_model(tmp_path, switches), "it").description
    given = normalise([np.full((1, 1, 3), 51, np.uint8)], about.mean, about.std, torch.device("cpu"))
    assert given.flatten().tolist() == pytest.approx([value] * 3, rel=1e-5) and about.size == size


@pytest.mark.parametrize(
    ("switches", "kept"),
    [
        ({}, True),
        (SPELT_OUT, True),
        ({"do_center_crop": False, "crop_size": None}, True),
        ({"do_rescale": False}, False),
    ],
)
def test_only_a_folder_whose_switches_were_ignored_gets_a_new_key(switches, kept, tmp_path):
    (folder := tmp_path / "model").mkdir()
    before = digest_value({file.name: digest_file(file) for file in write_model(folder, switches).iterdir()})
    assert (folder_digest(folder, "it", tmp_path / "cache") == before) == kept


def test_a_factor_of_zero_is_named(tmp_path):
    with pytest.raises(NoisylabError, match="rescale_factor must be above 0"):
        hub.convert(write_model(tmp_path, {"rescale_factor": 0}), "it")
