"""Plant bad images among CIFAR-10's, and find them with noisylab and with CleanVision.

    pip install --no-deps --target /tmp/rival cleanvision imagehash PyWavelets
    PYTHONPATH=/tmp/rival python benchmarks/photos/audit_images.py data/cifar10n data/cifar100n

audit_data.py writes the folders. Each row is a folder of its own. The off-topic images are CIFAR-100's furniture,
containers, devices and fruit, under the label of the image that they replace. CleanVision's score is the lowest of its
scores for blur, darkness, brightness and low information; it has no check for topic. `best` is the one score of those
four that does best on the row, picked with the answer.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cleanvision import Imagelab
from PIL import Image
from sklearn.metrics import roc_auc_score

from noisylab.audit.api import audit
from noisylab.datasets.images.decoder import decode
from noisylab.noise.corruptions import choose_corruptions, corrupt
from noisylab.noise.names import CORRUPTIONS

TUNED = ("gaussian_blur", "fog", "contrast")
OFF_TOPIC = (
    "bed chair couch table wardrobe bottle bowl can cup plate clock keyboard lamp telephone television "
    "apple mushroom orange pear sweet_pepper"
)
CHECKS = ("blurry", "dark", "light", "low_information")
# Title, what is planted, severity, and share of the images.
CASES = [
    ("blur, fog, contrast at 5", TUNED, 5, 0.3),
    ("blur, fog, contrast at 3", TUNED, 3, 0.3),
    *((f"{name} at 5", (name,), 5, 0.1) for name in CORRUPTIONS[:10] if name not in TUNED),
    ("off topic", (), 0, 0.1),
]


def plant(images: np.ndarray, names: tuple[str, ...], severity: int, share: float, strangers: list[Path]) -> np.ndarray:
    """Changes `images`, and gives a mask of the changed ones."""
    choices = choose_corruptions(len(images), share, names or TUNED[:1], np.random.default_rng(2024))
    for number, name in enumerate(names):
        rows = np.flatnonzero(choices == number)
        images[rows] = corrupt(images[rows], name, severity, constants=32, seed=2024, samples=rows)
    if not names:
        images[choices >= 0] = [decode(path) for path in strangers[: (choices >= 0).sum()]]
    return choices >= 0


def cleanvision(files: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lab = Imagelab(filepaths=files, verbose=False)
        lab.find_issues({check: {} for check in CHECKS}, n_jobs=1, verbose=False)
    table = lab.issues.loc[files]
    return table[[f"{check}_score" for check in CHECKS]], table[[f"is_{check}_issue" for check in CHECKS]].any(axis=1)


def figures(bad: np.ndarray, score: pd.Series, flagged: pd.Series) -> str:
    return f"{roc_auc_score(bad, -score):>7.3f}{flagged[bad].mean():>7.1%}{flagged[~bad].mean():>7.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cifar10n", type=Path)
    parser.add_argument("cifar100n", type=Path)
    parser.add_argument("--labels", default="random_label1")
    parser.add_argument("--images", type=int, default=2000)
    args = parser.parse_args()
    rows = pd.read_csv(args.cifar10n / f"train-{args.labels}.csv")[: args.images]
    clean = np.stack([decode(args.cifar10n / path) for path in rows["path"]])
    others = pd.read_csv(args.cifar100n / "train-clean_label.csv")
    strangers = [args.cifar100n / path for path in others["path"][others["label"].isin(OFF_TOPIC.split())]]
    columns = f"{'AUROC':>7}{'found':>7}{'clean':>7}"
    print(f"{'':<28}{'noisylab':^21} | {'CleanVision':^28}")
    print(f"{'':<28}{columns} | {columns}{'best':>7}")
    for title, names, severity, share in CASES:
        images = clean.copy()
        bad = plant(images, names, severity, share, strangers)
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "images")
            (root / "train").mkdir(parents=True)
            for path, image, changed in zip(rows["path"], images, bad, strict=True):
                if changed:
                    Image.fromarray(image).save(root / path)
                else:
                    shutil.copyfile(args.cifar10n / path, root / path)
            rows.to_csv(root / "labels.csv", index=False)
            result = audit(root, Path(scratch, "out"), labels=root / "labels.csv", review=0, quiet=True)
            scores, flagged = cleanvision([str(root / path) for path in rows["path"]])
        ours = pd.DataFrame(result.issues).set_index("path").loc[rows["path"]]
        best = max(roc_auc_score(bad, -scores[column]) for column in scores)
        print(
            f"{title:<28}{figures(bad, ours['image_score'], ours['image_issue'])} | "
            f"{figures(bad, scores.min(axis=1), flagged)}{best:>7.3f}",
            flush=True,
        )
    print("found: planted images that are flagged. clean: other images that are flagged.")


if __name__ == "__main__":
    main()
