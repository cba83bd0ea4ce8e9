"""Write CIFAR with its human labels as a user would hold it: PNG files and `path,label` lists.

    python benchmarks/photos/audit_data.py cifar10 data/cifar10n      # the first 5,000 training and 2,000 test images
    python benchmarks/photos/audit_data.py cifar100 data/cifar100n    # all 60,000 images

The labels are CIFAR-N (Wei, Zhu, Cheng, Liu, Niu and Liu, ICLR 2022, and their crowd workers), CC BY-NC 4.0.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from noisylab.datasets.fetch.download import fetch
from noisylab.datasets.published import cifar
from noisylab.datasets.published import cifar_n as human
from noisylab.datasets.source import Location
from noisylab.noise.names import HUMAN_ENTRIES
from noisylab.utils.files import write_file
from noisylab.utils.spreadsheets import csv_text

COUNTS = {"cifar10": {"train": 5000, "test": 2000}, "cifar100": {"train": 50_000, "test": 10_000}}
LISTS = {"cifar10": ("random1", "worst"), "cifar100": ("fine",)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=COUNTS)
    parser.add_argument("out", type=Path)
    parser.add_argument("--path", type=Path, help="a copy of the dataset, in place of a download")
    parser.add_argument("--human-labels", type=Path, help="a copy of the CIFAR-N file, in place of a download")
    args = parser.parse_args()
    paths = {key: getattr(args, key).resolve() for key in ("path", "human_labels") if getattr(args, key)}
    with tempfile.TemporaryDirectory() as scratch:
        location = Location(paths, Path(scratch, "downloads"), Path(scratch, "cache"))
        for download in cifar.downloads(args.name, location):
            fetch(download, location.downloads)
        crowd = args.human_labels or fetch(human.download(args.name), location.downloads)
        dataset = cifar.read(args.name, location)
        for split, count in COUNTS[args.name].items():
            names = [f"{split}/{number:05d}.png" for number in range(count)]
            (args.out / split).mkdir(parents=True, exist_ok=True)
            for number, name in enumerate(names):
                Image.fromarray(dataset.splits[split].image(number)).save(args.out / name)
            true = dataset.splits[split].labels[:count]
            lists = {"clean_label": true}
            for label_set in LISTS[args.name] if split == "train" else ():
                title = HUMAN_ENTRIES[args.name][label_set]
                lists[title] = human.read_human(args.name, label_set, crowd, true, np.arange(count))
            for title, labels in lists.items():
                rows = zip(names, (dataset.classes[label] for label in labels), strict=True)
                write_file(args.out / f"{split}-{title}.csv", csv_text(("path", "label"), rows))


if __name__ == "__main__":
    main()
