"""Time and memory of `noisylab audit` on 20,000 images and on ten times as many, from an empty cache.

    python benchmarks/audit_scale.py data/cifar100n

audit_data.py writes the folder. Each image here joins the halves of two from it, so that there are enough. A small
backbone at 32 px keeps the features, whose cost is the same for each image, from hiding the rest. Each audit is a
process of its own. The last two give some of the images 2,000 random classes, with the features in the cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from noisylab.datasets.images.decoder import decode
from noisylab.features.backbone import find_backbone
from noisylab.utils.files import default_cache
from noisylab.utils.progress import Reporter

BACKBONE = "resnet18.a1_in1k"
SIZE = 32
PROGRAM = "import typer; from noisylab.cli.photos import audit; typer.run(audit)"


def run(title: str, arguments: list[object]) -> np.ndarray:
    """Wall seconds, CPU seconds and the peak of resident memory in GB."""
    started = time.perf_counter()
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments), "--quiet"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{title} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    figures = np.array([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak])
    print(f"{title:<36}{figures[0]:>8.1f}{figures[1]:>8.1f}{figures[2]:>9.2f}", flush=True)
    return figures


def write_images(data: Path, count: int, out: Path) -> pd.DataFrame:
    source, rng = pd.read_csv(data / "train-noisy_label.csv"), np.random.default_rng(0)
    images = np.stack([decode(data / path) for path in source["path"]])
    main, other = np.arange(count) % len(source), rng.integers(len(source), size=count)
    out.mkdir()
    for number in range(count):
        Image.fromarray(np.vstack([images[main[number], :16], images[other[number], 16:]])).save(out / f"{number}.ppm")
    return pd.DataFrame({"path": [f"{n}.ppm" for n in range(count)], "label": source["label"].to_numpy()[main]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=200_000)
    args = parser.parse_args()
    weights = find_backbone(BACKBONE, None, SIZE, default_cache(), Reporter()).weights
    print(f"{'':<36}{'wall s':>8}{'CPU s':>8}{'peak GB':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        labels, tenth = write_images(args.data, args.images, Path(scratch, "images")), args.images // 10

        def audit(title: str, rows: pd.DataFrame, cache: str) -> np.ndarray:
            rows.to_csv(Path(scratch, "labels.csv"), index=False)
            places = {"--labels": "labels.csv", "--out": "out", "--cache": cache}
            options = [part for flag, name in places.items() for part in (flag, Path(scratch, name))]
            options += ["--backbone", BACKBONE, "--weights", weights]
            return run(title, [Path(scratch, "images"), *options, "--image-size", SIZE])

        few, many = (audit(f"{count:,} images", labels[:count], f"cache{count}") for count in (tenth, args.images))
        wall, cpu, peak = many / few
        print(f"{'ten times the images':<36}{wall:>7.1f}×{cpu:>7.1f}×{peak:>8.1f}×")
        for count in (tenth, 2 * tenth):
            rows = labels[:count].assign(label=np.random.default_rng(0).permutation(count) % 2000)
            audit(f"{count:,} images in 2,000 classes", rows, f"cache{args.images}")


if __name__ == "__main__":
    main()
