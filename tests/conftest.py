import gc
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import noisylab  # noqa: F401 (it turns telemetry off, before any test imports ONNX Runtime)

STARTUP = Path(__file__).parent / "startup"

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers already fill the cores

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(STARTUP)]))
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile its modules anew
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """A folder of real datasets, which the repository may not hold."""
    folder = os.environ.get("NOISYLAB_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real datasets: set NOISYLAB_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def backbone_folder(tmp_path_factory):
    """A small vision transformer with random weights, as timm lays out a repository. Tests must not change it."""
    import timm
    import torch
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("hub") / "tiny-vit"
    folder.mkdir()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = timm.create_model("test_vit")
        for parameter in network.parameters():  # As they start, norms and biases would hide a wrong folding.
            parameter.data += 0.05 * torch.randn_like(parameter)
    save_file(network.state_dict(), folder / "model.safetensors")
    expected = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4], "input_size": [3, 48, 48]}
    (folder / "config.json").write_text(json.dumps({"architecture": "test_vit", "pretrained_cfg": expected}))
    return folder


@pytest.fixture
def own_tables_only(request, monkeypatch):
    """Plans made in this process lack the papers' tables that params.yaml does not name, which are most of their cost.

    A slow test keeps them all.
    """
    from noisylab.config.resolve import Resolver

    def named(resolver):
        asked = {*resolver.params.tables, *resolver.params.targets}
        return {name: table for name, table in paper_tables(resolver).items() if name in asked}

    paper_tables = Resolver.paper_tables
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(Resolver, "paper_tables", named)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    from workspaces import Lab  # Not at the top, since NumPy must load after OMP_NUM_THREADS is set.

    lab = Lab(tmp_path_factory.mktemp("built") / "a lab, née 'x'")
    lab.output = lab.run("snakemake", "--cores", "8", "results/t.csv")
    return lab


@pytest.fixture
def lab(built, tmp_path):
    """A copy of a workspace whose table is built."""
    shutil.copytree(built.root, tmp_path / "lab")
    lab = type(built)(tmp_path / "lab", fresh=False)
    lab.newly_trained()
    return lab
