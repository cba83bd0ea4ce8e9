"""Tiny, learnable copies of every dataset in its original layout.

Each has 60 training images of the first three classes, and names all the classes of the real dataset.
"""

import gzip
import io
import pickle
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from noisylab.datasets.published.webvision import WNIDS

NAMES = ("fashion_mnist", "cifar10", "cifar100", "tiny_imagenet", "webvision50", "clothing1m", "food101n", "folder")
CLASSES = 3
TRAIN, VALIDATION, TEST = 60, 12, 18
HUMAN_SETS = {
    "cifar10": ("aggre_label", "random_label1", "random_label2", "random_label3", "worse_label"),
    "cifar100": ("noisy_label",),
}


def write_miniature(name: str, folder: Path) -> dict[str, str]:
    """Write the copy under `folder` and return its `datasets.NAME` section for params.yaml, with absolute paths."""
    if name == "fashion_sample":
        return {}
    root = Path(folder).absolute() / name
    root.mkdir(parents=True)
    section = _WRITERS[name](root, np.random.default_rng(0))
    return {key: str(value) for key, value in section.items()}


def labels(count):
    return np.arange(count) % CLASSES


def picture(label, rng, height, width):
    """Dark noise with one bright band, whose height and colour give the class. Flips and small shifts keep it."""
    image = rng.integers(0, 50, (height, width, 3), dtype=np.uint8)
    band = image[label * height // CLASSES : (label + 1) * height // CLASSES]
    band += 100
    band[..., label] += 100
    return image


def shown_class(image):
    """The class that `picture` drew."""
    return int(np.argmax([band.mean() for band in np.array_split(image, CLASSES)]))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_lines(path, lines):
    return write(path, "".join(f"{line}\n" for line in lines))


def write_photo(path, label, rng, side=None, grey=False):
    image = Image.fromarray(picture(label, rng, *((side, side) if side else rng.integers(40, 72, 2))))
    encoded = io.BytesIO()
    (image.convert("L") if grey else image).save(encoded, "JPEG", quality=90)
    return write(path, encoded.getvalue())


def pack(archive, root, *names):
    """A tar or zip file of the named entries of `root`."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w") as packed:
            for name in names:
                for path in (root / name, *sorted((root / name).rglob("*"))):
                    packed.write(path, path.relative_to(root))
    else:
        with tarfile.open(archive, "w:gz" if archive.suffix == ".gz" else "w") as packed:
            for name in names:
                packed.add(root / name, name)
    return archive


def write_torch_file(path, value):
    """What `torch.save` writes for a value without tensors."""
    with zipfile.ZipFile(path, "w") as packed:
        packed.writestr(zipfile.ZipInfo(f"{path.stem}/data.pkl"), pickle.dumps(value, protocol=2))
        packed.writestr(zipfile.ZipInfo(f"{path.stem}/version"), "3\n")
    return path


def _fashion_mnist(root, rng):
    for prefix, count in (("train", TRAIN), ("t10k", TEST)):
        images = np.array([picture(label, rng, 28, 28).max(axis=2) for label in labels(count)])
        files = {
            "images-idx3": struct.pack(">4I", 2051, count, 28, 28) + images.tobytes(),
            "labels-idx1": struct.pack(">2I", 2049, count) + labels(count).astype(np.uint8).tobytes(),
        }
        for kind, data in files.items():
            write(root / f"{prefix}-{kind}-ubyte.gz", gzip.compress(data, mtime=0))
    return {"path": root}


def _records(classes, rng, coarse=b""):
    planes = (picture(label, rng, 32, 32).transpose(2, 0, 1).tobytes() for label in classes)
    return b"".join(coarse + bytes([label]) + pixels for label, pixels in zip(classes, planes, strict=True))


def _human(path, name):
    """Set number k, counted from 0, has every fifth label wrong, starting at sample k."""
    stored = {"clean_label": labels(TRAIN)}
    for number, entry in enumerate(HUMAN_SETS[name]):
        stored[entry] = (labels(TRAIN) + (np.arange(TRAIN) % 5 == number)) % CLASSES
    return write_torch_file(path, stored)


def _cifar10(root, rng):
    folder = root / "cifar-10-batches-bin"
    for number, batch in enumerate(np.split(labels(TRAIN), 5), 1):
        write(folder / f"data_batch_{number}.bin", _records(batch, rng))
    write(folder / "test_batch.bin", _records(labels(TEST), rng))
    write_lines(folder / "batches.meta.txt", [*(f"thing_{number}" for number in range(10)), ""])
    return {"path": folder, "human_labels": _human(root / "CIFAR-10_human.pt", "cifar10")}


def _cifar100(root, rng):
    folder = root / "cifar-100-binary"
    for split, count in (("train", TRAIN), ("test", TEST)):
        write(folder / f"{split}.bin", _records(labels(count), rng, coarse=bytes([19])))
    write_lines(folder / "fine_label_names.txt", (f"thing_{number}" for number in range(100)))
    return {"path": folder, "human_labels": _human(root / "CIFAR-100_human.pt", "cifar100")}


def _tiny_imagenet(root, rng):
    folder = root / "tiny-imagenet-200"
    wnids = [f"n{number:08d}" for number in range(1, 201)]
    write_lines(folder / "wnids.txt", reversed(wnids))
    write_lines(folder / "words.txt", (f"n{number:08d}\tthing {number}, item" for number in range(300)))
    for number, label in enumerate(labels(TRAIN)):
        wnid = wnids[label]
        write_photo(folder / f"train/{wnid}/images/{wnid}_{number // CLASSES}.JPEG", label, rng, 64, grey=number == 4)
        write(folder / f"train/{wnid}/{wnid}_boxes.txt", "")
    rows = []
    for number, label in enumerate(labels(TEST)):
        write_photo(folder / f"val/images/val_{number}.JPEG", label, rng, 64)
        rows.append(f"val_{number}.JPEG\t{wnids[label]}\t0\t0\t63\t63")
    write_lines(folder / "val/val_annotations.txt", rows)
    write_photo(folder / "test/images/test_0.JPEG", 0, rng, 64)
    return {"path": folder}


def _webvision50(root, rng):
    from scipy.io import savemat

    folder, imagenet = root / "webvision", root / "ilsvrc12"
    wnids = [*WNIDS, "n01698640"]
    write_lines(folder / "info/synsets.txt", (f"{wnid} animal {number}, beast" for number, wnid in enumerate(wnids)))
    # Two query folders for each class, which reuse file names, and an image of class 50 in each list.
    train = [
        (f"google/q{2 * label + number % 2 + 1:04d}/{number // 6}.jpg", label)
        for number, label in enumerate(labels(TRAIN))
    ] + [("google/q0101/0.jpg", 50)]
    test = [(f"val{number:06d}.jpg", label) for number, label in enumerate([*labels(TEST), 50], 1)]
    for listed, pairs, below in (("train_filelist_google", train, "."), ("val_filelist", test, "val_images_256")):
        write_lines(folder / f"info/{listed}.txt", (f"{path} {label}" for path, label in pairs))
        for path, label in pairs:
            write_photo(folder / below / path, label % CLASSES, rng)

    # The devkit numbers its classes in an order of its own.
    unpacked = root / "ilsvrc12-unpacked"
    devkit = unpacked / "ILSVRC2012_devkit_t12"
    truth, ids = [50, *labels(TEST)], list(range(len(wnids), 0, -1))
    write_lines(devkit / "data/ILSVRC2012_validation_ground_truth.txt", (ids[label] for label in truth))
    synsets = np.array(sorted(zip(ids, wnids, strict=True)), [("ILSVRC2012_ID", object), ("WNID", object)])
    savemat(devkit / "data/meta.mat", {"synsets": synsets})
    files = [f"ILSVRC2012_val_{number:08d}.JPEG" for number in range(1, len(truth) + 1)]
    for file, label in zip(files, truth, strict=True):
        write_photo(unpacked / "val" / file, label % CLASSES, rng)
    pack(imagenet / "ILSVRC2012_img_val.tar", unpacked / "val", *files)
    pack(imagenet / "ILSVRC2012_devkit_t12.tar.gz", unpacked, devkit.name)
    return {"path": folder, "ilsvrc12_path": imagenet}


def _clothing1m(root, rng):
    counts = {"noisy_train": TRAIN, "clean_val": VALIDATION, "clean_test": TEST, "clean_train": 3}
    noisy, clean = [], []
    for part, (split, count) in enumerate(counts.items()):
        keys = [f"images/{number % 10}/{part:02d}/{number},{part}.jpg" for number in range(count)]
        write_lines(root / f"{split}_key_list.txt", keys)
        for key, label in zip(keys, labels(count), strict=True):
            write_photo(root / key, label, rng)
            (noisy if split == "noisy_train" else clean).append(f"{key} {label}")
            if split != "noisy_train":  # Clean images may have a noisy label as well.
                noisy.append(f"{key} 13")
    write_lines(root / "noisy_label_kv.txt", noisy)
    write_lines(root / "clean_label_kv.txt", clean)
    return {"path": root}


def _food101n(root, rng):
    folder, food101 = root / "Food-101N_release", root / "food-101"
    dishes = [f"dish_{number:03d}" for number in range(101)]
    classes = labels(TRAIN + VALIDATION + 2)
    keys = [f"{dishes[label]}/{number:032x}.jpg" for number, label in enumerate(classes)]
    for key, label in zip(keys, classes, strict=True):
        write_photo(folder / "images" / key, label, rng)
    write_lines(folder / "meta/classes.txt", ["class_name", *dishes])
    write_lines(folder / "meta/imagelist.tsv", ["class_name/key", *keys])
    header = "class_name/key\tverification_label"
    write_lines(folder / "meta/verified_train.tsv", [header, f"{keys[0]}\t1", f"{keys[1]}\t0"])
    flags = (f"{key}\t{int(number < VALIDATION)}" for number, key in enumerate(keys[TRAIN:]))
    write_lines(folder / "meta/verified_val.tsv", [header, *flags])

    ids = [f"{dishes[label]}/{1000 + number}" for number, label in enumerate(labels(TEST + 3))]
    for key, label in zip(ids, labels(TEST + 3), strict=True):
        write_photo(food101 / f"images/{key}.jpg", label, rng)
    write_lines(food101 / "meta/classes.txt", [dishes[1], dishes[0], *dishes[2:]])
    write_lines(food101 / "meta/test.txt", ids[:TEST])
    write_lines(food101 / "meta/train.txt", ids[TEST:])
    return {"path": folder, "food101_path": food101}


def _folder(root, rng):
    classes = ("bag", "boot", "shoe")
    rows = []
    for number, label in enumerate(labels(TRAIN + TEST)):
        path = f"{classes[label]}/{classes[label]} {number}.0 (red).jpg"
        write_photo(root / "photos" / path, label, rng)
        rows.append(f"{path},{classes[label]}")
    return {
        "kind": "folder",
        "path": root / "photos",
        "labels": write_lines(root / "train.csv", ["path,label", *rows[:TRAIN]]),
        "test_labels": write_lines(root / "test.csv", ["path,label", *rows[TRAIN:]]),
    }


_WRITERS = {
    "fashion_mnist": _fashion_mnist,
    "cifar10": _cifar10,
    "cifar100": _cifar100,
    "tiny_imagenet": _tiny_imagenet,
    "webvision50": _webvision50,
    "clothing1m": _clothing1m,
    "food101n": _food101n,
    "folder": _folder,
}
