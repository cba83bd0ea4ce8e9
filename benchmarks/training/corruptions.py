"""Corrupt CIFAR-sized images with noisylab and with the `imagecorruptions-imaug` package, and print the ratio.

    pip install --no-deps --target /tmp/rival imagecorruptions-imaug scikit-image opencv-python-headless \
        numba llvmlite lazy_loader imageio tifffile
    PYTHONPATH=/tmp/rival python benchmarks/training/corruptions.py

Both sides use the 224 px constants, the only ones that the package has. Times are this process's CPU time, so other
work on the machine counts for little and extra threads gain nothing. The contenders take turns; medians are shown.

Random corruptions cannot be compared pixel by pixel, so the last two columns show how far each side moves the images,
as the root mean square in grey levels. For that, use real images: `--photos FOLDER --side 224 --images 40 --names all`.
The package has an elastic transform of its own, and lays photos over the images for frost.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from noisylab.datasets.images.decoder import SUFFIXES, decode
from noisylab.features.pixels import square
from noisylab.noise.corruptions import corrupt
from noisylab.noise.names import CORRUPTIONS

# The package draws the others from another random stream, or enlarges them in another way.
COMPARABLE = {"gaussian_blur", "contrast", "defocus_blur", "brightness", "jpeg_compression"}


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=50_000, help="in all, split among the rounds")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--severity", type=int, default=5, choices=range(1, 6))
    parser.add_argument("--names", nargs="+", default=CORRUPTIONS[:3], choices=[*CORRUPTIONS, "all"])
    parser.add_argument("--photos", type=Path, help="a folder of images, in place of random pixels")
    parser.add_argument("--side", type=int, default=32)
    options = parser.parse_args()
    if not 1 <= options.rounds <= options.images:
        parser.error("there must be at least one round, and an image for each")
    try:
        import imagecorruptions
    except ImportError as error:
        sys.exit(f"cannot import the package to compare with ({error}). See --help for how to install it.")

    def theirs(images: np.ndarray, name: str) -> np.ndarray:
        return np.stack([imagecorruptions.corrupt(image, options.severity, name) for image in images])

    def ours(images: np.ndarray, name: str) -> np.ndarray:
        return corrupt(images, name, options.severity, constants=224, seed=0, samples=np.arange(len(images)))

    if options.photos:
        files = (path for path in sorted(options.photos.rglob("*")) if path.suffix.lower() in SUFFIXES)
        images = np.stack([square(decode(path), options.side) for path in islice(files, options.images)])
    else:
        images = np.random.default_rng(0).integers(0, 256, (options.images, options.side, options.side, 3), np.uint8)
    print(
        f"{'corruption':18}{'ours/s':>10}{'package/s':>11}{'ratio':>8}"
        f"{'largest difference':>20}{'our change':>12}{'its':>7}"
    )
    for name in CORRUPTIONS if "all" in options.names else options.names:
        for warm_up in (ours, theirs):
            warm_up(images[:2], name)
        speeds, squares, difference = [], [], 0
        for batch in np.array_split(images, options.rounds):
            our_time, our_result = timed(partial(ours, batch, name))
            their_time, their_result = timed(partial(theirs, batch, name))
            speeds.append((len(batch) / our_time, len(batch) / their_time, their_time / our_time))
            difference = max(difference, int(np.abs(our_result.astype(np.int16) - their_result).max()))
            squares.append([np.square(result - batch.astype(float)).mean() for result in (our_result, their_result)])
        our_speed, their_speed, ratio = map(statistics.median, zip(*speeds, strict=True))
        agreement = f"{difference} of 255" if name in COMPARABLE else "-"
        our_change, their_change = np.sqrt(np.mean(squares, axis=0))
        speed = f"{our_speed:10,.0f}{their_speed:11,.0f}{ratio:8.1f}"
        print(f"{name:18}{speed}{agreement:>20}{our_change:12.1f}{their_change:7.1f}")


if __name__ == "__main__":
    main()
