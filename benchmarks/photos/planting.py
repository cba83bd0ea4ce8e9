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

TEST, WRONG, EACH_KIND, OFF_TOPIC = 0.25, 0.15, 0.015, 0.03
"""Shares: of all photos for the test set, and of the rest for each fault."""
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


def plant(source: Path, off_topic: Path, out: Path, seed: int) -> None:
    """Write the class folders `out/photos`, which have the faults, and `out/test`, which have none.

    `out/truth.csv` gives the `path` in `photos`, `kind` and `true_label` of each image, and a duplicate's `original`.
    A kind is `sound`, `wrong` for a wrong label, `stranger` for an image from `off_topic`, or one of the keys above.
    """
    rng, listing = np.random.default_rng(seed), list_images(source, None)
    table = pd.DataFrame({"file": [source / path for path in listing.paths], "true_label": listing.labels})
    table = table.iloc[rng.permutation(len(table))].assign(label=lambda rows: rows["true_label"])
    tests = round(TEST * len(table))
    rest = len(table) - tests
    kinds = ["test"] * tests + ["wrong"] * round(WRONG * rest) + [*DAMAGE, *COPIES] * max(2, round(EACH_KIND * rest))
    table["kind"] = kinds + ["sound"] * (len(table) - len(kinds))
    wrong = table["kind"] == "wrong"
    table.loc[wrong, "label"] = [rng.choice(np.setdiff1d(listing.classes, own)) for own in table["label"][wrong]]
    copied = table["kind"].isin(COPIES)
    files = rng.permutation([off_topic / path for path in list_images(off_topic, None).paths])
    others = pd.DataFrame({"file": files[: round(OFF_TOPIC * rest)], "kind": "stranger"})
    others["label"] = rng.choice(listing.classes, len(others))
    table = pd.concat(
        [table.assign(kind=table["kind"].mask(copied, "sound")), table[copied], others], ignore_index=True
    )
    names = zip(table["label"], rng.permutation(len(table)), table["file"], strict=True)
    table["path"] = [f"{label}/{number}{file.suffix}" for label, number, file in names]
    for row in table.itertuples():
        _write(row.file, row.kind, out / ("test" if row.kind == "test" else "photos") / row.path, rng)
    unchanged = table[table["kind"] == "sound"].set_index("file")["path"]
    table["original"] = table["file"].map(unchanged).where(table["kind"].isin(COPIES))
    table[table["kind"] != "test"][["path", "kind", "true_label", "original"]].to_csv(out / "truth.csv", index=False)


def _write(file: Path, kind: str, target: Path, rng: np.random.Generator) -> None:
    change = DAMAGE[kind][1] if kind in DAMAGE else COPIES.get(kind)
    target.parent.mkdir(parents=True, exist_ok=True)
    if change is None:
        shutil.copyfile(file, target)
    else:
        Image.fromarray(change(decode(file), rng).round().clip(0, 255).astype(np.uint8)).save(target, quality=88)
