"""timm's families, with random weights, as a frozen backbone and as a recipe's network on small images."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from noisylab.errors import NoisylabError
from noisylab.features.extractor import Extractor
from noisylab.models.backbones import pretrained
from noisylab.models.build import build_network
from noisylab.recipe import Recipe
from noisylab.training.device import Network

OTHERS = """resnet10t convnext_atto efficientnet_b0 mobilenetv3_small_050 regnetx_002 densenet121 inception_v3 vgg11
    deit_tiny_distilled_patch16_224 swin_tiny_patch4_window7_224 swinv2_tiny_window8_256 beit_base_patch16_224
    eva02_tiny_patch14_224 cait_xxs24_224 xcit_nano_12_p16_224 pit_ti_224 levit_128s maxvit_nano_rw_256 coat_lite_tiny
    mixer_s32_224 poolformer_s12 mobilevit_xxs efficientformerv2_s0 tiny_vit_5m_224 pvt_v2_b0 crossvit_tiny_240
    hiera_tiny_224 mambaout_femto vit_tiny_r_s16_p8_224""".split()  # noqa: SIM905
FAMILIES = ["vit_tiny_patch16_224", *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_learns_from_small_images_and_gives_features(name):
    images = torch.randn(2, 32, 32, 3).permute(0, 3, 1, 2)
    network = Network(build_network(Recipe(network=name), 3, 32, 5), bfloat16=False)
    (logits := network(images)).square().sum().backward()
    assert logits.shape == (2, 5) and next(network.parameters()).grad.isfinite().all()
    size = 112 if "patch14" in name else 96
    extractor = Extractor(pretrained.backbone(name, None, 0, size), name, size)
    with torch.no_grad():
        features = extractor(torch.randn(2, size, size, 3).permute(0, 3, 1, 2))
    assert features.shape == (2, sum(extractor.widths)) and features.isfinite().all()


def test_a_pretrained_transformer_keeps_its_own_size_unless_the_recipe_names_one():
    own, named = (
        build_network(Recipe(network="vit_tiny_patch16_224.augreg_in21k", image_size=size), 3, 32, 5)
        for size in (None, 32)
    )
    assert (own.patch_embed.grid_size, named.patch_embed.grid_size) == ((14, 14), (2, 2))


def test_a_head_with_batch_norm_does_not_keep_weights_from_fitting(tmp_path):
    name, file = "levit_128s.fb_dist_in1k", tmp_path / "weights.safetensors"
    tensors = timm.create_model(name).state_dict()
    tensors["head.bn.bias"] += 2
    save_file(tensors, file)
    assert pretrained.backbone(name, file, 0).stem.conv1.linear.weight.equal(tensors["stem.conv1.linear.weight"])
    assert (pretrained.backbone(name, file, 5).head.bn.bias == 2).all()
    del tensors["stem.conv1.bn.bias"]
    save_file(tensors, file)
    with pytest.raises(NoisylabError, match=r"1 tensors differ, such as stem\.conv1\.bn\.bias"):
        pretrained.backbone(name, file, 0)


@pytest.mark.slow
def test_every_family_takes_its_own_weights_with_or_without_a_head(monkeypatch):
    """One model for each family and form of head, on the meta device, where tensors have shapes and no values."""
    models = {
        (family, str(getattr(timm.get_pretrained_cfg(name), "classifier", None))): name
        for family in timm.list_modules()
        for name in reversed(timm.list_models(module=family))
    }
    assert len(models) > 80
    for name in models.values():
        with torch.device("meta"):
            whole, headless = (timm.create_model(name, num_classes=classes) for classes in (7, 0))
            for model, saved in ((headless, whole), (whole, headless)):
                monkeypatch.setattr(pretrained, "read_weights", lambda _, saved=saved: saved.state_dict())
                pretrained._load(model, name, "weights")
