"""Check and measure noisylab on a GPU, in slices of under ten minutes. The same command carries on.

    python benchmarks/gpu.py [--cifar100 PATH] [--rehearse]

In this order: every method's losses and gradients against the CPU's, eager and compiled; training speed beside the
usual script and the floor; and, given CIFAR-100, six cells of the papers' tables. It runs from a checkout, installed or
not, and needs no network, Snakemake or DVC.

Exit status: 0 all is done; 75 more is left; 1 all is done, and something failed; 2 it cannot run, and says why.
"""

import argparse
import math
import sys
from pathlib import Path

from gpu_parts.needs import CANNOT_RUN, missing_packages, use_this_checkout


def minutes(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a count of minutes")
    return float(text)


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser().resolve()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--rehearse", action="store_true", help="all of it in miniature, on the CPU")
    add("--cifar100", type=path, metavar="PATH", help="its archive or folder, in the binary or the Python layout")
    add("--minutes", type=minutes, default=9, help="of a slice, which finishes an item or an epoch at least (9)")
    add("--out", type=path, default="gpu-results", metavar="DIR", help="for results, summary and log (gpu-results)")
    add("--work", type=path, default="state/gpu", metavar="DIR", help="for shards, checkpoints, caches (state/gpu)")
    add("--only", action="append", metavar="WORDS", help="items with these words, such as 'speed' or 'compiled ccr'")
    add("--retry", action="store_true", help="try the items again that have failed")
    arguments = parser.parse_args()
    if missing := missing_packages():
        print(f"These packages are missing: {' '.join(missing)}", file=sys.stderr)
        return CANNOT_RUN
    use_this_checkout()
    from gpu_parts.command import run_slice

    return run_slice(arguments)


if __name__ == "__main__":
    sys.exit(main())
