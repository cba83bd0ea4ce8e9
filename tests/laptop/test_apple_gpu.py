"""The CPU stands in for Apple's GPU here, so these tests cover the checks around it and not its kernels."""

import pytest
import timm
import torch

from noisylab.audit.api import audit
from noisylab.features import apple_gpu
from noisylab.features.extractor import Extractor

IMAGES = torch.randn(3, 3, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(apple_gpu, "DEVICE", "cpu")


def missing_operator(values):
    raise NotImplementedError("The operator 'aten::x' is not currently implemented for the MPS device. Please vote")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda values: values, None),
        (missing_operator, "'aten::x' is not currently implemented for the MPS device."),
        (lambda values: values.flip(1), "differ from the CPU's."),
        (lambda values: values / 0, "not finite."),
    ],
)
def test_the_cpu_takes_over_after_a_fault_and_the_features_are_the_same(fault, cause, mac):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = timm.create_model("test_resnet", num_classes=0)
    extractor, warnings, on_gpu = Extractor(network, "it", 32, stages=False), [], []
    expected = extractor(IMAGES)

    def in_the_copy(module, images, values):
        if module is network:
            return values
        on_gpu.append(len(values))
        return fault(values)

    network.register_forward_hook(in_the_copy)
    extractor.use_apple_gpu(warnings.append)
    for _ in range(2):
        torch.testing.assert_close(extractor(IMAGES), expected)
    assert on_gpu == ([3] if cause else [3, 3])
    assert [warning.endswith(cause) for warning in warnings] == [True] * bool(cause)


def test_its_features_have_their_own_cache_key_and_it_can_be_turned_off(mac, tiny, kit, tmp_path, monkeypatch):
    photos = kit.fill(tmp_path / "photos", {"red": 2, "blue": 2})
    monkeypatch.setattr(apple_gpu, "DEVICE", "meta")  # Like a GPU that cannot run the network, it gives no values.
    found = []
    for visible in ("-1", "0", "0"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        result = audit(photos, tmp_path / "audit", **tiny | {"cache": tmp_path / "cache"})
        found.append((result.computed, any("Apple's GPU" in warning for warning in result.warnings)))
    assert found == [(4, False), (4, True), (0, False)]
