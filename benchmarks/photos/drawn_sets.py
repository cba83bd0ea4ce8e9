"""Draw three labelled sets that are unlike everyday photos. They have no wrong label, no damage and no duplicate.

    python benchmarks/photos/drawn_sets.py data/drawn

- `conveyor`: a fixed camera looks at one belt. The classes differ only in a small part that lies on it.
- `tickets`: printed tickets of three layouts. Within a class, only the text differs.
- `microscope`: rods and rings in bright field, and a class of fluorescent spots that is nearly black by nature.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIZE = WIDTH, HEIGHT = 288, 216
Rng = np.random.Generator


def _photographed(image: Image.Image, rng: Rng) -> Image.Image:
    """With a lens's softness, a slightly varying exposure and a sensor's noise."""
    levels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.5))) * rng.uniform(0.9, 1.1)
    return Image.fromarray(rng.normal(levels, 1.5).round().clip(0, 255).astype(np.uint8))


def _conveyor(label: str, rng: Rng) -> Image.Image:
    wear = np.random.default_rng(0).normal(105, 10, (HEIGHT // 3, WIDTH // 12)).astype(np.uint8)
    image = Image.fromarray(wear).resize(SIZE, Image.Resampling.BICUBIC).convert("RGB")
    pen = ImageDraw.Draw(image)
    for top in (0, HEIGHT - 24):
        pen.rectangle((0, top, WIDTH, top + 24), (190, 160, 40))
    x, y, radius = rng.uniform(25, WIDTH - 25), rng.uniform(48, HEIGHT - 48), rng.uniform(12, 18)
    metal, angle = (round(rng.uniform(185, 235)),) * 3, rng.uniform(0, 360)
    if label == "washer":
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline=metal, width=6)
    elif label == "pin":
        across, down = 1.3 * radius * np.cos(np.radians(angle)), 1.3 * radius * np.sin(np.radians(angle))
        pen.line((x - across, y - down, x + across, y + down), metal, 6)
    else:
        pen.regular_polygon((x, y, radius), 4, angle, metal)
    return _photographed(image, rng)


def _ticket(label: str, rng: Rng) -> Image.Image:
    image, font = Image.new("RGB", SIZE, (248, 246, 238)), ImageFont.load_default(12)
    pen = ImageDraw.Draw(image)
    pen.text((14, 10), label.upper(), "black", ImageFont.load_default(20))
    for line, top in enumerate(range(48, HEIGHT - 24, 24)):
        code = "".join(rng.choice(list("ABCDEFGHKLMNPRSTUVXZ0123456789"), rng.integers(5, 11)))
        if label == "parking":
            pen.text((WIDTH // 2, top), code, "black", font, "mt")
        else:
            pen.text((18, top + 4), f"{line + 1}.", "black", font)
            pen.text((60 if label == "ferry" else 170, top + 4), code, "black", font)
        if label == "ferry":
            pen.rectangle((12, top, WIDTH - 12, top + 24), outline=(20, 50, 120))
    return _photographed(image.rotate(rng.uniform(-1, 1), Image.Resampling.BICUBIC, fillcolor="white"), rng)


def _slide(label: str, rng: Rng) -> Image.Image:
    image = Image.new("RGB", SIZE, (3, 5, 4) if label == "fluorescent" else (222, 205, 215))
    pen = ImageDraw.Draw(image)
    for x, y in rng.uniform(0, 1, (rng.integers(12, 40), 2)) * SIZE:
        if label == "rods":
            across, down = rng.normal(0, 9, 2)
            pen.line((x, y, x + across, y + down), (110, 50, 130), 4)
        elif label == "rings":
            pen.circle((x, y), rng.uniform(5, 11), outline=(170, 70, 100), width=3)
        else:
            pen.circle((x, y), rng.uniform(2, 5), (4, round(rng.uniform(14, 34)), 8))
    return _photographed(image, rng)


SETS: dict[str, tuple[Callable[[str, Rng], Image.Image], tuple[str, ...]]] = {
    "conveyor": (_conveyor, ("pin", "plate", "washer")),
    "tickets": (_ticket, ("ferry", "museum", "parking")),
    "microscope": (_slide, ("fluorescent", "rings", "rods")),
}


def draw_set(name: str, out: Path, count: int = 50, seed: int = 0) -> Path:
    """Write `count` images to each class folder of `out/name`, and return that folder."""
    (draw, labels), rng = SETS[name], np.random.default_rng(seed)
    for label in labels:
        (out / name / label).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            draw(label, rng).save(out / name / label / f"{number:03d}.jpg", quality=92)
    return out / name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=50, help="images in each class")
    args = parser.parse_args()
    for name in SETS:
        print(draw_set(name, args.out, args.count))


if __name__ == "__main__":
    main()
