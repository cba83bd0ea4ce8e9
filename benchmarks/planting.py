"""A copy of a folder of photos with known faults: wrong labels, damage, copies and photos of something else.

The damage shares no code with that from which the audit learns, or the audit would be tried on its own examples.
"""

import io
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter

from noisylab.datasets.images.decoder import decode
from noisylab.datasets.user.listing import list_images

TEST, WRONG, EACH_KIND, STRANGERS = 0.25, 0.15, 0.015, 0.03
"""Shares: of all photos for the test set, and of the rest for each fault."""
UNKNOWN = 200
"""At most this many more strangers are kept to try `predict` on."""
Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return decode(file.getvalue())


def _scaled(pixels: np.ndarray, factor: float) -> np.ndarray:
    height, width = (max(1, round(factor * side)) for side in pixels.shape[:2])
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.LANCZOS))


def _blur(share: float) -> Change:
    """The deviation is a share of the long side."""
    return lambda pixels, _: gaussian_filter(pixels.astype(float), share * max(pixels.shape[:2]), axes=(0, 1))


def _in_blocks(pixels: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return _scaled(pixels, 0.1).repeat(10, 0).repeat(10, 1)


def _window(share: float) -> Change:
    def cut(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = (round(share * side) for side in pixels.shape[:2])
        top, left = rng.integers(np.subtract(pixels.shape[:2], (height, width)) + 1)
        return pixels[top : top + height, left : left + width]

    return cut


DAMAGE: dict[str, tuple[str, Change]] = {
    "soft": ("blurred", _blur(1 / 160)),
    "blurred": ("blurred", _blur(1 / 70)),
    "dark": ("dark", lambda pixels, _: 0.15 * pixels),
    "overexposed": ("overexposed", lambda pixels, _: 3.0 * pixels + 60),
    "compressed": ("compressed", lambda pixels, _: _through_jpeg(pixels, 4)),
    "noisy": ("grainy", lambda pixels, rng: rng.normal(pixels, 35)),
    "pixelated": ("pixelated", _in_blocks),
}
"""Each kind, with the name that the audit should give it."""
COPIES: dict[str, Change] = {
    "shrunk": lambda pixels, _: _through_jpeg(_scaled(pixels, 2 / 3), 60),
    "mirrored": lambda pixels, _: pixels[:, ::-1],
    "turned": lambda pixels, rng: np.rot90(pixels, rng.integers(1, 4)),
    "trimmed": _window(0.95),
    "cropped": _window(0.8),
}


def plant(source: Path, strangers: Path | None, out: Path, seed: int) -> pd.DataFrame:
    """Writes the images, `train.csv` and `test.csv` to `out`. Without `strangers`, it plants no fault at all.

    Gives, by path, each image's `kind`, `label`, `true_label` and, for a copy, `original`.
    """
    rng, listing = np.random.default_rng(seed), list_images(source, None)
    table = pd.DataFrame({"file": [source / path for path in listing.paths], "true_label": listing.labels})
    table = table.iloc[rng.permutation(len(table))].assign(kind="sound", label=lambda rows: rows["true_label"])
    tests = round(TEST * len(table))
    kinds, rest = ["test"] * tests, len(table) - tests
    if strangers is not None:
        kinds += ["wrong"] * round(WRONG * rest) + [*DAMAGE, *COPIES] * max(4, round(EACH_KIND * rest))
    table["kind"] = kinds + ["sound"] * (len(table) - len(kinds))
    wrong = table["kind"] == "wrong"
    table.loc[wrong, "label"] = [rng.choice(np.setdiff1d(listing.classes, own)) for own in table["label"][wrong]]
    copies = table[table["kind"].isin(COPIES)]
    parts = [table.assign(kind=table["kind"].mask(table["kind"].isin(COPIES), "sound")), copies]
    if strangers is not None:
        files = rng.permutation([strangers / path for path in list_images(strangers, None).paths])
        kinds = (["stranger"] * round(STRANGERS * rest) + ["unknown"] * UNKNOWN)[: len(files)]
        labels = rng.choice(listing.classes, len(kinds))
        parts.append(pd.DataFrame({"file": files[: len(kinds)], "kind": kinds, "label": labels}))
    table = pd.concat(parts, ignore_index=True)
    out.mkdir(parents=True)
    stems = (out / str(number) for number in rng.permutation(len(table)))
    table["path"] = [_write(row.file, row.kind, stem, rng) for row, stem in zip(table.itertuples(), stems, strict=True)]
    unchanged = table[table["kind"] == "sound"].set_index("file")["path"]
    table["original"] = table["file"].map(unchanged).where(table["kind"].isin(COPIES))
    table = table.drop(columns="file").set_index("path")
    table[~table["kind"].isin(["test", "unknown"])]["label"].to_csv(out / "train.csv")
    table[table["kind"] == "test"]["label"].to_csv(out / "test.csv")
    return table


def _write(file: Path, kind: str, stem: Path, rng: np.random.Generator) -> str:
    change = DAMAGE[kind][1] if kind in DAMAGE else COPIES.get(kind)
    target = stem.with_suffix(file.suffix)
    if change is None:
        shutil.copyfile(file, target)
    else:
        Image.fromarray(change(decode(file), rng).round().clip(0, 255).astype(np.uint8)).save(target, quality=88)
    return target.name
