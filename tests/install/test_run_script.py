"""./run, with the real uv and no index, in a project whose wheels are empty."""

import os
import shutil
import sys
import zipfile
from functools import partial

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
BASIC_TOOLS = "cat", "cksum", "dirname", "ls", "printenv", "rm", "sed", "sort", "tr", "true", "uname"
"""All that ./run may need. A PATH of only these hides nvidia-smi and sbatch."""
UV_WITH_A_LOCAL_CPU_INDEX = """#!/bin/sh
case "$*" in *"--torch-backend cpu"*) export UV_FIND_LINKS="$CPU_INDEX" ;; esac
exec "$REAL_UV" "$@" --no-index --offline
"""


def write_wheel(folder, name, version, *needs):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nProvides-Extra: dev\n"
    metadata += "".join(f"Requires-Dist: {need}\n" for need in needs)
    files = {"METADATA": metadata, "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", "RECORD": ""}
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{name}-{version}.dist-info/{file}", text)


@pytest.fixture
def lab(tmp_path):
    """A checkout beside `wheels`, which stands in for PyPI, and the empty folder `others`."""
    lab, wheels, others = Lab(tmp_path / "a checkout", fresh=False), tmp_path / "wheels", tmp_path / "others"
    for folder in (lab.root, wheels, others):
        folder.mkdir()
    for version in "1234":
        write_wheel(wheels, "torch", version)
        write_wheel(wheels, "torchvision", version, f"torch=={version}")
        write_wheel(wheels, "numpy", version)
    write_wheel(wheels, "ruff", "1")
    write_wheel(lab.root, "toy", "1", "torch", "torchvision", "numpy", 'ruff; extra == "dev"')
    (lab.root / "backend.py").write_text(BACKEND)
    (lab.root / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')
    shutil.copy(SOURCE / "run", lab.root)
    lab.env = {name: value for name, value in lab.env.items() if not name.startswith(("PIP_", "PYTHON", "UV_"))}
    lab.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
    lab.env |= {"PYTHON": sys.executable}
    return lab


def pin_all(lab, version):
    """The versions of numpy, torch and torchvision once all are pinned to `version`."""
    pins = "".join(f'{name}=={version}; os_name != "none"\n' for name in ("torch", "torchvision", "numpy"))
    (lab.root / "constraints.txt").write_text(pins)
    lab.output = lab.run("./run", "true")
    found = sorted(path.stem.split("-") for path in lab.root.glob(".venv/lib/*/site-packages/*.dist-info"))
    return [version for name, version in found if name in ("numpy", "torch", "torchvision")]


def test_without_a_gpu_the_cpu_build_is_taken_where_there_is_one(lab, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    for name in BASIC_TOOLS:
        (tools / name).symlink_to(shutil.which(name))
    (tools / "uv").write_text(UV_WITH_A_LOCAL_CPU_INDEX)
    (tools / "uv").chmod(0o755)
    del lab.env["PIP_NO_INDEX"]
    lab.env |= {"PATH": str(tools), "REAL_UV": shutil.which("uv"), "CPU_INDEX": str(tmp_path / "others")}
    for version in "12":
        write_wheel(tmp_path / "others", "torch", f"{version}+cpu")
        write_wheel(tmp_path / "others", "torchvision", f"{version}+cpu", f"torch=={version}")

    assert pin_all(lab, "1") == ["1", "1+cpu", "1+cpu"]
    assert pin_all(lab, "2") == ["2", "2+cpu", "2+cpu"] and "keeping" not in lab.output
    assert pin_all(lab, "3") == ["3", "3", "3"] and "CPU build cannot be reached" in lab.output

    shutil.rmtree(lab.root / ".venv")
    (tools / "nvidia-smi").symlink_to(shutil.which("true"))
    assert pin_all(lab, "2") == ["2", "2", "2"] and "CPU build" not in lab.output


def test_a_chosen_torch_outlasts_new_pins_and_the_pinned_one_follows_them(lab, tmp_path):
    pin, others = partial(pin_all, lab), tmp_path / "others"
    write_wheel(others, "torch", "2+cu126")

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
