"""A loaded run gives the numbers that it recorded, or says why it cannot."""

import json
import re
import shlex
import shutil
import sys
from contextlib import suppress

import numpy as np
import pytest
import torch
from miniatures import write_miniature
from toy import METHODS
from workspaces import Lab, rewrite, train_here

from noisylab.api import load_run
from noisylab.errors import DamagedError, NoisylabError
from noisylab.pipeline.commands.init import SOURCE
from noisylab.pipeline.commands.neutral import declare_neutral
from noisylab.pipeline.jobs.context import Paused
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.store.artefacts import SELECTED_WEIGHTS
from noisylab.shards.manifest import write_manifest
from noisylab.shards.read import ShardedSplit
from noisylab.testing.simulated_cuda import simulated_cuda

pytestmark = pytest.mark.filterwarnings("error:.*It was trained on")
slow = pytest.mark.slow
QUICK = ("dividemix", "co_teaching")
PLUGIN = """
from noisylab.methods.ce import CrossEntropy

class Spoils(CrossEntropy):
    name = "spoils"
    label = "Spoils"
    late = False

    def start_epoch(self, epoch):
        if epoch.index >= 3:
            self.late = True

    def loss(self, batch):
        self.log_terms(late=float(self.late))
        return super().loss(batch)

    def predict(self, images):
        return super().predict(images).roll(5 * self.late, 1)
"""
LEARNS = {"datasets": {"fashion_sample": {"train_size": 300}}, "recipes": {"cycle": {"epochs": 4, "validation": 0.2}}}


def lab_of(folder, method, *overrides):
    return Lab(folder, {"keep_weights": True, "tables": {"t": {"methods": [method]}}}, *overrides)


def spoiling_lab(folder, *overrides, source=PLUGIN):
    """Validation selects an early epoch, and the last predicts by an attribute that no file holds."""
    lab = lab_of(
        folder, "spoils", LEARNS, {"plugins": ["loaded_own.py"], "tables": {"t": {"noises": ["0.2y"]}}}, *overrides
    )
    (lab.root / "loaded_own.py").write_text(source)
    return lab


def assert_as_recorded(folder):
    run, scores = load_run(folder), np.load(folder / "scores.npz")
    for weights in ("last", "selected") if run.summary["selected_epoch"] is not None else ("last",):
        for name, recorded in run.summary["test"].items():
            test = run.predict(name, weights)
            assert test.accuracy == recorded[weights]
            assert 100 * (test.probabilities.argmax(-1) == test.true_labels).mean() == pytest.approx(recorded[weights])
    train = run.predict("train")
    chances = train.mean_probabilities[np.arange(len(train.samples)), train.given_labels]
    np.testing.assert_allclose(chances, scores["label_confidence"], atol=1e-6)
    assert train.samples.tolist() == scores["sample"].tolist()
    assert train.corrupted.tolist() == scores["corrupted"].tolist()
    if "flipped" in scores:
        assert (train.given_labels != train.true_labels).tolist() == scores["flipped"].tolist()
    else:
        assert train.true_labels is None and train.accuracy is None
    return run


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    return lab_of(tmp_path_factory.mktemp("lab"), "ce", {"recipes": {"cycle": {"validation": 0.25}}})


@pytest.mark.parametrize("method", [name if name in QUICK else pytest.param(name, marks=slow) for name in METHODS])
def test_every_method_predicts_what_it_recorded(shared_lab, method):
    shared_lab.edit({"tables": {"t": {"methods": [method]}}})
    run = assert_as_recorded(*train_here(shared_lab))
    assert run.predict("validation", noisy=True).given_accuracy == run.history["validation"].iloc[-1]


@pytest.mark.parametrize(
    "changes",
    [
        {"recipes": {"cycle": {"ema": 0.7}}, "tables": {"t": {"members": 2}}},
        {
            "methods": {"confidence_lm": {"ensemble": "dropout", "dropout": 0.5}},
            "recipes": {"cycle": {"ema": 0.5}},
            "tables": {"t": {"methods": ["confidence_lm"]}},
        },
    ],
    ids=["an averaged ensemble", "dropout"],
)
def test_ensembles_and_weight_averages(tmp_path, changes):
    (folder,) = train_here(lab_of(tmp_path, "ce", {"recipes": {"cycle": {"validation": 0.25}}}, changes))
    run = assert_as_recorded(folder)
    assert run.predict("validation", noisy=True).given_accuracy == run.history["validation"].iloc[-1]


@slow
def test_a_head_on_frozen_features(tmp_path, backbone_folder):
    recipe = {"features": str(backbone_folder), "network": "mlp", "hidden": 16, "feature_precision": "float32"}
    run = assert_as_recorded(*train_here(lab_of(tmp_path, "ce", {"recipes": {"cycle": recipe}})))
    assert run.inputs("test").shape == (60, len(run.transform.mean))


DEFINITIONS = """
from torch import nn
from noisylab import extend

@extend.network("flat")
def flat(channels, size, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * size * size, 8), nn.Tanh(), nn.Linear(8, classes))

@extend.label_noise("first")
def first(labels, classes, rate, rng):
    return labels * (rng.random(len(labels)) >= rate)
"""


def test_a_plugins_network_on_open_set_noise(tmp_path):
    changes = {
        "plugins": ["loaded_parts.py"],
        "datasets": {"part": {"base": "fashion_sample", "outliers": 2, "imbalance": 3}},
        "recipes": {"cycle": {"network": "flat"}},
        "tables": {"t": {"datasets": ["part"], "noises": ["first-0.1+open-0.2"]}},
    }
    lab = lab_of(tmp_path, "ce", changes)
    (lab.root / "loaded_parts.py").write_text(DEFINITIONS)
    (folder,) = train_here(lab)
    rewrite(lab.root / "loaded_parts.py", ">= rate", "> rate")  # The shards hold the labels.
    run = assert_as_recorded(folder)
    train = run.predict("train")
    assert train.corrupted.any() and (train.corrupted == (train.true_labels == -1)).all()
    assert (run.settings["network"], run.settings["imbalance"], len(run.classes)) == ("flat", 3, 8)
    rewrite(lab.root / "loaded_parts.py", "Tanh", "ReLU")
    with pytest.raises(NoisylabError, match=r"the code of loaded_parts:network\.flat has changed"):
        run.network()


def test_streamed_photos_whose_shards_have_become_private(tmp_path):
    mine = {key: str(value) for key, value in write_miniature("folder", tmp_path / "raw").items()}
    changes = {
        "workers": 0,
        "datasets": {"mine": mine | {"image_size": "native", "share": True}},
        "recipes": {"cycle": {"image_size": 32, "batch_size": 2}},
        "tables": {"t": {"datasets": ["mine"], "noises": ["0.3x"]}},
    }
    (folder,) = train_here(lab := lab_of(tmp_path / "lab", "ce", changes))
    (lab.root / "data/shards").rename(lab.root / "private")
    run = assert_as_recorded(folder)
    assert run.inputs("train", [0, 1]).shape == (2, 3, 32, 32) and run.predict("train").corrupted.any()


@slow
def test_a_pretrained_network_needs_its_first_weights_no_more(tmp_path, backbone_folder):
    recipe = {"network": "test_vit", "weights": "start.safetensors", "epochs": 1}
    lab = lab_of(tmp_path, "ce", {"recipes": {"cycle": recipe}})
    shutil.copy(backbone_folder / "model.safetensors", lab.root / "start.safetensors")
    (folder,) = train_here(lab)
    (lab.root / "start.safetensors").unlink()
    assert_as_recorded(folder)


def test_the_splits_are_those_of_the_shards_and_the_network_predicts_as_the_run(shared_lab):
    shared_lab.edit({"tables": {"t": {"methods": ["dividemix"]}}})
    run = load_run(*train_here(shared_lab))
    clean, corrupted, noisy = (
        ShardedSplit(shared_lab.one(f"data/shards/*/{name}-*")) for name in ("clean", "*/images0", "*/labels0")
    )
    pixels = clean.array()
    pixels[np.isin(clean.samples, corrupted.samples)] = corrupted.array()
    assert run.splits == ["train", "validation", "test"] and len(run.classes) == 10
    network, seen = run.network(), []
    for split in ("train", "validation"):
        found, inputs = run.predict(split), run.inputs(split)
        rows = np.searchsorted(clean.samples, found.samples)
        assert (found.true_labels == clean.labels[rows]).all() and (found.given_labels == noisy.labels[rows]).all()
        expected = (pixels[rows, :, :, 0] / 255 - run.transform.mean[0]) / run.transform.std[0]
        np.testing.assert_allclose(inputs[:, 0], expected, atol=1e-5)
        with torch.no_grad():
            np.testing.assert_allclose(network(inputs).softmax(1), found.probabilities, atol=1e-6)
            summed = sum(member(inputs) for member in network.members)
            np.testing.assert_allclose(summed.softmax(1), found.probabilities, atol=1e-6)
        seen += found.samples.tolist()
    assert sorted(seen) == clean.samples.tolist() and not any(module.training for module in network.modules())
    for parameter in network.parameters():
        parameter.data.zero_()
    np.testing.assert_array_equal(run.predict("validation").probabilities, found.probabilities)


@slow
def test_a_run_predicts_on_the_card(shared_lab):
    shared_lab.edit({"tables": {"t": {"methods": ["ccr"]}}})
    (folder,) = train_here(shared_lab)
    expected = load_run(folder).predict("validation", "selected").probabilities
    with simulated_cuda():
        run = load_run(folder, device="cuda")
        np.testing.assert_allclose(run.predict("validation", "selected").probabilities, expected, atol=0.02)
        assert run.network()(run.inputs("test", [0])).device.type == "cuda"


def test_a_plugins_selected_weights_outlive_pauses_and_loading_leaves_no_trace(tmp_path):
    lab = spoiling_lab(tmp_path)
    pending_specs(WorkspaceState(plan := lab.plan()), ["t"])
    (job,) = plan.runs(["t"])
    for _ in range(4):
        with suppress(Paused):
            run_job(job, plan.workspace, 0)
    (lab.root / "state/captions.json").unlink()

    def everything():
        return {path: path.stat().st_mtime_ns for path in lab.root.rglob("*")}

    before, generator, threads = everything(), torch.get_rng_state(), torch.get_num_threads()
    run = assert_as_recorded(lab.root / job.path)
    assert run.summary["test"]["test"]["selected"] > run.summary["test"]["test"]["last"]
    assert run.history["terms.late"].tolist() == [0, 0, 0, 1] and run.settings["method"] == "spoils"
    assert everything() == before
    assert torch.equal(torch.get_rng_state(), generator) and torch.get_num_threads() == threads


@slow
def test_an_edited_plugin_is_refused_until_the_edit_is_declared_neutral(tmp_path):
    (folder,) = train_here(lab := spoiling_lab(tmp_path))
    rewrite(lab.root / "loaded_own.py", '"Spoils"', '"Another label"')
    assert_as_recorded(folder)
    rewrite(lab.root / "loaded_own.py", r"5 \* self", "(2 + 3) * self")
    with pytest.raises(NoisylabError, match=r"code of loaded_own has changed.*noisylab neutral loaded_own --as \w+`"):
        load_run(folder).network()
    declare_neutral(lab.plan(), "loaded_own", None)
    assert_as_recorded(folder)

    rewrite(lab.root / "loaded_own.py", r"2 \+ 3", "2 + 4")
    declare_neutral(lab.plan(), "loaded_own", None)  # wrongly
    with pytest.warns(UserWarning, match="training samples get another class here"):
        load_run(folder).predict("train")
    with pytest.warns(UserWarning, match="% here, and the run recorded"):
        load_run(folder).predict("test")

    lab.edit({"plugins": []})
    assert len(load_run(folder).history) == 4 and load_run(folder).settings["epochs"] == 4
    with pytest.raises(NoisylabError, match=r"needs the code of loaded_own.*`plugins`"):
        load_run(folder).network()


@slow
def test_two_workspaces_may_name_their_plugins_alike(tmp_path):
    folders, path = [], list(sys.path)
    for name, source in (("a", PLUGIN), ("b", PLUGIN.replace("5 *", "3 *"))):
        folders += train_here(spoiling_lab(tmp_path / name, source=source))
        sys.path[:] = path
        del sys.modules["loaded_own"]
    first, second, again = (assert_as_recorded(folder).predict("test") for folder in (*folders, folders[0]))
    np.testing.assert_array_equal(np.roll(second.probabilities, 2, 1), first.probabilities)
    np.testing.assert_array_equal(again.probabilities, first.probabilities)


def without_selected_weights(folder):
    """As earlier releases stored it."""
    facts = json.loads((folder / "manifest.json").read_text())
    for name in (SELECTED_WEIGHTS, "done", "done-with-weights"):
        (folder / name).unlink()
    write_manifest(folder, {"kind": "train", "key": facts["key"]})


def test_what_is_missing_or_damaged_is_named(tmp_path):
    (folder,) = train_here(lab := spoiling_lab(tmp_path, {"keep_weights": False}))
    run = load_run(folder)
    assert run.settings["widths"] == (4, 8) and run.history["test.test"].iloc[-1] == run.summary["test"]["test"]["last"]
    for ask in (run.network, lambda: run.predict("test")):
        with pytest.raises(NoisylabError, match="keep_weights: true"):
            ask()

    lab.edit({"keep_weights": True})
    run = load_run(*train_here(lab))
    with pytest.raises(NoisylabError, match=r"no split 'tset'\. Did you mean 'test'"):
        run.predict("tset")
    with pytest.raises(NoisylabError, match="no weights 'best'"):
        run.network("best")
    with pytest.raises(NoisylabError, match="test has 60 rows"):
        run.inputs("test", [60])
    with pytest.raises(NoisylabError, match=f"is not a finished run. It holds .*{folder.name}"):
        load_run(folder.parent)
    (file := folder / SELECTED_WEIGHTS).write_bytes(file.read_bytes()[:-4] + b"1234")
    with pytest.raises(DamagedError, match=SELECTED_WEIGHTS):
        run.network("selected")
    without_selected_weights(folder)
    with pytest.raises(NoisylabError, match=f"only its last epoch's weights.*--forcerun runs/.*{folder.name}"):
        load_run(folder).network("selected")
    assert load_run(folder).predict("test").accuracy == run.summary["test"]["test"]["last"]
    shutil.rmtree(lab.one("data/shards/*/0.2y"))
    with pytest.raises(NoisylabError, match=r"trained on is not in .* data/shards/fashion_sample/0.2y/labels0-"):
        load_run(folder).predict("test")


def test_a_run_without_validation_selects_nothing_and_a_diverged_one_predicts_nothing(tmp_path):
    changes = {"recipes": {"cycle": {"validation": 0}}, "tables": {"t": {"grid": {"lr": [0.1, 1e30]}}}}
    sound, diverged = map(load_run, train_here(lab_of(tmp_path, "ce", changes)))
    with pytest.raises(NoisylabError, match="no epoch is selected"):
        sound.network("selected")
    assert not (sound.path / SELECTED_WEIGHTS).exists() and sound.history["validation"].dtype == float
    with pytest.raises(NoisylabError, match="diverged"):
        diverged.predict("test")
    assert diverged.settings["lr"] == 1e30 and diverged.history.empty


@slow
def test_the_commands_that_errors_give_mend_them(tmp_path):
    (folder,) = train_here(lab := spoiling_lab(tmp_path))
    without_selected_weights(folder)
    shutil.rmtree(lab.root / "data/shards")
    for weights in ("last", "selected"):
        with pytest.raises(NoisylabError) as error:
            load_run(folder).network(weights)
        lab.run(*shlex.split(re.search("snakemake --cores.*", str(error.value))[0]))
    assert_as_recorded(folder)


@slow
def test_the_manual(tmp_path):
    page = (SOURCE / "docs/runs.md").read_text()
    table = {"sweep": {"datasets": ["fashion_sample"], "noises": ["0.4y"], "methods": ["ce", "gce"]}}
    table["sweep"] |= {"seeds": [0, 1], "grid": {"lr": [0.01, 0.1], "gce.q": [0.3, 0.7]}}
    lab = Lab(tmp_path, {"keep_weights": True, "tables": table})
    train_here(lab, "sweep")
    output = lab.run(
        sys.executable, "-W", "error::UserWarning", "-c", "\n".join(re.findall("```python\n(.*?)```", page, re.S))
    )
    assert "gce" in output
    assert "trains again" in lab.run("sh", "-ec", re.search("```sh\n(noisylab run .*?)```", page, re.S)[1])
