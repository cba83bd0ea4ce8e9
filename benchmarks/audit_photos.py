"""Plant faults in a folder of real photos, audit it and train on it, with default settings.

    python benchmarks/audit_photos.py flowers trashnet --train --cleanlab --sheets sheets

The first folder has a folder for each class, and the second likewise holds photos of something else. A quarter of the
first is the test set. Its own few faults count against the audit, so no figure can reach its ideal. rivals.py says how
to install cleanlab.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps
from planting import COPIES, DAMAGE, plant
from rivals import cleanlab_figures
from sklearn.metrics import average_precision_score, f1_score

from noisylab.audit.api import audit, predict, train
from noisylab.datasets.images.decoder import decode

BINS = 15
TILE, COLUMNS, MOST_TILES = 160, 8, 48
Figures = dict[str, float]


def audit_figures(rows: pd.DataFrame) -> Figures:
    """`rows` joins the truth and the findings. A share is in percent."""
    kind, sound = rows["kind"], rows[rows["kind"] == "sound"]
    labelled = rows[kind.isin(["wrong", "sound"])]
    wrong, family = labelled["kind"] == "wrong", rows["duplicate_of"].mask(rows["duplicate_of"] == "", rows.index)
    alone = rows[~kind.isin(COPIES) & ~rows.index.isin(rows["original"])]
    shares = {
        "off topic, found": rows["image_problem"][kind == "stranger"] == "off topic",
        "sound, called off topic": sound["image_problem"] == "off topic",
        "sound, called damaged": ~sound["image_problem"].isin(["", "off topic"]),
        **{f"{one}, so named": rows["image_problem"][kind == one] == name for one, (name, _) in DAMAGE.items()},
        **{f"{one} copy, found": (family == rows["original"].map(family))[kind == one] for one in COPIES},
        "others, called copies": alone["duplicate_of"] != "",
        "wrong labels, planted": (kind == "wrong")[kind != "stranger"],
    }
    return {
        "labels, average precision": average_precision_score(wrong, -labelled["label_score"]),
        "labels, F1": f1_score(wrong, labelled["label_issue"]),
        **{name: 100 * mask.mean() for name, mask in shares.items()},
    }


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, in bins of equal width."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def model_figures(folder: Path, truth: pd.DataFrame, seed: int, methods: list[str]) -> Figures:
    lists = {"labels": folder / "train.csv", "test_labels": folder / "test.csv"}
    trained = train(folder, folder / ".model", **lists, seed=seed, quiet=True)
    held = truth[truth["kind"].isin(["test", "unknown"])]
    rows = predict(folder / ".model", [folder / path for path in held.index], quiet=True).rows
    test, unknown = (held["kind"] == "test").to_numpy(), np.array([row.unknown for row in rows])
    right = np.array([row.label for row in rows]) == held["label"].to_numpy()
    confidence = np.array([row.confidence for row in rows])[test]
    ideal = np.random.default_rng(0).random((200, len(confidence))) < confidence
    others = {
        f"accuracy, {method}{', suspects and all' * suspects}": train(
            folder,
            folder / ".other",
            **lists,
            method=method,
            use_suspects=suspects,
            compare=False,
            seed=seed,
            quiet=True,
        ).accuracy["test"]
        for method in methods
        for suspects in (False, True)
    }
    return {
        "accuracy, default": trained.accuracy["test"],
        **others,
        "accuracy, cross-entropy": trained.cross_entropy["test"],
        "calibration error": calibration_error(confidence, right[test]),
        "calibration error by chance alone": np.mean([calibration_error(confidence, draw) for draw in ideal]),
        "test photos, called unknown": 100 * unknown[test].mean(),
    } | ({"strangers, called unknown": 100 * unknown[~test].mean()} if not test.all() else {})


def write_sheets(folder: Path, rows: pd.DataFrame, out: Path) -> None:
    """A contact sheet for each kind of false alarm and of miss."""
    sound, problem = rows["kind"] == "sound", rows["image_problem"]
    sheets = {
        "labels-doubted": sound & rows["label_issue"],
        "labels-missed": (rows["kind"] == "wrong") & ~rows["label_issue"],
        "images-doubted": sound & rows["image_issue"],
        "images-missed": rows["kind"].isin([*DAMAGE, "stranger"]) & ~rows["image_issue"],
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, mask in sheets.items():
        shown = rows[mask][:MOST_TILES]
        sheet = Image.new("RGB", (COLUMNS * TILE, max(1, -(-len(shown) // COLUMNS)) * (TILE + 26)), "white")
        for number, row in enumerate(shown.itertuples()):
            left, top = number % COLUMNS * TILE, number // COLUMNS * (TILE + 26)
            sheet.paste(ImageOps.contain(Image.fromarray(decode(folder / row.Index)), (TILE - 4,) * 2), (left, top))
            words = f"{row.kind}, labelled {row.label}\nfound: {problem[row.Index] or row.suggested_label}"
            ImageDraw.Draw(sheet).text((left, top + TILE - 3), words, "black", spacing=0)
        sheet.save(out / f"{name}.png")


def one_seed(args: argparse.Namespace, seed: int, scratch: Path) -> Figures:
    truth = plant(args.photos, args.strangers, folder := scratch / "planted", seed)
    found = audit(folder, scratch / "audit", labels=folder / "train.csv", quiet=True)
    rows = pd.DataFrame(found.issues).set_index("path").join(truth.drop(columns="label"))
    figures = audit_figures(rows) | {"wrong labels, estimated": 100 * (found.noise_rate or np.nan)}
    if args.cleanlab:
        wrong, counted = (rows["kind"] == "wrong").to_numpy(), rows["kind"].isin(["wrong", "sound"]).to_numpy()
        rival = cleanlab_figures(found.features, rows["label"].to_numpy(), wrong, counted)
        figures |= dict(zip(("cleanlab, average precision", "cleanlab, F1"), rival, strict=True))
    if args.sheets:
        write_sheets(folder, rows, args.sheets / str(seed))
    if args.train:
        figures |= model_figures(folder, truth, seed, args.methods)
        truth = plant(args.photos, None, folder := scratch / "unplanted", seed)
        plain = model_figures(folder, truth, seed, args.methods)
        figures |= {f"unplanted: {name}": value for name, value in plain.items()}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("strangers", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--train", action="store_true", help="also train, with and without the faults")
    parser.add_argument("--methods", nargs="+", default=[], help="to train beside the default")
    parser.add_argument("--cleanlab", action="store_true", help="also run cleanlab on the same features")
    parser.add_argument("--sheets", type=Path, help="a folder for contact sheets of false alarms and misses")
    args, columns = parser.parse_args(), {}
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            columns[f"seed {seed}"] = one_seed(args, seed, Path(scratch))
    table = pd.DataFrame(columns)
    print(table.assign(mean=table.mean(axis=1)).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
