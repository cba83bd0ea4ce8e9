"""`clean` and `train` keep the same photos, also where duplicates, groups and decisions cross the user's splits."""

import random
import shutil

import pytest
from PIL import Image

from noisylab.audit.api import audit, clean, train
from noisylab.datasets.user.listing import list_images

DECISIONS = ["keep,,,", "keep,,,no", "drop,,,", "relabel,blue,,", "relabel,blue,keep,", "relabel,blue,,no"]


@pytest.fixture(scope="module")
def audited(easy, tiny, tmp_path_factory):
    """The folder, and the photos on which something can be found."""
    folder = tmp_path_factory.mktemp("agreement")
    photos = shutil.copytree(easy.root, folder / "photos")
    splits = {
        f"{name}/2{at}.png": ("test", "validation")[at % 2] for name in ("red", "green", "blue") for at in range(8)
    }
    marked = ["red/a.png", "green/c.png", "red/black.png", "green/09.png", "green/26.png"]
    Image.new("RGB", (48, 48)).save(photos / "red/black.png")
    for original in ("red/00.png", "red/20.png", "green/21.png"):
        copies = [f"red/{original[0]}{original[-6:]}.bmp", f"green/{original[0]}{original[-6:]}", f"{original}.png"]
        with Image.open(photos / original) as image:
            image.save(photos / copies[0])
            image.save(photos / copies[1])
            image.resize((44, 44)).save(photos / copies[2])
        marked += [original, *copies]
    splits["green/r20.png"] = "validation"
    shutil.copy(photos / "blue/22.png", photos / "blue/same.png")
    with Image.open(photos / "blue/20.png") as image:  # The test photo is the largest file, and so the original.
        image.save(photos / "blue/20.png", compress_level=0)
        image.save(photos / "blue/large.png")
        image.resize((44, 44)).save(photos / "blue/20.png.png")
    shutil.copy(photos / "green/09.png", photos / "green/09.png.png")  # The original's group is held out.
    rows = (
        f"{path},{label},{splits.get(path, 'train')},{'ann' * (path in ('green/09.png', 'green/26.png'))}"
        for path, label in list_images(photos).by_path.items()
    )
    (folder / "l.csv").write_text("\n".join(["path,label,split,group", *rows]))
    audit(photos, folder / "audit", labels=folder / "l.csv", **tiny)
    return folder, marked


def at_random(seed):
    def rows(marked):
        rng = random.Random(seed)
        on_classes = ["green,rename,lime,,", "green,merge,red,,"][seed % 2]
        return [on_classes, *(f"{path},{rng.choice(DECISIONS)}" for path in rng.sample(marked, 8))]

    return rows


CASES = {
    "no decision": lambda _: [],
    "a copy of a dropped test photo": lambda _: ["blue/20.png,drop,,,", "blue/20.png.png,keep,,,"],
    "a file identical to a test photo": lambda _: ["blue/same.png,keep,,,no"],
    **{f"seed {seed}": at_random(seed) for seed in range(2)},
}


@pytest.mark.parametrize("decide", CASES.values(), ids=CASES)
def test_train_holds_the_photos_that_clean_keeps(decide, audited, tiny, kit, tmp_path):
    (folder, marked), decisions = audited, tmp_path / "d.csv"
    rows = decide(marked)
    decisions.write_text("\n".join(["path,decision,label,damage,duplicate", *rows]))
    cleaned = clean(folder / "audit", tmp_path / "clean.csv", decisions=decisions, quiet=True)
    train(folder / "photos", tmp_path / "model", labels=folder / "l.csv", decisions=decisions, compare=False, **tiny)
    used = [row for row in kit.read_csv(tmp_path / "model/split.csv") if row["split"] != "suspect"]
    assert used == [{name: row[name] for name in used[0]} for row in kit.read_csv(tmp_path / "clean.csv")]
    assert cleaned.counts["copies"] > 0 and "blue/same.png" not in cleaned.labels
