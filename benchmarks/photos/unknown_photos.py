"""Compare `unknown` from the means that a model stores with `unknown` from every training photo's own features.

    python benchmarks/photos/unknown_photos.py flowers trashnet

The first folder has a folder for each class, and the second holds photos of something else. A quarter of the first is
the test set. A logistic regression stands in for the model's head, which only picks the rank of the neighbour.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from noisylab.audit.inputs import Inputs
from noisylab.audit.scan.scanner import open_scanner
from noisylab.audit.train.learners import UNKNOWN_SHARE
from noisylab.classifier.model import HEAD_SCALE
from noisylab.datasets.user.listing import list_images
from noisylab.features.embedding import Embedding, unit
from noisylab.features.ood_score import Reference, directions, outlier_limit, pooled, ranks_for
from noisylab.utils.progress import Reporter


def embed(folder: Path, count: int) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The features and class numbers of `count` photos, and the widths of the features' blocks."""
    labels = list_images(folder).by_path
    with open_scanner(Inputs(folder, None, None, None, None, None, None), Reporter(quiet=True)) as scanner:
        digests, _ = scanner.scan(np.random.default_rng(0).permutation(list(labels))[:count].tolist())
        numbers = np.unique([labels[path] for path in digests], return_inverse=True)[1]
        return scanner.features(list(digests.values())), numbers, scanner.widths()


def compare(
    features: np.ndarray, labels: np.ndarray, widths: list[int], others: np.ndarray, seed: int
) -> dict[tuple[str, str], float]:
    test, train = np.split(np.random.default_rng(seed).permutation(len(labels)), [len(labels) // 4])
    embedding, own = Embedding.fit(features[train], widths), directions(features[train], widths)
    head = LogisticRegression(class_weight="balanced").fit(HEAD_SCALE * embedding(features[train]), labels[train])
    photos = Reference(own.astype(np.float16), ranks_for(labels[train], labels.max() + 1))
    usual = photos.familiarity(own, labels[train], np.ones(len(own), bool))
    limit, figures = max(outlier_limit(usual), float(np.quantile(usual, UNKNOWN_SHARE))), {}
    for name, reference in (("photos", photos), ("means", pooled(photos))):
        assert reference is not None
        known, strange = (
            reference.familiarity(directions(some, widths), head.predict(HEAD_SCALE * embedding(some)))
            for some in (features[test], others)
        )
        figures["off-topic photos called unknown, %", name] = 100 * np.mean(strange < limit)
        figures["test photos called unknown, %", name] = 100 * np.mean(known < limit)
        figures["AUROC", name] = np.mean(known[:, None] > strange)
        figures["largest cosine to a photo", name] = (unit(reference.vectors.astype(np.float32)) @ own.T).max()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("others", type=Path)
    parser.add_argument("--count", type=int, default=500, help="how many photos of each folder are used")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    args = parser.parse_args()
    own, others = embed(args.photos, args.count), embed(args.others, args.count)[0]
    table = pd.DataFrame([pd.Series(compare(*own, others, seed)) for seed in args.seeds]).mean().unstack()
    print(table.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
