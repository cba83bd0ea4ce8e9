"""A tiny backbone with random weights, and folders of drawn products that even it can tell apart."""

import csv
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file

COLOURS = {"red": (190, 50, 40), "green": (40, 160, 60), "blue": (50, 70, 190), "gold": (200, 170, 30)}


def draw(colour, seed, side=48):
    """Boxes in shades of one colour on a mottled ground. No two seeds give near duplicates."""
    rng = np.random.default_rng([seed, *COLOURS[colour]])
    ground = rng.normal(150, 12, (side // 4, side // 4, 1)).repeat(3, 2).clip(0, 255).astype(np.uint8)
    image = Image.fromarray(ground).resize((side, side), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(image)
    for _ in range(14):
        corner, size = rng.uniform(0, 0.75, 2) * side, rng.uniform(0.15, 0.35, 2) * side
        shade = np.array(COLOURS[colour]) * rng.uniform(0.6, 1.2)
        pen.rectangle([*corner, *(corner + size)], fill=tuple(shade.astype(int).tolist()))
    return image


def fill(root, counts, side=48):
    """A folder for each class. A key is a colour, or (class name, colour)."""
    for key, count in counts.items():
        name, colour = key if isinstance(key, tuple) else (key, key)
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            draw(colour, number, side).save(root / name / f"{number:02d}.png")
    return root


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def kit():
    return SimpleNamespace(draw=draw, fill=fill, read_csv=read_csv)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The arguments that make `audit` and `train` quick and offline. The tests share one cache."""
    folder = tmp_path_factory.mktemp("backbone")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = timm.create_model("test_resnet", pretrained=False)
    save_file(network.state_dict(), folder / "weights.safetensors")
    weights, cache = folder / "weights.safetensors", folder / "cache"
    return {"backbone": "test_resnet", "weights": weights, "image_size": 32, "cache": cache, "quiet": True}


@pytest.fixture(scope="session")
def easy(tmp_path_factory):
    """Three classes of 30 images, and five more in the wrong folder. Tests must not change it."""
    root = fill(tmp_path_factory.mktemp("easy"), {"red": 30, "green": 30, "blue": 30})
    flips = {"red/a.png": "blue", "red/b.png": "blue", "green/c.png": "red", "blue/d.png": "green", "blue/e.png": "red"}
    for number, (path, colour) in enumerate(flips.items()):
        draw(colour, 100 + number).save(root / path)
    return SimpleNamespace(root=root, flips=flips)


@pytest.fixture
def photos(easy, tmp_path):
    """A copy of the easy folder that a test may change."""
    return shutil.copytree(easy.root, tmp_path / "photos")
