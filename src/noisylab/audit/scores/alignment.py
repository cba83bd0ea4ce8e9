"""Laying one picture over another: by a turn, a mirror, and a stretch and shift along each axis.

Stacks of P pairs are aligned at once. A window is (2, 2): for rows and for columns, its centre and its length, with the
whole image from -0.5 to 0.5.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from noisylab.features.embedding import unit

SHARES = (1.0, 0.9, 0.8, 0.7, 0.6)
"""The lengths of the windows from which a search starts."""
PLACEMENT = np.dtype([("swapped", bool), ("turn", np.int8), ("window", np.float32, (2, 2))])
"""How the second image of a pair (the first, if `swapped`) lies on the other: its index in `orientations`, and the
window of the other image that it covers."""
FIT = np.dtype([(name, np.float32) for name in ("detail", "chance", "gap", "spot")])
"""How well two aligned images fit. `detail` is the correlation of their details, and `chance` that of one with itself
upside down, which any like pattern would reach. `gap` is their mean difference in levels, and `spot` is by how much the
largest difference exceeds that once their exposures are matched."""
_COARSE, _STEP, _MOST_STEPS = 8, 0.05, 4
_MARGIN = 0.025
"""Of a cropped picture, this share along each edge is not compared, since cropping tools leave marks there."""
_FEWEST_PIXELS = 12
"""Two images must share this many pixels along each side. On a smooth image, a window can shrink to nothing."""
_SOFTNESS, _OWN_SOFTNESS = 0.85, 0.3
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Overlay(NamedTuple):
    """Two (P, size, size) stacks that show the same part of a picture wherever `inside` is 1."""

    whole: np.ndarray
    part: np.ndarray
    inside: np.ndarray
    placements: np.ndarray

    def fits(self) -> np.ndarray:
        """(P,) of the type FIT."""
        inside = self.inside[:, :-2, :-2] * self.inside[:, 2:, 2:]
        bends = [(np.diff(one, 2, 1)[:, :, 1:-1] + np.diff(one, 2, 2)[:, 1:-1]) * inside for one in self[:2]]
        # The root lets faint texture count beside an outline, which similar things share.
        one, other = (unit((np.sign(bend) * np.sqrt(np.abs(bend))).reshape(len(bend), -1)) for bend in bends)
        area = self.inside.mean((1, 2))
        gap = np.abs((self.whole - self.part) * self.inside).mean((1, 2)) / area.clip(0.1)
        core = self.inside[:, :-4, :-4] * self.inside[:, 4:, 4:]  # At an edge, only one is blurred with what is beyond.
        whole, part = ((image[:, 2:-2, 2:-2] * core).reshape(len(core), -1) for image in self[:2])
        weights = core.reshape(len(core), -1)
        whole, part = (image - weights * (image.sum(1) / weights.sum(1).clip(1))[:, None] for image in (whole, part))
        gain = np.sqrt((np.vecdot(whole, whole) + 1) / (np.vecdot(part, part) + 1))
        spot = np.abs(whole - gain[:, None] * part).max(1) - gap
        return np.rec.fromarrays([np.vecdot(one, other) * (area > 0.6), np.vecdot(one, one[:, ::-1]), gap, spot], FIT)


def orientations(images: np.ndarray) -> list[np.ndarray]:
    """The four turns of (P, height, width, ...) images, and those of their mirror images."""
    return [np.rot90(side, turns, (1, 2)) for side in (images, images[:, :, ::-1]) for turns in range(4)]


def place(first: np.ndarray, second: np.ndarray, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    """The best fit and its placement for each pair of (P, side, side, 3) miniatures. Unrelated pairs get a fit of 0."""
    first, second = first @ _LUMA, second @ _LUMA
    coarse = np.concatenate([_coarse_fits(first, second), _coarse_fits(second, first)], 1)[..., : 8 if mirror else 1]
    # A nearly symmetric picture fits about as well in several orientations, so each of those is refined.
    best = coarse.max(1)
    rows, turns = np.nonzero(best > np.maximum(0.8, best.max(1, keepdims=True) - 0.01))
    chosen = coarse[rows, :, turns].argmax(1)
    # So is the plain overlay, since a regular pattern, such as ruled paper, fits in many places.
    plain = np.flatnonzero(coarse[:, 0, 0] > np.maximum(0.8, best.max(1) - 0.05))
    tries = np.vstack([np.stack([rows, turns, chosen], 1), plain[:, None] * (1, 0, 0)])
    rows, turns, chosen = np.unique(tries, axis=0).T
    fits, placements = np.zeros(len(first), FIT), np.zeros(len(first), PLACEMENT)
    if len(rows):
        swapped, start = np.divmod(chosen, len(_starts()))
        starts, side = np.rec.fromarrays([swapped, turns, _starts()[start]], PLACEMENT), first.shape[1]
        laid = _overlay(first[rows], second[rows], starts, (side // 4, side // 2, side))
        fit = laid.fits()
        order = np.argsort(
            0.002 * (turns > 0) - fit["detail"], kind="stable"
        )  # A symmetric picture is not called turned.
        found, winner = np.unique(rows[order], return_index=True)
        fits[found], placements[found] = fit[order[winner]], laid.placements[order[winner]]
    return fits, placements


def _overlay(first: np.ndarray, second: np.ndarray, placements: np.ndarray, sizes: tuple[int, ...]) -> Overlay:
    """Aligns two grey (P, side, side) stacks at each of the `sizes` in turn, starting from `placements`."""
    both, each, swapped = np.stack([first, second]), np.arange(len(first)), placements["swapped"].astype(int)
    whole, part = both[swapped, each], np.stack(orientations(both[1 - swapped, each]))[placements["turn"], each]
    placements = placements.copy()
    window = placements["window"]
    for size in sizes:
        moving, target = each, _cut(part, _starts()[:1], size)
        for _ in range(_MOST_STEPS):
            before = window[moving]
            window[moving] = _refined(before, whole[moving], target[moving])
            if not len(moving := moving[np.abs(window[moving] - before).max((1, 2)) > 0.04 / size]):
                break
    return Overlay(_cut(whole, window, size), target, _inside(window, size), placements)


def coarse_views(miniatures: np.ndarray) -> np.ndarray:
    """(P, pixels) what `crop_distances` compares of each miniature."""
    return _cut(miniatures @ _LUMA, _starts()[:1], _COARSE).reshape(len(miniatures), -1)


def crop_distances(miniatures: np.ndarray, views: np.ndarray) -> np.ndarray:
    """(P, K) how far (P, K, pixels) views are from the nearest window of a miniature, over their variance."""
    windows, views = _windows(miniatures @ _LUMA) - 128, views - 128
    nearest = (np.vecdot(windows, windows)[..., None] - 2 * windows @ views.mT).min(1) + np.vecdot(views, views)
    return nearest / _COARSE**2 / (views.var(-1) + 1)


def may_match(fits: np.ndarray) -> np.ndarray:
    """Which of the fits of miniatures leave it open that the two are one picture."""
    return (fits["detail"] > 0.65) & (fits["spot"] < 35)


def brightness(pixels: np.ndarray, side: int) -> np.ndarray:
    """An (H, W, 3) image as a grey square."""
    return np.asarray(Image.fromarray(pixels).convert("L").resize((side, side), Image.Resampling.BILINEAR), np.float32)


def refine(images: list[np.ndarray], placement: np.void) -> np.void | None:
    """The `placement` of two (H, W, 3) images, right to a small fraction of a pixel. None if they plainly differ."""
    side = min(min(one.shape[:2]) for one in images)
    size = int(np.clip(side, 32, 80))
    first, second = (brightness(one, 2 * size)[None] for one in images)
    laid = _overlay(first, second, np.array([placement]), (size,))
    fit = laid.fits()[0]
    centre, length = laid.placements["window"][0].T
    shared = np.minimum(centre + length / 2, 0.5) - np.maximum(centre - length / 2, -0.5)
    whole, part = (min(one.shape[:2]) for one in images[:: -1 if placement["swapped"] else 1])
    if not (shared * whole >= _FEWEST_PIXELS).all() or (shared / length * part < _FEWEST_PIXELS).any():
        return None
    # The further the images were shrunk for this, the less is left of what compression did to them.
    return laid.placements[0] if fit["detail"] > 0.6 and fit["spot"] < 12 + 30 * size / side else None


def is_moved(placement: np.void) -> bool:
    """Whether one image is cropped or shifted against the other."""
    return bool(np.abs(placement["window"] - (0, 1)).max() > 0.003)


def common_parts(images: list[np.ndarray], placement: np.void) -> list[np.ndarray]:
    """What two (H, W, 3) images both show, in their order, on the pixels of the coarser one."""
    order = -1 if placement["swapped"] else 1
    whole, part = images[::order]
    part = orientations(part[None])[placement["turn"]][0]
    centre, length = placement["window"].astype(float).T
    ends = np.clip([centre - length / 2, centre + length / 2], -0.5, 0.5)
    boxes = [(ends + 0.5) * whole.shape[:2], ((ends - centre) / length + 0.5) * part.shape[:2]]
    spans, images = [box[1] - box[0] for box in boxes], [whole, part]
    fine, coarse = (0, 1) if spans[0].prod() >= spans[1].prod() else (1, 0)
    inset = _MARGIN * is_moved(placement) * spans[coarse] + 0.01
    kept = np.array([np.ceil(boxes[coarse][0] + inset), np.floor(boxes[coarse][1] - inset)])
    (top, left), (bottom, right) = kept.astype(int).tolist()
    box = boxes[fine][0] + (kept - boxes[coarse][0]) * spans[fine] / spans[coarse]
    source, size = Image.fromarray(images[fine]), (right - left, bottom - top)
    images[fine] = np.asarray(source.resize(size, Image.Resampling.LANCZOS, tuple(box[:, ::-1].ravel())))
    images[coarse] = images[coarse][top:bottom, left:right]
    return images[::order]


@cache
def _starts() -> np.ndarray:
    windows = []
    for share in SHARES:
        centres = np.linspace(share - 1, 1 - share, 1 + round((1 - share) / _STEP)) / 2
        windows += [[[down, share], [across, share]] for down in centres for across in centres]
    return np.array(windows, np.float32)


def _places(size: int) -> np.ndarray:
    return (np.arange(size, dtype=np.float32) + 0.5) / size - 0.5


def _readers(window: np.ndarray, side: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """(P, 2, size, side) Gaussian weights that read `size` rows and columns from the window of an image of `side`.

    The second array holds the derivatives of their logarithms by the window's centre, up to a constant for each row.
    """
    centre, length = window[..., :1, None], window[..., 1:, None]
    # The image's own pixels are blurs already. Less is added to a short window, so that all come out equally soft.
    width = np.sqrt((np.square(_SOFTNESS * length / size) - (_OWN_SOFTNESS / side) ** 2).clip((0.35 / side) ** 2))
    distance = (centre + length * _places(size)[:, None] - _places(side)) / width
    weights = np.exp(-0.5 * np.square(distance).clip(max=60))
    return weights / weights.sum(-1, keepdims=True), -distance / width


def _cut(images: np.ndarray, window: np.ndarray, size: int) -> np.ndarray:
    readers, _ = _readers(window, images.shape[1], size)
    return readers[:, 0] @ np.ascontiguousarray(images) @ readers[:, 1].mT


def _inside(window: np.ndarray, size: int) -> np.ndarray:
    """(P, size, size) 1 for what lies in both images, clear of their edges."""
    places = _places(size)
    within = (np.abs(window[..., :1] + window[..., 1:] * places) < 0.5) & (np.abs(places) < 0.5 - 1 / max(size, 32))
    return (within[:, 0, :, None] & within[:, 1, None, :]).astype(np.float32)


def _shapes(images: np.ndarray) -> np.ndarray:
    return unit(images - images.mean(-1, keepdims=True))


@cache
def _all_starts(side: int) -> np.ndarray:
    """The matrix from an image's pixels to all its coarse windows."""
    readers, _ = _readers(_starts(), side, _COARSE)
    return np.einsum("wai,wbj->ijwab", readers[:, 0], readers[:, 1]).reshape(side * side, -1).round(6)


def _windows(greys: np.ndarray) -> np.ndarray:
    """(P, windows, pixels) the coarse windows from which a search starts. The first is the whole image."""
    count, half = len(greys), greys.shape[1] // 2
    halved = greys.reshape(count, half, 2, half, 2).mean((2, 4)).reshape(count, half * half)
    return (halved @ _all_starts(half)).reshape(count, len(_starts()), _COARSE**2)


def _coarse_fits(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    """(P, windows, orientations) correlations."""
    turns = np.stack(orientations(_cut(part, _starts()[:1], _COARSE)), 1).reshape(len(part), 8, _COARSE**2)
    return _shapes(_windows(whole)) @ _shapes(turns).mT


def _refined(window: np.ndarray, whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    """One step of Lucas and Kanade's method, which fits brightness and contrast too."""
    count, size = part.shape[:2]
    (readers, growth), places = _readers(window, whole.shape[1], size), _places(size)
    # The slopes are exact. Differences of neighbouring pixels would overshoot on fine patterns, such as lines of text.
    slopes = readers * (growth - (readers * growth).sum(-1, keepdims=True)) * window[..., 1:, None]
    rows = readers[:, 0] @ whole
    cut, down, across = rows @ readers[:, 1].mT, slopes[:, 0] @ whole @ readers[:, 1].mT, rows @ slopes[:, 1].mT
    columns = [down, down * places[:, None], across, across * places, cut - 128, np.ones_like(cut)]
    jacobian = (np.stack(columns, 1) * _inside(window, size)[:, None]).reshape(count, 6, size * size)
    normal = (jacobian @ jacobian.mT).astype(np.float64) + np.eye(6)
    solution = np.linalg.solve(normal, jacobian @ (part - 128).reshape(count, size * size, 1))[..., 0]
    step = (solution[:, :4] / solution[:, 4:5].clip(0.3)).clip(-0.1, 0.1).reshape(count, 2, 2)
    return (window + step * window[..., 1:]).astype(np.float32)
