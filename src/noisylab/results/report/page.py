"""One offline page with every table, its figures, and what each cell ran with and cost."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from PIL import Image

from noisylab.noise.names import parse_noise
from noisylab.results.captions import banners, noise_heading
from noisylab.results.figures.matrix_figure import MATRIX_ERROR
from noisylab.results.figures.noise_figure import draw_noise_rates
from noisylab.results.figures.noise_rates import rate_axes
from noisylab.results.figures.plotting import Sheet, house_style
from noisylab.results.figures.ranking_figure import draw_ranking
from noisylab.results.figures.sweep_figure import draw_sweep
from noisylab.results.layout import Table
from noisylab.results.ranking import in_order_of_rank
from noisylab.results.report.cell_details import cost, describe_cells
from noisylab.results.report.diagnostics import Diagnostic, draw_diagnostics
from noisylab.results.report.examples import Example, choose_examples, draw_examples, thumbnail
from noisylab.results.report.verdict import verdict
from noisylab.results.rows import Row, before_tuning, collect_rows
from noisylab.results.tables.csv_files import table_csv
from noisylab.results.tables.grid import lay_out
from noisylab.results.tables.latex import to_latex

_DPI = 130
_SCREEN_DPI = 108
_WEBP_SIDE = 16_383
_RANKING = "The methods in the order of their rank."
_SWEEP = "The table's results against the settings that it varies."
_NOISE_RATES = "Test accuracy against the rate of each kind of noise."
_LABEL_NOISES = {
    "symmetric": "{} of the training labels are moved to another class, chosen uniformly",
    "randmat": "{} of the training labels are moved to another class, by a random matrix",
    "pair": "{} of the training labels are moved to the next class",
    "classmap": "{} of the training labels of some classes are moved to a similar class",
    "instance": "about {} of the training labels are moved to a class that depends on the image",
}


def render_report(
    tables: list[Table],
    root: Path,
    examples: list[Example],
    unplanned: Sequence[str] = (),
    classes: Mapping[str, Sequence[str]] = {},
) -> dict[str, bytes]:
    """`report.html`, and its figures as PDF under `report/`, from the runs that are finished under `root`.

    `classes` has the class names of the datasets for which they are known.
    """
    output: dict[str, bytes] = {}
    sections, waiting = [], []
    every_row: list[Row] = []
    drawn: set[tuple[str, ...]] = set()
    shown = []

    def keep_pdf(name: str, sheet: Sheet) -> dict[str, str]:
        pdf = output[f"report/{name}.pdf"] = sheet.save("pdf")
        return _download(f"{name}.pdf", "application/pdf", pdf)

    with house_style():
        for table in tables:
            rows = in_order_of_rank(table, collect_rows(table, root))
            trained = before_tuning(rows)
            if not any(row.finished for row in trained):
                waiting.append(table.name)
                continue
            every_row += trained
            shown.append(table)
            figures, stem = [], re.sub(r"[^A-Za-z0-9_-]", lambda match: f"_{ord(match[0]):x}", table.name)
            name, caption, draw = ("ranking", _RANKING, draw_ranking) if table.rank else ("sweep", _SWEEP, draw_sweep)
            own = [Diagnostic(name, caption, draw(table, rows))] if table.figure else []
            if rate_axes(cell.noise for cell in table.cells):
                own.append(Diagnostic("noise", _NOISE_RATES, draw_noise_rates(table, rows)))
            for diagnostic in chain(own, draw_diagnostics(table, rows, drawn, classes)):
                pdf = keep_pdf(f"{stem}-{diagnostic.name}", diagnostic.sheet)
                picture = _embed_plot(diagnostic.sheet.save("png", _DPI))
                figures.append({**picture, "caption": diagnostic.caption, "pdf": pdf})
            sections.append({**_section(table, rows, stem), "figures": figures})
        chosen = choose_examples(examples)
        examples_pdf = keep_pdf("examples", draw_examples(chosen, banners(shown))) if chosen else None

    runs = {run.folder: run for row in every_row for run in row.finished.values()}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html.j2").read_text("utf-8"))
    page = template.render(
        presets=banners(shown or tables),
        sections=sections,
        waiting=waiting,
        unplanned=unplanned,
        run_count=len(runs),
        cost=cost(runs.values()),
        examples_pdf=examples_pdf,
        identity=id,
        examples={
            heading: [(_picture_address(thumbnail(example)), example) for example in members]
            for heading, members in chosen.items()
        },
    )
    return {"report.html": page.encode(), **output}


def _section(table: Table, rows: list[Row], stem: str) -> dict[str, Any]:
    page = lay_out(table, rows)
    return {
        "page": page,
        "verdict": verdict(table, [row for row in rows if row.test_set not in row.cell.corrupted_tests]),
        "noises": {noise_heading(row): noise_meaning(row.cell.noise) for row in rows},
        "notes": page.notes + [MATRIX_ERROR] * ("matrix_error" in table.show),
        "cells": describe_cells(table, before_tuning(rows)),
        "csv": _download(f"{stem}.csv", "text/csv", table_csv(table, rows).encode()),
        "latex": _download(f"{stem}.tex", "application/x-tex", to_latex(page).encode()),
    }


def _download(name: str, kind: str, content: bytes) -> dict[str, str]:
    """A file inside the page, which is thus whole wherever it is copied."""
    return {"name": name, "address": _data_address(kind, content)}


def _embed_plot(png: bytes) -> dict[str, Any]:
    # A palette makes a plot a third of the size.
    picture = Image.open(io.BytesIO(png)).convert("RGB").quantize(255, Image.Quantize.FASTOCTREE)
    width, height = (round(side * _SCREEN_DPI / _DPI) for side in picture.size)
    picture.thumbnail((_WEBP_SIDE, _WEBP_SIDE))
    return {"address": _picture_address(picture), "width": width, "height": height}


def _picture_address(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "WEBP", lossless=True)
    return _data_address("image/webp", file.getvalue())


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def noise_meaning(name: str) -> str:
    """What a noise's name means, in a sentence."""
    noise, parts = parse_noise(name, None), []
    if noise.label_kind == "human":
        parts.append(f"the training labels are those that people gave in CIFAR-N's set '{noise.human_set}'")
    elif noise.label_kind:
        plugged = f"the plug-in noise {noise.label_kind} changes the training labels, at a rate of {{}}"
        parts.append(_LABEL_NOISES.get(noise.label_kind, plugged).format(f"{100 * noise.label_rate:g} %"))
    if noise.image_rate:
        change = "replaced by images of no class" if noise.open_set else "corrupted"
        parts.append(f"{100 * noise.image_rate:g} % of the training images are {change}")
    return ", and ".join(parts) or "no noise is added"
