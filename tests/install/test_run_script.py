"""./run, with the real uv and no index, in a project whose wheels are empty."""

import os
import shutil
import sys
import zipfile

import pytest
from workspaces import Lab

from noisylab.pipeline.commands.init import SOURCE

pytestmark = pytest.mark.slow
BACKEND = """
import os, shutil

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    return os.path.basename(shutil.copy("toy-1-py3-none-any.whl", wheel_directory))

build_wheel = build_editable
"""


def write_wheel(folder, name, version, *needs):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nProvides-Extra: dev\n"
    metadata += "".join(f"Requires-Dist: {need}\n" for need in needs)
    files = {"METADATA": metadata, "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", "RECORD": ""}
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{name}-{version}.dist-info/{file}", text)


def test_a_chosen_torch_outlasts_new_pins_and_the_pinned_one_follows_them(tmp_path):
    lab, wheels, others = Lab(tmp_path / "a checkout", fresh=False), tmp_path / "wheels", tmp_path / "others"
    for folder in (lab.root, wheels, others):
        folder.mkdir()
    for version in "1234":
        write_wheel(wheels, "torch", version)
        write_wheel(wheels, "torchvision", version, f"torch=={version}")
        write_wheel(wheels, "numpy", version)
    write_wheel(others, "torch", "2+cu126")
    write_wheel(wheels, "ruff", "1")
    write_wheel(lab.root, "toy", "1", "torch", "torchvision", "numpy", 'ruff; extra == "dev"')
    (lab.root / "backend.py").write_text(BACKEND)
    (lab.root / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')
    shutil.copy(SOURCE / "run", lab.root)
    lab.env = {name: value for name, value in lab.env.items() if not name.startswith(("PIP_", "PYTHON", "UV_"))}
    lab.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
    lab.env |= {"PYTHON": sys.executable}

    def pin(version):
        """The versions of numpy, torch and torchvision once all are pinned to `version`."""
        pins = "".join(f'{name}=={version}; os_name != "none"\n' for name in ("torch", "torchvision", "numpy"))
        (lab.root / "constraints.txt").write_text(pins)
        lab.output = lab.run("./run", "true")
        found = sorted(path.stem.split("-") for path in lab.root.glob(".venv/lib/*/site-packages/*.dist-info"))
        return [version for name, version in found if name in ("numpy", "torch", "torchvision")]

    assert pin("1") == ["1", "1", "1"] and not list(lab.root.glob(".venv/lib/*/site-packages/ruff-*"))
    lab.run("./run", "ruff", "--version")
    assert list(lab.root.glob(".venv/lib/*/site-packages/ruff-*")) and "installing" not in lab.run("./run", "true")
    assert pin("2") == ["2", "2", "2"] and "keeping" not in lab.output

    lab.run("./run", "pip", "install", next(others.iterdir()))
    assert pin("3") == ["3", "2+cu126", "2"] and "keeping your torch==2+cu126 torchvision==2." in lab.output
    lab.run("./run", "pip", "install", "torch==1", "torchvision==1")
    assert pin("4") == ["4", "1", "1"]

    lab.root = lab.root.rename(tmp_path / "moved")
    assert pin("4") == ["4", "4", "4"] and "had your torch==1 torchvision==1. Install that again" in lab.output

    (lab.root / ".venv/.torch").unlink()  # as in a venv of 0.1.0
    (lab.root / "pyproject.toml").write_text((lab.root / "pyproject.toml").read_text() + "\n")
    assert pin("4") == ["4", "4", "4"] and "keeping" not in lab.output
    assert pin("3") == ["3", "3", "3"]

    lab.run("./run", "pip", "install", "torch==1", "torchvision==1")
    for record in (".place", ".installed", ".torch"):  # as in a venv that the user made
        (lab.root / ".venv" / record).unlink()
    assert pin("4") == ["4", "1", "1"]
