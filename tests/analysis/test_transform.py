"""`run.transform` gives exactly what the run's network got for its test images."""

import numpy as np
import pytest
import torch
from miniatures import write_miniature
from PIL import Image
from workspaces import Lab, train_here

from noisylab.api import load_run
from noisylab.errors import NoisylabError
from noisylab.shards.read import ShardedSplit

ONE_RUN = {"tables": {"t": {"noises": ["clean"], "methods": ["ce"]}}, "recipes": {"cycle": {"epochs": 1}}}


@pytest.fixture(scope="module")
def grey(tmp_path_factory):
    lab = Lab(
        tmp_path_factory.mktemp("lab"), ONE_RUN, {"recipes": {"cycle": {"image_size": 20, "augment": "crop_flip"}}}
    )
    return load_run(*train_here(lab)), ShardedSplit(lab.one("data/shards/*/clean-*"), "test").array()[:3]


@pytest.mark.parametrize(
    "batch",
    [
        lambda pixels: pixels,
        lambda pixels: pixels[..., 0],
        lambda pixels: pixels.repeat(3, axis=3).astype(np.int64),
        lambda pixels: pixels / 255,
        lambda pixels: torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255,
        lambda pixels: [
            Image.fromarray(pixels[0, ..., 0]),
            Image.fromarray(pixels[1, ..., 0]).convert("RGBA"),
            pixels[2],
        ],
    ],
)
def test_every_form_of_a_batch_and_of_one_image(grey, batch):
    run, pixels = grey
    expected = run.inputs("test", range(3))
    assert torch.equal(run.transform(batch(pixels)), expected)
    assert torch.equal(run.transform(batch(pixels)[1]), expected[1])
    assert (run.transform.size, len(run.transform.mean), len(run.transform.std)) == (20, 1, 1)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ("cat.jpg", "and not a str"),
        ([], "at least one image"),
        (np.full((28, 28), 200.0), "float64 from 200.0"),
        (np.full((28, 28), 300), "int64 from 300"),
        (np.zeros(784, np.uint8), r"not the shape \(784,\)"),
        (np.zeros((2, 28, 28, 2), np.uint8), "1 or 3 channels"),
        ([np.zeros((2, 28, 28, 1), np.uint8)], "and not a batch"),
    ],
)
def test_bad_input_names_its_cause(grey, images, message):
    with pytest.raises(NoisylabError, match=message):
        grey[0].transform(images)


@pytest.mark.parametrize(("stored", "recipe"), [("native", {"image_size": 24}), (16, {})])
def test_a_users_own_files(tmp_path, stored, recipe):
    mine = write_miniature("folder", tmp_path) | {"image_size": stored, "train_size": 12, "test_size": 4}
    changes = {"datasets": {"mine": mine}, "recipes": {"cycle": recipe}, "tables": {"t": {"datasets": ["mine"]}}}
    run = load_run(*train_here(lab := Lab(tmp_path / "lab", ONE_RUN, changes, {"workers": 0})))
    test = ShardedSplit(lab.one("private/mine/clean-*"), "test")
    for row in range(len(test)):
        with Image.open(f"{mine['path']}/{test.notes(row)['origin']}") as image:
            assert torch.equal(run.transform(image), run.inputs("test", [row])[0])


def test_16_bit_files_get_the_datasets_value_range(tmp_path):
    files = [
        tmp_path / "scans" / split / label / f"{n}.png"
        for split in ("train", "test")
        for label in "ab"
        for n in range(3)
    ]
    for seed, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(300 * (seed + 1), size=(16, 16), dtype=np.uint16)).save(
            file
        )
    mine = {"kind": "folder", "path": str(tmp_path / "scans"), "image_size": 16, "value_range": [0, 4095]}
    lab = Lab(tmp_path / "lab", ONE_RUN, {"datasets": {"mine": mine}, "tables": {"t": {"datasets": ["mine"]}}})
    run = load_run(*train_here(lab))
    with Image.open(files[6]) as image:
        assert torch.equal(run.transform(image), run.inputs("test")[0])
