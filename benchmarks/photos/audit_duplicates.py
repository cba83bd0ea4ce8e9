"""Which duplicates and scenes the audit finds in folders of photos, and what the search costs.

    python benchmarks/photos/audit_duplicates.py flowers trashnet --plant 10 --sheets sheets
    python benchmarks/photos/audit_duplicates.py ultrasound --known ultrasound.csv

Recall is measured on planted duplicates, or on a list with the columns `path` and `group`. Every other duplicate is
drawn beside its original on a contact sheet, since only a look can tell whether it is false.
"""

import argparse
import itertools
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from planting import COPIES, Change

from noisylab.audit.inputs import Inputs
from noisylab.audit.scan.copies import find_copies, verified_originals
from noisylab.audit.scan.scanner import open_scanner
from noisylab.datasets.images.decoder import decode
from noisylab.datasets.user.listing import list_images
from noisylab.utils.progress import Reporter

KINDS: dict[str, tuple[Change, int]] = {name: (change, 88) for name, change in COPIES.items()} | {
    "brightened": (lambda pixels, _: (1.2 * pixels).clip(max=255).astype(np.uint8), 88),
    "recompressed": (lambda pixels, _: pixels, 40),
}
"""Each change, with the JPEG quality at which its result is saved."""
Pairs = list[tuple[str, str]]


def plant(root: Path, labels: dict[str, str], each_kind: int, seed: int) -> dict[str, Pairs]:
    """Adds duplicates to the folder and to `labels`, and returns them with their sources."""
    rng = np.random.default_rng(seed)
    planted: dict[str, Pairs] = {}
    for number, source in enumerate(rng.permutation(list(labels))[: each_kind * len(KINDS)].tolist()):
        kind, (change, quality) = list(KINDS.items())[number % len(KINDS)]
        Image.fromarray(change(decode(root / source), rng)).save(root / (path := f"{number}.jpg"), quality=quality)
        labels[path] = labels[source]
        planted.setdefault(kind, []).append((path, source))
    return planted


def contact_sheet(root: Path, pairs: Pairs, file: Path, side: int = 160, across: int = 4) -> None:
    sheet = Image.new("RGB", (across * (2 * side + 8), -(-len(pairs) // across) * (side + 8)), "white")
    for number, pair in enumerate(pairs):
        top, left = number // across * (side + 8), number % across * (2 * side + 8)
        for at, path in enumerate(pair):
            sheet.paste(Image.fromarray(decode(root / path)).resize((side, side)), (left + at * side, top))
    file.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(file)


def measure(source: Path, scratch: Path, args: argparse.Namespace) -> dict[str, object]:
    root = shutil.copytree(source, scratch / "photos")
    labels = dict(list_images(root).by_path)
    known = plant(root, labels, args.plant, args.seed)
    if args.known:
        listed = pd.read_csv(args.known).groupby("group")["path"]
        known["listed"] = [pair for _, paths in listed for pair in itertools.combinations(paths, 2)]
    with open_scanner(Inputs(root, cache=args.cache or scratch / "cache"), Reporter(quiet=True)) as scanner:
        start = time.process_time()
        digests, _ = scanner.scan(list(labels))
        scanned = time.process_time()
        groups, scenes = find_copies(scanner, digests, labels, mirror=True)
        rows = verified_originals(scanner, digests, groups, np.zeros(len(groups), bool))
        cost = (time.process_time() - scanned) / (scanned - start)
    paths = list(digests)
    original, scene = (
        dict(zip(paths, np.array(paths)[rows].tolist(), strict=True)),
        dict(zip(paths, scenes, strict=True)),
    )
    expected = {frozenset(pair) for pairs in known.values() for pair in pairs}
    others = [pair for pair in original.items() if digests[pair[0]] != digests[pair[1]] and set(pair) not in expected]
    if others and args.sheets:
        contact_sheet(root, others, args.sheets / f"{source.name}.png")
    results: dict[str, object] = {"images": len(paths), "other duplicates": len(others)}
    for kind, pairs in known.items():
        found, joined = (sum(numbers[one] == numbers[other] for one, other in pairs) for numbers in (original, scene))
        results[f"{kind}: duplicates / in one scene / all"] = f"{found} / {joined} / {len(pairs)}"
    results |= {"scenes": len(set(scenes)), "largest scene": np.bincount(scenes).max()}
    if scanner.computed == len(set(digests.values())):
        results["CPU time of the search over that of the features"] = f"{cost:.2f}"
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+", help="folders with a folder for each class")
    parser.add_argument("--plant", type=int, default=0, help="how many duplicates of each kind are planted")
    parser.add_argument("--known", type=Path, help="a list of known groups")
    parser.add_argument("--sheets", type=Path, help="a folder for the contact sheets")
    parser.add_argument("--cache", type=Path, help="a photo cache to use, in which case no time is measured")
    parser.add_argument("--seed", type=int, default=1)
    args, columns = parser.parse_args(), {}
    for folder in args.photos:
        with tempfile.TemporaryDirectory() as scratch:
            columns[folder.name] = measure(folder, Path(scratch), args)
    print(pd.DataFrame(columns).to_string())


if __name__ == "__main__":
    main()
