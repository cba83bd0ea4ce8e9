"""Features against those of `transformers` and of timm, in every precision."""

import json
import shutil

import pytest
import timm
import torch
from torch.nn.functional import cosine_similarity

from noisylab.errors import NoisylabError
from noisylab.features import precision
from noisylab.features.extractor import Extractor
from noisylab.features.transformer import _QuantisedLinear, can_rewrite
from noisylab.models.backbones import hub, pretrained
from noisylab.testing.simulated_cuda import CUDA, simulated_cuda

CPU = torch.device("cpu")
LEAST_COSINE = {"float32": 0.99999, "bfloat16": 0.995, "int8": 0.98}
REFERENCES = {
    "Dinov2": {"hidden_size": 384, "num_attention_heads": 6, "patch_size": 14, "image_size": 518},
    "ViT": {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768, "layer_norm_eps": 1e-6},
    "ResNet": {"layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]},
}


def images(size, count=3):
    coarse = torch.randn(count, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.interpolate(coarse, size, mode="bicubic")


def extractor_of(folder, tmp_path, size=None, **options):
    description, tensors = hub.convert(folder, "the folder")
    pretrained.write_weights(tensors, weights := tmp_path / "converted.safetensors", description)
    assert pretrained.describe("any name", weights) == description
    size = size or description.size
    return Extractor(pretrained.backbone(description.architecture, weights, 0, size), "it", size, **options)


def assert_near(features, expected, ran):
    assert cosine_similarity(features.float(), expected.float()).min() > LEAST_COSINE[ran]
    if ran == "float32":
        torch.testing.assert_close(features.float(), expected.float(), atol=5e-3, rtol=2e-3)


@torch.no_grad()
def reference_features(model, batch):
    if model.config.model_type == "resnet":
        return model(batch).pooler_output.flatten(1)
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    return model(batch, **options).last_hidden_state[:, 0]


@pytest.mark.parametrize("kind", REFERENCES)
def test_a_model_of_transformers_gives_its_own_features(kind, tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the `dev` extra")
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}Model")(getattr(transformers, f"{kind}Config")(**REFERENCES[kind])).eval()
    for parameter in model.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    model.save_pretrained(folder := tmp_path / "model")
    expected = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3, "size": {"shortest_edge": 256}, "crop_size": 112}
    (folder / "preprocessor_config.json").write_text(json.dumps(expected))
    assert hub.convert(folder, "it").description[1:] == ((0.5,) * 3, (0.25,) * 3, 112)
    extractor = extractor_of(folder, tmp_path, stages=False).speed_up("float32", CPU, 1)
    assert_near(extractor(images(112)), reference_features(model, images(112)), "float32")


@pytest.mark.slow
def test_the_published_dinov2_gives_the_features_of_transformers(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the `dev` extra")
    try:
        folder = hub.download("facebook/dinov2-small", "it")
    except NoisylabError as error:
        pytest.skip(str(error))
    expected = reference_features(transformers.AutoModel.from_pretrained(folder).eval(), images(224))
    for asked in LEAST_COSINE:
        extractor = extractor_of(folder, tmp_path, stages=False).speed_up(asked, CPU, 2)
        assert_near(extractor(images(224)), expected, extractor.precision)


@pytest.mark.parametrize("stages", [False, True])
@pytest.mark.parametrize("asked", LEAST_COSINE)
def test_the_fast_path_follows_timm_whatever_the_batch_and_the_threads(asked, stages, backbone_folder, tmp_path):
    plain, batch = extractor_of(backbone_folder, tmp_path, stages=stages), images(48, 5)
    expected, names = plain(batch), plain.state_dict().keys()
    fast = plain.speed_up(asked, CPU, 1)
    features = fast(batch)
    assert_near(features, expected, fast.precision)
    assert fast.state_dict().keys() == names
    assert torch.equal(features, fast.speed_up(asked, CPU, 3)(batch))
    if precision.has_onednn():
        assert torch.equal(features[2:3], fast(batch[2:3]))


@pytest.mark.skipif(not precision.has_onednn(), reason="needs oneDNN on x86")
def test_only_blocks_that_compute_the_usual_are_rewritten():
    assert can_rewrite(timm.create_model("test_vit").eval())
    for variant in ({"qk_norm": True}, {"act_layer": "relu"}, {"norm_layer": "rmsnorm"}):
        assert not can_rewrite(timm.create_model("test_vit", **variant).eval())
    assert not can_rewrite(timm.create_model("test_resnet").eval())


@pytest.mark.skipif(not precision.has_onednn(), reason="needs oneDNN on x86")
def test_the_largest_bytes_do_not_overflow_their_sums():
    product = _QuantisedLinear(torch.ones(16, 64), torch.zeros(16), "int8")(torch.ones(8, 64))
    torch.testing.assert_close(product, torch.full((8, 16), 64.0))


@pytest.mark.parametrize(
    ("flags", "asked", "transformer", "ran"),
    [
        ("avx2", "auto", True, "int8"),
        ("avx2", "int8", False, "float32"),
        ("avx2 avx_vnni", "auto", True, "int8"),
        ("avx2 avx_vnni", "bfloat16", True, "float32"),
        ("avx2 avx512_vnni avx512_bf16", "auto", False, "bfloat16"),
        ("avx2 avx512_vnni avx512_bf16", "float32", True, "float32"),
        ("avx2 avx512_vnni avx512_bf16 amx_bf16", "auto", True, "bfloat16"),
        ("avx2 avx512_vnni avx512_bf16 amx_bf16", "int8", True, "int8"),
        ("asimd bf16", "auto", True, "float32"),
    ],
)
def test_a_precision_runs_only_where_it_is_fast(flags, asked, transformer, ran, monkeypatch):
    monkeypatch.setattr(precision, "cpu_flags", lambda: frozenset(flags.split()))
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert precision.choose_precision(asked, CPU, transformer=transformer) == ran


def test_a_card_runs_in_bfloat16(backbone_folder, tmp_path):
    extractor = extractor_of(backbone_folder, tmp_path, stages=False)
    expected = extractor(images(48))
    with simulated_cuda():
        features = extractor.speed_up("auto", CUDA, 1)(images(48).to(CUDA))
        assert features.is_cuda and extractor.precision == "bfloat16"
        assert_near(features.cpu(), expected, "bfloat16")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "lacks config.json"),
        ("model.safetensors", None, "lacks model.safetensors"),
        ("model.safetensors", "version https://git-lfs", "not a file of weights"),
        ("config.json", "{", "not valid JSON"),
        ("config.json", "[]", "do not describe a model"),
        ("config.json", '{"model_type": "swin"}', "kind 'swin' that noisylab cannot build"),
        ("config.json", '{"architecture": "hf-hub:some/model"}', "cannot build"),
        ("config.json", '{"architecture": "test_vit"}', "do not describe a model: KeyError: 'mean'"),
    ],
)
def test_a_folder_that_holds_no_usable_model_is_named(file, content, message, backbone_folder, tmp_path):
    folder = shutil.copytree(backbone_folder, tmp_path / "copy")
    (folder / file).unlink() if content is None else (folder / file).write_text(content)
    with pytest.raises(NoisylabError, match=message):
        hub.convert(folder, "the folder")


def test_a_size_that_the_patches_do_not_divide_is_refused(backbone_folder, tmp_path):
    with pytest.raises(NoisylabError, match=r"cannot take images of 50 pixels .*patch size \(16\)"):
        extractor_of(backbone_folder, tmp_path, size=50)


@pytest.mark.skipif(not precision.has_onednn(), reason="needs oneDNN on x86")
def test_int8_is_not_used_where_huge_values_would_ruin_the_features(backbone_folder, tmp_path):
    assert extractor_of(backbone_folder, tmp_path, stages=False).speed_up("int8", CPU, 1).precision == "int8"
    extractor = extractor_of(backbone_folder, tmp_path, stages=False)
    for block in extractor.network.blocks:
        block.mlp.fc1.bias.data[0], block.mlp.fc2.weight.data[:, 0] = 1e4, 0
    expected = extractor(images(48))
    assert extractor.speed_up("int8", CPU, 1).precision != "int8"
    assert_near(extractor(images(48)), expected, extractor.precision)


def test_a_transformer_gives_stages_too_but_only_at_its_own_size():
    network = timm.create_model("test_vit", num_classes=0, dynamic_img_size=False)
    extractor = Extractor(network, "test_vit", 160)
    images = torch.rand(2, 3, 160, 160)
    assert extractor.widths == [64] * 4
    pooled = extractor(images)[:, :64].float()
    torch.testing.assert_close(pooled * pooled.abs(), network(images), atol=1e-2, rtol=1e-2)
    with pytest.raises(NoisylabError, match="cannot take images of 64 pixels"):
        Extractor(network, "test_vit", 64)
