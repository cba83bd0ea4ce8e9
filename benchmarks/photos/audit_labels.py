"""Find people's wrong labels in CIFAR-N, and train on them, with default settings.

    python benchmarks/photos/audit_labels.py data/cifar10n random_label1 worse_label --cleanlab --train worse_label
    python benchmarks/photos/audit_labels.py data/cifar100n noisy_label

audit_data.py writes the folders, and rivals.py says how to install cleanlab.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from rivals import cleanlab_figures
from sklearn.metrics import average_precision_score, f1_score

from noisylab.audit.api import audit, train

SEEDS = 0, 1, 2


def read_list(data: Path, name: str) -> pd.Series:
    return pd.read_csv(data / f"train-{name}.csv", index_col="path", dtype=str)["label"]


def compare_audits(data: Path, name: str, out: Path, cleanlab: bool) -> None:
    result = audit(data, out, labels=data / f"train-{name}.csv", review=0, quiet=True)
    rows = pd.DataFrame(result.issues).set_index("path")
    wrong = (rows["label"] != read_list(data, "clean_label")[rows.index]).to_numpy()
    low, high = result.noise_interval or (np.nan, np.nan)
    print(f"{name}: {len(rows):,} images, {wrong.mean():.1%} wrong")
    print(f"  estimated {result.noise_rate:.1%} ({low:.1%} to {high:.1%})")
    print(f"  images flagged {rows['image_issue'].mean():.1%}, called copies {(rows['duplicate_of'] != '').mean():.1%}")
    figures = {"noisylab": (average_precision_score(wrong, -rows["label_score"]), f1_score(wrong, rows["label_issue"]))}
    if cleanlab:
        figures["cleanlab"] = tuple(cleanlab_figures(result.features, rows["label"].to_numpy(), wrong, slice(None)))
    for title, (precision, f1) in figures.items():
        print(f"  {title}: average precision {precision:.3f}, F1 {f1:.3f}", flush=True)


def compare_training(data: Path, name: str, out: Path) -> None:
    def accuracies(labels: str, seed: int, **choices: str) -> tuple[float, float]:
        lists = {"labels": data / f"train-{labels}.csv", "test_labels": data / "test-clean_label.csv"}
        result = train(data, out, **lists, **choices, seed=seed, quiet=True)
        return result.accuracy["test"], result.cross_entropy["test"]

    default, plain = np.transpose([accuracies(name, seed) for seed in SEEDS])
    true = [accuracies("clean_label", seed, method="ce")[0] for seed in SEEDS]
    print(f"Trained on {name}: accuracy on the clean test images, seeds {SEEDS}")
    for title, figures in (("default", default), ("cross-entropy", plain), ("cross-entropy, true labels", true)):
        print(f"  {title}: {np.mean(figures):.1f} ± {np.std(figures, ddof=1):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("lists", nargs="*", help="each NAME of a list train-NAME.csv")
    parser.add_argument("--train", metavar="NAME", help="also train on this list")
    parser.add_argument("--cleanlab", action="store_true", help="also run cleanlab on the same features")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.lists:
            compare_audits(args.data, name, Path(scratch, "audit"), args.cleanlab)
        if args.train:
            compare_training(args.data, args.train, Path(scratch, "model"))


if __name__ == "__main__":
    main()
