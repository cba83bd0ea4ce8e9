"""Reading what a case has stored, less the parts that record when, where and by which version it was made."""

import csv
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from safetensors.numpy import load

FAILURE = "failure.txt"
"""In the folder of a case that could not be run."""
LEFT_OUT = {
    # The manifest and the markers hash the provenance.
    "train": ("provenance.json", "manifest.json", "done", "done-with-weights"),
    "features": ("done",),  # It holds the manifest's digest, which covers the seconds that they took.
    "audit": ("report.html", "audit.json"),  # The second names the folder that was audited.
}
ADDED = {"train": ("predictions.npz", "probabilities.npz"), "audit": ("summary.json",)}
"""Files that the release may lack. They are compared wherever it has them."""
FIELDS_LEFT_OUT = {
    "spec.json": ("title", "code"),
    "training.json": ("version", "identity", "sha256"),
    "model.json": ("format", "sha256"),
    "features/manifest.json": ("seconds", "digest"),
}


class Artefact(NamedTuple):
    kind: str
    stem: str
    """Its path without the key."""
    identity: dict[str, Any]
    files: dict[str, str]
    """The digest of each file. Empty if it was only planned."""
    corrected: Sequence[dict[str, Any]] = ()
    """The values that its preset declares as corrected: each with its `name`, `before` and `after`."""


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _digest(path: Path, kind: str) -> str:
    content = path.read_bytes()
    if left_out := FIELDS_LEFT_OUT.get(path.name) or FIELDS_LEFT_OUT.get(f"{kind}/{path.name}"):
        kept = {name: value for name, value in json.loads(content).items() if name not in left_out}
        content = json.dumps(kept, sort_keys=True).encode()
    if path.name.endswith("weights.safetensors"):  # The release put a private dataset's class names into the header.
        start = 8 + int.from_bytes(content[:8], "little")
        header = json.loads(content[8:start])
        facts = json.loads(header.pop("__metadata__")["noisylab"])
        kept = [header, facts["preparation"], facts.get("epoch"), facts.get("class_count") or len(facts["classes"])]
        content = json.dumps(kept, sort_keys=True).encode() + content[start:]
    if path.name == "issues.csv":  # An audit has no key, and is made afresh each time: its scores are free to improve.
        header, *rows = csv.reader(content.decode().splitlines())  # Columns may be added after the release's nine.
        content = json.dumps([header[:9], sorted(row[:2] for row in rows)]).encode()
    # `train` replaces the `reference` of a model of format 2 under the same key, and `unknown` follows from it.
    if path.name == "model.safetensors":
        tensors = sorted(load(content).items())
        content = b"".join(name.encode() + one.tobytes() for name, one in tensors if not name.startswith("reference."))
    if path.name == "predictions.csv":
        content = json.dumps([row[:3] for row in csv.reader(content.decode().splitlines())]).encode()
    return hashlib.sha256(content).hexdigest()


def _files(folder: Path, kind: str) -> dict[str, str]:
    return {path.name: _digest(path, kind) for path in folder.glob("[!.]*") if path.name not in LEFT_OUT.get(kind, ())}


def read_artefacts(case: Path) -> dict[str, Artefact]:
    """By path, which ends in the key: all that a workspace has planned but its results, or a photo command's output."""
    found = {}
    for spec in map(read_json, sorted(case.glob("state/specs/**/*.json"))):
        kind, path = spec["kind"], spec["path"]
        if kind != "render":
            stem, corrected = path.rpartition("-")[0], spec["options"].get("corrected", ())
            found[path] = Artefact(kind, stem, spec["identity"], _files(case / path, kind), corrected)
    if (case / "out/training.json").exists():
        summary, files = read_json(case / "out/training.json"), _files(case / "out", "model")
        found["-".join(["model", *summary["keys"]])] = Artefact("model", "model", summary.get("identity", {}), files)
    elif (case / "out").exists():
        found["audit"] = Artefact("audit", "audit", {}, _files(case / "out", "audit"))
    return found
