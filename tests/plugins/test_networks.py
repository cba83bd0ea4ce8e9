import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from workspaces import rewrite

from noisylab.api import load_run
from noisylab.audit import api as photos
from noisylab.errors import NoisylabError
from noisylab.methods.contract import feature_width
from noisylab.models.build import build_network
from noisylab.recipe import Recipe

HEAD = "from torch import nn\nfrom noisylab import extend\n"
TINY = f"""{HEAD}
class Tiny(nn.Module):
    def __init__(self, channels, classes):
        super().__init__()
        self.conv, self.out = nn.Conv2d(channels, 5, 3, stride=3), nn.LazyLinear(classes)

    def forward(self, x):
        return self.out(self.conv(x).relu().view(len(x), -1))

@extend.network("tiny")
def tiny(channels, size, classes):
    return Tiny(channels, classes)
"""
REGISTERED = """
from timm.models import register_model
from torch import nn

@register_model
def own_timm_net(pretrained=False, num_classes=10, in_chans=3, **others):
    model = nn.Sequential(nn.Conv2d(in_chans, 7, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(7, num_classes))
    model.pretrained_cfg = {}
    return model
"""


def test_a_network_reaches_every_method_and_its_code_is_in_their_keys(bench):
    lab = bench(TINY, table={"methods": ["ce", "co_teaching"]}, recipe={"network": "tiny"}, keep_weights=True)
    before = lab.keys()
    for job in lab.train():
        assert lab.read(job, "spec")["settings"]["recipe"]["network"] == "tiny"
        weights = load_file(lab.root / job.path / "weights.safetensors")
        assert weights["0.networks.0.body.out.weight"].shape == (10, 5 * 9 * 9)
    assert not torch.equal(weights["0.networks.0.body.out.weight"], weights["0.networks.1.body.out.weight"])
    rewrite(lab.root / "own_lab.py", "relu", "tanh")
    assert not set(lab.keys().values()) & set(before.values())


@pytest.mark.filterwarnings("ignore:Overwriting own_timm_net")
@pytest.mark.slow
def test_a_network_that_is_registered_with_timm_trains_in_a_fresh_process(bench):
    lab = bench(REGISTERED, recipe={"network": "own_timm_net"}, keep_weights=True)
    lab.run("noisylab", "job", next(spec for spec in lab.specs("t") if "/runs/" in spec))
    assert load_file(lab.one("runs/*/*/*/*/weights.safetensors"))["0.networks.0.body.3.weight"].shape == (10, 7)
    before = lab.keys()
    rewrite(lab.root / "own_lab.py", "7, 3", "7, 5")
    assert lab.keys() != before


def test_a_model_with_a_plugged_network_predicts_only_with_the_code_that_trained_it(bench, tmp_path, monkeypatch):
    lab = bench(TINY, recipe={"network": "tiny"}, keep_weights=True)
    (job,) = lab.train()
    photos.export(lab.root / job.path, tmp_path / "model", quiet=True)
    test = lab.shards(job, split="test")
    images = [Image.fromarray(image[..., 0]) for image in test.array()]
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NoisylabError, match="'tiny' comes from a plug-in, but no params"):
        photos.predict(tmp_path / "model", images, quiet=True)
    monkeypatch.chdir(lab.root)
    found = photos.predict(tmp_path / "model", images, probabilities=True, quiet=True)
    accuracy = 100 * np.mean(found.probabilities.argmax(1) == test.labels)
    assert accuracy == pytest.approx(lab.read(job, "summary")["test"]["test"]["last"], abs=0.01)
    rewrite(lab.root / "own_lab.py", "relu", "tanh")
    with pytest.raises(NoisylabError, match="has changed since these weights were trained"):
        photos.predict(tmp_path / "model", images, quiet=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return None", "must return an nn.Module, and returns NoneType"),
        ("return 1 / 0", "'odd' of own_lab failed in line 6: ZeroDivisionError"),
        ("return nn.Linear(5, classes)", r"cannot take images of shape \(2, 1, 28, 28\)"),
        ("return nn.Sequential(nn.Flatten(), nn.Linear(784, 3))", r"\(2, 10\) for 2 images, not the shape \(2, 3\)"),
        ("return nn.Sequential(nn.Flatten(), nn.LSTM(784, classes))", "only logits.* not a tuple"),
        ("return ONE", "the same module twice"),
        ("return nn.Sequential(ONE)", r"the same parameters in every call \('0.1.weight', '0.1.bias'\)"),
        ("return nn.Sequential(nn.Flatten(), nn.Linear(784, classes), nn.Softmax(1))", "Remove its last softmax"),
    ],
)
def test_a_network_that_does_not_fit_is_named(bench, body, message):
    shared = "ONE = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))"
    plugin = f"{HEAD}{shared}\n@extend.network('odd')\ndef odd(channels, size, classes):\n    {body}\n"
    with pytest.raises(NoisylabError, match=message):
        bench(plugin, recipe={"network": "odd"}).train()


def test_networks_may_share_a_frozen_part(bench):
    frozen = "FROZEN = nn.Linear(784, 20).requires_grad_(False)"
    body = "return nn.Sequential(nn.Flatten(), FROZEN, nn.Linear(20, classes), nn.LogSoftmax(1))"
    plugin = f"{HEAD}{frozen}\n@extend.network('odd')\ndef odd(channels, size, classes):\n    {body}\n"
    lab = bench(plugin, recipe={"network": "odd"})
    assert [lab.read(job, "summary")["status"] for job in lab.train()] == ["done"]


def test_a_stored_run_opens_even_if_its_network_would_now_be_refused(bench, monkeypatch):
    lab = bench(TINY.replace("len(x), -1))", "len(x), -1)).softmax(1)"), recipe={"network": "tiny"}, keep_weights=True)
    with monkeypatch.context() as patch:
        patch.setattr("noisylab.pipeline.jobs.training.train.check_trainable", lambda *_: None)
        (job,) = lab.train()
    assert load_run(lab.root / job.path).predict("test").accuracy == lab.read(job, "summary")["test"]["test"]["last"]


@pytest.mark.parametrize(
    ("plugin", "recipe", "message"),
    [
        (TINY, {"network": "tyni"}, "recipes.cycle.network: unknown network 'tyni'. Did you mean 'tiny'"),
        (None, {"network": "resnet5O"}, "Did you mean 'resnet50'"),
        (TINY, {"network": "tiny", "weights": "w.pt"}, "recipes.cycle.weights: this setting is only for timm's"),
        (TINY.replace('"tiny"', '"resnet18"'), {}, "has a name that is built in"),
        (TINY.replace('("tiny")', ""), {}, r"line 12.*`extend.network` needs a name"),
        (TINY.replace('"tiny"', '"a.b"'), {}, "may hold only letters"),
        (TINY.replace("channels, size, classes", "classes"), {}, r"a function of \(channels, size, classes\)"),
        (TINY + TINY, {}, "is defined twice"),
    ],
)
def test_mistakes_stop_planning(bench, plugin, recipe, message):
    with pytest.raises(NoisylabError, match=message):
        bench(plugin, recipe=recipe).plan()


def test_preact_resnet18_has_the_published_size():
    network = build_network(Recipe(network="preact_resnet18"), 3, 32, 10)
    convolutions = 3 * 64 * 9 + 9 * (4 * 64**2 + sum(w * w // 2 + 3 * w * w for w in (128, 256, 512)))
    shortcuts, norms = (
        sum(w * w // 2 for w in (128, 256, 512)),
        2 * (64 + 4 * 64 + sum(7 * w // 2 for w in (128, 256, 512))),
    )
    assert sum(one.numel() for one in network.parameters()) == convolutions + shortcuts + norms + 5130
    assert feature_width(network, (3, 32, 32)) == 512


@pytest.mark.parametrize(
    ("name", "side", "resized"),
    [("resnet10t", 28, False), ("vit_tiny_patch16_224", 32, False), ("vit_tiny_patch16_224", 28, True)],
)
def test_timm_from_scratch_sees_every_pixel_of_small_grey_images(name, side, resized):
    network, images = build_network(Recipe(network=name), 1, side, 7), torch.randn(2, 1, side, side, requires_grad=True)
    logits = network(images)
    logits[:, 0].sum().backward()
    assert logits.shape == (2, 7)
    assert images.grad[..., -1, -1].all()
    assert hasattr(network, "own_size") == resized


def test_an_untagged_timm_model_fetches_nothing(bench):
    (job,) = bench(recipe={"network": "resnet10t", "epochs": 1}).train()
    assert list(job.inputs) == ["clean"]
