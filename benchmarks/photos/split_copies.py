"""Plant copies of test images among the training images, and count what the check between splits finds.

    python benchmarks/photos/split_copies.py flowers trashnet

A quarter of each folder's images is the test set. The pairs among the folder's own files are printed, so that you can
look at them: each is a false pair, or a copy that the folder had already.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.images.decoder import decode
from noisylab.datasets.images.duplicates import find_duplicates
from noisylab.datasets.user.listing import list_images


def scaled(image: Image.Image, factor: float, how: Image.Resampling = Image.Resampling.LANCZOS) -> Image.Image:
    return image.resize((round(image.width * factor), round(image.height * factor)), how)


COPIES: dict[str, Callable[[Image.Image, Path], None]] = {
    "PNG": lambda image, file: image.save(file, "PNG", compress_level=1),
    "JPEG 90": lambda image, file: image.save(file, "JPEG", quality=90),
    "JPEG 75": lambda image, file: image.save(file, "JPEG", quality=75),
    "JPEG 40": lambda image, file: image.save(file, "JPEG", quality=40),
    "WebP": lambda image, file: image.save(file, "WEBP", method=0),
    "half size, JPEG 60": lambda image, file: scaled(image, 0.5).save(file, "JPEG", quality=60),
    "enlarged": lambda image, file: scaled(image, 1.3, Image.Resampling.BILINEAR).save(file, "JPEG", quality=85),
    "nearest neighbour": lambda image, file: scaled(image, 0.7, Image.Resampling.NEAREST).save(file, "JPEG"),
    "224 x 224": lambda image, file: image.resize((224, 224)).save(file, "JPEG"),
}


def measure(source: Path, scratch: Path, each_kind: int, seed: int) -> dict[str, float]:
    rng, paths = np.random.default_rng(seed), list_images(source).paths
    root, tested = shutil.copytree(source, scratch / "photos"), rng.permutation(paths)[: len(paths) // 4].tolist()
    planted = {}
    for number, (kind, save) in enumerate(COPIES.items()):
        for at, path in enumerate(rng.permutation(tested)[:each_kind].tolist()):
            save(Image.fromarray(decode(root / path)), root / (name := f"copy-{number}-{at}"))
            planted[name] = kind
    ranks = dict.fromkeys([*paths, *planted], 1) | dict.fromkeys(tested, 0)
    digests = dict(zip(ranks, map(str, file_digests(root, list(ranks), scratch)), strict=True))
    seconds = []
    for _ in range(2):
        start = time.process_time()
        pairs = find_duplicates(root, digests, ranks, scratch).pairs
        seconds.append(time.process_time() - start)
    found = {path for path, other in pairs if ranks[other] == 0}
    own = [pair for pair in pairs if planted.keys().isdisjoint(pair) and digests[pair[0]] != digests[pair[1]]]
    print(*(f"{source / one}  {source / other}\n" for one, other in own), sep="", end="")
    recall = pd.Series([100 * (name in found) for name in planted]).groupby(list(planted.values()), sort=False).mean()
    return {
        "images": len(paths),
        **{f"found, %: {kind}": share for kind, share in recall.items()},
        "found, %: all": recall.mean(),
        "own pairs with different bytes": len(own),
        "CPU ms an image": 1000 * seconds[0] / len(ranks),
        "the same, cached": 1000 * seconds[1] / len(ranks),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+", help="folders with a folder for each class")
    parser.add_argument("--each-kind", type=int, default=25, help="how many copies of each kind are planted")
    parser.add_argument("--seed", type=int, default=1)
    args, columns = parser.parse_args(), {}
    for folder in args.photos:
        with tempfile.TemporaryDirectory() as scratch:
            columns[folder.name] = measure(folder, Path(scratch), args.each_kind, args.seed)
    print(pd.DataFrame(columns).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
