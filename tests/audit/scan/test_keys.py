"""When `train` keeps a stored model, its checkpoints and its suspects, and when it does not."""

import json
import shutil

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from noisylab.audit.api import train
from noisylab.audit.train import suspects
from noisylab.methods.registry import find_methods
from noisylab.pipeline.keys import corrections, sources
from noisylab.pipeline.keys.corrections import Correction
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.roots import Root
from noisylab.pipeline.keys.units import id_of, library_id, module_of
from noisylab.training.loop import Trainer

PINNED = ["dc6673439b851afa", "7371b79715a4823f"]
"""For `arguments`. Users' models hold such keys, so only a correction may change them."""


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """Photos and weights whose bytes depend on no compressor and no random generator."""
    folder = tmp_path_factory.mktemp("fixed")
    for number in range(8):
        (path := folder / "photos" / "ab"[number % 2] / f"{number}.ppm").parent.mkdir(parents=True, exist_ok=True)
        pixels = np.arange(32 * 32 * 3).reshape(32, 32, 3) ** 2 * (number + 1) % 251
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    tensors = timm.create_model("test_resnet").state_dict()
    save_file({name: torch.full_like(tensor, 1) / 16 for name, tensor in tensors.items()}, folder / "w.safetensors")
    backbone = {"backbone": "test_resnet", "weights": folder / "w.safetensors", "image_size": 32}
    return backbone | {"images": folder / "photos", "cache": folder / "cache", "head_only": True, "epochs": 1}


@pytest.fixture
def keys(arguments, tmp_path):
    def keys():
        train(out=tmp_path / "m", **arguments, quiet=True)
        return json.loads((tmp_path / "m/training.json").read_text())["keys"]

    return keys


@pytest.fixture
def interrupt(keys, tmp_path, monkeypatch):
    """Runs up to the training, and says whether that took an audit."""

    def stop(*_):
        raise KeyboardInterrupt

    def interrupt():
        audits, judge = [], suspects.judge_training
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(suspects, "judge_training", lambda *given: audits.append(1) or judge(*given))
            patch.setattr(Trainer, "run", stop)
            keys()
        return bool(audits)

    return interrupt


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Appends to a module, in a copy of the package from which the fingerprints are then taken."""
    copy = shutil.copytree(sources.PACKAGE, tmp_path / "src/noisylab", ignore=shutil.ignore_patterns("*.npz", "*.pyc"))
    monkeypatch.setattr(sources, "_LIBRARY", Root(copy.parent, "noisylab"))
    return lambda name, line: (copy / name).write_text(f"{(copy / name).read_text()}\n{line}\n")


def kept(keys):
    """Whether the method's key and the comparison's are the pinned ones."""
    return [key == pinned for key, pinned in zip(keys(), PINNED, strict=True)]


def test_the_keys_are_the_pinned_ones(keys, interrupt, monkeypatch):
    assert interrupt() and not interrupt()
    assert keys() == PINNED
    monkeypatch.delattr(Trainer, "run")
    assert keys() == PINNED


@pytest.mark.parametrize(
    ("module", "line", "expected"),
    [
        ("audit/train/learners.py", "# A remark.", [True, True]),
        ("methods/gce.py", "EDITED = 1", [True, True]),
        ("audit/review/page.py", "EDITED = 1", [True, True]),
        ("audit/train/learners.py", "EDITED = 1", [False, False]),
        ("audit/scores/labels.py", "EDITED = 1", [False, False]),
        ("training/loop.py", "EDITED = 1", [False, False]),
        ("methods/ce.py", "EDITED = 1", [True, False]),
    ],
)
def test_an_edit_retrains_what_runs_it(module, line, expected, keys, edit):
    assert keys() == PINNED
    edit(module, line)
    assert kept(keys) == expected


def test_a_second_edit_retrains_again_and_no_edit_shares_suspects(keys, interrupt, edit):
    assert interrupt()
    seen = [*PINNED]
    for value in (1, 2):
        edit("audit/findings.py", f"EDITED = {value}")
        assert interrupt() and not interrupt()
        seen += keys()
    assert len(set(seen)) == 6


@pytest.mark.parametrize(
    ("module", "applies", "expected"),
    [
        ("training.loop", lambda run: run["photos.head_only"] and run["train.recipe.epochs"] == 1, [False, False]),
        ("training.loop", lambda run: not run["photos.head_only"], [True, True]),
        ("features.backbone", lambda run: run["photos.backbone"] == "test_resnet", [False, False]),
        ("training.loop", lambda run: run["train.members"] == 3, [False, True]),
        ("methods.ce", lambda run: run["train.method.name"] == "ce", [True, False]),
        ("methods.gce", lambda run: True, [True, True]),
    ],
)
def test_a_correction_retrains_what_met_the_fault(module, applies, expected, keys, interrupt, monkeypatch, tmp_path):
    assert interrupt()
    monkeypatch.setitem(corrections.CORRECTIONS, "fault", Correction("It was wrong.", module, applies))
    assert interrupt() == (module not in ("methods.ce", "methods.gce"))
    assert kept(keys) == expected
    recorded = json.loads((tmp_path / "m/training.json").read_text())["identity"]
    assert ("correction.fault" in recorded) != all(expected)


def test_no_module_of_a_method_escapes_the_key():
    """A method's fingerprint leaves out the modules of the job `train`, so the photo unit must have them."""
    code = Code()
    photos = code.closure(module_of(library_id("audit.model.training")))
    for module in {method.__module__ for method in find_methods().values()}:
        assert code.closure(module).keys() - code._modules(id_of(module)).keys() <= photos.keys()
