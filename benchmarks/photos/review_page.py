"""The size of the review page, and how long it takes to open and to answer, with up to 50,000 photos.

    python benchmarks/photos/review_page.py PHOTOS [--beside REPORT ...]

The pictures are random crops of the JPEG files under PHOTOS, and the findings are made up. Beyond 3,500 different
pictures, the files are links to those. Times are the CPU milliseconds of the page's thread in `chromium`, which must
be on the PATH. `--beside` times other pages in the same run, such as those of another release.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from noisylab.audit.findings import Finding
from noisylab.audit.inputs import REVIEW, Inputs
from noisylab.audit.photos import Labelled, list_labelled
from noisylab.audit.review.feature_map import lay_out
from noisylab.audit.review.page import render_page
from noisylab.audit.scan.scanner import open_scanner
from noisylab.features.embedding import unit
from noisylab.utils.progress import Reporter


class Folder(NamedTuple):
    """The classes, and how many photos of each kind a class has beside its three sound ones."""

    classes: int
    suspects: int
    links: int
    blanks: int


PAGES = {
    "66 photos, 48 suspects": Folder(6, 8, 0, 0),
    "50,000 photos, 2,000 suspects": Folder(500, 4, 93, 0),
    "of them 18,000 placeholders": Folder(500, 4, 57, 36),
}
SOUND, SIDE, KEYS = 3, 192, 30
QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
PAINTED = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
KEY = 'document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "d", bubbles: true }))'
VIEWS = {"all photos": "#view=photos", "a search": "#view=photos&order=name&search=class4/", "the map": "#view=map"}


def write_photos(sources: list[Path], root: Path, folder: Folder) -> None:
    rng = np.random.default_rng(0)
    Image.new("RGB", (SIDE, SIDE), "white").save(blank := root.with_suffix(".jpg"))
    for number in range(folder.classes):
        (own := root / f"class{number}").mkdir(parents=True)
        with Image.open(sources[number % len(sources)]) as source:
            picture = source.convert("RGB").resize((2 * SIDE, 2 * SIDE))
        for name in [*(f"sound{n}" for n in range(SOUND)), *(f"wrong{n}" for n in range(folder.suspects))]:
            left, top = rng.integers(SIDE, size=2).tolist()
            picture.crop((left, top, left + SIDE, top + SIDE)).save(own / f"{name}.jpg")
    sound = sorted(root.glob("*/sound*"))
    for own in sorted(root.iterdir()):
        for copy, source_file in enumerate(rng.choice(len(sound), folder.links, replace=False)):
            (own / f"more{copy}.jpg").hardlink_to(sound[source_file])
        for copy in range(folder.blanks):
            (own / f"blank{copy}.jpg").hardlink_to(blank)


def make_up_findings(labelled: Labelled) -> list[Finding]:
    rng, rows, classes = np.random.default_rng(0), [], labelled.classes
    first_blank = next((path for path in labelled.labels if "blank" in path), "")
    for path, label in labelled.labels.items():
        wrong, blank = "wrong" in path, "blank" in path
        suggested = classes[classes.index(label) - rng.integers(1, len(classes))] if wrong else label
        scores = rng.random() / 2 if wrong else 1, 0 if blank else 1
        original = first_blank if blank and path != first_blank else ""
        rows.append(Finding(path, label, suggested, *scores, wrong, blank, original, "blank" * blank, wrong, blank))
    return rows


def write_page(root: Path) -> Path:
    inputs, report = Inputs(root, None, None, "resnet18.a1_in1k", None, 32, None), root.with_suffix(".html")
    reporter = Reporter(quiet=True)
    labelled = list_labelled(inputs, root.parent, reporter)
    with open_scanner(inputs, reporter) as scanner:
        digests, _ = scanner.scan(list(labelled.labels))
        page = render_page(make_up_findings(labelled), None, labelled, digests, [], scanner, inputs, report, REVIEW + 1)
    report.write_text(page, encoding="utf-8")
    return report


def measure(browser: Browser, report: Path) -> list[float]:
    """Milliseconds until the page is drawn: on opening, after a key that drops a photo, and for each of `VIEWS`."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    devtools, clock = page.context.new_cdp_session(page), [0.0]
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def timed(script: str, repeats: int = 1) -> float:
        page.evaluate(f"async () => {{ for (let left = {repeats}; left; left--) {{ {script}; {PAINTED} }} }}")
        metrics = {one["name"]: one["value"] for one in devtools.send("Performance.getMetrics")["metrics"]}
        clock.append(1000 * metrics["TaskDuration"])
        return (clock[-1] - clock[-2]) / repeats

    page.goto(report.as_uri(), timeout=120_000)
    times = [timed("")]
    timed('document.querySelector("[data-path]").scrollIntoView({ block: "center" })')
    times.append(timed(KEY, KEYS))
    if page.evaluate("localStorage.length") < KEYS:
        raise SystemExit(f"the keys decided nothing on {report}")
    has_views = page.locator("#views").count()
    times += [timed(f'go("{address}")') if has_views else np.nan for address in VIEWS.values()]
    page.close()
    return times


def time_the_map() -> None:
    rng = np.random.default_rng(0)
    for count in (1000, 50_000, 200_000):
        centres = rng.standard_normal((100, 64), np.float32)[rng.integers(100, size=count)]
        vectors, start = unit(centres + rng.standard_normal((count, 64), np.float32)), process_time()
        lay_out(vectors)
        print(f"Laying out a map of {count:,} photos takes {process_time() - start:.1f} CPU seconds.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--beside", type=Path, nargs="+", default=[], metavar="REPORT")
    arguments = parser.parse_args()
    sources = sorted(arguments.photos.rglob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        reports = {}
        for number, (title, folder) in enumerate(PAGES.items()):
            write_photos(sources, root := Path(scratch) / str(number), folder)
            reports[title] = write_page(root)
        reports |= {report.name: report.resolve() for report in arguments.beside}
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        times = np.median([[measure(browser, report) for report in reports.values()] for _ in range(3)], axis=0)
        print(f"{'':<32}{'MB':>6}" + "".join(f"{name:>15}" for name in ("opening", "a key", *VIEWS)))
        for (title, report), own in zip(reports.items(), times, strict=True):
            ratios = zip(own, own / times[0], strict=True)
            cells = ("-" if np.isnan(time) else f"{time:.0f} ({ratio:.1f} ×)" for time, ratio in ratios)
            print(f"{title:<32}{report.stat().st_size / 1e6:>6.1f}" + "".join(f"{cell:>15}" for cell in cells))
    time_the_map()


if __name__ == "__main__":
    main()
