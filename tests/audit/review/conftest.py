import shutil
from types import SimpleNamespace

import pytest
from browsing import DESKTOP, PHONE, launched, watched
from PIL import Image, ImageFilter

from noisylab.audit.api import audit


@pytest.fixture(scope="module")
def browser():
    with launched("chromium") as started:
        yield started


@pytest.fixture
def page(browser):
    with watched(browser, **DESKTOP) as context:
        yield context.new_page()


@pytest.fixture
def phone(browser):
    with watched(browser, **PHONE) as context:
        yield context.new_page()


@pytest.fixture(scope="session")
def report(easy, tiny, tmp_path_factory):
    return audit(easy.root, tmp_path_factory.mktemp("report"), **tiny).report.as_uri()


@pytest.fixture(scope="session")
def busy(tiny, kit, tmp_path_factory):
    """An audit with more than a page of tiles: wrong labels, blurred photos of which two have one too, and a copy."""
    root = kit.fill(tmp_path_factory.mktemp("busy") / "photos", {"red": 90, "green": 90, "blue": 90})
    for number in range(26):
        kit.draw("blue", 200 + number).save(root / f"red/wrong{number:02d}.png")
        kit.draw("red", 200 + number).save(root / f"green/wrong{number:02d}.png")
    for number, folder in enumerate(["green", "green", "green", "blue", "blue"]):
        kit.draw("green", 300 + number).filter(ImageFilter.GaussianBlur(2)).save(root / folder / f"soft{number}.png")
    shutil.copy(root / "blue/00.png", root / "blue/a_copy_with_a_very_long_name_that_must_not_be_cut_off.png")
    return audit(root, root.parent / "audit", **tiny)


@pytest.fixture(scope="session")
def mixed(tiny, kit, tmp_path_factory):
    """A folder with a test set and every kind of finding, and the audit of it."""
    root = tmp_path_factory.mktemp("mixed") / "photos"
    kit.fill(root / "train", {"red": 22, "green": 22, "blue": 22})
    drawn = {f"test/{name}/t{number}.png": name for name in ("red", "green", "blue") for number in range(4)}
    drawn |= {"train/red/wrong.png": "blue", "train/green/wrong.png": "red", "test/blue/wrong.png": "green"}
    for number, (path, colour) in enumerate(drawn.items()):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        kit.draw(colour, 400 + number).save(root / path)
    kit.draw("blue", 70).filter(ImageFilter.GaussianBlur(2)).save(root / "train/red/soft.png")
    Image.new("RGB", (48, 48)).save(root / "train/green/black.png")
    copies = {
        "train/blue/copy.png": "train/blue/00.png",
        "train/green/clash.png": "train/red/01.png",
        "train/red/wrong_copy.png": "train/red/wrong.png",
        "train/red/leak.png": "test/red/t0.png",
    }
    for copy, original in copies.items():
        shutil.copy(root / original, root / copy)
    return SimpleNamespace(root=root, report=audit(root, root.parent / "audit", **tiny).report)
