import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from noisylab.audit.inputs import Inputs
from noisylab.audit.scan import copies
from noisylab.audit.scan.reader import PhotoReader
from noisylab.audit.scan.scanner import open_scanner
from noisylab.utils.progress import Reporter


@pytest.fixture
def search(tiny, tmp_path):
    """Gives each duplicate's original, and each path's scene."""

    def run(mirror=True, damaged=(), after_scan=lambda: None):
        root = tmp_path / "photos"
        labels = {path.relative_to(root).as_posix(): path.parent.name for path in sorted(root.glob("*/*"))}
        inputs = Inputs(root, None, None, tiny["backbone"], tiny["weights"], 32, tmp_path / "cache")
        with open_scanner(inputs, Reporter(quiet=True)) as scanner:
            digests, paths = scanner.scan(list(labels))[0], list(labels)
            after_scan()
            groups, scenes = copies.find_copies(scanner, digests, labels, mirror)
            rows = copies.verified_originals(scanner, digests, groups, np.isin(paths, damaged))
        originals = {path: paths[row] for path, row in zip(paths, rows, strict=True) if paths[row] != path}
        return originals, dict(zip(paths, scenes.tolist(), strict=True))

    return run


@pytest.fixture
def root(kit, tmp_path):
    return kit.fill(tmp_path / "photos", {"red": 12, "blue": 12}, side=96)


def test_shots_of_one_scene_stay_together_and_are_no_duplicates(search, root, kit):
    for number, exposure in enumerate([0.8, 0.9, 1.0, 1.0]):
        pixels = np.random.default_rng(number).normal(np.asarray(kit.draw("red", 50, 96)) * exposure, 4)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(root / f"red/shot{number}.jpg", quality=90)
    originals, scenes = search()
    assert originals == {}
    assert [path for path in scenes if scenes[path] == scenes["red/shot0.jpg"]] == [
        f"red/shot{n}.jpg" for n in range(4)
    ]


def test_a_second_search_reads_no_image(search, root, kit, monkeypatch):
    kit.draw("red", 3, 96).save(root / "red/copy.jpg", quality=60)
    first = search()
    assert first[0] == {"red/copy.jpg": "red/03.png"}
    monkeypatch.setattr(PhotoReader, "read", lambda *_: pytest.fail("an image was read"))
    assert search() == first


def test_a_file_that_changes_during_the_search_gets_no_stored_verdict(search, root, kit):
    kit.draw("red", 3, 96).save(file := root / "red/copy.jpg", quality=60)
    data = file.read_bytes()
    assert search(after_scan=lambda: file.write_bytes(data[:99]))[0] == {}
    file.write_bytes(data)
    assert search()[0] == {"red/copy.jpg": "red/03.png"}


def test_a_sound_original_is_verified_against_each_duplicate(search, root, kit):
    whole = kit.draw("red", 60, 160)
    whole.save(root / "red/whole.png")
    whole.crop((0, 0, 112, 112)).save(root / "red/left.png")
    whole.crop((48, 48, 160, 160)).save(root / "red/right.jpg")
    assert search()[0] == {"red/left.png": "red/whole.png", "red/right.jpg": "red/whole.png"}
    assert search(damaged=["red/whole.png"])[0] == {"red/whole.png": "red/left.png"}


def test_a_plain_shape_that_faces_the_other_way_under_another_label_is_no_duplicate(search, root):
    arrow = Image.new("RGB", (96, 96), "white")
    ImageDraw.Draw(arrow).polygon([(80, 48), (30, 20), (30, 76)], "black")
    arrow.save(root / "red/right.png")
    ImageOps.mirror(arrow).save(root / "blue/left.png")
    assert search()[0] == {}
    shutil.move(root / "blue/left.png", root / "red/left.png")
    assert len(search()[0]) == 1 and search(mirror=False)[0] == {}


def test_more_duplicates_than_candidates_have_one_original(search, root, kit):
    for side in range(60, 90):
        kit.draw("red", 0, 96).resize((side, side)).save(root / f"red/{side}.png")
    originals = search()[0]
    assert len(originals) == 30 and len(set(originals.values())) == 1


@pytest.mark.parametrize("count", [1, 2])
def test_one_picture_alone(count, search, kit, tmp_path):
    root = kit.fill(tmp_path / "photos", {"red": 1})
    for number in range(1, count):
        shutil.copy(root / "red/00.png", root / f"red/copy {number}.png")
    originals, scenes = search()
    assert len(originals) == count - 1 and set(scenes.values()) == {0}
