import csv
import shutil

import numpy as np
import pytest
from audit_photos import cleaning_results, finding_results, label_results, with_truth
from PIL import Image
from planting import plant
from sklearn.metrics import average_precision_score, roc_auc_score

from noisylab.audit.api import audit, clean, predict, train
from noisylab.audit.inputs import BACKBONE
from noisylab.errors import NoisylabError
from noisylab.features.backbone import find_backbone
from noisylab.noise.corruptions import corrupt
from noisylab.utils.progress import Reporter

pytestmark = pytest.mark.slow
COUNT = 600


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    try:
        find_backbone(BACKBONE, None, None, cache, Reporter(quiet=True))
    except NoisylabError as error:
        pytest.skip(f"needs the network: {error}")
    return {"cache": cache, "quiet": True}


def test_every_awkward_file_is_used(real_data, photos, tiny, tmp_path):
    files = [path for path in (real_data / "awkward").glob("*/*") if path.name != "LICENSE"]
    for path in files:
        shutil.copy(path, photos / "red")
    result = audit(photos, tmp_path / "audit", **tiny)
    assert (len(result.issues), result.rejected) == (95 + len(files), [])
    originals = {row.path: row.duplicate_of or row.path for row in result.issues}
    # They are one photo, but each has another numeral printed on it.
    assert len({originals[f"red/Portrait_{orientation}.jpg"] for orientation in (0, 1, 3, 6, 8)}) == 5
    train(photos, tmp_path / "model", **tiny, head_only=False, method="ce", epochs=1)
    assert len(predict(tmp_path / "model", real_data / "awkward", quiet=True).rows) == len(files)


def test_faults_planted_in_real_photos_are_found(real_data, pretrained, tmp_path):
    for path in sorted((real_data / "photos/flowers").glob("*/*.jpg"))[::3]:
        (tmp_path / "source" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "source" / path.parent.name)
    plant(tmp_path / "source", real_data / "photos/trashnet", folder := tmp_path / "planted", 0)
    found = audit(folder / "photos", tmp_path / "out", **pretrained)
    rows, kept = with_truth(found, folder / "truth.csv"), clean(tmp_path / "out", tmp_path / "a.csv", quiet=True).labels
    results = finding_results(rows) | label_results(rows, found, False) | cleaning_results(rows, list(kept))
    assert results["Audit"] > 0.95 and results["Recall"] > 0.9
    assert min(results["Off-topic"], results["Damaged"]) > 80 and max(results["Damage"], results["Off topic"]) < 4
    assert results["Sound images"] <= 3 and min(results["Wrong labels out"], results["Damaged out"]) > 50


def test_crowd_errors_and_damage_are_found_in_cifar(real_data, pretrained, tmp_path):
    with Image.open(real_data / "cifar10n/train.webp") as sheet:
        images = np.array(sheet.convert("RGB")).reshape(-1, 32, 50, 32, 3).swapaxes(1, 2).reshape(-1, 32, 32, 3)
    with (real_data / "cifar10n/train.csv").open(newline="") as file:
        labels = list(csv.DictReader(file))[:COUNT]
    for kind, name in enumerate(("gaussian_blur", "fog", "contrast")):
        rows = np.arange(kind, COUNT, 10)
        images[rows] = corrupt(images[rows], name, 5, constants=32, seed=0, samples=rows)
    paths = [f"{row['worse_label']}/{number}.png" for number, row in enumerate(labels)]
    for path, image in zip(paths, images, strict=False):
        (tmp_path / "photos" / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "photos" / path)
    found = {row.path: row for row in audit(tmp_path / "photos", tmp_path / "out", **pretrained).issues}
    rows, damaged = [found[path] for path in paths], np.arange(COUNT) % 10 < 3
    wrong = [row["worse_label"] != row["clean_label"] for row in labels]
    assert average_precision_score(wrong, [-row.label_score for row in rows]) > 0.95
    assert roc_auc_score(damaged, [-row.image_score for row in rows]) > 0.98
    assert np.array([row.image_issue for row in rows])[~damaged].mean() < 0.05
