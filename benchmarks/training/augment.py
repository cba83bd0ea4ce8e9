"""RandAugment with cutout: noisylab on whole batches against torchvision on each image, on one thread of the CPU.

Every contender starts from decoded images in its own layout and ends with a uint8 batch. torchvision runs
`RandAugment` and `RandomErasing`, on PIL images and on tensors, in its first and second interface; the ratio is to
the fastest of the four. Times are this process's CPU time. The contenders take turns; medians are shown.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torchvision import transforms as v1
from torchvision.transforms import v2

from noisylab.training.augment.pixel_operations import GREY
from noisylab.training.augment.randaugment import DRAWS, rand_augment

OURS = "noisylab"


def pictures(count: int, side: int) -> Tensor:
    """(B, H, W, 3) coloured patches with grain."""
    patches = functional.interpolate(torch.rand(count, 3, 6, 6), side, mode="bilinear")
    return (225 * patches + 30 * torch.rand(patches.shape)).byte().permute(0, 2, 3, 1).contiguous()


def contenders(pixels: Tensor) -> dict[str, Callable[[], Tensor]]:
    rng = np.random.default_rng(0)
    as_pil = [Image.fromarray(image.numpy()) for image in pixels]
    as_tensors = list(pixels.permute(0, 3, 1, 2).contiguous())

    def each(images: list, *steps: Callable) -> Callable[[], Tensor]:
        transform = v1.Compose(steps)
        return lambda: torch.stack([transform(image) for image in images])

    found = {OURS: lambda: rand_augment(pixels, rng.random((len(pixels), DRAWS)))}
    for name, module in (("v1", v1), ("v2", v2)):
        augment = module.RandAugment(fill=GREY)
        erase = module.RandomErasing(1, scale=(0.01, 0.25), ratio=(1, 1), value=GREY, inplace=True)
        found[f"{name} PIL"] = each(as_pil, augment, module.PILToTensor(), erase)
        found[f"{name} tensor"] = each([image.clone() for image in as_tensors], augment, erase)
    return found


def seconds(work: Callable[[], Tensor], batches: int) -> float:
    start = time.process_time()
    for _ in range(batches):
        work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sides", type=int, nargs="+", default=[32, 224])
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 64, 256])
    parser.add_argument("--images", type=int, default=256, help="for each contender in each round")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if min(options.rounds, options.images, *options.batch_sizes) < 1:
        parser.error("rounds, images and batch sizes must be 1 or more")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"{'side':>5}{'batch':>7}{'ours/s':>10}{'torchvision/s':>15}{'ratio':>7}{'range':>14}  torchvision's fastest")
    for side in options.sides:
        for size in options.batch_sizes:
            work, batches = contenders(pictures(size, side)), -(-options.images // size)
            turns = [{name: seconds(one, batches) for name, one in work.items()} for _ in range(1 + options.rounds)]
            times = {name: np.array([turn[name] for turn in turns[1:]]) for name in work}  # The first warms up.
            speeds = {name: size * batches / statistics.median(taken) for name, taken in times.items()}
            rival = max(speeds.keys() - {OURS}, key=speeds.__getitem__)
            low, ratio, high = np.quantile(times[rival] / times[OURS], [0, 0.5, 1])
            spread = f"{low:.1f} to {high:.1f}"
            print(f"{side:5}{size:7}{speeds[OURS]:10,.0f}{speeds[rival]:15,.0f}{ratio:7.1f}{spread:>14}  {rival}")


if __name__ == "__main__":
    main()
