"""The streaming feed against torchvision's ImageFolder with a DataLoader, on JPEG files of 256 px.

    python benchmarks/training/streaming.py [--photos DIR]

All give normalised batches of 64 random resized crops of 224 px, flipped at random, for one shuffled pass, the workers'
start included. They take turns, each in a process of its own, and the results are medians. Memory is the peak of the
proportional set sizes of that process and its workers.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageOps

from noisylab.shards.manifest import write_manifest
from noisylab.shards.read import Images, ShardedSplit
from noisylab.shards.write import LARGE_PER_SHARD, Sample, encode_compressed, write_split

BATCH, CLASSES, DISTINCT = 64, 10, 200
CONTENDERS = ("pillow", "fast", "ImageFolder")
"""The first two are the feed, by its recipe's `resize`."""


def drawn_pictures() -> Iterable[np.ndarray]:
    """Smooth colours with grain, which compress like photos."""
    rng = np.random.default_rng(0)
    for _ in range(DISTINCT):
        smooth = Image.fromarray(rng.integers(0, 256, (12, 16, 3), dtype=np.uint8)).resize((341, 256))
        yield (np.asarray(smooth) + rng.normal(0, 5, (256, 341, 3))).clip(0, 255).astype(np.uint8)


def real_pictures(folder: Path) -> Iterable[np.ndarray]:
    paths = sorted(folder.rglob("*.jpg")) or sys.exit(f"{folder} holds no .jpg file")
    for path in np.random.default_rng(0).choice(paths, DISTINCT):
        yield np.asarray(ImageOps.cover(Image.open(path).convert("RGB"), (256, 256)))


def make_data(folder: Path, count: int, photos: Path | None) -> None:
    """The same bytes as files and as shards."""
    pictures = [
        encode_compressed(one, lossless=False) for one in (real_pictures(photos) if photos else drawn_pictures())
    ]
    for number in range(count):
        path = folder / "files" / str(number % CLASSES) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pictures[number % DISTINCT][1])

    def samples(chunk: np.ndarray) -> Iterable[Sample]:
        return (Sample(number, number % CLASSES, pictures[number % DISTINCT]) for number in chunk.tolist())

    write_split(folder / "shards", "train", range(count), samples, per_shard=LARGE_PER_SHARD)
    write_manifest(folder / "shards", {"shape": None})


def cpu() -> float:
    """The seconds that this process and its workers have used, ended or not."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def one_pass(contender: str, folder: Path, workers: int) -> None:
    import torch
    from torchvision import datasets, transforms

    from noisylab.training.data.feeds import IMAGENET, InputTransform
    from noisylab.training.data.streaming import StreamingFeed

    torch.set_num_threads(1)
    started, used = time.perf_counter(), cpu()
    if contender != "ImageFolder":
        split = ShardedSplit(folder / "shards")
        images, transform = Images(split, None, np.arange(len(split))), InputTransform(*IMAGENET, 224, "resized_crop")
        steps = np.split(np.random.default_rng(0).permutation(len(split)), range(BATCH, len(split), BATCH))
        feed = StreamingFeed(images, split.labels, transform, torch.device("cpu"), workers, contender)
        batches = feed.batches(steps, (0,))
    else:
        crop = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
        files = datasets.ImageFolder(folder / "files", transforms.Compose([*crop, transforms.Normalize(*IMAGENET)]))
        batches = torch.utils.data.DataLoader(files, BATCH, shuffle=True, num_workers=workers)
    count = sum(len(batch[0]) for batch in batches)
    print(json.dumps({"count": count, "seconds": time.perf_counter() - started, "cpu": cpu() - used}))


def measure(contender: str, folder: Path, workers: int) -> dict[str, float]:
    command = [sys.executable, __file__, "--workers", str(workers), "--one-pass", contender, str(folder)]
    process, peak = psutil.Popen(command, stdout=subprocess.PIPE), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_full_info().pss for one in [process, *process.children(recursive=True)]))
        time.sleep(0.5)
    return json.load(process.stdout) | {"megabytes": peak / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--photos", type=Path, help="a folder of JPEG files to use in place of drawn pictures")
    parser.add_argument("--one-pass", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one_pass:
        return one_pass(arguments.one_pass[0], Path(arguments.one_pass[1]), arguments.workers)
    for count in arguments.images:
        with tempfile.TemporaryDirectory() as folder:
            make_data(Path(folder), count, arguments.photos)
            rounds = [
                {contender: measure(contender, Path(folder), arguments.workers) for contender in CONTENDERS}
                for _ in range(arguments.rounds)
            ]
        results = {
            contender: {name: np.median([one[contender][name] for one in rounds]) for name in figures}
            for contender, figures in rounds[0].items()
        }
        for contender, result in results.items():
            ratio = results["ImageFolder"]["seconds"] / result["seconds"]
            figures = "{seconds:6.1f} s  {cpu:6.1f} CPU s  {megabytes:5.0f} MB".format(**result)
            print(f"{result['count']:6.0f} images  {contender:12} {figures}  {ratio:.2f}x the speed of ImageFolder")


if __name__ == "__main__":
    main()
