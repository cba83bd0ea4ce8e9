r"""Flip the labels of real photos in several ways, and compare the label scores with the truth.

    python benchmarks/photos/label_flips.py data/flowers data/trashnet
    python benchmarks/photos/label_flips.py data/cifar10n --truth train-clean_label.csv \
        --lists train-worse_label.csv --votes train-random_label{1,2,3}.csv

Each folder has a subfolder for each class. With --truth, nothing is flipped, and people's `path,label` lists are scored
instead. Each of --lists is scored by itself. Each of --votes is one annotator, and the majority's labels are scored
with and without the votes. Duplicates and scenes are not looked for.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

from noisylab.audit.inputs import BACKBONE, Inputs
from noisylab.audit.scan.scanner import open_scanner
from noisylab.audit.scores.labels import SUSPECT_BELOW, LabelScores, score_labels
from noisylab.utils.progress import Reporter

FLIPS = ("none", 0), ("random", 0.05), ("random", 0.15), ("random", 0.3), ("to the next class", 0.2)


def embed(inputs: Inputs, paths: list[str]) -> np.ndarray:
    with open_scanner(inputs, Reporter(quiet=True)) as scanner:
        digests = scanner.scan(paths)[0]
        ordered = [digests[path] for path in paths]
        return scanner.embed(scanner.fit_embedding(ordered), ordered)


def report(title: str, scores: LabelScores, wrong: np.ndarray) -> None:
    flagged, rate = scores.score < SUSPECT_BELOW, scores.noise_rate(scores.judged)
    cells = [title, f"{wrong.mean():.1%} wrong", f"flagged {flagged.mean():.1%}"]
    cells.append(f"estimated {rate.estimate:.1%} [{rate.low:.1%}, {rate.high:.1%}]" if rate else "not judged")
    if wrong.any():
        cells.append(f"AP {average_precision_score(wrong, -scores.score):.3f}, F1 {f1_score(wrong, flagged):.3f}")
        cells.append(f"certain: {scores.certain[wrong].mean():.0%} of the wrong")
    print(*cells, f"certain: {scores.certain[~wrong].mean():.1%} of the others", sep=" | ", flush=True)


def compare_flips(folder: Path, backbone: str, seed: int) -> None:
    files = sorted(folder.glob("*/*.jpg"))
    vectors = embed(Inputs(folder, backbone=backbone), [file.relative_to(folder).as_posix() for file in files])
    names, true = np.unique([file.parent.name for file in files], return_inverse=True)
    rng = np.random.default_rng(seed)
    for kind, rate in FLIPS:
        wrong, step = rng.random(len(true)) < rate, rng.integers(1, len(names), len(true)) if kind == "random" else 1
        scores = score_labels(vectors, np.arange(len(true)), np.where(wrong, (true + step) % len(names), true))
        report(f"{folder.name}, {kind}", scores, wrong)
        if verdict := scores.verdict(names.tolist()):
            print(f"  {verdict}")


def compare_people(folder: Path, backbone: str, truth: Path, lists: list[Path], annotators: list[Path]) -> None:
    files = truth, *lists, *annotators
    table = pd.concat([pd.read_csv(folder / file, index_col="path")["label"] for file in files], axis=1)
    numbers = np.unique(table.to_numpy(), return_inverse=True)[1].reshape(table.shape)
    true, vectors = numbers[:, 0], embed(Inputs(folder, backbone=backbone), table.index.tolist())
    for file, given in zip(lists, numbers[:, 1 : 1 + len(lists)].T, strict=True):
        report(file.stem, score_labels(vectors, np.arange(len(true)), given), given != true)
    if annotators:
        compare_votes(vectors, true, numbers[:, 1 + len(lists) :])


def compare_votes(vectors: np.ndarray, true: np.ndarray, votes: np.ndarray) -> None:
    rows = np.arange(len(true))
    majority = votes[rows, (votes[:, None] == votes[..., None]).sum(2).argmax(1)]  # A tie goes to the first annotator.
    report("majority alone", score_labels(vectors, rows, majority), majority != true)
    report("with the votes", score_labels(vectors, rows, majority, votes=votes.tolist()), majority != true)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--truth", type=Path, help="the list of true labels, for --lists and --votes")
    parser.add_argument("--lists", type=Path, nargs="+", default=[], metavar="LIST")
    parser.add_argument("--votes", type=Path, nargs="+", default=[], metavar="LIST")
    parser.add_argument("--backbone", default=BACKBONE)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if bool(args.lists or args.votes) != bool(args.truth):
        parser.error("give --truth together with --lists or --votes")
    for folder in args.folders:
        if args.truth:
            compare_people(folder, args.backbone, args.truth, args.lists, args.votes)
        else:
            compare_flips(folder, args.backbone, args.seed)


if __name__ == "__main__":
    main()
