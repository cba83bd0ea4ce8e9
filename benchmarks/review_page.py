"""How long the review page takes to open and to answer a key, with 48 cards and with 2,000 in 500 classes.

    python benchmarks/review_page.py PHOTOS

The pictures are random crops of the JPEG files under PHOTOS, and the findings are made up. The last page also has
18,000 copies of a placeholder. It needs `chromium` on the PATH.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from noisylab.audit.findings import Finding
from noisylab.audit.inputs import REVIEW, Inputs
from noisylab.audit.photos import list_labelled
from noisylab.audit.review.page import render_page
from noisylab.audit.scan.scanner import open_scanner
from noisylab.utils.progress import Reporter

PAGES = {"48 cards, 6 classes": (6, 8, 0), "2,000 cards, 500 classes": (500, 4, 0), "and 18,000 copies": (500, 4, 36)}
"""The classes, and the suspects and placeholders in each."""
SOUND, SIDE = 3, 192
QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
KEY = f"""async () => {{
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key: "d", bubbles: true }}));
  return await {PAINTED} - start;
}}"""


def write_photos(sources: list[Path], root: Path, classes: int, suspects: int, blanks: int) -> None:
    rng = np.random.default_rng(0)
    Image.new("RGB", (SIDE, SIDE), "white").save(blank := root.with_suffix(".jpg"))
    for number in range(classes):
        (folder := root / f"class{number}").mkdir(parents=True)
        with Image.open(sources[number % len(sources)]) as source:
            picture = source.convert("RGB").resize((2 * SIDE, 2 * SIDE))
        for name in [*(f"sound{n}" for n in range(SOUND)), *(f"wrong{n}" for n in range(suspects))]:
            left, top = rng.integers(SIDE, size=2).tolist()
            picture.crop((left, top, left + SIDE, top + SIDE)).save(folder / f"{name}.jpg")
        for copy in range(blanks):
            (folder / f"blank{copy}.jpg").hardlink_to(blank)


def write_page(root: Path) -> Path:
    inputs, report = Inputs(root, None, None, "resnet18.a1_in1k", None, 32, None), root.with_suffix(".html")
    reporter, rng = Reporter(quiet=True), np.random.default_rng(0)
    labelled = list_labelled(inputs, root.parent, reporter)
    rows = []
    for path, label in labelled.labels.items():
        wrong, blank = "wrong" in path, "blank" in path
        suggested = str(rng.choice([name for name in labelled.classes if name != label])) if wrong else label
        scores = rng.random() / 2 if wrong else 1, 0 if blank else 1
        rows.append(Finding(path, label, suggested, *scores, wrong, blank, "", "blank" * blank))
    with open_scanner(inputs, reporter) as scanner:
        digests, _ = scanner.scan(list(labelled.labels))
        page = render_page(rows, None, labelled, digests, [], scanner, inputs, report, REVIEW + 1)
    report.write_text(page, encoding="utf-8")
    return report


def measure(browser: Browser, report: Path) -> np.ndarray:
    """Milliseconds until the page is drawn: on opening, after the first key, and after each of the next 40."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(report.as_uri())
    opened = page.evaluate(PAINTED)
    page.click("#start")
    first, *others = (page.evaluate(KEY) for _ in range(41))
    if page.inner_text("#status").startswith("0 of"):
        raise SystemExit("the keys decided nothing")
    page.close()
    return np.array([opened, first, median(others)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    sources = sorted(parser.parse_args().photos.rglob("*.jpg"))
    print(f"{'':<26}{'MB':>6}{'open, ms':>18}{'first key, ms':>18}{'a key, ms':>18}")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        smallest = None
        for number, (title, counts) in enumerate(PAGES.items()):
            write_photos(sources, root := Path(folder) / str(number), *counts)
            report = write_page(root)
            times = np.median([measure(browser, report) for _ in range(3)], axis=0)
            smallest = times if smallest is None else smallest
            cells = (f"{time:.0f} ({ratio:.1f} ×)" for time, ratio in zip(times, times / smallest, strict=True))
            print(f"{title:<26}{report.stat().st_size / 1e6:>6.1f}" + "".join(f"{cell:>18}" for cell in cells))


if __name__ == "__main__":
    main()
