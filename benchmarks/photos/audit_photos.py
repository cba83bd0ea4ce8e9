"""Audit, clean and train on several sets of images with default settings, and name the worst set for each result.

    python benchmarks/photos/audit_photos.py flowers trashnet solar-cells --drawn --cleanlab --models --sheets sheets

A SET with a folder for each class is run twice: as it is, and with the faults of planting.py, whose off-topic images
come from the next SET. A SET that holds `photos` and `truth.csv`, as planting.py writes them, is run once. Such a list
may also give the faults that a set was published with. Any that it lacks count against the audit.
rivals.py says how to install cleanlab.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from drawn_sets import SETS, draw_set
from photo_models import compare_models
from PIL import Image, ImageDraw, ImageOps
from planting import COPIES, DAMAGE, plant
from rivals import baseline_scores, cleanlab_figures
from sklearn.metrics import average_precision_score

from noisylab.audit.api import audit, clean
from noisylab.audit.auditing import Audit
from noisylab.datasets.images.decoder import decode

TILE, COLUMNS, MOST_TILES = 160, 8, 48
Results = dict[str, float]
LOWEST, HIGHEST = "idxmin", "idxmax"
TABLES: dict[str, dict[str, str | None]] = {
    "Wrong labels: average precision": {"Audit": None, "Baseline": None, "cleanlab": None, "Lead": LOWEST},
    "Noise rate, in percent": {
        **dict.fromkeys(("True", "Estimate", "Low", "High", "Baseline's")),
        "Error": HIGHEST,
        "Outside the interval by": HIGHEST,
    },
    "Duplicates": {"Named": None, "Precision": LOWEST, "Recall": LOWEST},
    "Sound images that are flagged, in percent": dict.fromkeys(("Label", "Damage", "Off topic"), HIGHEST),
    "Faults that are flagged, in percent": dict.fromkeys(("Wrong labels", "Damaged", "Off-topic"), LOWEST),
    "Removed by `clean` with no decisions, in percent": {
        "Sound images": HIGHEST,
        "Classes": HIGHEST,
        **dict.fromkeys(("Wrong labels out", "Damaged out", "Off-topic out", "Duplicates out"), LOWEST),
    },
    "The model on the test images, in percent": {
        **dict.fromkeys(("Balanced accuracy", "Plain regression")),
        "Gain": LOWEST,
        **dict.fromkeys(("Accuracy", "Confidence")),
        "Gap": HIGHEST,
    },
}
"""The columns of each table, with which of a column's values is the worst."""


class Case(NamedTuple):
    name: str
    photos: Path
    truth: Path | None = None
    test: Path | None = None


def with_truth(found: Audit, truth: Path | None) -> pd.DataFrame:
    """The findings by path, with each image's true `kind`, and the `picture` that it shares with its duplicates."""
    rows = pd.DataFrame(found.issues).set_index("path")
    if truth is None:
        rows = rows.assign(kind="sound", original="")
    else:
        rows = rows.join(pd.read_csv(truth, dtype=str, keep_default_na=False, index_col="path")[["kind", "original"]])
    return rows.assign(
        picture=rows["original"].mask(rows["original"] == "", rows.index),
        family=rows["duplicate_of"].mask(rows["duplicate_of"] == "", rows.index),
    )


def finding_results(rows: pd.DataFrame) -> Results:
    kind, problem = rows["kind"], rows["image_problem"]
    sound, named, copies = kind == "sound", rows["duplicate_of"] != "", rows["original"] != ""
    shares = {
        "Label": rows["label_issue"][sound],
        "Damage": ~problem[sound].isin(["", "off topic"]),
        "Off topic": problem[sound] == "off topic",
        "Wrong labels": rows["label_issue"][kind == "wrong"],
        "Damaged": ~problem[kind.isin(DAMAGE)].isin(["", "off topic"]),
        "Off-topic": problem[kind == "stranger"] == "off topic",
    }
    return {
        **{name: 100 * mask.mean() for name, mask in shares.items()},
        "Named": named.sum(),
        "Precision": (rows["picture"] == rows["duplicate_of"].map(rows["picture"]))[named].mean(),
        "Recall": (rows["family"] == rows["original"].map(rows["family"]))[copies].mean(),
    }


def label_results(rows: pd.DataFrame, found: Audit, cleanlab: bool) -> Results:
    """All three methods see the same features and labels, and are scored on the images with no other fault."""
    order = np.argsort(rows.index)  # The rivals' folds must not follow the audit's ranking.
    rows, features = rows.iloc[order], found.features[order]
    wrong, counted = (rows["kind"] == "wrong").to_numpy(), rows["kind"].isin(["wrong", "sound"]).to_numpy()
    labels = rows["label"].to_numpy()
    baseline, rate = baseline_scores(features, labels, rows["picture"].to_numpy())
    results = {"Baseline's": 100 * rate}
    if found.noise_rate is not None and found.noise_interval is not None:
        results |= zip(
            ("Estimate", "Low", "High"), 100 * np.array([found.noise_rate, *found.noise_interval]), strict=True
        )
    if not wrong.any():
        return results
    true = results["True"] = 100 * wrong[rows["kind"] != "stranger"].mean()
    if "Estimate" in results:
        results["Error"] = abs(results["Estimate"] - true)
        results["Outside the interval by"] = max(0, results["Low"] - true, true - results["High"])
    rivals = {"Baseline": average_precision_score(wrong[counted], -baseline[counted])}
    if cleanlab:
        rivals["cleanlab"] = cleanlab_figures(features, labels, wrong, counted)[0]
    own = average_precision_score(wrong[counted], -rows["label_score"][counted])
    return results | rivals | {"Audit": own, "Lead": own - max(rivals.values())}


def cleaning_results(rows: pd.DataFrame, kept: list[str]) -> Results:
    """A sound image is lost only if no duplicate of it stays either."""
    kind, stays = rows["kind"], pd.Series(rows.index.isin(kept), rows.index)
    versions = stays.groupby(rows["picture"]).transform("sum")
    shares = {
        "Sound images": versions[kind == "sound"] == 0,
        "Classes": ~stays.groupby(rows["label"]).any(),
        "Wrong labels out": ~stays[kind == "wrong"],
        "Damaged out": ~stays[kind.isin(DAMAGE)],
        "Off-topic out": ~stays[kind == "stranger"],
        "Duplicates out": versions[kind.isin(COPIES)] < 2,
    }
    return {name: 100 * mask.mean() for name, mask in shares.items()}


def model_results(photos: Path, test: Path, scratch: Path) -> Results:
    found = compare_models(photos, test, scratch)
    return {
        "Balanced accuracy": found["balanced"],
        "Plain regression": found["balanced, plain"],
        "Gain": found["balanced"] - found["balanced, plain"],
        "Accuracy": found["accuracy"],
        "Confidence": found["confidence"],
        "Gap": abs(found["confidence"] - found["accuracy"]),
    }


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
            certain = " (certain)" * (row.label_certain or row.image_certain)
            words = f"{row.kind}, labelled {row.label}\nfound: {problem[row.Index] or row.suggested_label}{certain}"
            ImageDraw.Draw(sheet).text((left, top + TILE - 3), words, "black", spacing=0)
        sheet.save(out / f"{name}.png")


def run_case(case: Case, args: argparse.Namespace, scratch: Path) -> Results:
    found = audit(case.photos, scratch / "audit", review=0, quiet=True)
    rows = with_truth(found, case.truth)
    kept = clean(scratch / "audit", scratch / "clean.csv", quiet=True).labels
    results = finding_results(rows) | label_results(rows, found, args.cleanlab) | cleaning_results(rows, list(kept))
    if (rows["original"] == "").all():  # Nobody has listed this set's own duplicates.
        del results["Precision"]
    if args.models and case.test:
        results |= model_results(case.photos, case.test, scratch)
    if args.sheets:
        write_sheets(case.photos, rows, args.sheets / case.name)
    return results


def cases(sets: list[Path], seed: int, scratch: Path) -> Iterator[Case]:
    def prepared(name: str, folder: Path) -> Case:
        return Case(
            name, folder / "photos", folder / "truth.csv", folder / "test" if (folder / "test").is_dir() else None
        )

    for number, folder in enumerate(sets):
        if (folder / "truth.csv").is_file():
            yield prepared(folder.name, folder)
            continue
        yield Case(folder.name, folder)
        other = sets[(number + 1) % len(sets)]
        plant(folder, other / "photos" if (other / "truth.csv").is_file() else other, scratch / f"{number}", seed)
        yield prepared(f"{folder.name}, planted", scratch / f"{number}")


def print_tables(results: pd.DataFrame) -> None:
    """`results` has a row for each set. The tables are in Markdown."""
    for title, columns in TABLES.items():
        if (table := results.reindex(columns=list(columns)).dropna(how="all").dropna(how="all", axis=1)).empty:
            continue
        digits = 1 if "percent" in title else 3
        cells = table.map(lambda value, digits=digits: "" if np.isnan(value) else f"{value:.{digits}f}")
        if "Named" in cells:
            cells["Named"] = table["Named"].map("{:.0f}".format)
        cells.loc["Worst set"] = [
            getattr(table[name], worst)() if (worst := columns[name]) and table[name].nunique() > 1 else ""
            for name in table
        ]
        lines = [["Set", *table], ["---"] * (1 + table.shape[1]), *cells.itertuples()]
        print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="*", metavar="SET")
    parser.add_argument("--drawn", action="store_true", help="add the sets of drawn_sets.py")
    parser.add_argument("--seed", type=int, default=0, help="for the planted faults")
    parser.add_argument("--cleanlab", action="store_true", help="also run cleanlab on the same features")
    parser.add_argument("--models", action="store_true", help="also train on each set that has test images")
    parser.add_argument("--sheets", type=Path, help="a folder for contact sheets of false alarms and misses")
    parser.add_argument("--csv", type=Path, help="a file for all results, which is written after each set")
    args, results = parser.parse_args(), {}
    if not (args.drawn or len(args.sets) > 1 or any((one / "truth.csv").is_file() for one in args.sets)):
        parser.error("give two sets or --drawn, since the off-topic images of one set come from another")
    with tempfile.TemporaryDirectory() as scratch:
        drawn = [draw_set(name, Path(scratch, "drawn")) for name in SETS if args.drawn]
        for case in cases([*args.sets, *drawn], args.seed, Path(scratch, "planted")):
            if case.name in results:
                parser.error(f"two sets are called {case.name!r}")
            results[case.name] = run_case(case, args, Path(scratch, f"run {len(results)}"))
            if args.csv:
                pd.DataFrame(results).T.to_csv(args.csv, index_label="Set")
    print_tables(pd.DataFrame(results).T)


if __name__ == "__main__":
    main()
