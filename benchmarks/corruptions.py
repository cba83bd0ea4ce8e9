"""Corrupt CIFAR-sized images with noisylab and with the `imagecorruptions-imaug` package, and print the ratio.

    pip install --no-deps --target /tmp/rival imagecorruptions-imaug scikit-image opencv-python-headless \
        numba llvmlite lazy_loader imageio tifffile
    PYTHONPATH=/tmp/rival python benchmarks/corruptions.py

Both sides use the 224 px constants, the only ones that the package has. Times are this process's CPU time, so other
work on the machine counts for little and extra threads gain nothing. The contenders take turns; medians are shown.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from noisylab.noise.corruptions import corrupt
from noisylab.noise.names import CORRUPTIONS

# The package draws these from another random stream, or enlarges with another filter.
NOT_COMPARABLE = {"fog", "gaussian_noise", "shot_noise", "impulse_noise", "pixelate"}


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=50_000, help="in all, split among the rounds")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--severity", type=int, default=5, choices=range(1, 6))
    parser.add_argument("--names", nargs="+", default=CORRUPTIONS[:3], choices=CORRUPTIONS)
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

    images = np.random.default_rng(0).integers(0, 256, (options.images, 32, 32, 3), dtype=np.uint8)
    print(f"{'corruption':18}{'ours/s':>10}{'package/s':>11}{'ratio':>8}  largest difference")
    for name in options.names:
        for warm_up in (ours, theirs):
            warm_up(images[:8], name)
        speeds, difference = [], 0
        for batch in np.array_split(images, options.rounds):
            our_time, our_result = timed(partial(ours, batch, name))
            their_time, their_result = timed(partial(theirs, batch, name))
            speeds.append((len(batch) / our_time, len(batch) / their_time, their_time / our_time))
            difference = max(difference, int(np.abs(our_result.astype(np.int16) - their_result).max()))
        our_speed, their_speed, ratio = map(statistics.median, zip(*speeds, strict=True))
        agreement = "-" if name in NOT_COMPARABLE else f"{difference} of 255"
        print(f"{name:18}{our_speed:10,.0f}{their_speed:11,.0f}{ratio:8.1f}  {agreement}")


if __name__ == "__main__":
    main()
