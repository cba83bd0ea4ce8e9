"""The model of `noisylab train` beside a plain logistic regression on the same frozen features.

    python benchmarks/photos/photo_models.py SET [SET ...]
    python benchmarks/photos/photo_models.py SET --fine-tune [--backbone mobilenetv3_small_100.lamb_in1k]

Each SET is a folder with `test/CLASS/`, and with `photos/CLASS/` or `train/CLASS/` to learn from, as planting.py writes
it. The baseline is scikit-learn's, with its default penalty, on all the training images.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from noisylab.audit.api import train
from noisylab.audit.inputs import Inputs
from noisylab.audit.scan.scanner import open_scanner
from noisylab.classifier.model import load_classifier
from noisylab.datasets.user.listing import list_images
from noisylab.utils.progress import Reporter

BACKBONE_OPTIONS = ("backbone", "weights", "image_size", "cache")


def features_of(folder: Path, options: dict[str, Any]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The paths, frozen features and labels of the readable images in a folder of class folders."""
    labels = list_images(folder, is_test=True).by_path
    inputs = Inputs(folder, **{name: options[name] for name in BACKBONE_OPTIONS if name in options})
    with open_scanner(inputs, Reporter(quiet=True)) as scanner:
        digests, _ = scanner.scan(list(labels))
        features = scanner.features(list(digests.values())).astype(np.float32)
    return list(digests), features, np.array([labels[path] for path in digests])


def compare_models(train_folder: Path, test_folder: Path, scratch: Path, **options: Any) -> dict[str, float]:
    """Percentages on the test images. The model is written to `scratch`, and `options` go to `train`."""
    trained = train(train_folder, model := scratch / "model", compare=False, quiet=True, **options)
    (_, learnt, given), (paths, features, labels) = (features_of(one, options) for one in (train_folder, test_folder))
    plain = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)).fit(learnt, given).predict(features)
    classifier, classes = load_classifier(model), np.array(trained.classes)

    def recalls(predicted: np.ndarray) -> np.ndarray:
        return recall_score(labels, predicted, labels=np.unique(labels), average=None)

    parts = {}
    with torch.no_grad():  # The cached features give what `predict` would, in less time.
        images = [() if classifier.card.head_only else classifier.prepare(test_folder / path) for path in paths]
        batches = (slice(start, start + 8) for start in range(0, len(paths), 8))
        chances = np.vstack(
            [classifier.judge(images[rows], torch.device("cpu"), features[rows])[0] for rows in batches]
        )
        if classifier.frozen_head is not None:
            head = classifier.frozen_head(torch.from_numpy(features)).softmax(1).numpy()
            average = chances.astype(float) ** classifier.card.temperature
            network = 2 * average / average.sum(1, keepdims=True) - head
            parts = {"balanced, frozen head": head, "balanced, network": network}
    predicted = classes[chances.argmax(1)]
    shares = {
        "balanced": recalls(predicted).mean(),
        "balanced, plain": recalls(plain).mean(),
        **{name: recalls(classes[own.argmax(1)]).mean() for name, own in parts.items()},
        "accuracy": (predicted == labels).mean(),
        "accuracy, plain": (plain == labels).mean(),
        "confidence": chances.max(1).mean(),
        "lowest recall": recalls(predicted).min(),
        "lowest recall, plain": recalls(plain).min(),
    }
    return {name: 100 * float(share) for name, share in shares.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--fine-tune", dest="head_only", action="store_false", default=None)
    parser.add_argument("--backbone")
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    for number, folder in enumerate(options.pop("sets")):
        photos = folder / "photos" if (folder / "photos").is_dir() else folder / "train"
        with tempfile.TemporaryDirectory() as scratch:
            row = compare_models(photos, folder / "test", Path(scratch), **options)
        if number == 0:
            print(f"| Set | {' | '.join(row)} |\n|{'---|' * (len(row) + 1)}")
        print(f"| {folder} | {' | '.join(f'{value:.1f}' for value in row.values())} |", flush=True)


if __name__ == "__main__":
    main()
