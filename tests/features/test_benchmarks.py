"""The benchmarks of frozen features still run. How fast anything is, no test says."""

import re
import sys

import pytest
from miniatures import write_miniature
from workspaces import Lab

from noisylab.pipeline.commands.init import SOURCE

pytestmark = pytest.mark.slow


def test_the_extractor_is_set_beside_transformers(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the `dev` extra")
    config = transformers.ViTConfig(hidden_size=192, num_attention_heads=3, intermediate_size=768, layer_norm_eps=1e-6)
    transformers.ViTModel(config).save_pretrained(tmp_path / "model")
    (tmp_path / "model/preprocessor_config.json").write_text('{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}')
    copy = write_miniature("cifar100", tmp_path / "raw")["path"]
    options = "--backbone", tmp_path / "model", "--images", 2, "--rounds", 1, "--cifar100", copy, "--accuracy", 10
    output = Lab(tmp_path / "lab").run(sys.executable, SOURCE / "benchmarks/features.py", *options)
    assert re.search(r"^float32 .* cosine 1\.0000$", output, re.MULTILINE) and "accuracy on 10 images" in output


def test_the_time_outside_epochs_is_a_share(tmp_path, backbone_folder):
    lab = Lab(tmp_path, {"recipes": {"cycle": {"features": str(backbone_folder), "network": "linear"}}})
    lab.forks = False  # It counts the CPU time of its own children.
    output = lab.run(sys.executable, SOURCE / "benchmarks/overhead.py", "t")
    assert 0 < float(re.search(r"2 runs in .* of which ([\d.]+)% outside", output)[1]) < 100
