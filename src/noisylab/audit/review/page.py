"""report.html: one file that needs no network. Names reach its scripts as JSON, and are shown only as text."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from noisylab.audit.findings import Finding
from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import Labelled
from noisylab.audit.review.next_steps import SAVED, NextSteps, next_commands
from noisylab.audit.review.page_data import page_data
from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.scores import images, labels

_MODEL = "photos", "outcome", "storage", "decisions", "decisions_file", "filters"
_VIEW = "pictures", "tiles", "board", "actions", "summary", "overview", "map", "lasso", "viewer", "chooser", "saving"
SCRIPTS = "tools", *(f"model/{name}" for name in _MODEL), *(f"view/{name}" for name in _VIEW), "keys", "main"
"""They share one scope, in this order. Those of the model draw nothing."""


def render_page(
    findings: Sequence[Finding],
    noise_rate: labels.NoiseRate | None,
    labelled: Labelled,
    digests: Mapping[str, str],
    rejected: Sequence[tuple[str, str]],
    scanner: Scanner,
    inputs: Inputs,
    report: Path,
    limit: int,
    verdict: str = "",
    steps: NextSteps | None = None,
) -> str:
    """`findings` are as before any decision, and `rejected` has (path, reason) of the files that have none.

    `limit` is how many thumbnails the page may hold. `verdict` says if the features cannot tell the classes apart.
    `steps` takes the place of the photo commands that the page would suggest.
    """
    data, thumbnails = page_data(findings, labelled, digests, scanner, inputs, report, limit)
    script = "\n".join(['"use strict";', *(_read(f"scripts/{name}.js") for name in SCRIPTS)])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["n"] = "{:,}".format
    out = report.parent.resolve()
    return environment.from_string(_read("page.html")).render(
        title=inputs.images.resolve().name,
        backbone=scanner.backbone,
        count=len(findings),
        classes=labelled.given_classes,
        labelled=labelled.has_labels,
        has_held_out=any(role != "train" for role in labelled.listing.splits.values()),
        verdict=verdict,
        warnings=[warning for warning in scanner.reporter.warnings if warning != verdict],
        noise_rate=noise_rate,
        thresholds={"label": labels.SUSPECT_BELOW, "image": images.SUSPECT_BELOW},
        rejected=rejected,
        has_votes=bool(labelled.listing.votes),
        agreements=labelled.listing.agreements,
        steps=steps or NextSteps(out / SAVED, next_commands(inputs, out, limit, labelled.has_labels)),
        style=_read("page.css"),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        thumbnails=thumbnails,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _read(name: str) -> str:
    return resources.files("noisylab.audit.review").joinpath(name).read_text(encoding="utf-8")
