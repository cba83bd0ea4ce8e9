import json
import tarfile
from types import SimpleNamespace

import numpy as np
from PIL import Image

from noisylab.datasets.arrays import array_split
from noisylab.datasets.images.image_files import ImageFiles
from noisylab.pipeline.jobs.data.pack import _pack_split
from noisylab.pipeline.store.specs import DataOptions, PackSettings


def origins(folder, split):
    job = SimpleNamespace(settings=PackSettings("", 8, "all", "all"), options=DataOptions("mine", workers=1))
    _pack_split(folder, "train", split, np.arange(len(split.labels)), SimpleNamespace(job=job))
    with tarfile.open(folder / "train-00000.tar") as tar:
        return {part.name: json.load(tar.extractfile(part))["origin"] for part in tar if part.name.endswith(".json")}


def test_every_file_keeps_its_origin_and_a_missing_one_takes_no_key(tmp_path):
    for name in ("a.png", "bare"):
        Image.new("RGB", (8, 8)).save(tmp_path / name, "PNG")
    split, _ = ImageFiles("train", tmp_path, ["a.png", "gone.png", "bare"], [0, 0, 1]).split()
    assert origins(tmp_path / "out", split) == {"00000000.json": "a.png", "00000001.json": "bare"}


def test_an_array_gives_no_origin(tmp_path):
    assert origins(tmp_path, array_split("train", np.zeros((2, 8, 8, 1), np.uint8), np.arange(2))) == {}
