"""Time and memory of `noisylab audit` on 20,000 images and on ten times as many, and what a second audit reads.

    python benchmarks/photos/audit_scale.py data/cifar100n/train-noisy_label.csv

audit_data.py writes such a list of 32-pixel images. Each image here joins the halves of two from it, so that there are
enough. A small backbone at 32 px keeps the features, whose cost is the same for each image, from hiding the rest.

Each audit is a process of its own, and starts from an empty cache unless it is a second one. An audit of 200 images
measures the start-up, which would otherwise flatter the larger audit. The count of images that an audit opens comes
from Python's audit hook for `open`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from noisylab.datasets.fetch.digests import SETTLE_NS
from noisylab.datasets.images.decoder import decode
from noisylab.features.backbone import find_backbone
from noisylab.utils.files import default_cache
from noisylab.utils.progress import Reporter

BACKBONE, SIZE = "resnet18.a1_in1k", 32
START_UP_IMAGES, MANY_CLASSES = 200, 2000
PROGRAM = """
import sys
import typer
from noisylab.cli.photos import audit

opened = set()
sys.addaudithook(lambda event, given: event == "open" and str(given[0]).endswith(".ppm") and opened.add(str(given[0])))
try:
    typer.run(audit)
finally:
    print(len(opened))
"""


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_gb: float
    images_opened: int


def run(title: str, arguments: list[object]) -> Cost:
    started = time.perf_counter()
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments), "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"The audit of {title} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    cost = Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak, int(printed.split()[-1]))
    print(f"{title:<36}{cost[0]:>8.1f}{cost[1]:>8.1f}{cost[2]:>9.2f}{cost[3]:>15,}", flush=True)
    return cost


def write_images(labels: Path, count: int, out: Path) -> pd.DataFrame:
    source, rng = pd.read_csv(labels)[:count], np.random.default_rng(0)
    images = np.stack([decode(labels.parent / path) for path in source["path"]])
    main, other = np.arange(count) % len(source), rng.integers(len(source), size=count)
    out.mkdir()
    for number in range(count):
        Image.fromarray(np.vstack([images[main[number], :16], images[other[number], 16:]])).save(out / f"{number}.ppm")
    time.sleep(SETTLE_NS / 1e9)  # The digest of a younger file is not remembered.
    return pd.DataFrame({"path": [f"{n}.ppm" for n in range(count)], "label": source["label"].to_numpy()[main]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path, help="a `path,label` list, with paths relative to its folder")
    parser.add_argument("--images", type=int, default=200_000, help="in the larger audit")
    parser.add_argument("--backbone", default=BACKBONE, help="a timm name")
    parser.add_argument("--weights", type=Path, help="the backbone's, in place of a download")
    parser.add_argument("--many-classes", action="store_true", help=f"add audits with {MANY_CLASSES:,} random classes")
    args = parser.parse_args()
    counts = START_UP_IMAGES, args.images // 10, args.images
    if counts[1] <= START_UP_IMAGES:
        parser.error(f"--images must be at least {10 * (START_UP_IMAGES + 1):,}")
    weights = find_backbone(args.backbone, args.weights, SIZE, default_cache(), Reporter()).weights
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        labels = write_images(args.labels, args.images, scratch / "images")

        def audit(title: str, rows: pd.DataFrame, name: int) -> Cost:
            rows.to_csv(scratch / "labels.csv", index=False)
            options = ["--labels", scratch / "labels.csv", "--out", scratch / f"out{name}"]
            options += ["--cache", scratch / f"cache{name}", "--backbone", args.backbone, "--weights", weights]
            return run(title, [scratch / "images", *options, "--image-size", SIZE])

        print(f"{'':<36}{'wall s':>8}{'CPU s':>8}{'peak GB':>9}{'images opened':>15}")
        start, few, many = (audit(f"{count:,} images", labels[:count], count) for count in counts)
        again = audit(f"{args.images:,} images again", labels, args.images)
        for count in (counts[1], 2 * counts[1]) if args.many_classes else ():
            rows = labels[:count].assign(label=np.random.default_rng(0).permutation(count) % MANY_CLASSES)
            audit(f"{count:,} images in {MANY_CLASSES:,} classes", rows, args.images)

    print(f"\nTime per image at {counts[2]:,} against {counts[1]:,}:")
    for column, clock in enumerate(("wall", "CPU")):
        whole = (many[column] / counts[2]) / (few[column] / counts[1])
        small, large = (
            (one[column] - start[column]) / (n - counts[0]) for one, n in zip((few, many), counts[1:], strict=True)
        )
        print(f"  {clock}: {whole:.2f} times, and {large / small:.2f} times without the start-up")
    print(f"Peak memory at {counts[2]:,}: {many.peak_gb:.2f} GB")
    print(f"The second audit opened {again.images_opened:,} images, and the first {many.images_opened:,}.")


if __name__ == "__main__":
    main()
