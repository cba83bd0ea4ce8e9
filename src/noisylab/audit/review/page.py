"""report.html: one file that needs no network. Names reach its scripts as JSON, and are shown only as text."""

import base64
import hashlib
import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, StrictUndefined

from noisylab.audit.findings import Finding
from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import Labelled
from noisylab.audit.review.cards import choose_cards
from noisylab.audit.review.next_steps import next_commands
from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.scores import images, labels
from noisylab.datasets.user import decisions
from noisylab.migrations.review_storage import numbered_cards
from noisylab.results.rows import group
from noisylab.utils.files import digest_value

MATRIX_CLASSES = 24
"""With more classes than this, the matrix shows those that are confused most."""
SCRIPTS = "photos", "storage", "decisions", "filters", "cards", "board", "dialogs", "keys", "main"
"""They share one scope, in this order."""


def render_page(
    rows: Sequence[Finding],
    noise_rate: labels.NoiseRate | None,
    labelled: Labelled,
    digests: Mapping[str, str],
    rejected: Sequence[tuple[str, str]],
    scanner: Scanner,
    inputs: Inputs,
    report: Path,
    limit: int,
) -> str:
    root, out = inputs.images.resolve(), report.parent.resolve()
    cards = choose_cards(rows, labelled, digests, scanner, limit)
    folder = digest_value(root.as_uri())[:12]
    numbered = numbered_cards(report)
    data = {
        "format": decisions.FORMAT,
        "folder": folder,
        "basis": digest_value(sorted(labelled.decisions.items()))[:8],
        "roots": [quote(os.fsencode(os.path.relpath(root, out))), root.as_uri()],
        "labelled": labelled.has_labels,
        "classes": [{"name": name, "cell": cell} for name, cell in decisions.class_cells(labelled.classes).items()],
        "photos": cards.photos,
        "typical": list(cards.typical.items()),
        "numbered": numbered and {"folder": folder, **numbered},
        "pictures": cards.pictures,
    }
    by_class = group(rows, lambda row: row.label)
    return _render(
        scanner=scanner,
        noise_rate=noise_rate,
        labelled=labelled.has_labels,
        rows=rows,
        earlier=len(labelled.decisions),
        not_shown=cards.not_shown,
        rejected=rejected,
        classes={name: by_class.get(name, []) for name in labelled.classes},
        matrix=_matrix(rows, labelled.classes),
        thresholds={"label": labels.SUSPECT_BELOW, "image": images.SUSPECT_BELOW},
        out=out,
        commands=next_commands(inputs, out, limit, labelled.has_labels),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _matrix(rows: Sequence[Finding], classes: Sequence[str]) -> dict[str, Any]:
    counts = Counter((row.label, row.suggested_label) for row in rows)
    involved = Counter(name for row in rows if row.label_issue for name in (row.label, row.suggested_label))
    chosen = set(sorted(classes, key=lambda name: -involved[name])[:MATRIX_CLASSES])
    numbers = {name: number for number, name in enumerate(classes) if name in chosen}
    most = max((count for (label, suggested), count in counts.items() if label != suggested), default=1)

    def cell(label: str, suggested: str) -> dict[str, Any]:
        count = counts[label, suggested]
        if label == suggested:
            return {"count": count, "shade": "same", "group": None}
        key = f"label-{numbers[label]}-{numbers[suggested]}" if count else None
        return {"count": count, "shade": f"heat{-(-5 * count // most)}", "group": key}

    return {"names": list(numbers), "rows": [[cell(label, suggested) for suggested in numbers] for label in numbers]}


def _render(**values: Any) -> str:
    def read(name: str) -> str:
        return resources.files("noisylab.audit.review").joinpath(name).read_text(encoding="utf-8")

    script = "\n".join(['"use strict";', *(read(f"scripts/{name}.js") for name in SCRIPTS)])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["n"] = "{:,}".format
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = environment.from_string(read("page.html"))
    return template.render(style=read("page.css"), script=script, script_hash=script_hash, **values)
